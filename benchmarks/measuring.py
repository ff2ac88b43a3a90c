"""Runs commands, and measures their time and memory. Needs Linux or macOS."""

import compileall
import importlib.util
import json
import os
import platform
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

SHAPELSP = [sys.executable, "-m", "shapelsp"]
CHECK = [*SHAPELSP, "check", "--format=json"]


class Run(NamedTuple):
    seconds: float  # by the wall clock
    mebibytes: float  # the peak resident memory of the largest process
    output: str


def measure(command: Sequence[str], folder: Path, **environment: str) -> Run:
    """Exit code 1 is taken to mean that there are findings."""
    with tempfile.TemporaryFile("w+", encoding="utf-8") as out, tempfile.TemporaryFile("w+") as errors:
        started = time.perf_counter()
        process = subprocess.Popen(command, cwd=folder, stdout=out, stderr=errors, env=os.environ | environment)
        _, status, usage = os.wait4(process.pid, 0)  # the usage covers the workers that it waited for
        seconds = time.perf_counter() - started
        process.returncode = os.waitstatus_to_exitcode(status)
        out.seek(0)
        errors.seek(0)
        output = out.read()
        if process.returncode not in (0, 1) or (process.returncode and not output):
            raise SystemExit(f"{errors.read()}\n`{' '.join(command)}` ended with code {process.returncode}")
    return Run(seconds, usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10), output)


def measure_check(folder: Path, *options: str, **environment: str) -> Run:
    """A run that gave up on some code has not done the work, so it is refused."""
    run = measure([*CHECK, *options], folder, **environment)
    for row in json.loads(run.output):
        if row["code"] in ("internal-error", "syntax-error"):
            raise SystemExit(f"{row['path']}:{row['line']}: {row['message']}")
    return run


def describe(row: dict[str, Any]) -> str:
    return f"{row['path']}:{row['line']}: {row['severity']}[{row['code']}]: {row['message']}"


def median_seconds(runs: Sequence[Run]) -> float:
    return statistics.median(run.seconds for run in runs)


def peak_mebibytes(runs: Sequence[Run]) -> float:
    return max(run.mebibytes for run in runs)


def compile_shapelsp() -> None:
    """As installing a wheel does. Under `PYTHONDONTWRITEBYTECODE`, a checkout would be compiled again in every run."""
    package = importlib.util.find_spec("shapelsp")
    if package is None or package.origin is None:
        raise SystemExit("shapelsp is not installed: pip install --editable '.[bench]'")
    compileall.compile_dir(Path(package.origin).parent, quiet=1)


def find_pyrefly() -> str:
    program = shutil.which("pyrefly", path=os.pathsep.join([os.path.dirname(sys.executable), *os.get_exec_path()]))
    if program is None:
        raise SystemExit("Pyrefly is not installed: pip install --editable '.[bench]'")
    return program


def hardware() -> str:
    details = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", details.read_text()) if details.exists() else None
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 2**30
    return (
        f"{model[1] if model else platform.machine()}, {cores} cores, {memory:.0f} GiB, {platform.system()}, "
        f"Python {platform.python_version()}, load average {os.getloadavg()[0]:.1f}"
    )
