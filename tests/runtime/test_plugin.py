"""The pytest flags, run for real on small projects."""

import os
import re
import runpy
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from shapelsp.runtime import pytest_plugin


@pytest.fixture
def run(tmp_path):
    (tmp_path / "pyproject.toml").write_text('[tool.pytest.ini_options]\npythonpath = ["."]\n')

    def run(*flags, **files):
        for name, text in files.items():
            (tmp_path / f"{name}.py").write_text(text)
        environment = os.environ | {"XDG_CACHE_HOME": str(tmp_path / ".cache"), "COLUMNS": "200"}
        environment |= {"JAX_PLATFORMS": "cpu", "CUDA_VISIBLE_DEVICES": ""}
        command = [sys.executable, "-m", "pytest", "--tb=short", *flags]
        process = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
        return process.stdout + process.stderr

    return run


KERNELS = """
from jaxtyping import Float
from numpy import ndarray
from shapelsp.runtime import kernel

@kernel(reference=abs, targets=["cpu"])
def good(x: Float[ndarray, "n"]) -> Float[ndarray, "n"]:
    return abs(x)

@kernel
def bad(x: Float[ndarray, "n"]) -> Float[ndarray, "n"]:
    return x[1:]
"""


def test_nothing_happens_unless_asked(run):
    test = """
import sys, kernels
def test_quiet():
    assert not [name for name in sys.modules if name.startswith(("shapelsp.analysis", "shapelsp.runtime.testing"))]
"""
    output = run(kernels=KERNELS, test_it=test)
    assert "1 passed in" in output
    assert "= shapelsp =" not in output


def test_imported_kernels_become_tests(run):
    output = run("--shapelsp", "-v", kernels=KERNELS, test_it="import kernels")
    assert "collected 2 items" in output
    assert "kernels.py::good[cpu] PASSED" in output
    assert "kernels.py::bad FAILED" in output
    assert "the size of dimension n is 2" in output
    assert "good[cpu]: ran on the CPU; checked shape, dtype, values on 2 cases" in output
    assert "1 passed, 1 deselected" in (output := run("--shapelsp-thorough", "-m", "shapelsp_kernel", "-k", "good"))
    assert "checked shape, dtype, values, large values" in output


def test_each_target_is_a_test_and_a_device_can_be_required(run):
    softmax = (Path(__file__).parents[2] / "examples/kernels/pallas_softmax.py").read_text()
    test = "import softmax, shapelsp.runtime\ndef test_direct(): shapelsp.runtime.verify(softmax.softmax)"
    softmax = softmax.replace('["tpu"]', '["tpu", "rocm"]')
    output = run("--shapelsp", "--shapelsp-require-device", softmax=softmax, test_it=test)
    assert "4 failed" in output
    assert "a rocm device is required" in output


MODEL = '''
import numpy as np
from jaxtyping import Float
from numpy import ndarray

def opaque(x):
    return eval("x")

def proven(x: Float[ndarray, "n"]) -> Float[ndarray, "n"]:
    return x

def right(x: Float[ndarray, "n d"], k: int, lr: float, y: Float[ndarray, "d"] = None) -> Float[ndarray, "n {k}"]:
    """Its documentation."""
    assert set(locals()) == {"x", "k", "lr", "y"}
    return opaque(np.ones((len(x), k)))

def wrong(x: Float[ndarray, "n d"]) -> "tuple[Float[ndarray, 'n'], int]":
    return opaque(x.sum(0)), 0

def never_called(x: Float[ndarray, "n"]) -> Float[ndarray, "n"]:
    return opaque(x)
'''
MODEL_TESTS = """
import numpy as np, pytest
from jaxtyping import Float, TypeCheckError
from model import *
from shapelsp.runtime import checks_disabled

def helper(x: Float[np.ndarray, "n"]) -> Float[np.ndarray, "n"]:
    return opaque(x)

def test_right():
    right(np.ones((2, 3)), 4, lr="only arrays are checked")
    assert right.__doc__ == "Its documentation."
    proven(np.ones(2))
    helper(np.ones(2))
    with checks_disabled():
        wrong(np.ones((2, 3)))

def test_wrong():
    wrong(np.ones((2, 3)))

def test_wrong_argument():
    proven(np.ones((2, 3)))

def test_asserts_are_still_explained():
    assert [1, 2] == [1, 3]
"""


