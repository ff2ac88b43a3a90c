"""Measures what shapelsp catches, and how much it says about code that is mostly correct.

    python benchmarks/accuracy.py [--list] [programs] [packages] [held-out] [libraries]

programs   The programs in tests/programs/. They are model-written, and labelled by running them.
packages   Nine published packages that use jaxtyping: the findings, the share of annotated functions that are proven,
           and the share of falsified return annotations that are reported (see canaries.py).
held-out   The same for nine that shapelsp is not tuned on.
libraries  Large code with few shape annotations: the findings per 50,000 lines.

None of it is imported or run. Published code has real faults too, so a finding in it is not always a false alarm:
`--list` prints them for reading. Needs the `dev` extra. Exits with 1 if shapelsp failed on any code.
"""

import argparse
import json
import shutil
import statistics
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from importlib import metadata
from pathlib import Path
from typing import Any

from canaries import plant
from corpus import ANNOTATED, HELD_OUT, fetch_wheel
from measuring import CHECK, SHAPELSP, describe, measure

sys.path.append(str(Path(__file__).parent.parent / "tests"))
from support import programs

INSTALLED = {"torch": "torch/nn", "equinox": "equinox", "flax": "flax", "optax": "optax"}  # the folder to report on
TRANSFORMERS = "5.27.1"
OPTIONS = ["--no-cache", "--python", sys.executable]
Row = dict[str, Any]


class Checker:
    def __init__(self, listing: bool) -> None:
        self.listing = listing
        self.failures = 0

    def check(self, root: Path, paths: list[Path]) -> list[Row]:
        """The errors and warnings. Code on which shapelsp failed is counted apart, and catches nothing."""
        names = [str(path.relative_to(root)) for path in paths]
        rows = json.loads(measure([*CHECK, *OPTIONS, "--min-severity=warning", *names], root).output)
        for row in rows:
            if row["code"] in programs.FAILURES:
                self.failures += 1
                print(describe(row), file=sys.stderr)
        return [row for row in rows if row["code"] not in programs.FAILURES]

    def show(self, lines: list[str]) -> None:
        for line in lines if self.listing else ():
            print(f"    {line}")


def share(part: int, whole: int) -> str:
    return f"{part} of {whole} ({100 * part / max(whole, 1):.1f}%)"


def tally(paths: list[Path], rows: list[Row]) -> Counter[str]:
    lines = sum(len(path.read_bytes().splitlines()) for path in paths)
    return Counter(row["severity"] for row in rows) + Counter(lines=lines)


def columns(name: str, counts: Counter[str]) -> str:
    return f"{name:34}{counts['lines']:>11,}{counts['error']:8}{counts['warning']:10}"


@contextmanager
def sources_of(folder: Path, part: str = "") -> Iterator[Path]:
    """A project of its own, with a copy of the Python files."""
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch).resolve()
        for path in [*(folder / part).rglob("*.py"), *(folder / part).rglob("*.pyi")]:
            (copy := root / path.relative_to(folder)).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, copy)
        (root / "pyproject.toml").touch()
        yield root


def on_programs(checker: Checker) -> None:
    for kind in ("shapes", "varied", "awkward", "compile"):
        score = programs.score_compile() if kind == "compile" else programs.score_shapes(kind)
        noisy = share(len({alarm.partition(":")[0] for alarm in score.false_alarms}), len(programs.load(kind)))
        caught = share(score.bugs - len(score.missed), score.bugs)
        print(f"tests/programs/{kind}: bugs caught {caught}; programs with a false alarm {noisy}")
        checker.show([f"missed {each}" for each in score.missed] + [f"false {each}" for each in score.false_alarms])


def on_packages(packages: dict[str, str], checker: Checker) -> None:
    print(f"{'':34}{'lines':>11}{'errors':>8}{'warnings':>10}{'proven':>23}{'falsified, reported':>23}")
    total, proven_shares, reported_shares = Counter[str](), [], []
    for name, version in packages.items():
        with sources_of(fetch_wheel(name, version)) as root:
            paths = sorted(root.rglob("*.py"))
            rows = checker.check(root, [root])
            counts = tally(paths, rows)
            coverage = json.loads(measure([*SHAPELSP, "coverage", "--format=json", *OPTIONS], root).output)
            canaries = [canary for path in paths for canary in plant(path)]
            at = Counter((root / row["path"], row["line"]) for row in checker.check(root, [root]))
        reported = sum(
            sum(at[path, line] for line in false) > sum(at[path, line] for line in faithful)
            for path, faithful, false in canaries
        )
        total += counts
        proven_shares.append(coverage["proven"] / max(coverage["total"], 1))
        reported_shares.append(reported / len(canaries))
        shares = f"{share(coverage['proven'], coverage['total']):>23}{share(reported, len(canaries)):>23}"
        print(columns(f"{name} {version}", counts) + shares, flush=True)
        checker.show(list(map(describe, rows)))
    means = f"{statistics.mean(proven_shares):23.1%}{statistics.mean(reported_shares):23.1%}"
    print(columns("sum, and mean per package", total) + means)


def libraries() -> Iterator[tuple[str, Path, list[Path]]]:
    """The name, the project and the files to report on."""
    for name, part in INSTALLED.items():
        distribution = metadata.distribution(name)
        with sources_of(Path(str(distribution.locate_file(""))), part) as root:
            yield f"{part.replace('/', '.')} {distribution.version}", root, sorted(root.rglob("*.py"))
    with sources_of(fetch_wheel("transformers", TRANSFORMERS)) as root:
        yield f"transformers {TRANSFORMERS}, modeling_*", root, sorted(root.rglob("modeling_*.py"))


def on_libraries(checker: Checker) -> None:
    def report(name: str, counts: Counter[str]) -> None:
        rate = 50_000 * (counts["error"] + counts["warning"]) / counts["lines"]
        print(f"{columns(name, counts)}{rate:19.2f}", flush=True)

    print(f"{'':34}{'lines':>11}{'errors':>8}{'warnings':>10}{'per 50,000 lines':>19}")
    total = Counter[str]()
    for name, root, paths in libraries():
        rows = checker.check(root, paths)
        total += (counts := tally(paths, rows))
        report(name, counts)
        checker.show(list(map(describe, rows)))
    report("all", total)


SUITES = {
    "programs": on_programs,
    "packages": partial(on_packages, ANNOTATED),
    "held-out": partial(on_packages, HELD_OUT),
    "libraries": on_libraries,
}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("suites", nargs="*", help="default: all")
    parser.add_argument("--list", action="store_true", help="print each finding, and each bug missed in the programs")
    options = parser.parse_args()
    if unknown := set(options.suites).difference(SUITES):
        parser.error(f"no suite is called {min(unknown)}")
    checker = Checker(options.list)
    for name in options.suites or SUITES:
        SUITES[name](checker)
        print()
    print(f"failures of shapelsp: {checker.failures}")
    return int(checker.failures > 0)


if __name__ == "__main__":
    sys.exit(main())
