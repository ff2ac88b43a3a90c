"""Measures how the time and memory of a cold `shapelsp check` grow when the input is ten times as large.

    python benchmarks/scaling.py [--rounds 3] [copies] [statements] [branches]

The cost of checking an empty function would hide the growth, so the net ratios are taken without it.
The long functions end in a bug, which must be found: a run that gives up early proves nothing. Exits with 1 if the time
or the memory of a whole run grows more than twelvefold.
"""

import argparse
import json
import shutil
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from corpus import fetch_wheel
from measuring import compile_shapelsp, hardware, measure_check, median_seconds, peak_mebibytes

TARGET = 12
BUG = "    return x.sum(2)\n"
OPENING = """\
import torch
from jaxtyping import Float
from torch import Tensor

def long(x: Float[Tensor, "n d"], w: Float[Tensor, "d d"], options):
"""


def copies(folder: Path, count: int) -> None:
    """Each copy has a name of its own, and imports only itself."""
    original = fetch_wheel("transformer-lens", "4.3.0") / "transformer_lens"
    for index in range(count):
        copy = shutil.copytree(original, folder / f"copy{index}_lens")
        for path in copy.rglob("*.py"):
            path.write_bytes(path.read_bytes().replace(original.name.encode(), copy.name.encode()))


def statements(folder: Path, count: int) -> None:
    kinds = ["v$ = x @ w", "x = torch.relu(v$) + x", "s$ = x.sum(-1, keepdim=True)", "x = (x / s$).T.transpose(0, 1)"]
    body = [f"    {kinds[index % len(kinds)].replace('$', str(index // len(kinds)))}\n" for index in range(count)]
    (folder / "long.py").write_text("".join([OPENING, *body, BUG]))


def branches(folder: Path, count: int) -> None:
    branch = "    if options.flag$:\n        v$ = x[None]\n        x = x @ w\n    else:\n        v$ = x.sum(0)\n"
    body = [branch.replace("$", str(index)) for index in range(count)]
    (folder / "long.py").write_text("".join([OPENING, *body, BUG]))


Writer = Callable[[Path, int], None]
CASES: dict[str, tuple[Writer, int]] = {
    "copies": (copies, 1),
    "statements": (statements, 2000),
    "branches": (branches, 600),
}


def cost(write: Writer, size: int, rounds: int) -> tuple[float, float]:
    """The median seconds, and the peak MiB of any process."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        (folder / "pyproject.toml").touch()
        write(folder, size)
        runs = [measure_check(folder, "--no-cache", "--python", sys.executable) for _ in range(rounds)]
    if write is not copies and [row["code"] for row in json.loads(runs[0].output)] != ["invalid-axis"]:
        raise SystemExit(f"with {size} {write.__name__}, the findings are not the one bug: {runs[0].output}")
    return median_seconds(runs), peak_mebibytes(runs)


def growth(small: float, large: float, fixed: float) -> str:
    net = f"{(large - fixed) / (small - fixed):.1f}" if small > fixed else "too small to tell"
    return f"{large / small:.1f} times (net {net})"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("cases", nargs="*", help="default: all")
    parser.add_argument("--rounds", type=int, default=3, help="runs of each size (default: 3)")
    options = parser.parse_args()
    if unknown := set(options.cases).difference(CASES):
        parser.error(f"no case is called {min(unknown)}")
    rounds, missed = max(options.rounds, 1), False
    compile_shapelsp()
    print(hardware())
    fixed = cost(statements, 0, rounds)
    print(f"an empty function: {fixed[0]:.2f} s, {fixed[1]:.0f} MiB")
    for name in options.cases or CASES:
        write, size = CASES[name]
        small, large = cost(write, size, rounds), cost(write, 10 * size, rounds)
        print(f"{name}, from {size:,} to {10 * size:,}")
        print(f"  time:   {small[0]:.2f} to {large[0]:.2f} s, {growth(small[0], large[0], fixed[0])}")
        print(f"  memory: {small[1]:.0f} to {large[1]:.0f} MiB, {growth(small[1], large[1], fixed[1])}", flush=True)
        missed |= any(after > TARGET * before for before, after in zip(small, large))
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
