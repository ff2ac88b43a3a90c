"""Whether an expression comes from data that torch has captured, which Python still cannot look at."""

from __future__ import annotations

import ast

from shapelsp.infer.scene import Scene
from shapelsp.libraries.torch.compiler.data import SCALARS, SHAPES, Captured
from shapelsp.syntax.uses import words_of

_PURE = frozenset("abs bool float int max min round".split())
_MAX_HOPS = 6


def comes_from_data(scene: Scene, node: ast.AST, switch: str = SCALARS) -> bool:
    """Whether an expression is a captured number, or with `SHAPES` a tensor whose length was captured."""
    if not scene.state(Captured) or not _is_captured(scene, node, switch, _MAX_HOPS):
        return False
    function = scene.frame.function  # in which `torch._check` may have told the compiler the answer
    return function is None or not any(word.startswith("_check") for word in words_of(function.node))


def _is_captured(scene: Scene, node: ast.AST, switch: str, hops: int) -> bool:
    frame = scene.frame
    function = frame.function.node if frame.function else None
    value = frame.values.get(node)
    if switch in (scene.state(Captured).get(node), scene.state(Captured).get(value)):
        return True
    parts: list[ast.AST] = []
    match node:
        case ast.Name(name) if function is not None:
            assignments = (each for each in ast.walk(function) if isinstance(each, ast.Assign))
            named = (each.value for each in assignments if getattr(each.targets[0], "id", None) == name)
            parts = [each for each in named if frame.values.get(each) is value]
        case _ if switch == SHAPES:
            return False
        case (
            ast.Call(ast.Name("len"), [rows])
            | ast.Call(ast.Attribute(rows, "numel"))
            | ast.Call(ast.Attribute(rows, "size"), [ast.Constant(0)])
            | ast.Subscript(ast.Attribute(rows, "shape"), ast.Constant(0))
        ):
            return _is_captured(scene, rows, SHAPES, hops - 1)
        case ast.Compare(ops=[ast.Is() | ast.IsNot()]):
            return False
        case ast.BinOp() | ast.UnaryOp() | ast.Compare():
            parts = list(ast.iter_child_nodes(node))
        case ast.Call(ast.Name(name)) if name in _PURE:
            parts = list(node.args)
    return hops > 0 and any(_is_captured(scene, part, switch, hops - 1) for part in parts)
