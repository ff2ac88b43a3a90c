"""The folders that a Python installation or environment imports from, worked out from its layout."""

import os
import re
import sys

from shapelsp.project.paths import SITE_FOLDERS, list_folder, read_leniently


def site_packages(prefix: str, version: str = "") -> list[str]:
    """In the order of `sys.path`; none if `prefix` is no environment."""
    config = virtual_config(prefix)
    version = ".".join((config.get("version") or config.get("version_info") or version).split(".")[:2])
    own = _library_folders(prefix, version)
    if not own or not config:
        return own and [*_user_site(prefix, own), *own]
    if config.get("include-system-site-packages", "").lower() != "true" or not (home := config.get("home")):
        return own
    base = os.path.dirname(home) if os.path.basename(home) == "bin" else home
    return [*own, *_user_site(base, own), *_library_folders(base, version)]


def site_packages_of_interpreter(path: str) -> list[str]:
    """Python follows the links to its executable, unless it was started in a virtual environment."""
    real = os.path.realpath(path)
    version = re.search(r"\d+\.\d+", os.path.basename(real))
    named, followed = (prefix_of(os.path.dirname(each)) for each in (path, real))
    prefixes = [named, followed] if virtual_config(named) else [followed, named]
    return next(filter(None, (site_packages(prefix, version[0] if version else "") for prefix in prefixes)), [])


def prefix_of(scripts: str) -> str:
    """The environment that keeps its executables in this folder."""
    return os.path.dirname(scripts) if os.path.basename(scripts) in ("bin", "Scripts") else scripts


def virtual_config(prefix: str) -> dict[str, str]:
    """Empty unless it is a virtual environment."""
    lines = read_leniently(os.path.join(prefix, "pyvenv.cfg")).splitlines()
    return {key.strip(): value.strip() for key, _, value in (line.partition("=") for line in lines)}


def _library_folders(prefix: str, version: str) -> list[str]:
    if os.path.basename(os.path.dirname(prefix)) == "__pypackages__":
        folders = [os.path.join(prefix, "lib")]
    else:
        folders = [os.path.join(prefix, "Lib", "site-packages")]  # Windows
    for library in (os.path.join(prefix, name) for name in ("local/lib", "lib", "lib64")):
        names = [name for name in list_folder(library) if re.fullmatch(r"(python|pypy)\d\.\d+t?", name)]
        # Conda links `python3.1` to `python3.11`; an upgrade can leave an older folder behind.
        names.sort(key=lambda name: (name.rstrip("t").endswith(version), len(name), name))
        folders += [os.path.join(library, name, kind) for name in names[-1:] for kind in SITE_FOLDERS]
    folders.append(os.path.join(prefix, "lib", "python3", "dist-packages"))  # Debian
    return [folder for folder in folders if os.path.isdir(folder)]


def _user_site(installation: str, folders: list[str]) -> list[str]:
    """Where `pip install --user` puts packages for the Python that has these folders."""
    if os.environ.get("PYTHONNOUSERSITE", "") not in ("", "0"):
        return []
    base = os.environ.get("PYTHONUSERBASE")
    if sys.platform == "win32":
        base = base or os.path.join(os.environ.get("APPDATA") or "~", "Python")
        libraries = (re.fullmatch(r"python(3\d+)\.dll", name) for name in list_folder(installation))
        found = [os.path.join(base, f"Python{library[1]}") for library in libraries if library]
    else:
        names = (os.path.basename(os.path.dirname(folder)) for folder in folders)
        name = next((name for name in names if "." in name), "")
        if ".framework" in os.path.realpath(installation):  # macOS
            found = [os.path.join(base or f"~/Library/Python/{name.removeprefix('python')}", "lib", "python")]
        else:
            found = [os.path.join(base or "~/.local", "lib", name)]
    return list(filter(os.path.isdir, (os.path.expanduser(os.path.join(each, "site-packages")) for each in found)))
