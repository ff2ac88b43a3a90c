"""How a finding in code that torch compiles is worded, and when tracing is unlikely to reach it."""

from __future__ import annotations

import ast
from dataclasses import replace
from itertools import pairwise
from typing import TypedDict

from shapelsp.infer.scene import Hazard, Scene, expand
from shapelsp.infer.values import Place, guesses
from shapelsp.infer.values.frames import Frame
from shapelsp.libraries.torch.compiler.data import DataUse
from shapelsp.libraries.torch.compiler.flags import is_marked
from shapelsp.libraries.torch.compiler.modes import CompileMode, mode_of
from shapelsp.rules.evidence.chain import chain

COMPARISONS = tuple(expand("{torch,torch.Tensor}.{equal,allclose,is_nonzero}"))


def breaks(scene: Scene, what: str, help: str | None, *, at: Place | None = None) -> None:
    """Reports what ends a graph: a warning, or an error where the whole function must be one graph."""
    if (mode := mode_of(scene)) is not None:
        report_compiled(scene, scene.hazard(**break_wording(scene, mode, what), help=help, at=(at or scene.place).span))


class Wording(TypedDict):
    message: str
    fails: bool


def break_wording(scene: Scene, mode: CompileMode, what: str) -> Wording:
    if mode.compiler == "export":
        return {"message": f"{what} cannot be exported", "fails": True}
    if mode.fullgraph:
        return {"message": f"{what} cannot be compiled into one graph, as `fullgraph=True` asks", "fails": True}
    in_loop = any(loops_of(frame) for frame in scene.traced_frames)
    ending = ", and inside a loop that leaves the whole function uncompiled" if in_loop else ""
    return {"message": f"{what} breaks the graph{ending}", "fails": False}


def report_compiled(scene: Scene, hazard: Hazard) -> None:
    """Adds the chain of calls, unless tracing is unlikely to come this way."""
    frames = scene.traced_frames
    if not any(_is_off_the_usual_path(scene, frame) for frame in frames):
        if not any(frame.function and is_marked(scene, frame.function, "allow_in_graph") for frame in frames):
            related = (*(label for label in chain(scene) if label.span != hazard.span), *hazard.related)
            scene.report(replace(hazard, related=related))


def loops_of(frame: Frame) -> list[ast.For | ast.While]:
    """The loops whose bodies are being run."""
    return [each for each in frame.statements[:-1] if isinstance(each, ast.For | ast.While)]


def _is_off_the_usual_path(scene: Scene, frame: Frame) -> bool:
    """In an exception handler, on the way to a `raise`, or behind an open test of a debugging flag or a dtype."""
    for at, statement in enumerate(frame.statements):
        if isinstance(statement, ast.If) and set(statement.orelse).isdisjoint(frame.statements[at:]):
            if _needs_one_dtype(scene, frame, statement.test):
                return True
    for outer, inner in pairwise(frame.statements):
        if isinstance(outer, ast.Try) and any(inner in handler.body for handler in outer.handlers):
            return True
        if isinstance(outer, ast.If):
            block = outer.body if inner in outer.body else outer.orelse
            if isinstance(block[-1], ast.Raise) or (block is outer.body and _tests_debugging(scene, frame, outer.test)):
                return True
    return False


def _needs_one_dtype(scene: Scene, frame: Frame, test: ast.expr) -> bool:
    """As the guard against overflow does: `x.dtype == torch.float16 and x.isinf().any()`."""
    for part in test.values if isinstance(test, ast.BoolOp) and isinstance(test.op, ast.And) else [test]:
        match part:
            case ast.Compare(ast.Attribute(attr="dtype"), [ast.Eq() | ast.Is()], [ast.Attribute(attr=dtype)]):
                value = frame.values.get(part)
                if dtype in ("float16", "half") and value and scene.truth(value) is not True:
                    return True
    return False


def _tests_debugging(scene: Scene, frame: Frame, test: ast.expr) -> bool:
    for node in ast.walk(test):
        name = getattr(node, "id", None) or getattr(node, "attr", None) or getattr(node, "value", None)
        if isinstance(name, str) and guesses.is_debugging_flag(name):
            value = frame.values.get(node)
            if value is None or isinstance(node, ast.Constant) or scene.truth(value) is not True:
                return True
    return False


def is_tested(scene: Scene) -> bool:
    """Whether the statement at hand branches on something."""
    return scene.statement is not None and any(hasattr(node, "test") for node in ast.walk(scene.statement))


def breaks_for_comparison(scene: Scene) -> None:
    cure = "keep the answer a tensor, as in `(a == b).all()`, and choose with `torch.where`"
    breaks(scene, f"`{scene.short_name}`, which gives a Python bool,", cure)


def breaks_unless_captured(scene: Scene, use: DataUse, what: str, cure: str) -> None:
    breaks(scene, what, f"{cure}; or set `torch._dynamo.config.{use.switch} = True`")