@pytest.mark.parametrize("flags", [[], ["-n", "1", "--import-mode=importlib"]], ids=["plain", "xdist"])
def test_arguments_and_unproven_results_are_checked(run, tmp_path, flags):
    output = run("--shapelsp", *flags, model=MODEL, test_it=MODEL_TESTS, conftest="import model")
    assert "3 failed, 1 passed" in output
    assert "TypeCheckError: in `proven`, " in output
    assert "TypeCheckError: in `wrong`, the result[0] is float64[3], not Float[ndarray, 'n']" in output
    assert "At index 1 diff" in output
    assert "1 proven statically, 3 checked by these tests, 1 neither" in output
    assert "failed its check: model.py:17 wrong" in output
    assert "neither: model.py:20 never_called" in output
    assert (tmp_path / "model.py").read_text() == MODEL
    assert "1 failed, 3 passed" in run()  # and no cached bytecode keeps the checks


FRAMEWORKS = """
import jax, pytest, torch
from jaxtyping import Array, Float, TypeCheckError
from torch import Tensor

class Hidden:
    pass
opaque = Hidden.__dict__.get(str(id(Hidden)), lambda x: x)

@torch.compile(fullgraph=True, backend="eager")
def compiled(x: Float[Tensor, "n"]) -> Float[Tensor, "n"]:
    return opaque(x) + 1

def breaks(x: Float[Tensor, "n"]) -> Float[Tensor, "n"]:
    for _ in range(2):
        print(end="")
    return opaque(x)

compiled(torch.ones(3))

def test_a_compiled_function_is_checked_eagerly():
    compiled(torch.ones(3))
    with pytest.raises(TypeCheckError):
        compiled(torch.ones(3, 2))

def test_no_checker_is_traced_when_a_test_insists_on_compiling():
    with torch.compiler.set_stance("default"):
        compiled(torch.ones(5))
        torch.compile(breaks, backend="eager")(torch.ones(5))
    torch.fx.symbolic_trace(breaks)

@jax.jit
def step(x: Float[Array, "n"], lr: float) -> Float[Array, "n"]:
    return opaque(x) * lr

def test_below_jit():
    step(jax.numpy.ones(3), 0.1)
    with pytest.raises(TypeCheckError):
        step(jax.numpy.ones((3, 2)), 0.1)

def validated(w: Float[Array, "n"]) -> Float[Array, "n"]:
    return opaque(w)

class State:
    def __init__(self, w: Float[Array, "n"]):
        self.w = validated(opaque(w))

jax.tree_util.register_pytree_node(State, lambda state: ([state.w], None), lambda _, leaves: State(*leaves))

def test_rebuilding_a_pytree():
    assert jax.vmap(State)(jax.numpy.ones((2, 3))).w.shape == (2, 3)
    assert jax.tree.map(lambda _: True, State(jax.numpy.ones(3))).w is True
    with pytest.raises(TypeCheckError):
        validated(True)
"""


def test_the_checks_bring_no_crash_back(run):
    output = run("--shapelsp", test_it=FRAMEWORKS)
    assert "4 passed" in output
    assert "0 proven statically" in output
    assert 'torch.compile was off (stance "force_eager")' in output


AUDITED = """
import numpy as np
from jaxtyping import Float
from numpy import ndarray

def lies(x: Float[ndarray, "n d"]) -> Float[ndarray, "d n"]:
    return eval("x")

def trusts(x: Float[ndarray, "rows cols"]):
    doubled = x + x
    return lies(doubled)

def test_it():
    trusts(np.ones((2, 3)))
    trusts(np.ones((4, 5, 6)))  # not what the analyzer assumed, so not its fault
"""


