"""Shows what a change to shapelsp does to its findings on published packages.

    python benchmarks/ecosystem.py [--quick] [--only NAME...] [--reuse] [--list] [OLD [NEW]]

OLD and NEW are commits; by default, HEAD and the working tree. Each checks every package from an empty cache, and the
findings and proofs that came (+) and went (-) are printed, with internal errors and times. Nothing in a package is
imported or run. Exits with 1 if NEW failed on any code.
"""

import argparse
import io
import json
import subprocess
import sys
import tarfile
import tempfile
from collections import Counter
from pathlib import Path
from typing import NamedTuple

from corpus import ANNOTATED, CACHE, fetch_wheel
from measuring import describe, hardware, measure

REPOSITORY = Path(__file__).resolve().parent.parent
PACKAGES = {
    "blackjax": "1.7.1",
    "brax": "0.14.2",
    "distrax": "0.1.9",
    "e3nn": "0.6.0",
    "gpytorch": "1.15.2",
    "kornia": "0.9.2",
    "mmengine": "0.10.7",
    "monai": "1.6.2",
    "numpyro": "0.22.0",
    "pyro-ppl": "1.9.2",
    "timm": "1.0.32",
    "tokamax": "0.0.18",
    "torch-geometric": "2.8.1",
    "torchrl": "0.15.0",
    "vit-pytorch": "1.26.14",
    **ANNOTATED,
}
QUICK = ("blackjax", "exponax", "gpjax", "gpytorch", "mmengine", "nerfstudio", "pyro-ppl", "transformer-lens")


class Result(NamedTuple):
    findings: list[str]
    proven: list[str]
    seconds: float

    def count(self, marker: str) -> int:
        return sum(f": {marker}" in finding for finding in self.findings)

    @property
    def failures(self) -> list[str]:
        return [finding for finding in self.findings if "[internal-error]: " in finding]


class Version:
    """The source of shapelsp at a commit, or in the working tree."""

    def __init__(self, revision: str | None, scratch: Path) -> None:
        self.commit = revision and git("rev-parse", "--verify", f"{revision}^{{commit}}").decode().strip()
        self.source = REPOSITORY
        if self.commit:
            self.source = scratch / self.commit
            with tarfile.open(fileobj=io.BytesIO(git("archive", self.commit, "shapelsp"))) as archive:
                archive.extractall(self.source, filter="data")
        subprocess.run([sys.executable, "-m", "compileall", "-q", self.source / "shapelsp"], check=True)

    def result(self, package: Path, reuse: bool) -> Result:
        if not self.commit:
            return self._check(package)
        stored = CACHE / "ecosystem" / self.commit / f"{package.name}.json"
        if not (reuse and stored.exists()):
            stored.parent.mkdir(parents=True, exist_ok=True)
            stored.write_text(json.dumps(self._check(package)))
        return Result(*json.loads(stored.read_text()))

    def _check(self, package: Path) -> Result:
        with tempfile.TemporaryDirectory() as cache:
            check, coverage = (
                measure(
                    [sys.executable, "-P", "-m", "shapelsp", command, "--format=json", "--python", sys.executable],
                    package,
                    PYTHONPATH=str(self.source),
                    XDG_CACHE_HOME=cache,
                )
                for command in ("check", "coverage")
            )
        functions = json.loads(coverage.output)["functions"]
        proven = [f"{row['path']}:{row['line']}: proven: {row['name']}" for row in functions if row["proven"]]
        return Result(list(map(describe, json.loads(check.output))), proven, check.seconds)


def git(*arguments: str) -> bytes:
    done = subprocess.run(["git", *arguments], cwd=REPOSITORY, capture_output=True)
    if done.returncode:
        raise SystemExit(f"git {' '.join(arguments)}: {done.stderr.decode().strip()}")
    return done.stdout


def compare(name: str, old: Result, new: Result, listing: bool) -> Counter[str]:
    before, after = Counter(old.findings + old.proven), Counter(new.findings + new.proven)
    counts = Counter(
        errors=new.count("error["),
        warnings=new.count("warning["),
        internal=len(new.failures),
        came=(after - before).total(),
        went=(before - after).total(),
    )
    counts.update(old=old.seconds, new=new.seconds)
    print(row(name, counts))
    kept = [line for line in (new.findings if listing else new.failures) if line in before]
    for sign, lines in (("-", (before - after).elements()), ("+", (after - before).elements()), (" ", kept)):
        for line in lines:
            print(f"  {sign} {line}")
    sys.stdout.flush()
    return counts


def row(name: str, counts: Counter[str]) -> str:
    findings = "{errors} errors ({internal} internal), {warnings} warnings; {came} came, {went} went".format_map(counts)
    return f"{name}: {findings}; {counts['old']:.1f} s -> {counts['new']:.1f} s"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("old", nargs="?", default="HEAD")
    parser.add_argument("new", nargs="?")
    parser.add_argument("--quick", action="store_true", help="a subset that takes a few minutes")
    parser.add_argument("--only", nargs="+", choices=PACKAGES, metavar="NAME", help="these packages")
    parser.add_argument("--reuse", action="store_true", help="take a commit's results, and times, from an earlier run")
    parser.add_argument("--list", action="store_true", help="also print the findings that stayed")
    options = parser.parse_args()
    print(hardware())
    total = Counter[str]()
    with tempfile.TemporaryDirectory() as scratch:
        versions = [Version(revision, Path(scratch)) for revision in (options.old, options.new)]
        for name in options.only or (QUICK if options.quick else PACKAGES):
            package = fetch_wheel(name, PACKAGES[name])
            old, new = (version.result(package, options.reuse) for version in versions)
            total.update(compare(f"{name} {PACKAGES[name]}", old, new, options.list))
    print(row("all", total))
    return int(total["internal"] > 0)


if __name__ == "__main__":
    sys.exit(main())
