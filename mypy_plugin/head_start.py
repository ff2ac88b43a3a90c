"""On a cold run mypy is busy with the libraries for a long time before it comes to the project.

Meanwhile a second process fills shapelsp's cache. If it fails, that costs only time.
"""

import json
import os
import sys
from contextlib import suppress
from subprocess import DEVNULL, PIPE, Popen

from shapelsp.project import garbage
from shapelsp.project.resources import default_jobs

from .projects import MypyTarget, PluginProjects

_WORTH_A_PROCESS = 8  # files


class HeadStart:
    def __init__(self, target: MypyTarget) -> None:
        self._target = target
        self._paths: list[str] = []
        self._may_begin = default_jobs() > 1
        self._process: Popen[bytes] | None = None

    def add(self, path: str) -> None:
        if self._may_begin:
            self._paths.append(path)

    def begin(self) -> None:
        """At most once, and only with enough files."""
        if not self._may_begin or len(self._paths) < _WORTH_A_PROCESS:
            return
        self._may_begin = False
        command = [sys.executable, "-P", "-m", __name__]  # -P, or the project's files could hide Python's modules
        with suppress(OSError):
            self._process = Popen(command, stdin=PIPE, stdout=PIPE, stderr=DEVNULL)
            assert self._process.stdin
            with self._process.stdin as request:
                request.write(json.dumps([os.getpid(), self._target, self._paths]).encode())

    def wait_for_regions(self) -> None:
        """The findings of any file need all the project's compile sites, which the first file brings into the cache."""
        if self._process and (answer := self._process.stdout) and not answer.closed:
            with answer:
                answer.readline()

    def is_running(self) -> bool:
        return self._process is not None and self._process.poll() is None


def _fill_cache() -> None:
    garbage.own_process()
    parent, target, paths = json.load(sys.stdin)

    def is_orphaned() -> bool:
        return os.name == "posix" and os.getppid() != parent

    projects = PluginProjects(MypyTarget(*target), jobs=default_jobs() - 1, cancelled=is_orphaned)
    projects.messages(paths[0])
    print(flush=True)
    for path in paths:
        projects.messages(path)


if __name__ == "__main__":
    _fill_cache()