def test_the_audit_lists_disagreements(run):
    output = run("--shapelsp-audit", test_it=AUDITED)
    assert "1 passed" in output
    assert "inferred shapes compared, 2 disagree" in output
    assert "test_it.py:11:12: `lies(doubled)` is float64[2, 3], inferred Float[cols rows]: 2 is not cols = 3" in output
    assert "test_it.py:14:5: `trusts(np.ones((2, 3)))` is float64[2, 3], inferred Float[3 2]" in output


LOOK_ALIKES = """
import numpy as np, pytest
from jaxtyping import Float, PyTree

opaque = eval("lambda x: x")

class Base:
    def make(self):
        return np.ones(3)

    def use(self):
        return self.make() + 1

class Wider(Base):
    def make(self):
        return np.ones((2, 3))

def doubled(tree: PyTree[Float[np.ndarray, "n"]]):
    import jax
    return [leaf * 2 for leaf in jax.tree.leaves(tree)]

def table(size) -> Float[np.ndarray, "n+1"]:
    return opaque(np.ones(size))

def powers(x: Float[np.ndarray, "n"], weights: list[float]):
    power, total = 1.0, table(9).sum()
    for weight in weights:
        total, power = total + weight * power, power * x
    return total

def stretched(x: Float[np.ndarray, "n d"]):
    def negated(value):
        return -value
    return x * opaque(np.ones(4)), negated(x), negated(opaque(np.ones(4)))

def test_it():
    stretched(np.ones((2, 1)))
    Base().use(), Wider().use(), doubled([np.arange(3)]), powers(np.ones(3), [1.0, 2.0])
    assert np.ones(3).sum() == pytest.approx(3.0)
    for rank in [1, 2, 3]:
        opaque(np.ones((2,) * rank))
"""


def test_the_audit_claims_nothing_of_what_was_not_inferred(run):
    output = run("--shapelsp-audit", test_it=LOOK_ALIKES)
    assert "1 passed" in output
    assert re.search(r"audit: [1-9]\d+ inferred shapes compared, 0 disagree", output), output


SYNTAX = """
from __future__ import annotations
import asyncio, numpy as np, pytest
from jaxtyping import Float, TypeCheckError
from typing import TYPE_CHECKING, Iterator
if TYPE_CHECKING:
    from numpy import ndarray

opaque = eval("lambda x: x")

def rows(x: Float[np.ndarray, "n d"]) -> Iterator[Float[np.ndarray, "d"]]:
    yield from x + opaque(x)

async def later(*xs: Float[np.ndarray, "n"]) -> Float[np.ndarray, "n"]:
    await asyncio.sleep(0)
    return opaque(xs[0] + (last := xs[-1]) - last)

def falls_off(x: Float[np.ndarray, "n"], /, *, depth=2) -> Float[np.ndarray, "n"]:
    if depth == 0:
        return opaque(x)
    if depth < 3:
        return np.tile(falls_off(x[:1], depth=depth - 1), opaque(len(x)))

def unreadable(x: Float[ndarray, "n"]) -> Float[ndarray, "n"]:
    return opaque(x)

def test_it():
    x = np.ones(3)
    assert len(list(rows(np.ones((2, 3))))) == 2
    assert asyncio.run(later(x, x)).shape == falls_off(x).shape == unreadable(x).shape
    for call in (lambda: next(rows(x)), lambda: asyncio.run(later(x, x[1:])), lambda: falls_off(x, depth=3)):
        with pytest.raises(TypeCheckError):
            call()
"""


def test_generators_coroutines_recursion_and_unreadable_annotations(run):
    output = run("--shapelsp", "--shapelsp-audit", test_it=SYNTAX)
    assert "1 passed" in output
    assert "3 checked by these tests, 1 neither" in output
    assert "neither: test_it.py:24 unreadable" in output


