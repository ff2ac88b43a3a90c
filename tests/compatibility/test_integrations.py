"""What other tools and programs know release 0.1.0 by."""

import inspect
import shlex
import subprocess
import sys
from importlib.metadata import entry_points
from pathlib import Path

import numpy as np
import pytest
import yaml
from jaxtyping import Float, config
from support.checking import BAD_AXIS
from support.type_checking import Mypy

from shapelsp import runtime

HOOKS = Path(__file__).parents[2] / ".pre-commit-hooks.yaml"


def test_the_command(project):
    project.write("a.py", BAD_AXIS)
    (script,) = entry_points(group="console_scripts", name="shapelsp")
    assert script.load()(["check"]) == 1


def test_kernel_and_verify_take_every_option():
    def double(x: Float[np.ndarray, "n"]) -> Float[np.ndarray, "n"]:
        return x * 2

    options = {
        "reference": lambda x: x + x,
        "targets": ["cpu"],
        "sizes": {"n": [2, 3, 4]},
        "inputs": lambda sizes, rng: {"x": rng.normal(size=sizes["n"])},
        "gradients": False,
        "rtol": 1e-3,
        "atol": 1e-3,
        "seed": 1,
    }
    assert runtime.kernel(double) is runtime.kernel(**options)(double) is double
    (done,) = runtime.verify(double, require_device=False)
    assert isinstance(done, runtime.Verification) and "values" in done.checked and isinstance(done.how, str)
    assert (done.kernel, done.target, done.on_device, done.cases) == (double.__qualname__, "cpu", True, 3)
    assert done[:6] == (done.kernel, done.target, done.on_device, done.how, done.checked, done.cases)
    with pytest.raises(runtime.KernelError, match="double") as caught:
        runtime.verify(double, **options | {"reference": lambda x: x})
    assert isinstance(caught.value, AssertionError)


def test_assert_trees_match():
    names = list(inspect.signature(runtime.assert_trees_match).parameters)
    assert names[:4] == ["expected", "got", "shapes", "dtypes"]
    for other, switch in ((np.ones(3), "shapes"), (np.ones(2, int), "dtypes")):
        with pytest.raises(AssertionError, match=r"\['w'\]"):
            runtime.assert_trees_match({"w": np.ones(2)}, {"w": other})
        runtime.assert_trees_match(expected={"w": np.ones(2)}, got={"w": other}, **{switch: False})


def test_checks_disabled():
    with runtime.checks_disabled():
        assert config.jaxtyping_disable
    assert not config.jaxtyping_disable


def test_the_names_that_a_star_imports():
    assert {"KernelError", "Verification", "assert_trees_match", "checks_disabled", "kernel", "verify"} <= {
        *runtime.__all__
    }


KERNEL = """
from jaxtyping import Float
from numpy import ndarray
from shapelsp.runtime import kernel

@kernel(targets=["cpu"])
def same(x: Float[ndarray, "n"]) -> Float[ndarray, "n"]:
    return x + 0
"""


def test_the_pytest_flags_marker_and_plugin_name(project, monkeypatch):
    project.write("test_it.py", KERNEL)
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    flags = "-p shapelsp --shapelsp --shapelsp-audit --shapelsp-require-device --strict-markers -m shapelsp_kernel"
    done = subprocess.run([sys.executable, "-m", "pytest", *flags.split()], capture_output=True, text=True)
    assert done.returncode == 0 and "1 passed" in done.stdout and "audit:" in done.stdout


@pytest.mark.parametrize("command", ["mypy", "shapelsp mypy"])
def test_the_mypy_plugin(project, command):
    Mypy(project)  # for its stubs
    plugin = "plugins = shapelsp.mypy_plugin" if command == "mypy" else ""
    project.write("own.ini", f"[mypy]\nmypy_path = .typings\nno_site_packages = True\n{plugin}\n")
    project.write("a.py", BAD_AXIS)
    arguments = [sys.executable, "-m", *command.split(), "--config-file", "own.ini", "a.py"]
    done = subprocess.run(arguments, capture_output=True, text=True)
    assert done.returncode == 1 and "[invalid-axis]" in done.stdout


@pytest.mark.parametrize(("name", "code", "left"), [("shapelsp", 1, "  # shapelsp: ignore"), ("shapelsp-fix", 0, "")])
def test_the_pre_commit_hooks(project, name, code, left):
    (hook,) = [hook for hook in yaml.safe_load(HOOKS.read_text()) if hook["id"] == name]
    program, *arguments = shlex.split(hook["entry"])
    project.write("a.py", "x = 1  # shapelsp: ignore\n")
    assert (program, project.run(*arguments, *hook.get("args", []), "a.py").code) == ("shapelsp", code)
    assert project.read("a.py").decode() == f"x = 1{left}\n"
