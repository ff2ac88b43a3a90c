"""Small questions about absolute, normalised paths."""

import os
import stat
from collections.abc import Iterator

from shapelsp.syntax.errors import SourceError
from shapelsp.syntax.limits import too_large

SITE_FOLDERS = ("site-packages", "dist-packages")
INIT_FILES = ("__init__.py", "__init__.pyi")


def ancestors(path: str) -> Iterator[str]:
    """The path itself, then each folder above it."""
    yield path
    while (parent := os.path.dirname(path)) != path:
        yield (path := parent)


def is_within(path: str, folder: str) -> bool:
    return path == folder or path.startswith(folder.rstrip(os.sep) + os.sep)


def is_package(folder: str) -> bool:
    return any(os.path.isfile(os.path.join(folder, name)) for name in INIT_FILES)


def list_folder(folder: str) -> list[str]:
    """Sorted; empty if it cannot be read."""
    try:
        return sorted(os.listdir(folder))
    except (OSError, ValueError):
        return []


def read_bytes(path: str, limit: int) -> bytes:
    """Raises `SourceError`, also for a pipe or a device, which might never end."""
    try:
        status = os.stat(path)
        if not stat.S_ISREG(status.st_mode):
            raise SourceError("cannot read the file: it is not a regular file")
        if status.st_size > limit:
            raise too_large(limit)
        with open(path, "rb") as file:
            return file.read()
    except OSError as error:
        raise SourceError(f"cannot read the file: {error.strerror}") from None


def read_leniently(path: str) -> str:
    """The text of another tool's file, such as a `.gitignore`; empty if it cannot be read."""
    try:
        return read_bytes(path, 2**24).decode("utf-8-sig", "surrogateescape")
    except (SourceError, ValueError):  # the path itself may come from such a file, and hold a null byte
        return ""


def respelled(path: str, root: str) -> str:
    """A path that leads into `root` by other links than `root` does, written as a path below `root`."""
    if is_within(path, root):
        return path
    real, real_root = os.path.realpath(path), os.path.realpath(root)
    return (
        os.path.normpath(os.path.join(root, os.path.relpath(real, real_root))) if is_within(real, real_root) else path
    )


def is_shared(folder: str) -> bool:
    """Whether it holds unrelated things, as the home folder does, even if it is a repository of dotfiles."""
    shared = (os.path.expanduser("~"), os.path.dirname(folder), "/tmp", *map(os.environ.get, ("TMPDIR", "TEMP")))
    return any(each and os.path.normpath(each) == folder for each in shared)
