"""What the layout promises beyond the import contracts."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from support import programs

import shapelsp
from shapelsp.infer.outcome import FaultKind
from shapelsp.rules import RULE_NAMES

PACKAGE = Path(shapelsp.__file__).parent
WATCHING = [name for name in RULE_NAMES if name not in (*FaultKind, "unused-ignore", "syntax-error", "internal-error")]


def test_nothing_outside_the_interpreter_holds_the_machine():
    outside = [path for path in PACKAGE.rglob("*.py") if not path.is_relative_to(PACKAGE / "infer")]
    assert [path for path in outside if re.search(r"\bMachine\b|\._machine\b|\._python\b", path.read_text())] == []


def test_a_rule_is_named_and_imported_only_by_itself():
    for name in WATCHING:
        module = name.replace("-", "_")
        others = [path for path in PACKAGE.rglob("*.py") if module not in (path.stem, path.parent.name)]
        naming = [path for path in others if re.search(rf'"{name}"|rules\.{module}\b', path.read_text())]
        assert naming == [PACKAGE / "rules" / "__init__.py"]


@pytest.fixture(scope="module")
def hostile(tmp_path_factory):
    folder = tmp_path_factory.mktemp("hostile")
    for at, program in enumerate(programs.load("compile")):
        (folder / f"program{at}.py").write_text(program.text)
    return folder, _findings(folder, PACKAGE.parent)


def _findings(folder, source):
    command = [sys.executable, "-P", "-m", "shapelsp", "check", "--no-cache", "--format=json"]
    done = subprocess.run(command, cwd=folder, env={**os.environ, "PYTHONPATH": str(source)}, capture_output=True)
    return json.loads(done.stdout)


@pytest.mark.parametrize("deleted", [WATCHING[0::2], WATCHING[1::2]], ids=["even", "odd"])
def test_deleting_rules_removes_their_findings_and_no_others(hostile, tmp_path, deleted):
    folder, found = hostile
    rules = shutil.copytree(PACKAGE, tmp_path / "shapelsp") / "rules"
    listing = (rules / "__init__.py").read_text()
    for name in deleted:
        home = rules / name.replace("-", "_")
        shutil.rmtree(home) if home.is_dir() else home.with_suffix(".py").unlink()
        listing = listing.replace(f'    "{name}",\n', "")
    (rules / "__init__.py").write_text(listing)
    kept = [finding for finding in found if finding["code"] not in deleted]
    assert 0 < len(kept) < len(found) and _findings(folder, tmp_path) == kept
