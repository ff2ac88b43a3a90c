"""Real packages to measure on, unpacked in the user's cache folder. A wheel is only read; `audit.py` runs sdists."""

import os
import subprocess
import sys
import tarfile
import tempfile
import zipfile
from pathlib import Path

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "shapelsp-dev"
# Packages that use jaxtyping.
ANNOTATED = {
    "alphafold3-pytorch": "0.8.3",
    "cryojax": "0.6.0",
    "diffrax": "0.7.2",
    "exponax": "0.2.0",
    "gpjax": "1.0.0",
    "maze-dataset": "1.4.2",
    "nerfstudio": "1.1.5",
    "sae-bench": "0.6.0",
    "transformer-lens": "4.3.0",
}
# The same, kept apart: nothing is changed in shapelsp to make it prove or catch more in these.
HELD_OUT = {
    "furax": "0.17.0",
    "jimgw": "0.6.0",
    "lerax": "0.0.5",
    "muutils": "0.9.1",
    "rheedium": "2026.6.16",
    "ripplegw": "0.5.0",
    "sae-vis": "0.3.7",
    "trainax": "0.0.2",
    "transfusion-pytorch": "0.20.0",
}


def fetch_wheel(name: str, version: str) -> Path:
    """The folder that holds the contents of this release's wheel. pip downloads it the first time."""
    cache = CACHE / "corpus"
    folder = cache / f"{name}-{version}"
    if not folder.is_dir():
        cache.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=cache) as scratch:
            options = ["--quiet", "--no-deps", "--only-binary=:all:", "--ignore-requires-python", "--dest", scratch]
            if subprocess.run([sys.executable, "-m", "pip", "download", *options, f"{name}=={version}"]).returncode:
                raise SystemExit(f"could not download the wheel of {name} {version}")
            (wheel,) = Path(scratch).glob("*.whl")
            with zipfile.ZipFile(wheel) as archive:
                archive.extractall(unpacked := Path(scratch, "unpacked"))
            (unpacked / "pyproject.toml").touch()  # so that no settings from the folders above apply
            unpacked.rename(folder)  # in one step, so that a download that was cut short is not taken for whole
    return folder


def fetch_sdist(name: str, version: str) -> Path:
    """The same for the source release, which has the tests. pip runs its build backend to read the metadata."""
    cache = CACHE / "sdists"
    folder = cache / f"{name}-{version}"
    if not folder.is_dir():
        cache.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=cache) as scratch:
            options = ["--quiet", "--no-deps", f"--no-binary={name}", "--ignore-requires-python", "--dest", scratch]
            if subprocess.run([sys.executable, "-m", "pip", "download", *options, f"{name}=={version}"]).returncode:
                raise SystemExit(f"could not download the sdist of {name} {version}")
            (sdist,) = Path(scratch).glob("*.tar.gz")
            with tarfile.open(sdist) as archive:
                archive.extractall(unpacked := Path(scratch, "unpacked"), filter="data")
            (top,) = unpacked.iterdir()
            top.rename(folder)
    return folder
