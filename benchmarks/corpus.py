"""Real packages to measure on, unpacked in the user's cache folder. They are only read: nothing in them is run."""

import os
import subprocess
import sys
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
