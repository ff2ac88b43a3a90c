"""Comments, blank lines and the names of locals change no finding and no verdict."""

import ast
import builtins
import random

import pytest
from support import programs
from support.checking import project  # noqa: F401
from support.edits import COMMENTS

from shapelsp.infer.values import guesses

GUESSES = {name: guess for name, guess in vars(guesses).items() if hasattr(guess, "cache_info")}
# The words are those that a search of the text would take for code.
STEMS = ["jitter", "zeros_seen", "compiled", "vmapped", "jax_like", "pandas", "einsum_out", "value", "n", "w"]
ABOUT_LOCALS = ["is_mask", "is_reference", "is_logger", "is_debugging_flag", "tells_progress", "counts_traces"]


def _is_neutral(name):
    return not any(GUESSES[guess](name) for guess in ABOUT_LOCALS)


def _rename_locals(tree, rng):
    """Those that are only ever bound by assignment, anywhere in the module, so that scopes need no care."""
    nodes = list(ast.walk(tree))
    functions = [node for node in nodes if isinstance(node, ast.FunctionDef)]
    inner = {node for function in functions for node in ast.walk(function)}
    stored = {node for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}
    taken = {node.id for node in stored - inner} | set(dir(builtins))
    for node in nodes:
        taken |= {getattr(node, field, None) for field in ("arg", "name", "asname")}
        taken |= set(node.names) if isinstance(node, ast.Global | ast.Nonlocal) else set()
        if isinstance(node, ast.ClassDef):
            taken |= {each.target.id for each in node.body if isinstance(each, ast.AnnAssign)}
    names = sorted(filter(_is_neutral, {node.id for node in stored} - taken))
    renamed = {name: f"{rng.choice(list(filter(_is_neutral, STEMS)))}{at}" for at, name in enumerate(names)}
    for node in nodes:
        if isinstance(node, ast.Name):
            node.id = renamed.get(node.id, node.id)
    return len(renamed)


def _respelt(text, rng):
    """The new text, and the old number of each of its lines."""
    tree = ast.parse(text)
    assert _rename_locals(tree, rng) or len(text) < 2000
    plain = ast.unparse(tree)
    starts = {node.lineno for node in ast.walk(ast.parse(plain)) if isinstance(node, ast.stmt)}
    lines, numbers = [], []
    for number, line in enumerate(plain.split("\n"), 1):
        added = rng.choices(COMMENTS, k=rng.randrange(3)) if number in starts else []
        lines += [*added, line]
        numbers += [number] * (len(added) + 1)
    return "\n".join(lines), numbers


@pytest.mark.parametrize("kind", ["compile", "shapes", "awkward"])
def test_respelling_a_program_changes_nothing(project, kind):  # noqa: F811
    rng = random.Random(kind)
    plain, respelt, numbers = [], [], {}
    for at, program in enumerate(programs.load(kind)[:: 3 if kind == "compile" else 1]):
        text = ast.unparse(ast.parse(rng.choice(list(program.mutants.values()) or [program.text])))
        other, old_numbers = _respelt(text, rng)
        plain.append(project.write(f"plain/p{at}.py", text))
        respelt.append(project.write(f"respelt/p{at}.py", other))
        numbers[respelt[-1]] = old_numbers
    analysis = project.analysis(cache=False)

    def summary(paths):
        def place(span):
            return span.path.rpartition("/")[2], numbers[span.path][
                span.line - 1
            ] if span.path in numbers else span.line

        report = analysis.check(paths, regions=False)
        findings = sorted((place(each.span), each.code, each.severity) for each in report.findings)
        return findings, [(place(each.span), each.proven, len(each.assumptions)) for each in report.proofs]

    assert summary(plain)[0] and summary(respelt) == summary(plain)


EXAMPLES = {
    "is_number": ("cfg.n_heads", "cfg.heads_mask"),
    "is_config": ("cfg", "model"),
    "is_argument_parser": ("parser", "log"),
    "is_patching_fixture": ("monkeypatch.setattr", "patcher.setattr"),
    "is_tensor": ("hidden_states", "scale"),
    "is_mask": ("padding_mask", "masked"),
    "is_reference": ("o_ref", "prefix"),
    "is_logger": ("_LOGGER", "catalog"),
    "is_debugging_flag": ("verbose", "training"),
    "tells_progress": ("global_step", "timestep"),
    "counts_traces": ("compile_count", "calls"),
    "tests_for_tracers": ("is_concrete", "is_float"),
    "is_transform": ("maybe_jit", "cache"),
    "strips_axes": ("auto_vmap", "jit"),
    "keeps_its_arguments": ("NamedArray", "ShapeDtypeStruct"),
    "expects_failure": ("assertRaisesRegex", "no_grad"),
    "is_test": ("test_draws", "latest"),
    "is_test_file": ("/a/model_test.py", "/tests/model.py"),
}


@pytest.mark.parametrize("name", GUESSES)
def test_each_guess_takes_the_name_that_the_docs_give_and_not_its_look_alike(name):
    usual, look_alike = EXAMPLES[name]
    assert GUESSES[name](usual) and not GUESSES[name](look_alike)
    section = (programs.FOLDER.parent.parent / "docs/shapes.md").read_text().partition("## Guesses from names")[2]
    assert f"`{usual.rpartition('/')[2]}`" in section
