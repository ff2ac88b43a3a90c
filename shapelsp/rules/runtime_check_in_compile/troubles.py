"""What happens when Dynamo traces a checker."""

from __future__ import annotations

import ast
import re

from shapelsp.infer.scene import Scene
from shapelsp.infer.values import Function
from shapelsp.libraries.releases import Since
from shapelsp.libraries.torch.compiler.modes import CompileMode, graph_mode
from shapelsp.rules.evidence.torch import Wording, break_wording
from shapelsp.syntax import signatures

SWITCH_OFF = "set `JAXTYPING_DISABLE=1` (and tell shapelsp, with `jaxtyping-disabled = true`)"


# beartype checks one item of these, which it picks at random.
_SAMPLED = re.compile(r"\b(list|List|Sequence|MutableSequence)\[|\b[tT]uple\[.*, \.\.\.\]")


def tracing_bytecode(scene: Scene) -> CompileMode | None:
    mode = graph_mode(scene)
    return mode if mode and mode.strict else None


def trouble(scene: Scene, name: str, backend: str | None, function: Function, mode: CompileMode) -> Wording | None:
    """What happens when Dynamo traces a checker on this function. None if all is well."""
    if backend == "typeguard":
        if name == "jaxtyped" and Since.TYPEGUARD_REWRITES_SOURCE.holds(scene):
            return None  # this pair checks nothing
        is_outermost = all(frame.function in (None, function) for frame in scene.traced_frames)
        if name == "typeguard" and function.name == "forward" and function.owner and is_outermost:
            return {"message": "typeguard on the `forward` of a compiled module crashes Dynamo", "fails": True}
        return break_wording(scene, mode, f"typeguard's check of `{function.name}`") if _annotations(function) else None
    if backend != "beartype":
        return None
    if scene.signature(function).has_shapes:
        return shape_trouble(scene, mode, f"`{function.name}`")
    if any(_SAMPLED.search(ast.unparse(annotation)) for annotation in _annotations(function)):
        return break_wording(scene, mode, f"beartype's check of a random item of a sequence in `{function.name}`")
    return None


def shape_trouble(scene: Scene, mode: CompileMode, subject: str) -> Wording:
    if mode.fullgraph:
        return break_wording(scene, mode, f"the runtime shape check of {subject}")
    return {"message": f"once it is compiled, the runtime shape check of {subject} rejects valid input", "fails": True}


def _annotations(function: Function) -> list[ast.expr]:
    node = function.node
    written = [*(each.annotation for each in signatures.parameters(node)), getattr(node, "returns", None)]
    return [each for each in written if each is not None]
