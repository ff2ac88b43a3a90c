"""The JAX rules' documented examples, their fixes and their folder in `examples/`, run under real JAX."""

import re
import runpy
import shutil
import sys
from pathlib import Path

import pytest

from shapelsp.rules import load_rule

pytestmark = pytest.mark.filterwarnings("ignore:A JAX array is being set as static")
EXAMPLE = Path(__file__).parents[2] / "examples" / "static_table"
FAILURES = {
    "data-dependent-branch": "TracerBoolConversionError",
    "host-sync": "ConcretizationTypeError",
    "dynamic-shape": "NonConcreteBooleanIndexError",
    "runtime-check-on-pytree": "TypeCheckError",
    "tracer-in-static-field": "UnexpectedTracerError",
    "tracer-leak": "UnexpectedTracerError",
    "array-mutation": "TypeError",
    "bad-static-arg": "Non-hashable static",
    "use-after-donate": "deleted",
    "invalid-sharding": "ValueError",
}
IMPORTS = "import jax\nimport jax.numpy as jnp\n"
UNSAFE = ("check", "--fix", "--unsafe-fixes")


def example(project, name, heading):
    text = re.search(rf"(?s)\n## {heading}\n.*?```python\n(.*?)```", load_rule(name).documentation)[1]
    return project.write("example.py", text)


def failure_of(path):
    try:
        runpy.run_path(str(path))
    except Exception as error:
        return f"{type(error).__name__}: {error}"
    return None


@pytest.mark.parametrize("name", FAILURES)
def test_only_the_bad_example_fails(project, name):
    assert FAILURES[name] in failure_of(example(project, name, "Bad"))
    assert failure_of(example(project, name, "Good")) is None


@pytest.mark.parametrize(("heading", "traces"), [("Bad", 20), ("Good", 1)])
def test_the_recompile_example_traces_on_every_pass(project, monkeypatch, heading, traces):
    import equinox

    seen, jit = [], equinox.filter_jit
    monkeypatch.setattr(equinox, "filter_jit", lambda f: jit(lambda *given: (seen.append(f), f(*given))[1]))
    runpy.run_path(example(project, "recompile", heading))
    assert len(seen) == traces


def test_the_print_example_prints_once(project, capsys):
    import jax

    runpy.run_path(example(project, "side-effect-in-trace", "Bad"))
    (line,) = capsys.readouterr().out.splitlines()
    assert "Tracer" in line
    runpy.run_path(example(project, "side-effect-in-trace", "Good"))
    jax.effects_barrier()
    assert capsys.readouterr().out == "loss 3.0\nloss 0.75\n"


@pytest.mark.parametrize(("heading", "identical"), [("Bad", True), ("Good", False)])
def test_the_key_example_draws_the_same_numbers(project, heading, identical):
    drawn = runpy.run_path(example(project, "key-reuse", heading))
    assert bool((drawn["query"] == drawn["value"]).all()) is identical


def test_item_assignments_become_updates(project):
    head = f"{IMPORTS}x = jnp.ones(3)\n"
    path = project.write("step.py", f"{head}x[0] = (\n    2  # two\n)\nx[1:] *= 3  # three\nprint(x)\n")
    assert project.run("check", "--fix").code == 0
    fixed = "x = x.at[0].set((\n    2  # two\n))\nx = x.at[1:].multiply(3)  # three\nprint(x)\n"
    assert project.read("step.py").decode() == head + fixed
    assert runpy.run_path(path)["x"].tolist() == [2, 3, 3]


def test_an_update_that_only_the_caller_would_read_is_not_a_safe_fix(project):
    text = f"{IMPORTS}def clear(x: jax.Array):\n    x[0] = 0\n"
    project.write("step.py", text)
    assert (project.run("check", "--fix").code, project.read("step.py").decode()) == (1, text)


def test_a_discarded_update_is_assigned_on_request(project):
    text = f"{IMPORTS}@jax.jit\ndef write(cache):\n    cache.at[0].set(5)\n    return cache\nx = write(jnp.zeros(1))\n"
    path = project.write("step.py", text)
    assert project.run("check", "--fix").code == 1
    assert runpy.run_path(path)["x"].tolist() == [0]
    assert project.run(*UNSAFE).code == 0
    assert runpy.run_path(path)["x"].tolist() == [5]


def test_print_becomes_debug_print(project, capsys):
    import jax

    body = "    print('x:', x, f'doubled={x * 2}')  # why\n"
    path = project.write("step.py", f"from jax import jit\n@jit\ndef show(x):\n{body}show(1)\nshow(2)\n")
    assert project.run(*UNSAFE).code == 0
    assert b'jax.debug.print("x: {} doubled={}", x, x * 2)  # why' in project.read("step.py")
    runpy.run_path(path)
    jax.effects_barrier()
    assert capsys.readouterr().out == "x: 1 doubled=2\nx: 2 doubled=4\n"


@pytest.mark.parametrize(
    ("head", "field", "fixed"),
    [
        ("class Table(eqx.Module):", " = eqx.field(static=True)", ""),
        (
            "class Table(eqx.Module):",
            " = eqx.field(default=None, static=True)",
            " = eqx.field(default=None, static=False)",
        ),
        ("class Table(struct.PyTreeNode):", " = struct.field(pytree_node=False)", ""),
        ("@register_dataclass\n@dataclass\nclass Table:", ' = field(metadata={"static": True})', ""),
        ("@register_dataclass\n@dataclass\nclass Table:", " = jax.tree.static()", ""),
    ],
)
def test_a_static_field_is_made_dynamic(project, head, field, fixed):
    imports = "import equinox as eqx\nfrom dataclasses import dataclass, field\nfrom flax import struct\n"
    imports += "from jax.tree_util import register_dataclass\n"
    text = (
        f"{IMPORTS}{imports}{head}\n    values: object%s  # why\njax.jit(lambda: Table(jnp.ones(2) * 2))().values + 1\n"
    )
    path = project.write("table.py", text % field)
    assert "UnexpectedTracerError" in failure_of(path)
    assert project.run(*UNSAFE).code == 0
    assert project.read("table.py").decode() == text % fixed
    assert failure_of(path) is None


def test_the_static_table_the_checked_state_and_their_cures(project, monkeypatch):
    import jaxtyping

    def run(name):
        try:
            return failure_of(project.root / name)
        finally:
            vars(jaxtyping._decorator).pop("_check_dataclass_annotations", None)
            for module in ("labelled", "rotary", "state", "typechecking"):
                sys.modules.pop(module, None)

    shutil.copytree(EXAMPLE, project.root, dirs_exist_ok=True)
    monkeypatch.syspath_prepend(project.root)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    analysis = project.analysis(cache=False)
    found = [
        (Path(each.span.path).name, each.code, each.severity, [Path(label.span.path).name for label in each.related])
        for each in analysis.check(analysis.files()).findings
    ]
    assert found == [
        ("rotary.py", "tracer-in-static-field", "error", []),
        ("state.py", "runtime-check-on-pytree", "error", ["plan.py"]),
        ("typechecking.py", "private-api-patch", "error", []),
    ]
    assert "UnexpectedTracerError" in run("restore.py")
    assert "TypeCheckError" in run("plan.py")

    project.run(*UNSAFE)
    project.write("state.py", re.search(r"(?s)```python\n(.*?)```", project.read("README.md").decode())[1])
    project.write("typechecking.py", re.sub(r"jaxtyping\._decorator.*", "", project.read("typechecking.py").decode()))
    assert project.found() == []
    assert (run("restore.py"), run("plan.py")) == (None, None)
