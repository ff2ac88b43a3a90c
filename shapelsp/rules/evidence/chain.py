"""How the interpreter came from a compile site to where it is."""

from __future__ import annotations

from shapelsp.infer.scene import Scene
from shapelsp.libraries.tracing.wrappers import forwarded_to
from shapelsp.syntax.source import Located
from shapelsp.syntax.spans import Label


def chain(scene: Scene) -> tuple[Label, ...]:
    """The outermost compile site, then each call on the way from there. Empty outside a region."""
    labels = {region.site.span: region.site for region in scene.regions[:1]}
    for frame in scene.traced_frames:
        if frame.function is not None and frame.site is not None:
            labels.setdefault(frame.site.span, Label(frame.site.span, f"`{frame.function.name}` is called here"))
    return tuple(labels.values())


def report_traced(
    scene: Scene,
    message: str,
    help: str | None,
    *,
    fails: bool = True,
    at: Located | None = None,
    of_arguments: bool = False,
) -> None:
    """Reports with the chain, at the node or at another in the same file. `of_arguments`: the fault is in those."""
    span = scene.span(at or scene.node)
    if of_arguments:  # a decorator's wrapper only passes on what its caller gave
        for frame in reversed(scene.frames):
            if frame.function is None or frame.site is None or forwarded_to(frame.function) is None:
                break
            span = frame.site.span
    scene.report(scene.hazard(message, help, at=span, fails=fails, related=chain(scene)))
