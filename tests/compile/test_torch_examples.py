"""The documented examples, the fixes and the folders in `examples/`, run under the real libraries."""

import os
import re
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from shapelsp.libraries.releases import Since
from shapelsp.rules import load_rule

EXAMPLES = Path(__file__).parents[2] / "examples"
FAILURES = {
    "runtime-check-in-compile": "TypeCheckError",
    "ineffective-check-disable": "TypeCheckError",
    "private-api-patch": "TypeCheckError",
    "tensor-subclass-in-compile": "InternalTorchDynamoError",
    "stance-in-compile": "AssertionError",
    "compile-control-misuse": "RuntimeError",
    "graph-break": "Unsupported",
}
IMPORTS = "import torch\nfrom beartype import beartype\nfrom jaxtyping import Float, jaxtyped\n"
CHECKER = "@jaxtyped(typechecker=beartype)"
VECTOR = 'Float[torch.Tensor, "n"]'


@pytest.fixture(autouse=True)
def fresh_libraries(monkeypatch):
    import jaxtyping
    import torch._dynamo

    monkeypatch.setattr(os, "environ", dict(os.environ))
    torch._dynamo.reset()
    yield
    jaxtyping.config.update("jaxtyping_disable", False)
    vars(jaxtyping._decorator).pop("_check_dataclass_annotations", None)


def failure(action):
    try:
        action()
    except Exception as error:
        return type(error).__name__
    return None


def failure_of(path):
    return failure(lambda: runpy.run_path(str(path)))


def copied(project, name):
    shutil.copytree(EXAMPLES / name, project.root, dirs_exist_ok=True)


@pytest.mark.parametrize("heading", ["Bad", "Good"])
@pytest.mark.parametrize("name", FAILURES)
def test_only_the_bad_example_fails(project, name, heading):
    example = re.search(rf"(?s)\n## {heading}\n.*?```python\n(.*?)```", load_rule(name).documentation)[1]
    assert failure_of(project.write("example.py", example)) == (FAILURES[name] if heading == "Bad" else None)


def test_a_checker_is_moved_above_the_compiler_and_still_checks(project):
    compiler, function = '@torch.compile(\n    backend="eager"\n)\n', f"def twice(x: {VECTOR}):\n    return x * 2\n"
    checker, use = f"{CHECKER}  # why\n", "twice(torch.ones(2))\n"
    path = project.write("step.py", IMPORTS + compiler + checker + function + use)
    assert failure_of(path) == "TypeCheckError"
    assert project.run("check", "--fix").code == 0
    assert project.read("step.py").decode() == IMPORTS + checker + compiler + function + use
    twice = runpy.run_path(path)["twice"]
    assert failure(lambda: twice(sys.modules["torch"].ones(2, 2))) == "TypeCheckError"


def test_a_checker_is_moved_below_jit(project):
    head = "import jax\nfrom beartype import beartype\nfrom jaxtyping import Array, Float, jaxtyped\n"
    tail = 'def twice(x: Float[Array, "n"]):\n    return x * 2\ntwice(jax.numpy.ones(2))\n'
    path = project.write("step.py", f"{head}{CHECKER}\n@jax.jit\n{tail}")
    assert failure_of(path) == "AttributeError"
    assert project.run("check", "--fix").code == 0
    assert project.read("step.py").decode() == f"{head}@jax.jit\n{CHECKER}\n{tail}"
    assert failure_of(path) is None


def test_a_checker_comes_off_an_unproven_function_only_on_request(project):
    body = f"def twice(x: {VECTOR}, by) -> {VECTOR}:\n    return by(x)\n"
    use = 'torch.compile(twice, backend="eager")(torch.ones(2), torch.sin)\n'
    text = f"{IMPORTS}{CHECKER}  # why\n{body}{use}"
    path = project.write("step.py", text)
    assert (project.run("check", "--fix").code, project.read("step.py").decode()) == (1, text)
    assert project.run("check", "--fix", "--unsafe-fixes").code == 0
    assert project.read("step.py").decode() == f"import torch\nfrom jaxtyping import Float\n# why\n{body}{use}"
    assert failure_of(path) is None


def test_imports_go_with_the_last_checker_that_uses_them(project):
    functions = [f"def {name}(x: {VECTOR}) -> {VECTOR}:\n    return x * 2\n" for name in ("first", "second", "eager")]
    use = f"@torch.compile\ndef step(x: {VECTOR}):\n    return first(x), second(x)\n"
    project.write("all.py", IMPORTS + "".join(f"{CHECKER}\n{each}" for each in functions[:2]) + use)
    project.write("some.py", IMPORTS + "".join(f"{CHECKER}\n{each}" for each in functions) + use)
    assert project.run("check", "--fix").code == 0
    bare = "".join(functions[:2])
    assert project.read("all.py").decode() == f"import torch\nfrom jaxtyping import Float\n{bare}{use}"
    assert project.read("some.py").decode() == f"{IMPORTS}{bare}{CHECKER}\n{functions[2]}{use}"


