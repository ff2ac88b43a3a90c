"""The commands of the tutorial, as typed. Each line that it shows under one must be in the output."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]


def test_the_commands_print_what_it_shows(tmp_path):
    folder = shutil.copytree(ROOT / "examples" / "tutorial", tmp_path / "tutorial")
    path = os.pathsep.join((os.path.dirname(sys.executable), os.environ["PATH"]))
    environment = {**os.environ, "PATH": path, "XDG_CACHE_HOME": str(tmp_path / "cache")}
    blocks = re.findall(r"(?ms)^```console\n(.*?)^```", (ROOT / "docs" / "tutorial.md").read_text("utf-8"))
    steps = [step.splitlines() for block in blocks for step in re.split(r"(?m)^\$ ", block)[1:]]
    codes = []
    for command, *shown in steps:
        done = subprocess.run(command, shell=True, cwd=folder, env=environment, capture_output=True, text=True)
        assert [line for line in shown if line not in done.stdout + done.stderr] == [], f"{command}\n{done.stdout}"
        codes.append(done.returncode)
    assert codes == [1] + [0] * 9
