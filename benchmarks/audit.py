"""Checks the checker, by running published packages that use jaxtyping.

    python benchmarks/audit.py [--list] [--only shapes|proofs] [package ...]

shapes   Runs part of the package's own tests under `pytest --shapelsp-audit`, which compares each inferred shape with
         the real one.
proofs   Calls each function that is proven outright on drawn inputs, under real jaxtyping (tests/support/calling.py).

Unlike the other benchmarks, this executes what it downloads. What the packages need beyond the `dev` extra goes into an
environment in the cache folder. Exits with 1 if a proof fails, or on a disagreement that `audit_known.txt` lacks.
"""

import argparse
import hashlib
import json
import os
import re
import subprocess
import sys
import sysconfig
import tempfile
import venv
from collections import Counter
from pathlib import Path
from typing import NamedTuple

from corpus import CACHE, fetch_sdist

ROOT = Path(__file__).resolve().parent.parent


class Suite(NamedTuple):
    version: str
    package: str
    tests: str  # arguments for pytest: some minutes of tests that need no network
    x64: bool = False


SUITES = {
    "exponax": Suite(
        "0.2.0",
        "exponax",
        "tests/test_etdrk.py tests/test_filter_masks.py tests/test_ic.py tests/test_interpolation.py "
        "tests/test_metrics.py tests/test_nonlinear_funs.py tests/test_shape_utilties.py tests/test_spectral.py "
        "tests/test_spectrum.py tests/test_substack_trjs.py tests/test_utils.py",
    ),
    # Its conftest.py imports it through jaxtyping's hook, which would keep the audit out.
    "gpjax": Suite(
        "1.0.0",
        "gpjax",
        "--noconftest tests/test_linalg.py tests/test_gaussian_distribution.py tests/test_integrators.py "
        "tests/test_mean_functions.py tests/test_likelihoods.py tests/test_conditioning.py tests/test_oak.py "
        "tests/test_kernels/test_nonstationary.py tests/test_kernels/test_computation.py",
        x64=True,
    ),
    "linear-operator": Suite(
        "0.6",
        "linear_operator",
        "test/functions test/utils test/operators/test_diag_linear_operator.py "
        "test/operators/test_toeplitz_linear_operator.py test/operators/test_kronecker_product_linear_operator.py "
        "test/operators/test_interpolated_linear_operator.py test/operators/test_identity_linear_operator.py",
    ),
    "transformer-lens": Suite(
        "4.3.0",
        "transformer_lens",
        "tests/unit/factored_matrix tests/unit/utilities/test_tensors.py tests/unit/utilities/test_logits_utils.py "
        "tests/unit/utilities/test_activation_functions.py tests/unit/test_lm_utils.py tests/unit/test_xielu.py "
        "tests/unit/test_weight_processing.py tests/unit/test_activation_cache_batch_dim.py "
        "tests/unit/test_key_value_cache_entry.py tests/unit/model_bridge/generalized_components "
        "tests/unit/tools/test_jacobian_lens_decomposition.py tests/unit/tools/test_projection_kernel.py",
    ),
}
NEEDS = (
    "accelerate==1.16.0 datasets==5.2.0 fancy-einsum==0.0.3 hypothesis==6.178.0 lineax==0.1.1 matplotlib==3.11.2 "
    "mdtraj==1.11.1.post2 mmdf==0.0.5 mrcfile==1.5.4 nufftax==0.6.1 numpyro==0.22.0 pandas==3.1.2 paramax==0.0.5 "
    "sentencepiece==0.2.3 tqdm==4.70.2 transformers==5.27.1"
)
OFFLINE = {"HF_HUB_OFFLINE": "1", "HF_DATASETS_OFFLINE": "1", "WANDB_MODE": "disabled", "MPLBACKEND": "agg"}
QUICK = {  # the time goes on compiling, not on computing
    "JAX_COMPILATION_CACHE_DIR": str(CACHE / "xla"),
    "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0",
    "JAX_DISABLE_MOST_OPTIMIZATIONS": "1",
    "OMP_NUM_THREADS": "1",
}
PYTEST = "-m pytest -q --tb=no -o addopts= -o filterwarnings= -p no:cacheprovider -p support.sampling --shapelsp-audit"