def test_the_checked_forward_and_its_two_cures(project, monkeypatch):
    def train():
        monkeypatch.delitem(sys.modules, "model", raising=False)
        try:
            return failure_of(project.root / "train.py")
        finally:
            sys.modules.pop("model", None)

    copied(project, "checked_forward")
    monkeypatch.syspath_prepend(project.root)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    (finding,) = project.analysis(cache=False).check([str(project.root / "model.py")]).findings
    assert (finding.code, Path(finding.related[0].span.path).name) == ("runtime-check-in-compile", "train.py")
    assert train() == "TypeCheckError"

    project.configure("jaxtyping-disabled = true")
    assert project.found() == []
    subprocess.run([sys.executable, "train.py"], env={**os.environ, "JAXTYPING_DISABLE": "1"}, check=True, timeout=120)

    project.configure("")
    assert project.run("check", "--fix").code == 1  # nothing shows that the callers pass what `forward` asks for
    assert project.run("check", "--fix", "--unsafe-fixes").code == 0
    assert train() is None


def test_the_tensor_subclass_and_its_cure(project):
    copied(project, "tensor_subclass")
    assert project.found() == [("broken.py", 7, "tensor-subclass-in-compile")]
    assert [failure_of(project.root / name) for name in ("broken.py", "cured.py")] == ["InternalTorchDynamoError", None]


def test_disable_and_stance_and_their_cure(project):
    import torch

    copied(project, "disable_and_stance")
    expected = [(12, "compile-control-misuse"), (16, "compile-control-misuse"), (23, "stance-in-compile")]
    assert project.found() == [("broken.py", *each) for each in expected]
    broken, cured = (runpy.run_path(str(project.root / name)) for name in ("broken.py", "cured.py"))
    zero = torch.zeros(())
    assert failure(lambda: broken["disable_as_block"](zero)) == "RuntimeError"
    assert broken["disable_around_call"](zero) == 1
    assert failure(lambda: broken["stance_inside"](zero)) == "AssertionError"
    assert cured["stance_outside"](zero) == 0


def test_a_flag_set_in_another_function_is_noticed_through_the_cache(project):
    text = "import torch\n@torch.compile\ndef step(x):\n    return x.item()\ndef configure():\n    pass\n"
    project.write("step.py", text)
    assert project.found() == [("step.py", 4, "host-sync")]
    project.write("step.py", text.replace("pass", "torch._dynamo.config.capture_scalar_outputs = True"))
    assert project.found() == []


@pytest.mark.parametrize("fact", Since)
def test_the_docs_list_each_fact_that_depends_on_a_version(fact):
    library, first, text = fact.value
    page = (EXAMPLES.parent / "docs" / "torch-compile.md").read_text("utf-8")
    assert f"| {library} {'.'.join(map(str, first))} | {text} |" in page


@pytest.mark.parametrize(
    ("result", "use", "given_up"),
    [
        ("x * 2", "def other(x: {vector}):\n    return double(x[1:].cumsum(0))", None),
        ("x * 2", "def other(x):\n    return double(x)", "its arguments"),
        ("x * 2", "def other(x: {vector}):\n    return double(x.squeeze())", "its arguments"),
        ("x * 2", "table = [double]", "its arguments"),
        ("x * 2", "from model import double as twice", "its arguments"),
        ("x[::2].repeat(2)", "", "its arguments and its result"),
        ("eval('x')", "", "its arguments and its result"),
    ],
)
def test_a_checker_comes_off_safely_only_if_nothing_is_left_to_check(project, result, use, given_up):
    step = f"@torch.compile\ndef step(x: {VECTOR}):\n    return double(x)\n"
    path = project.write(
        "model.py", f"{IMPORTS}{CHECKER}\ndef double(x: {VECTOR}) -> {VECTOR}:\n    return {result}\n{step}"
    )
    project.analysis().check([path])  # the other file comes after the result is cached
    project.write("other.py", f"{IMPORTS}from model import double\n{use.format(vector=VECTOR)}\n")
    (finding,) = project.analysis().check([path]).findings
    removal = next(fix for fix in finding.fixes if fix.title.startswith("remove the checker"))
    expected = f"remove the checker, which gives up the check of {given_up}" if given_up else "remove the checker"
    assert (removal.title, removal.safe) == (expected, not given_up)
