"""Results kept between runs, in the user's cache folder. Whatever goes wrong here costs only time."""

import hashlib
import json
import os
import sys
import time
import zlib
from contextlib import suppress
from functools import cache
from typing import Any

_KEPT_SECONDS = 30 * 24 * 3600  # for a project that nothing has been stored for


class Cache:
    """Plain data by name. `project` picks the folder; a value stored under another `key` or other code is a miss."""

    def __init__(self, project: str, key: str) -> None:
        self._folder = os.path.join(cache_folder(), _digest(project))
        self._key = _digest(f"{key}\0{sys.version}\0{code_digest()}").encode()

    def load(self, name: str) -> Any:
        try:
            with open(os.path.join(self._folder, _digest(name)), "rb") as file:
                header, payload = file.readline(), file.read()
        except OSError:
            return None
        return json.loads(payload) if header == self._header(name, payload) else None

    def store(self, name: str, payload: bytes) -> None:
        """Stores what `encode` made."""
        target = os.path.join(self._folder, _digest(name))
        temporary = f"{target}.{os.urandom(4).hex()}"
        try:
            if not os.path.isdir(self._folder):
                _drop_abandoned_projects()
                os.makedirs(self._folder, mode=0o700, exist_ok=True)
            with open(temporary, "wb") as file:
                file.write(self._header(name, payload) + payload)
            os.replace(temporary, target)
        except OSError:
            pass
        finally:
            with suppress(OSError):
                os.unlink(temporary)

    def _header(self, name: str, payload: bytes) -> bytes:
        return b"%s %s %08x\n" % (self._key, _digest(name).encode(), zlib.crc32(payload))


def encode(value: object) -> bytes:
    return json.dumps(value, separators=(",", ":"), check_circular=False).encode()


def cache_folder() -> str:
    base = os.environ.get("XDG_CACHE_HOME", "")
    if not os.path.isabs(base):
        usual = {"darwin": "~/Library/Caches", "win32": os.environ.get("LOCALAPPDATA", "~/AppData/Local")}
        base = os.path.expanduser(usual.get(sys.platform, "~/.cache"))
    return os.path.join(base, "shapelsp")


@cache
def code_digest() -> str:
    """A digest of shapelsp's own source, which tells builds apart where a version number would not."""
    digest = hashlib.sha256()
    for folder, folders, files in os.walk(os.path.dirname(os.path.dirname(__file__))):
        folders[:] = sorted(name for name in folders if name != "__pycache__")
        for name in sorted(files):
            with suppress(OSError), open(os.path.join(folder, name), "rb") as file:
                digest.update(os.fsencode(name) + b"\0" + file.read())
    return digest.hexdigest()


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()[:32]


def _drop_abandoned_projects() -> None:
    import shutil  # slow to import, and needed once per project

    with suppress(OSError), os.scandir(cache_folder()) as projects:
        for project in projects:
            if len(project.name) == len(_digest("")) and project.stat().st_mtime < time.time() - _KEPT_SECONDS:
                shutil.rmtree(project.path, ignore_errors=True)
