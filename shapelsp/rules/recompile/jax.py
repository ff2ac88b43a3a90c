"""Loops that miss JAX's compilation cache on every pass."""

from __future__ import annotations

import ast
from dataclasses import replace

from shapelsp.infer.scene import Hazard, Scene, on_operation, watch
from shapelsp.infer.values import Arguments, Function, Instance, Partial, Range, Unknown, Value, exact, number_kind
from shapelsp.infer.values.frames import Frame
from shapelsp.libraries.jax.staging import Jitted
from shapelsp.libraries.jax.traces import runs_eagerly
from shapelsp.libraries.jax.transformed import Transformed, on_transformed_call, on_wrap
from shapelsp.libraries.tracing.wrappers import target_of
from shapelsp.rules.evidence.jax import is_in_test
from shapelsp.rules.recompile.rule import RULE
from shapelsp.syntax.ordering import encloses
from shapelsp.syntax.spans import Label

_Loop = ast.For | ast.While
_FEW_PASSES = 4  # a static value that takes no more values than this is taken to be meant
_LOOPS = ("jax.lax.scan", "jax.lax.fori_loop", "jax.lax.while_loop")


class _Remade(dict[Transformed, tuple[Frame, _Loop, Hazard]]):
    """For each function that a loop compiles anew: where, in which loop, and the finding if it is called there."""


@watch(RULE, on_wrap)
def _wrapped(scene: Scene, jitted: Transformed) -> None:
    if not isinstance(jitted, Jitted) or not runs_eagerly(scene) or (found := _innermost_loop(scene)) is None:
        return
    frame, loop = found
    if frame is not scene.frame and (frame is not scene.frames[-2] or not _is_long(scene, frame, loop)):
        return  # further down, each pass is likely to be another computation
    between = frame.statements[frame.statements.index(loop) :] + (
        scene.frame.statements if frame is not scene.frame else []
    )
    decorators = getattr(scene.frame.function and scene.frame.function.node, "decorator_list", ())
    if (decorators and frame is not scene.frame) or any(isinstance(each, ast.If | ast.Try) for each in between):
        return  # it may be made once, and kept
    node = scene.argument_node(jitted.function)
    if jitted.name == "flax.nnx.jit" and not _varies(loop, frame, scene, node):
        what = "wrapper"
    elif _is_new_function(scene, jitted.function, frame, loop):
        what = "function"
    elif jitted.name == "jax.jit" and _is_new_callable(scene, jitted.function, node, frame, loop):
        what = "bound method" if isinstance(node, ast.Attribute) else "function"
    else:
        return
    message = f"`{jitted.opening.name}` is given a new {what} on every pass, so each pass traces and compiles again"
    cure = "compile one function before the loop, and pass what changes as an argument"
    scene.state(_Remade)[jitted] = (
        scene.frame,
        loop,
        scene.hazard(message, cure, fails=False, related=(_label(frame, loop),)),
    )


@watch(RULE, on_transformed_call)
def _called(scene: Scene, jitted: Transformed, arguments: Arguments) -> None:
    if not isinstance(jitted, Jitted) or not runs_eagerly(scene) or (found := _innermost_loop(scene)) is None:
        return
    if jitted in scene.state(_Remade):
        maker, made_in, event = scene.state(_Remade)[jitted]
        if not any(made_in in frame.statements for frame in scene.frames):
            return  # the loop only collects functions
        if maker in scene.frames:
            scene.report(event)
        elif isinstance(factory := maker.site and maker.site.node, ast.Call) and maker.site:
            if not _varies(made_in, scene.frame, scene, factory):  # each pass asks the factory for the same thing
                scene.report(replace(event, span=maker.site.span, related=(jitted.opening.site, *event.related)))
        return
    static = frozenset() if jitted.filtered else jitted.selected(scene, "static") or frozenset()
    for key, value in [*enumerate(exact(arguments.positional) or ()), *arguments.named.items()]:
        node = scene.argument_node(value)
        if node is not None and (jitted.filtered or key in static) and found[0] is scene.frame:
            if _is_new_function(scene, value, *found) and isinstance(node, ast.Lambda):
                _static_changes(scene, jitted, node, found[1], "a new function", "define it before the loop")
            elif (number_kind(scene.narrowed(value)) in ("int", "float", "real") or isinstance(value, Unknown)) and (
                loop := _counted_by(scene, node)
            ):
                cure = f"pass `jnp.asarray({ast.unparse(node)})`" if jitted.filtered else "make the argument dynamic"
                _static_changes(scene, jitted, node, loop, "another number", cure)


@watch(RULE, on_operation, names=_LOOPS)
def _looped(scene: Scene, arguments: Arguments) -> None:
    if (
        scene.name not in _LOOPS
        or not runs_eagerly(scene)
        or (found := _innermost_loop(scene)) is None
        or found[0] is not scene.frame
    ):
        return
    # A function that is compiled from elsewhere unrolls its loop in one trace, and nothing here would show that.
    function = scene.frame.function
    if len(scene.frames) > 2 or (
        function and (function.owner or function.closure or _is_mentioned_again(scene, function))
    ):
        return
    if _is_long(scene, *found) and any(_is_new_function(scene, value, *found) for value in arguments.values):
        message = f"`{scene.short_name}` is given a new function on every pass, so each pass traces and compiles again"
        cure = "define the function before the loop, or put the loop's body under `jax.jit`"
        scene.report(scene.hazard(message, cure, fails=False, related=(_label(*found),)))


