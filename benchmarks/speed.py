"""Times `shapelsp check` beside a cold `pyrefly check`, on transformer-lens, brax and timm.

    python benchmarks/speed.py [--rounds 5]

Each round runs all cases of a package in turn, so that a change in the machine's load falls on them alike. Both tools
read the packages of this Python's environment. transformer-lens is also checked from the cache, and after an edit that
adds a statement to one annotated function, another in each round, spread evenly over the package. Exits with 1 if a
median or the peak memory misses its target.
"""

import argparse
import ast
import shutil
import sys
import tempfile
from pathlib import Path

from corpus import fetch_wheel
from measuring import (
    Run,
    compile_shapelsp,
    find_pyrefly,
    hardware,
    measure,
    measure_check,
    median_seconds,
    peak_mebibytes,
)

REFERENCE, COLD = "pyrefly check, cold", "cold, --no-cache"
# The targets are in times the reference.
PACKAGES = {
    ("transformer-lens", "4.3.0"): {COLD: 2.5, "nothing changed": 0.15, "one function edited": 0.4},
    ("brax", "0.14.2"): {COLD: 5.0},  # many `jit` sites
    ("timm", "1.0.32"): {COLD: 4.0},  # torch models with no shape annotation
}
MOST_MEBIBYTES = 400


def places_to_edit(root: Path, count: int) -> list[tuple[Path, ast.Return]]:
    """The closing `return` of functions that have a shape in their signature."""
    places = []
    for path in sorted(root.rglob("*.py")):
        if "jaxtyping" in (text := path.read_text(encoding="utf-8")):
            for node in ast.walk(ast.parse(text)):
                if isinstance(node, ast.FunctionDef) and isinstance(node.body[-1], ast.Return):
                    if "Float[" in ast.unparse(node.args):
                        places.append((path, node.body[-1]))
    return [places[len(places) * (2 * index + 1) // (2 * count)] for index in range(count)]


def one_round(root: Path, package: str, cache: str, place: tuple[Path, ast.Return] | None) -> list[Run]:
    python = ["--python", sys.executable]
    pyrefly = [find_pyrefly(), "check", "--python-interpreter-path", sys.executable, "--output-format=json", package]
    reference = measure(pyrefly, root)
    cold = measure_check(root, *python, "--no-cache")
    if place is None:
        return [reference, cold]
    path, statement = place
    measure_check(root, *python, XDG_CACHE_HOME=cache)  # fills the cache, or undoes the last round's edit in it
    unchanged = measure_check(root, *python, XDG_CACHE_HOME=cache)
    if unchanged.output != cold.output:
        raise SystemExit("the cached run and the cold one differ")
    original = path.read_bytes()
    lines = original.splitlines(keepends=True)
    lines.insert(statement.lineno - 1, b" " * statement.col_offset + b"edited = 1\n")
    path.write_bytes(b"".join(lines))
    edited = measure_check(root, *python, XDG_CACHE_HOME=cache)
    path.write_bytes(original)
    return [reference, cold, unchanged, edited]


def misses_a_target(name: str, version: str, targets: dict[str, float], count: int) -> bool:
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(shutil.copytree(fetch_wheel(name, version), Path(scratch, "project")))
        texts = [path.read_bytes() for path in root.rglob("*.py")]
        print(f"\n{name} {version}: {len(texts)} files, {sum(len(text.splitlines()) for text in texts):,} lines")
        places = places_to_edit(root, count) if len(targets) > 1 else [None] * count
        rounds = [one_round(root, name.replace("-", "_"), str(Path(scratch, "cache")), place) for place in places]
    cases = dict(zip([REFERENCE, *targets], zip(*rounds)))
    print(f"{'':22}{'median':>9}{'range':>17}{'ratio':>8}{'target':>8}{'peak memory':>13}")
    missed = False
    for case, runs in cases.items():
        seconds, memory = median_seconds(runs), peak_mebibytes(runs)
        ratio = seconds / median_seconds(cases[REFERENCE])
        spread = f"{min(runs).seconds:.2f} to {max(runs).seconds:.2f}"
        misses = case in targets and (ratio > targets[case] or memory > MOST_MEBIBYTES)
        target, verdict = targets.get(case, ""), "  missed" if misses else ""
        print(f"{case:22}{seconds:7.2f} s{spread:>17}{ratio:8.2f}{target:>8}{memory:9.0f} MiB{verdict}", flush=True)
        missed |= misses
    return missed


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rounds", type=int, default=5, help="runs of each case (default: 5)")
    count = max(parser.parse_args().rounds, 1)
    compile_shapelsp()
    print(f"{hardware()}; {measure([find_pyrefly(), '--version'], Path()).output.strip()}; {count} rounds")
    return int(sum(misses_a_target(*package, targets, count) for package, targets in PACKAGES.items()) > 0)


if __name__ == "__main__":
    sys.exit(main())
