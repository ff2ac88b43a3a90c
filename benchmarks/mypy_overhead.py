"""Times mypy on a real package, with and without the plugin.

    python benchmarks/mypy_overhead.py [--cold-runs 3] [--warm-runs 9]

mypy reads the libraries of this environment, torch included. A cold run starts with mypy's cache and shapelsp's both
empty, and a warm run follows with nothing changed. The two set-ups take turns. Exits with 1 if, in median wall time,
the plugin adds over 20% to a cold run or over 0.5 s to a warm one. A cold run needs two idle cores, since the plugin
analyses in a second process. Do not edit shapelsp meanwhile: that empties its cache.
"""

import argparse
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

from corpus import fetch_wheel

DISTRIBUTION, RELEASE, PACKAGE = "transformer-lens", "4.3.0", "transformer_lens"
SET_UPS = {"mypy": "", "with the plugin": "plugins = shapelsp.mypy_plugin\n"}
COLD_TARGET, WARM_TARGET_SECONDS = 0.2, 0.5


class Time(NamedTuple):
    wall: float
    cpu: float


def timed(root: Path, caches: Path, set_up: str) -> Time:
    caches.mkdir(exist_ok=True)
    (caches / "mypy.ini").write_text(f"[mypy]\nignore_missing_imports = True\n{SET_UPS[set_up]}")
    options = ["--config-file", str(caches / "mypy.ini"), "--cache-dir", str(caches / "mypy")]
    environment = {**os.environ, "XDG_CACHE_HOME": str(caches), "VIRTUAL_ENV": sys.prefix}
    start, used = time.perf_counter(), cpu_of_children()
    done = subprocess.run(
        [sys.executable, "-m", "mypy", *options, PACKAGE], cwd=root, env=environment, capture_output=True, text=True
    )
    taken = Time(time.perf_counter() - start, cpu_of_children() - used)
    if done.returncode not in (0, 1) or done.stderr:
        raise SystemExit(f"mypy did not finish:\n{done.stdout[-2000:]}{done.stderr[-2000:]}")
    if SET_UPS[set_up] and not (caches / "shapelsp").is_dir():
        raise SystemExit("the plugin analysed nothing")
    return taken


def cpu_of_children() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def compare(title: str, root: Path, rounds: list[Path]) -> tuple[Time, Time]:
    """The medians without and with the plugin. Each round keeps its caches in the given folder."""
    times = [[timed(root, folder / set_up, set_up) for set_up in SET_UPS] for folder in rounds]
    plain, added = (Time(*map(statistics.median, zip(*column))) for column in zip(*times))
    for clock, before, after in zip(Time._fields, plain, added):
        change = f"{after - before:+.2f} s, {after / before - 1:+.0%}"
        print(f"{title}, {clock}: mypy {before:.2f} s, with the plugin {after:.2f} s ({change})", flush=True)
    return plain, added


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--cold-runs", type=int, default=3, help="(default: 3)")
    parser.add_argument("--warm-runs", type=int, default=9, help="(default: 9)")
    options = parser.parse_args()
    if min(options.cold_runs, options.warm_runs) < 1:
        parser.error("there must be at least one run of each kind")
    root = fetch_wheel(DISTRIBUTION, RELEASE)
    files = list((root / PACKAGE).rglob("*.py"))
    lines = sum(file.read_bytes().count(b"\n") for file in files)
    print(f"{DISTRIBUTION} {RELEASE}: {len(files)} files, {lines} lines; mypy {version('mypy')}")
    print(f"{os.cpu_count()} cores, load average {os.getloadavg()[0]:.1f}", flush=True)
    with tempfile.TemporaryDirectory() as scratch:
        folders = [Path(tempfile.mkdtemp(dir=scratch)) for _ in range(options.cold_runs)]
        cold, cold_added = compare("cold", root, folders)
        warm, warm_added = compare("warm", root, folders[-1:] * options.warm_runs)
    return int(cold_added.wall > cold.wall * (1 + COLD_TARGET) or warm_added.wall > warm.wall + WARM_TARGET_SECONDS)


if __name__ == "__main__":
    sys.exit(main())
