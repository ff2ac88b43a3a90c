"""Replacing a user's file without ever damaging it, or leaving anything beside it."""

import errno
import os
import re
import shutil
import signal
import stat
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

from shapelsp.project.paths import list_folder

if sys.platform != "win32":
    import fcntl

_TEMPORARY = re.compile(r"\.shapelsp-[0-9a-f]{12}\.tmp")
# These end the process with no exception, and so with no cleanup.
_FATAL_SIGNALS = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP", "SIGQUIT") if hasattr(signal, name)]


def write_atomically(path: str, data: bytes) -> None:
    """Replaces the file, or a link's target, in one step, keeping its mode, owner and extended attributes.

    Raises `OSError`, also for a file with hard links: replacing it would part it from its other names, and writing into
    it could leave half of it.
    """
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
        if status.st_nlink > 1:
            raise OSError(errno.EMLINK, f"it has {status.st_nlink} hard links, which replacing it would break", path)
    _remove_leftovers(os.path.dirname(target))
    with _fatal_signals_deferred():
        _replace(target, data, status)


def _replace(target: str, data: bytes, status: os.stat_result | None) -> None:
    temporary = os.path.join(os.path.dirname(target), f".shapelsp-{os.urandom(6).hex()}.tmp")
    try:
        with ExitStack() as until_renamed:
            with open(temporary, "xb") as file:
                if sys.platform != "win32":
                    # The lock tells other runs that this is no leftover. It lasts while either descriptor is open.
                    until_renamed.callback(os.close, os.dup(file.fileno()))
                    with suppress(OSError):
                        fcntl.flock(file, fcntl.LOCK_EX)
                if status is not None:
                    _copy_owner(status, temporary)
                    shutil.copystat(target, temporary)
                    os.utime(temporary)  # even if there is nothing to write, which would set the time
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
            os.replace(temporary, target)
    except BaseException:
        with suppress(OSError):
            os.unlink(temporary)
        raise


def _copy_owner(status: os.stat_result, path: str) -> None:
    """As far as is allowed: one who may not give a file away may still set its group."""
    if hasattr(os, "chown"):
        for owner in ((-1, status.st_gid), (status.st_uid, -1)):
            with suppress(OSError):
                os.chown(path, *owner)


def _remove_leftovers(folder: str) -> None:
    """The temporary files of runs that were killed."""
    for name in filter(_TEMPORARY.fullmatch, list_folder(folder)):
        path = os.path.join(folder, name)
        with suppress(OSError), ExitStack() as stack:
            if sys.platform != "win32":  # where a file that is open cannot be removed anyway
                descriptor = os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
                stack.callback(os.close, descriptor)
                fcntl.flock(descriptor, fcntl.LOCK_SH | fcntl.LOCK_NB)
            os.unlink(path)


@contextmanager
def _fatal_signals_deferred() -> Iterator[None]:
    """A signal mask would not do, since any other thread could still take the signal."""
    received: list[int] = []
    may_handle = threading.current_thread() is threading.main_thread()
    deferred = [number for number in _FATAL_SIGNALS if may_handle and signal.getsignal(number) is signal.SIG_DFL]
    for number in deferred:
        signal.signal(number, lambda number, _: received.append(number))
    try:
        yield
    finally:
        for number in deferred:
            signal.signal(number, signal.SIG_DFL)
        if received:
            signal.raise_signal(received[0])
