"""Runs one function over many files in worker processes.

The standard pools cannot say which item a dead worker held, and either hang or give up on all the others.
"""

import multiprocessing
import signal
import sys
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import contextmanager, suppress
from multiprocessing.connection import Connection, wait
from typing import Any, NamedTuple, TypeVar

from shapelsp.project import garbage

Result = TypeVar("Result")

_TICK_SECONDS = 0.1


class Death(NamedTuple):
    cause: str


class _Worker:
    def __init__(self, start: Callable[[], Callable[[str], object]], others: list[Connection]) -> None:
        # Forking spares each worker the import of the interpreter, but is safe only on Linux and without threads.
        forked = sys.platform == "linux" and threading.active_count() == 1
        context: Any = multiprocessing.get_context("fork" if forked else "spawn")
        self.connection, theirs = context.Pipe()
        inherited = [*others, self.connection] if forked else []
        self.process = context.Process(target=_serve, args=(start, theirs, inherited), daemon=True)
        try:
            self.process.start()
        finally:
            theirs.close()
        self.item = ""

    def give(self, item: str) -> None:
        self.item = item
        with suppress(OSError):  # its death shows when the answer is read
            self.connection.send(item)

    def stop(self) -> Death:
        self.process.kill()
        self.process.join()
        self.connection.close()
        code = self.process.exitcode
        return Death(f"was killed by signal {-code}" if code < 0 else f"exited with code {code}")


def run_in_workers(
    start: Callable[[], Callable[[str], Result]], items: Sequence[str], count: int, tick: Callable[[], None]
) -> Generator[tuple[str, Result | Death], None, None]:
    """Each item with its result, in any order. `start` makes a worker's function. `tick` may raise to stop the run.

    Close the iterator to stop the workers. Items are left out only if the system refuses to start a process.
    """
    # Neighbouring files import the same modules, so a worker that keeps to one stretch parses fewer of them.
    shares = [deque(items[len(items) * i // count : len(items) * (i + 1) // count]) for i in range(count)]
    busy: dict[int, _Worker] = {}

    def advance(slot: int) -> None:
        longest = max(shares, key=len)
        if not longest:
            if slot in busy:
                busy.pop(slot).stop()
            return
        if slot not in busy:
            with suppress(OSError), _interrupts_held():
                busy[slot] = _Worker(start, [worker.connection for worker in busy.values()])
        if slot in busy:
            busy[slot].give(shares[slot].popleft() if shares[slot] else longest.pop())

    try:
        for slot in range(count):
            advance(slot)
        while busy:
            tick()
            ready = wait([worker.connection for worker in busy.values()], _TICK_SECONDS)
            for slot, worker in list(busy.items()):
                if worker.connection in ready:
                    item = worker.item
                    try:
                        result = worker.connection.recv()
                    except (EOFError, OSError):
                        worker.process.join(1)
                        result = busy.pop(slot).stop()
                    advance(slot)
                    yield item, result
    finally:
        with _interrupts_held():
            for worker in busy.values():
                worker.stop()


@contextmanager
def _interrupts_held() -> Iterator[None]:
    """Ctrl-C waits, so that it reaches neither a worker that is starting nor a clean-up that is half done."""
    if sys.platform == "win32":
        yield
    else:
        previous = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
        try:
            yield
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, previous)


def _serve(
    start: Callable[[], Callable[[str], object]],
    connection: Connection,
    inherited: list[Connection],
) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    garbage.own_process()
    for other in inherited:
        other.close()  # or the pipes would outlive a killed parent, and the workers with them
    function = start()
    with suppress(EOFError, BrokenPipeError, ConnectionResetError):
        while True:
            connection.send(function(connection.recv()))
