"""The labelled programs in `tests/programs/`, and what shapelsp says of them."""

import ast
import json
import re
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

FOLDER = Path(__file__).parent.parent / "programs"
FAILURES = ("internal-error", "syntax-error")
_MARKER = re.compile(r"^( *)(.*?)  # (mutant|expect|proof): (.*)$")


class Program(NamedTuple):
    name: str
    text: str  # as shapelsp sees it: without the docstring, the markers and the proof, and with the same line numbers
    mutants: dict[int, str]  # the text with a bug on this line
    expected: dict[int, set[str]]  # the rules of which one must report this line
    holds: dict[int, bool]  # whether jaxtyping accepts the function on this line for every valid input


def load(kind):
    return [_read(path) for path in sorted((FOLDER / kind).glob("*.py"))]


def _read(path):
    source = path.read_text(encoding="utf-8").partition("# --- proof ---")[0]
    lines, bugs, expected, holds = source.splitlines(keepends=True), {}, {}, {}
    docstring = ast.parse(source).body[0]
    assert isinstance(docstring, ast.Expr), f"{path} does not start with a docstring"
    for number, line in enumerate(lines, 1):
        if number <= docstring.end_lineno:
            lines[number - 1] = "\n"
        elif marked := _MARKER.match(line):
            indent, code, kind, value = marked.groups()
            lines[number - 1] = f"{indent}{code}\n"
            if kind == "mutant":
                bugs[number] = f"{indent}{value}\n"
            elif kind == "proof":
                holds[number] = value == "holds"
            else:
                expected[number] = set(value.split("|"))
    mutants = {number: "".join([*lines[: number - 1], bug, *lines[number:]]) for number, bug in bugs.items()}
    return Program(path.stem, "".join(lines), mutants, expected, holds)


def findings(texts):
    """The line and rule of each error and warning that `shapelsp check` gives for each of these modules, by key."""
    keys = {f"program{index}.py": key for index, key in enumerate(texts)}
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "pyproject.toml").touch()
        for name, key in keys.items():
            Path(folder, name).write_text(texts[key], encoding="utf-8")
        command = [sys.executable, "-m", "shapelsp", "check", "--no-cache", "--format=json", "--min-severity=warning"]
        run = subprocess.run(command, cwd=folder, capture_output=True, encoding="utf-8")
    assert run.returncode in (0, 1) and run.stdout, run.stderr
    found = defaultdict(set)
    for row in json.loads(run.stdout):
        assert row["code"] not in FAILURES, f"{keys[row['path']]}, line {row['line']}: {row['message']}"
        found[keys[row["path"]]].add((row["line"], row["code"]))
    return found


class Score(NamedTuple):
    caught: list[str]  # `program:line`
    missed: list[str]
    false_alarms: list[str]  # `program:line rule`

    @property
    def bugs(self):
        return len(self.caught) + len(self.missed)


def score_shapes(kind="shapes"):
    """A mutant is caught if it has a finding that the correct program lacks."""
    programs = load(kind)
    mutants = {(program.name, line): text for program in programs for line, text in program.mutants.items()}
    found = findings({program.name: program.text for program in programs} | mutants)
    caught = [f"{name}:{line}" for name, line in mutants if found[name, line] - found[name]]
    missed = [f"{name}:{line}" for name, line in mutants if found[name, line] <= found[name]]
    alarms = [f"{program.name}:{line} {rule}" for program in programs for line, rule in sorted(found[program.name])]
    return Score(caught, missed, alarms)


def score_compile():
    """A marked line is caught if its own rule reports it. A finding on any other line is a false alarm."""
    programs = load("compile")
    found = findings({program.name: program.text for program in programs})
    caught, missed, alarms = [], [], []
    for name, _, _, expected, _ in programs:
        reported = {line for line, rule in found[name] if rule in expected.get(line, ())}
        caught += [f"{name}:{line}" for line in expected if line in reported]
        missed += [f"{name}:{line}" for line in expected if line not in reported]
        alarms += [f"{name}:{line} {rule}" for line, rule in sorted(found[name]) if line not in expected]
    return Score(caught, missed, alarms)
