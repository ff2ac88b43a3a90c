"""Runs each job in a fresh fork of a process that has imported torch and Triton, which takes seconds to do anew."""

import atexit
import importlib
import json
import os
import signal
import subprocess
import sys
import threading
import traceback
from collections.abc import Callable
from functools import partial
from pathlib import Path
from types import ModuleType

_VOLATILE = "PYTEST_CURRENT_TEST"
_servers: dict[str, tuple[object, subprocess.Popen[str]]] = {}
_lock = threading.Lock()


def run_forked(module: str, folder: str, purpose: str, variables: dict[str, str]) -> int:
    """Calls the module's `main(folder)`, with its output in the file `output` there. Gives the exit status."""
    environment = {name: value for name, value in os.environ.items() if name != _VOLATILE} | variables
    paths = list(map(str, sys.path))
    with _lock:
        key = module, environment, os.getpid()
        if purpose in _servers and (_servers[purpose][0] != key or _servers[purpose][1].poll() is not None):
            _stop(purpose)
        if purpose not in _servers:
            # The path is set before anything is imported, so that the process finds what its parent found.
            start = f"import sys; sys.path[:] = sys.argv[1:]; import {module} as m, {__name__} as f; f.serve(m)"
            command, pipe = [sys.executable, "-c", start, *paths], subprocess.PIPE
            process = subprocess.Popen(
                command, env=environment, stdin=pipe, stdout=pipe, stderr=subprocess.STDOUT, text=True, errors="replace"
            )
            _servers[purpose] = key, process
        process = _servers[purpose][1]
        assert process.stdin and process.stdout
        printed = []
        try:
            print(json.dumps([folder, os.getcwd(), paths]), file=process.stdin, flush=True)
            for line in process.stdout:
                if line.startswith(folder):
                    return int(line.removeprefix(folder))
                printed.append(line)
        except BaseException:  # an answer may still come, and would be taken for that of the next job
            _stop(purpose)
            raise
        Path(folder, "output").write_text("".join(printed))
        return process.wait()


def _stop(purpose: str) -> None:
    _, process = _servers.pop(purpose)
    with process:
        process.terminate()


@atexit.register
def _stop_all() -> None:
    for purpose in list(_servers):
        _stop(purpose)


def serve(module: ModuleType) -> None:
    module.prepare()
    for line in sys.stdin:
        folder, directory, sys.path[:] = json.loads(line)
        child = os.fork()
        if not child:
            os._exit(_work(module.main, folder, directory))
        signal.signal(signal.SIGTERM, partial(_end_with, child))
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        print(f"\n{folder}{status}", flush=True)


def _end_with(child: int, *_: object) -> None:
    os.kill(child, signal.SIGKILL)
    os._exit(1)


def _work(main: Callable[[str], None], folder: str, directory: str) -> int:
    try:
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        output = os.open(Path(folder, "output"), os.O_WRONLY | os.O_CREAT)
        os.dup2(output, 1)
        os.dup2(output, 2)
        os.chdir(directory)
        importlib.invalidate_caches()
        main(folder)
    except BaseException:
        traceback.print_exc()
        return 1
    finally:
        sys.stderr.flush()
    return 0
