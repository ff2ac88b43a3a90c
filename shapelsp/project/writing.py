"""Replacing a user's file without ever damaging it."""

import os
import stat
from contextlib import suppress


def write_atomically(path: str, data: bytes) -> None:
    """Replaces the file, or a link's target, in one step, keeping its mode and owner. Raises `OSError`."""
    target = os.path.realpath(path)
    status = None
    with suppress(FileNotFoundError):
        status = os.stat(path)
    if status is not None:
        if not stat.S_ISREG(status.st_mode):  # such as /dev/stdout, which must not be replaced
            with open(path, "wb") as stream:
                stream.write(data)
            return
        os.close(os.open(target, os.O_WRONLY))  # a rename would get past a read-only file
    temporary = os.path.join(os.path.dirname(target), f".shapelsp-{os.urandom(6).hex()}.tmp")
    try:
        with open(temporary, "xb") as file:
            if status is not None:
                if hasattr(os, "chown"):
                    with suppress(OSError):
                        os.chown(temporary, status.st_uid, status.st_gid)
                os.chmod(temporary, stat.S_IMODE(status.st_mode))
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        os.replace(temporary, target)
    except BaseException:
        with suppress(OSError):
            os.unlink(temporary)
        raise