def test_bad_settings_are_a_usage_error(run, tmp_path):
    (tmp_path / "pyproject.toml").write_text('[tool.shapelsp]\nignore = ["no-such-rule"]\n')
    output = run("--shapelsp")
    assert "ERROR: shapelsp:" in output
    assert "Traceback" not in output


SUMS = """
import numpy as np
from jaxtyping import Float

def total(x: Float[np.ndarray, "n d"]) -> Float[np.ndarray, "d"]:
    return vars(np)["sum"](x, axis=1)
"""
COPY_TESTS = """
import numpy as np, pytest
import namesake, pkg, pkg.stale, space.renamed

@pytest.mark.parametrize("module", [pkg, pkg.stale, space.renamed])
def test_wrong(module):
    module.total(np.ones((2, 3)))

def test_a_module_of_another_distribution_is_left_alone():
    assert "__shapelsp__" not in vars(namesake)
"""


def test_an_installed_copy_is_checked_and_what_cannot_be_is_named(run, tmp_path, tmp_path_factory, monkeypatch):
    site = tmp_path_factory.mktemp("site-packages")
    sources = ["src/pkg/__init__.py", "src/pkg/stale.py", "lib/renamed.py", "tools/namesake.py"]
    files = {tmp_path / name: f"{SUMS}# {name}\n" for name in sources}
    files |= {
        site / "pkg/__init__.py": files[tmp_path / "src/pkg/__init__.py"],
        site / "pkg/stale.py": f"OLDER = True\n{SUMS}",
        site / "space/renamed.py": files[tmp_path / "lib/renamed.py"].replace("\n", "\r\n"),
        site / "namesake.py": "def other(): pass",
        tmp_path / "early.py": SUMS,
    }
    for path, text in files.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    monkeypatch.setenv("PYTHONPATH", str(site), prepend=os.pathsep)
    output = run("--shapelsp", "--shapelsp-audit", "-p", "early", test_it=COPY_TESTS)
    assert "3 failed, 1 passed" in output
    for name in ("src/pkg/__init__.py", "src/pkg/stale.py", "lib/renamed.py"):
        assert f"failed its check: {name}:5 total" in output
    assert output.count("which differs from") == output.count("was not checked") == 1
    assert f"the tests ran {site / 'pkg/stale.py'}, which differs from src/pkg/stale.py" in output
    assert "early.py was not checked: it was imported before shapelsp started" in output


def test_a_project_with_nothing_to_check_is_named(run, tmp_path):
    assert f"no function in {tmp_path} has a shape annotation" in run("--shapelsp", test_it="def test_it(): pass")


def test_the_plugin_loads_with_what_the_oldest_pytest_has(monkeypatch):
    """`scripts/lower-bounds` runs a real one."""
    monkeypatch.setitem(sys.modules, "pytest", SimpleNamespace(hookimpl=pytest.hookimpl))
    plugin = runpy.run_path(pytest_plugin.__file__)
    flags = []
    group = SimpleNamespace(addoption=lambda flag, **_: flags.append(flag))
    plugin["pytest_addoption"](SimpleNamespace(getgroup=lambda name: group))
    plugin["pytest_configure"](SimpleNamespace(option=SimpleNamespace(shapelsp=False)))
    assert "--shapelsp" in flags


@pytest.mark.parametrize(("name", "version", "needed"), [("pytest", "6.2.5", "7.0"), ("pluggy", "1.0.0", "1.2")])
def test_a_flag_says_what_it_needs(monkeypatch, name, version, needed):
    monkeypatch.setattr(f"{name}.__version__", version)
    config = SimpleNamespace(option=SimpleNamespace(shapelsp=True), pluginmanager=pytest.PytestPluginManager())
    with pytest.raises(pytest.UsageError, match=f"need {name} {needed} or newer, and this is {version}"):
        pytest_plugin.pytest_configure(config)
