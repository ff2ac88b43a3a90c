"""`shapelsp server`."""

import logging
import os
import signal
import sys
import threading

from lsprotocol import types
from pygls.exceptions import JsonRpcException

from shapelsp.project.garbage import collect_seldom
from shapelsp.server.requests import register_requests
from shapelsp.server.session import Session

_ANSWERS = (types.LSPErrorCodes.ContentModified, types.LSPErrorCodes.RequestFailed)
_STACK_BYTES = 128 << 20  # the interpreter recurses deeply, and a thread gets half a megabyte on macOS


def serve(version: str) -> int:
    """Speaks over standard input and output. Returns the protocol's exit code."""
    output = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # a stray print must not break a message
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # the thread that reads would keep an interrupted process alive
    threading.stack_size(_STACK_BYTES)
    sys.setswitchinterval(0.001)  # a message passes between threads several times, each time behind the analysis
    collect_seldom()
    session = Session(version)
    register_requests(session)
    _start_log(session)
    try:
        session.start_io(stdout=output)
    finally:
        session.checker.stop()
    return 0 if session.protocol.is_shut_down else 1


class _ClientLog(logging.Handler):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session

    def emit(self, record: logging.LogRecord) -> None:
        if record.levelno < logging.ERROR:
            kind = types.MessageType.Warning if record.levelno == logging.WARNING else types.MessageType.Info
            self._session.window_log_message(types.LogMessageParams(kind, record.getMessage()))


def _start_log(session: Session) -> None:
    """Faults go to standard error, which works when the connection does not. Editors take all that is there for one."""
    faults = logging.StreamHandler()
    faults.setLevel(logging.ERROR)
    faults.addFilter(_is_fault)
    logging.basicConfig(handlers=[faults], format="%(message)s")
    logging.getLogger("shapelsp").setLevel(logging.INFO)
    logging.getLogger("shapelsp").addHandler(_ClientLog(session))


def _is_fault(record: logging.LogRecord) -> bool:
    """pygls also logs a request that was overtaken, or refused with a reason."""
    error = record.exc_info[1] if record.exc_info else None
    return not (isinstance(error, JsonRpcException) and error.code in _ANSWERS)
