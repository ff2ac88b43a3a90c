"""A scratch project, for the tests of the analysis and of the command line."""

import json
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import pytest

from shapelsp.analysis import Analysis
from shapelsp.analysis.runner import Runner
from shapelsp.cli.main import main
from shapelsp.project.settings import load_settings

HEADER = "from jaxtyping import Float\nfrom torch import Tensor\n"
# In each of these, the function starts on line 3 and returns on line 4.
GOOD = HEADER + 'def total(x: Float[Tensor, "n d"]) -> Float[Tensor, "n"]:\n    return x.sum(1)\n'
BAD_AXIS = GOOD.replace("sum(1)", "sum(2)")
BAD_RETURN = GOOD.replace("sum(1)", "sum(1, keepdim=True)")
LUCKY = HEADER + 'def square(x: Float[Tensor, "n d"]):\n    return x @ x\n'
HELPER = "def reduce(x):\n    return x.sum(1)\n\n\ndef other(x):\n    return x\n"
CALLER = (
    HEADER
    + 'def total(x: Float[Tensor, "n d"]) -> Float[Tensor, "n"]:\n    return reduce(x)\nfrom helper import reduce\n'
)
COMMAND = [sys.executable, "-m", "shapelsp"]


class Run(NamedTuple):
    code: int
    out: str
    err: str


class Project:
    def __init__(self, root, capsys):
        self.root = root
        self._capsys = capsys

    def write(self, name, content):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return str(path)

    def read(self, name):
        return (self.root / name).read_bytes()

    def configure(self, table):
        self.write("pyproject.toml", f"[tool.shapelsp]\n{table}\n")

    def analysis(self, **options):
        return Analysis(load_settings(str(self.root)), **options)

    def run(self, *arguments):
        try:
            code = main(arguments)
        except SystemExit as stop:
            code = stop.code
        return Run(code, *self._capsys.readouterr())

    def spawn(self, *arguments, **options):
        return subprocess.run([*COMMAND, *arguments], capture_output=True, timeout=120, **options)

    def found(self, *arguments):
        """The path, line and code of each finding of `check`."""
        rows = json.loads(self.run("check", "--format", "json", *arguments).out)
        return [(row["path"], row["line"], row["code"]) for row in rows]


@pytest.fixture
def project(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.delenv("GITHUB_WORKSPACE", raising=False)
    made = Project(tmp_path.resolve() / "project", capsys)
    made.configure("")
    monkeypatch.chdir(made.root)
    return made


@pytest.fixture
def runs(monkeypatch):
    """Each entry that this process runs, as `file:key`."""
    seen, run = [], Runner.run

    def recording(self, source, entry, notes):
        seen.append(f"{Path(source.path).name}:{entry.key}")
        return run(self, source, entry, notes)

    monkeypatch.setattr(Runner, "run", recording)
    return seen


def brief(findings):
    return [(Path(finding.span.path).name, finding.span.line, finding.code) for finding in findings]


def notebook(*cells):
    """The JSON of a notebook whose first cell is prose."""
    code = [{"cell_type": "code", "metadata": {}, "outputs": [], "source": cell.splitlines(True)} for cell in cells]
    prose = {"cell_type": "markdown", "metadata": {}, "source": ["# Title"]}
    return json.dumps({"cells": [prose, *code], "metadata": {}, "nbformat": 4, "nbformat_minor": 4}, indent=1)
