"""Whether torch is tracing the code at hand, in which mode, and how a hazard there is worded."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import pairwise
from typing import Literal, NamedTuple, TypedDict

from shapelsp.infer.operations.context import Call
from shapelsp.infer.python import truth
from shapelsp.infer.state.machine import Machine
from shapelsp.infer.values import Place
from shapelsp.infer.values.frames import Frame
from shapelsp.infer.values.regions import Region
from shapelsp.libraries.torch.compiler import switches
from shapelsp.libraries.tracing.chain import chain, traced_frames
from shapelsp.libraries.tracing.events import Hazard
from shapelsp.syntax.spans import Label

_DIAGNOSTIC_FLAG = re.compile(r"debug|verbose", re.IGNORECASE)


class Mode(NamedTuple):
    compiler: Literal["compile", "export", "script"]
    site: Place
    fullgraph: bool | None = False  # None if it is not known
    dynamic: bool | None = None
    strict: bool = True  # the bytecode is traced, which non-strict export does not do
    skips_frame: bool = False  # under `disable(recursive=False)`: the function runs as it is, and its callees do not


@contextmanager
def entering(m: Machine, name: str, mode: Mode) -> Iterator[None]:
    site = Label(mode.site.span, f"`{name}` starts tracing here")
    with m.within(Region(name, "torch", site, stages_all=True, options={"mode": mode})):
        yield


def mode_of(m: Machine) -> Mode | None:
    """None where the code runs eagerly."""
    for region in reversed(m.regions):
        if isinstance(mode := region.options.get("mode"), Mode):
            depth = sum(frame.function is not None for frame in m.frames[region.depth :])
            return None if mode.skips_frame and depth <= 1 else mode
    return None


def compiling(m: Machine) -> Mode | None:
    """The mode of `torch.compile`, if that is tracing and findings are heard."""
    mode = None if m.isolated or not m.regions else mode_of(m)
    return mode if mode and mode.compiler == "compile" else None


def breaks(call: Call, kind: type[Hazard], what: str, help: str | None, *, at: Place | None = None) -> None:
    """Reports what ends a graph: a warning, or an error where the whole function must be one graph."""
    if (mode := mode_of(call.machine)) is not None:
        emit(call, kind(span=(at or call.place).span, **break_wording(call.machine, mode, what), help=help))


class Wording(TypedDict):
    message: str
    fails: bool


def break_wording(m: Machine, mode: Mode, what: str) -> Wording:
    if mode.compiler == "export":
        return {"message": f"{what} cannot be exported", "fails": True}
    if mode.fullgraph:
        return {"message": f"{what} cannot be compiled into one graph, as `fullgraph=True` asks", "fails": True}
    in_loop = any(loops_of(frame) for frame in traced_frames(m))
    ending = ", and inside a loop that leaves the whole function uncompiled" if in_loop else ""
    return {"message": f"{what} breaks the graph{ending}", "fails": False}


def emit(call: Call, hazard: Hazard) -> None:
    """Adds the chain of calls, unless tracing is unlikely to come this way."""
    m = call.machine
    frames = traced_frames(m)
    if not m.isolated and not any(_is_off_the_usual_path(m, frame) for frame in frames):
        if not any(frame.function and switches.is_marked(m, frame.function, "allow_in_graph") for frame in frames):
            related = (*(label for label in chain(m) if label.span != hazard.span), *hazard.related)
            m.emit(replace(hazard, related=related))


def loops_of(frame: Frame) -> list[ast.For | ast.While]:
    """The loops whose bodies are being run."""
    return [each for each in frame.statements[:-1] if isinstance(each, ast.For | ast.While)]


def _is_off_the_usual_path(m: Machine, frame: Frame) -> bool:
    """In an exception handler, on the way to a `raise`, or behind an open test of a debugging flag or a dtype."""
    for at, statement in enumerate(frame.statements):
        if isinstance(statement, ast.If) and set(statement.orelse).isdisjoint(frame.statements[at:]):
            if _needs_one_dtype(m, frame, statement.test):
                return True
    for outer, inner in pairwise(frame.statements):
        if isinstance(outer, ast.Try) and any(inner in handler.body for handler in outer.handlers):
            return True
        if isinstance(outer, ast.If):
            block = outer.body if inner in outer.body else outer.orelse
            if isinstance(block[-1], ast.Raise) or (block is outer.body and _tests_debugging(m, frame, outer.test)):
                return True
    return False


def _needs_one_dtype(m: Machine, frame: Frame, test: ast.expr) -> bool:
    """As the guard against overflow does: `x.dtype == torch.float16 and x.isinf().any()`."""
    for part in test.values if isinstance(test, ast.BoolOp) and isinstance(test.op, ast.And) else [test]:
        match part:
            case ast.Compare(ast.Attribute(attr="dtype"), [ast.Eq() | ast.Is()], [ast.Attribute(attr=dtype)]):
                value = frame.values.get(part)
                if dtype in ("float16", "half") and value and truth.truth(m, value, part) is not True:
                    return True
    return False


def _tests_debugging(m: Machine, frame: Frame, test: ast.expr) -> bool:
    for node in ast.walk(test):
        name = getattr(node, "id", None) or getattr(node, "attr", None) or getattr(node, "value", None)
        if isinstance(name, str) and _DIAGNOSTIC_FLAG.search(name):
            value = frame.values.get(node)
            if value is None or isinstance(node, ast.Constant) or truth.truth(m, value, test) is not True:
                return True
    return False