def interpreter() -> Path:
    """That of an environment which also sees this one's packages, so that torch and JAX are not installed again."""
    site = sysconfig.get_path("purelib")
    folder = CACHE / f"audit-{hashlib.sha256(f'{site} {NEEDS}'.encode()).hexdigest()[:12]}"
    python, ready = folder / "bin" / "python", folder / "ready"
    if not ready.exists():
        venv.create(folder, clear=True, symlinks=True)
        own = Path(sysconfig.get_path("purelib", "venv", {"base": str(folder)}))
        (own / "outer.pth").write_text(f"{site}\nimport site; site.addsitedir({site!r})\n")
        if subprocess.run([python, "-m", "pip", "install", "--quiet", *NEEDS.split()]).returncode:
            raise SystemExit("could not install what the packages need")
        ready.touch()
    return python


def run(folder: Path, suite: Suite, *arguments: str) -> str:
    path = os.pathsep.join(map(str, (folder, ROOT, ROOT / "tests")))
    environment = os.environ | OFFLINE | QUICK | {"PYTHONPATH": path, "JAX_ENABLE_X64": str(int(suite.x64))}
    done = subprocess.run([interpreter(), *arguments], cwd=folder, env=environment, capture_output=True, text=True)
    if done.returncode not in (0, 1) or not done.stdout:
        raise SystemExit(f"{done.stdout[-3000:]}{done.stderr[-3000:]}\n{folder.name} ended with code {done.returncode}")
    return done.stdout


def excuse(name: str, place: str) -> str | None:
    """Why a disagreement at `path:line:column` is the package's fault, if it is listed."""
    path, line, _ = place.split(":")
    listed = (ROOT / "benchmarks" / "audit_known.txt").read_text(encoding="utf-8")
    rows = re.findall(rf"^{re.escape(f'{name} {path}')}:(\d+)-(\d+)  (.*)", listed, re.M)
    return next((why for first, last, why in rows if int(first) <= int(line) <= int(last)), None)


def on_shapes(name: str, suite: Suite, listing: bool) -> int:
    output = run(fetch_sdist(name, suite.version), suite, *PYTEST.split(), *suite.tests.split())
    if not (summary := re.search(r"^audit: ([1-9]\d*) inferred shapes compared.*\n((?:  .*\n)*)", output, re.M)):
        raise SystemExit(f"{output[-3000:]}\nnothing was compared in {name}")
    found = dict(line.strip().split(": ", 1) for line in summary[2].splitlines())
    reasons = {place: excuse(name, place) for place in found}
    new = sum(reason is None for reason in reasons.values())
    print(f"  tests: {output.splitlines()[-1]}")
    print(f"  shapes: {summary[1]} compared, {len(found)} disagree, {len(found) - new} of them by the package's fault")
    for place, reason in reasons.items():
        if listing or not reason:
            print(f"    {place}: {found[place]}" + (f" ({reason})" if reason else ""))
    return new


def on_proofs(name: str, suite: Suite, listing: bool) -> int:
    with tempfile.TemporaryDirectory() as scratch:
        report = Path(scratch, "trials.json")
        run(fetch_sdist(name, suite.version), suite, "-m", "support.calling", suite.package, str(report))
        trials = json.loads(report.read_text(encoding="utf-8"))
    counts = Counter(trial["outcome"] for trial in trials)
    calls = sum(trial["returned"] for trial in trials)
    print(
        f"  proofs: {len(trials)} outright, {counts['held'] + counts['refused']} called ({calls} calls returned), "
        f"{counts['refused']} refused by jaxtyping"
    )
    for trial in trials:
        if trial["outcome"] == "refused" or (listing and trial["outcome"] != "held"):
            print(f"    {trial['name']}: {trial['outcome']}: {trial['detail']}")
    return counts["refused"]


PARTS = {"shapes": on_shapes, "proofs": on_proofs}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("packages", nargs="*", help=f"default: {', '.join(SUITES)}")
    parser.add_argument("--only", choices=PARTS)
    parser.add_argument("--list", action="store_true", help="also print known disagreements, and what was not called")
    options = parser.parse_args()
    if unknown := set(options.packages).difference(SUITES):
        parser.error(f"no package is called {min(unknown)}")
    faults = 0
    for name in options.packages or SUITES:
        print(f"{name} {SUITES[name].version}", flush=True)
        for part in [options.only] if options.only else PARTS:
            faults += PARTS[part](name, SUITES[name], options.list)
            sys.stdout.flush()
    return int(faults > 0)


if __name__ == "__main__":
    sys.exit(main())
