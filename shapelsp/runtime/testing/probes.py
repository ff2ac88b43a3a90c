"""What instrumented code calls. While Dynamo traces, each of these does nothing."""

import sys
from collections.abc import Callable
from functools import cache
from types import FrameType
from typing import Any, Protocol, TypeVar

T = TypeVar("T")


class ProbeListener(Protocol):
    def enter(self, subject: Any, value: Any, frame: FrameType) -> None: ...
    def leave(self, subject: Any, value: Any, frame: FrameType) -> None: ...
    def seen(self, subject: Any, value: Any, frame: FrameType) -> None: ...


observer: ProbeListener | None = None
_subjects: list[object] = []


def register(subject: object) -> int:
    """A number by which code can refer to an object."""
    _subjects.append(subject)
    return len(_subjects) - 1


def enter(number: int, arguments: dict[str, Any]) -> None:
    __tracebackhide__ = True
    if not _tracing():
        _untraced()("enter", number, arguments, sys._getframe(1))


def leave(number: int, value: T) -> T:
    __tracebackhide__ = True
    if not _tracing():
        _untraced()("leave", number, value, sys._getframe(1))
    return value


def seen(number: int, value: T) -> T:
    if not _tracing():
        _untraced()("seen", number, value, sys._getframe(1))
    return value


def _tracing() -> bool:
    return "torch._dynamo" in sys.modules and bool(sys.modules["torch"].compiler.is_compiling())


def _untraced() -> Callable[..., None]:
    """After a graph break Dynamo runs a frame eagerly, yet traces the frames that it calls."""
    return _disabled() if "torch._dynamo" in sys.modules else _notify


@cache
def _disabled() -> Any:
    return sys.modules["torch"].compiler.disable(_notify)


def _notify(event: str, number: int, value: Any, frame: FrameType) -> None:
    __tracebackhide__ = True
    if observer is not None:
        getattr(observer, event)(_subjects[number], value, frame)
