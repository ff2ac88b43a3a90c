"""Whether torch is tracing the code at hand, and in which mode."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal, NamedTuple

from shapelsp.infer.operations.context import Call
from shapelsp.infer.operations.view import View
from shapelsp.infer.values import Place
from shapelsp.infer.values.regions import Region
from shapelsp.syntax.spans import Label


class CompileMode(NamedTuple):
    compiler: Literal["compile", "export", "script"]
    site: Place
    fullgraph: bool | None = False  # None if it is not known
    dynamic: bool | None = None
    strict: bool = True  # the bytecode is traced, which non-strict export does not do
    skips_frame: bool = False  # under `disable(recursive=False)`: the function runs as it is, and its callees do not


@contextmanager
def entering(call: Call, name: str, mode: CompileMode) -> Iterator[None]:
    site = Label(mode.site.span, f"`{name}` starts tracing here")
    with call.within(Region(name, "torch", site, stages_all=True, options={"mode": mode})):
        yield


def mode_of(view: View) -> CompileMode | None:
    """None where the code runs eagerly."""
    for region in reversed(view.regions):
        if isinstance(mode := region.options.get("mode"), CompileMode):
            if mode.skips_frame and sum(frame.function is not None for frame in view.frames[region.depth :]) <= 1:
                return None
            return mode
    return None


def compiling(view: View) -> CompileMode | None:
    """The mode of `torch.compile`, if that is tracing and findings are heard."""
    mode = None if view.isolated or not view.regions else mode_of(view)
    return mode if mode and mode.compiler == "compile" else None


def graph_mode(view: View) -> CompileMode | None:
    """The mode of whatever is making a graph by tracing, as TorchScript does not, if findings are heard."""
    mode = None if view.isolated else mode_of(view)
    return mode if mode and mode.compiler != "script" else None