def _static_changes(scene: Scene, jitted: Jitted, node: ast.expr, loop: _Loop, what: str, cure: str) -> None:
    message = f"this is static under `{jitted.opening.name}` and {what} on every pass, so each pass compiles again"
    related = (jitted.opening.site, _label(scene.frame, loop))
    scene.report(scene.hazard(message, cure, at=scene.span(node), fails=False, related=related))


def _innermost_loop(scene: Scene) -> tuple[Frame, _Loop] | None:
    for frame in () if is_in_test(scene) else reversed(scene.frames):
        for statement in reversed(frame.statements[:-1]):
            if isinstance(statement, _Loop):
                return frame, statement
    return None


def _is_new_function(scene: Scene, value: Value, frame: Frame, loop: _Loop) -> bool:
    """Whether a lambda or a `def` is run within the loop."""
    if not isinstance(value, Function):
        return False
    if value.closure in scene.frames[scene.frames.index(frame) + 1 :] and value.closure and value.closure.function:
        return True
    return value.namespace.source is frame.namespace.source and encloses(loop, value.node)


def _is_new_callable(scene: Scene, value: Value, node: ast.expr | None, frame: Frame, loop: _Loop) -> bool:
    if node is None or _varies(loop, frame, scene, getattr(node, "value", None)) or target_of(scene, value) is None:
        return False
    if isinstance(node, ast.Attribute):
        owner = scene.value_of(node.value)
        return isinstance(value, Partial) and isinstance(owner, Instance) and node.attr not in owner.attributes
    return isinstance(value, Partial | Transformed) and (
        isinstance(node, ast.Call) or _varies(loop, frame, scene, node, made=True)
    )


def _varies(loop: _Loop, frame: Frame, scene: Scene, node: ast.expr | None, *, made: bool = False) -> bool:
    """Whether the loop assigns a name that the expression reads; with `made`, the result of a call."""
    names = (
        {each.id for each in ast.walk(node) if isinstance(each, ast.Name)} if node and frame is scene.frame else set()
    )
    assignments = [each for each in ast.walk(loop) if isinstance(each, ast.Assign) and isinstance(each.value, ast.Call)]
    targets = [each for target in assignments for each in target.targets] if made else ast.walk(loop)
    return any(isinstance(each, ast.Name) and isinstance(each.ctx, ast.Store) and each.id in names for each in targets)


def _counted_by(scene: Scene, node: ast.expr) -> _Loop | None:
    """The long loop whose counter this is, or is plain arithmetic on."""
    parts = list(ast.walk(node))
    if any(
        isinstance(each, ast.Mod | ast.FloorDiv | ast.Compare | ast.Subscript | ast.Call | ast.IfExp) for each in parts
    ):
        return None
    names = {each.id for each in parts if isinstance(each, ast.Name)}
    for loop in reversed(scene.frame.statements):
        if isinstance(loop, _Loop) and _is_long(scene, scene.frame, loop) and not names.isdisjoint(_counters(loop)):
            return loop
    return None


def _counters(loop: _Loop) -> set[str]:
    found = set()
    match loop:
        case ast.For(ast.Name(name), counted) if isinstance(counted, ast.Call) and "range(" in ast.unparse(counted):
            found.add(name)
        case ast.For(ast.Tuple([ast.Name(name), _]), ast.Call(ast.Name("enumerate"))):
            found.add(name)
    for statement in loop.body:
        match statement:
            case ast.AugAssign(ast.Name(name), _, ast.Constant(int() | float())):
                found.add(name)
            case ast.Assign([ast.Name(name)], ast.BinOp() as value):
                parts = list(ast.walk(value))
                plain = not any(isinstance(each, ast.Call | ast.Subscript | ast.Mod | ast.FloorDiv) for each in parts)
                if plain and (read := {each.id for each in parts if isinstance(each, ast.Name)}) and read <= found:
                    found.add(name)
    return found


def _is_long(scene: Scene, frame: Frame, loop: _Loop) -> bool:
    source = frame.values.get(loop.iter) if isinstance(loop, ast.For) else None
    if isinstance(source, Range):
        return not isinstance(length := scene.resolve(source.length), int) or length > _FEW_PASSES
    items = exact(source.items) if source is not None and hasattr(source, "items") else None
    return items is None or len(items) > _FEW_PASSES


def _is_mentioned_again(scene: Scene, function: Function) -> bool:
    return any(isinstance(each, ast.Name) and each.id == function.name for each in ast.walk(scene.module.source.tree))


def _label(frame: Frame, loop: _Loop) -> Label:
    return Label(frame.namespace.source.span(loop.iter if isinstance(loop, ast.For) else loop.test), "in this loop")
