"""How the interpreter came from a compile site to where it is."""

from __future__ import annotations

from shapelsp.infer.operations.context import Call
from shapelsp.infer.state.machine import Machine
from shapelsp.infer.values.frames import Frame
from shapelsp.libraries.tracing.events import Hazard
from shapelsp.libraries.tracing.wrappers import forwarded_to
from shapelsp.syntax.source import Located
from shapelsp.syntax.spans import Label


def traced_frames(m: Machine) -> list[Frame]:
    """The open frames that lie within the outermost region."""
    return m.frames[m.regions[0].depth :] if m.regions else []


def chain(m: Machine) -> tuple[Label, ...]:
    """The outermost compile site, then each call on the way from there. Empty outside a region."""
    labels = {region.site.span: region.site for region in m.regions[:1]}
    for frame in traced_frames(m):
        if frame.function is not None and frame.site is not None:
            labels.setdefault(frame.site.span, Label(frame.site.span, f"`{frame.function.name}` is called here"))
    return tuple(labels.values())


def report(
    call: Call,
    kind: type[Hazard],
    message: str,
    help: str | None,
    *,
    fails: bool = True,
    at: Located | None = None,
    of_arguments: bool = False,
) -> None:
    """Emits a hazard at the call's node, or at another in the same file. `of_arguments`: the fault is in those."""
    m = call.machine
    span = m.source.span(at or call.node)
    if of_arguments:  # a decorator's wrapper only passes on what its caller gave
        for frame in reversed(m.frames):
            if frame.function is None or frame.site is None or forwarded_to(frame.function) is None:
                break
            span = frame.site.span
    m.emit(kind(span=span, message=message, fails=fails, help=help, related=chain(m)))
