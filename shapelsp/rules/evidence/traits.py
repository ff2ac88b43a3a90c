"""What the rules on devices, widths and layouts all ask."""

from __future__ import annotations

import ast

from shapelsp.infer.scene import Hazard, Scene
from shapelsp.infer.values import Array, Value
from shapelsp.syntax.signatures import quoted
from shapelsp.syntax.uses import words_of


def report_here(scene: Scene, hazard: Hazard) -> None:
    if (placed := scene.placed(hazard)) is not None:
        scene.report(placed)


def is_mentioned(scene: Scene, *words: str) -> bool:
    """Whether the files around this place speak of a setting, which may then hold for the whole process."""
    return bool(scene.statements_mentioning(scene.nearby_modules(), *words))


def is_under_open_test(scene: Scene) -> bool:
    """Other than the guard of a script."""
    branches = [each for frame in scene.frames for each in frame.statements if isinstance(each, ast.If)]
    return sum(written for _, written in scene.forks) > sum("__name__" in words_of(each.test) for each in branches)


def node_of(scene: Scene, value: Value) -> ast.expr | None:
    """The operand at this place that has the value."""
    written = (node for node in ast.walk(scene.node) if node is not scene.node and scene.value_of(node) is value)
    return next((node for node in written if isinstance(node, ast.expr)), None)


def called(scene: Scene, array: Array, otherwise: str) -> str:
    node = node_of(scene, array)
    return f"`{quoted(node)}`" if node else otherwise
