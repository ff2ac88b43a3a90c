"""Python state that Dynamo specialises on, and that takes a new value on every call."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Iterator

from shapelsp.infer.scene import Scene, on_construct, on_discard, on_store_attribute, on_store_outer, watch
from shapelsp.infer.values import (
    Arguments,
    Array,
    Class,
    Function,
    Instance,
    Int,
    List,
    Number,
    Range,
    Tuple,
    Value,
    element_of,
    key_of,
)
from shapelsp.infer.values.frames import Frame, frame_holding
from shapelsp.libraries.torch.compiler.compiling import Compiled, on_compile, on_compiled_call
from shapelsp.libraries.torch.compiler.flags import is_on
from shapelsp.libraries.torch.compiler.modes import CompileMode, compiling
from shapelsp.libraries.torch.modules import MODULE
from shapelsp.libraries.tracing.wrappers import target_of
from shapelsp.rules.evidence.torch import loops_of, report_compiled
from shapelsp.rules.recompile.rule import RULE
from shapelsp.syntax import signatures
from shapelsp.syntax.bindings import target_names
from shapelsp.syntax.entries import FunctionNode
from shapelsp.syntax.spans import Label

_Loop = ast.For | ast.comprehension
_LIMIT = 8  # `torch._dynamo.config.recompile_limit`
_CREATIONS = frozenset("zeros ones empty full rand randn arange eye".split())


class _MadeWhileTracing(set[Instance]):
    pass


def _report(scene: Scene, mode: CompileMode, what: str, cure: str) -> None:
    ending = "and `fullgraph=True` raises" if mode.fullgraph else "and it then runs uncompiled"
    message = f"{what}, so every call compiles again until the limit of {_LIMIT} is hit, {ending}"
    is_inside = bool(scene.regions) or mode.site.node is scene.node
    related = () if is_inside else (Label(mode.site.span, "it is compiled here"),)
    report_compiled(scene, scene.hazard(message, cure, fails=bool(mode.fullgraph), related=related))


def _is_counted(scene: Scene, target: ast.AST) -> bool:
    """Whether the statement at hand is `target += ...`, with no test of the target around it that may bound it."""
    *outer, statement = scene.frame.statements or [ast.Pass()]
    text = ast.unparse(target)
    match statement:
        case ast.AugAssign(op=ast.Add() | ast.Sub()):
            pass
        case ast.Assign(value=ast.BinOp(left, ast.Add() | ast.Sub(), right)) if text in map(ast.unparse, (left, right)):
            pass
        case _:
            return False
    is_bounded = any(isinstance(each, ast.If | ast.While) and text in ast.unparse(each.test) for each in outer)
    return not is_bounded and not _is_lazy(scene)


def _is_lazy(scene: Scene) -> bool:
    """Whether the way here depends on state that the code itself changes, as filling a cache does."""
    frames = [frame for frame in scene.traced_frames if frame.function and frame.statements]
    state = {name for frame in frames if frame.function for name in _changed_state(scene, frame.function)}
    return any(_words(test) & state for frame in frames for test in _tests_passed(frame))


def _changed_state(scene: Scene, function: Function) -> Iterator[str]:
    """The attributes and globals that a function, or a method of its class but the constructor, may change."""
    bodies: list[ast.AST] = [function.node]
    for cls in scene.ancestry(function.owner).classes if function.owner else ():
        bodies += [each for each in cls.node.body if isinstance(each, FunctionNode) and each.name != "__init__"]
    for node in (node for body in bodies for node in ast.walk(body)):
        match node:
            case ast.Global(names) | ast.Nonlocal(names):
                yield from names
            case (
                ast.Attribute(attr=name, ctx=ast.Store())
                | ast.Subscript(ast.Attribute(attr=name) | ast.Name(name), ctx=ast.Store())
                | ast.Attribute(ast.Attribute(attr=name) | ast.Name(name), "add" | "append" | "update" | "setdefault")
                | ast.Call(ast.Attribute(attr="register_buffer"), [ast.Constant(str(name)), *_])
                | ast.Call(ast.Name("setattr"), [_, ast.Constant(str(name)), _])
            ):
                yield name


def _tests_passed(frame: Frame) -> Iterator[ast.expr]:
    """Those around the statement at hand, and those of earlier branches that return."""
    *outer, statement = frame.statements
    for node in ast.walk(frame.function.node) if frame.function else ():
        if isinstance(node, ast.If | ast.While) and node.lineno < statement.lineno:
            if node in outer or isinstance(node.body[-1], ast.Return):
                yield node.test


def _words(node: ast.AST) -> set[object]:
    """The names, attributes and constants in an expression."""
    return {
        getattr(each, "id", None) or getattr(each, "attr", None) or getattr(each, "value", None)
        for each in ast.walk(node)
    }


def _assigned(scene: Scene, cls: Class, name: str) -> Iterator[tuple[str, ast.expr]]:
    """What the class assigns to an attribute, and in which method. A class attribute counts as the constructor's."""
    for each in scene.ancestry(cls).classes:
        for member in each.node.body:
            is_method = isinstance(member, FunctionNode)
            for node in ast.walk(member):
                match node:
                    case ast.Assign([target], value) | ast.AnnAssign(target, _, ast.expr() as value):
                        if getattr(target, "attr" if is_method else "id", None) == name:
                            yield getattr(member, "name", "__init__"), value


def _is_int(node: ast.AST) -> bool:
    return type(getattr(getattr(node, "operand", node), "value", None)) is int


def _is_reset_here(scene: Scene, written: str) -> bool:
    """Whether traced code also starts it anew, which keeps the number of its states small."""
    for frame in scene.traced_frames:
        for node in ast.walk(frame.function.node) if frame.function else ():
            match node:
                case ast.Assign([target], ast.Constant() | ast.List() | ast.Subscript()) if (
                    ast.unparse(target) == written
                ):
                    return True
                case ast.AugAssign(target, ast.Mod()) if ast.unparse(target) == written:
                    return True
                case ast.Attribute(owner, "clear" | "pop") if ast.unparse(owner) == written:
                    return True
    return False


@watch(RULE, on_store_attribute, traced=True)
def _report_counter(scene: Scene, owner: Value, name: str, value: Value) -> None:
    if (mode := compiling(scene)) is None or not isinstance(owner, Instance) or isinstance(value, Array | Number):
        return
    if MODULE not in scene.ancestry(owner.cls).external or not _is_counted(scene, scene.node):
        return
    starts_as_int = any(method == "__init__" and _is_int(node) for method, node in _assigned(scene, owner.cls, name))
    step = [each for each in ast.walk(scene.frame.statements[-1]) if isinstance(each, ast.Constant)]
    if isinstance(value, Int) or (starts_as_int and step and all(map(_is_int, step))):
        if not _is_reset_here(scene, ast.unparse(scene.node)) and not is_on(scene, "allow_unspec_int_on_nn_module"):
            cure = "keep it in a tensor buffer, or set `torch._dynamo.config.allow_unspec_int_on_nn_module = True`"
            _report(scene, mode, f"the int `{name}` on a module changes", cure)


@watch(RULE, on_store_outer, traced=True)
def _report_global_counter(scene: Scene, name: str, value: Value) -> None:
    if (mode := compiling(scene)) is None or scene.frame.outer_names.get(name) != "global" or isinstance(value, Array):
        return
    first = [getattr(binding.statement, "value", None) for binding in scene.module.bindings.get(name, [])]
    if (
        first
        and first[0]
        and _is_int(first[0])
        and _is_counted(scene, ast.Name(name))
        and not _is_reset_here(scene, name)
    ):
        _report(scene, mode, f"the global int `{name}` changes", "count in the eager caller, or in a tensor")


@watch(RULE, on_discard, traced=True)
def _report_growing_list(scene: Scene, value: Value) -> None:
    match getattr(scene.node, "value", None):
        case ast.Call(ast.Attribute(held, "append")) if (mode := compiling(scene)) and _outlives_calls(scene, held):
            written = ast.unparse(held)
            is_bounded = any(
                written in ast.unparse(getattr(each, "test", ast.Pass())) for each in scene.frame.statements
            )
            if not is_bounded and not _is_lazy(scene) and not _is_reset_here(scene, written):
                _report(
                    scene, mode, f"the list `{written}` grows", "return the item, and append it in the eager caller"
                )


def _outlives_calls(scene: Scene, held: ast.expr) -> bool:
    """Whether this is a list on an object made outside the region, or in a global, that nothing empties."""
    if isinstance(held, ast.Attribute) and isinstance(owner := scene.value_of(held.value), Instance):
        assigned = list(_assigned(scene, owner.cls, held.attr))
        is_list = [method == "__init__" and isinstance(node, ast.List) for method, node in assigned]
        modules, word = [each.outer.module for each in scene.ancestry(owner.cls).classes], held.attr
        if not is_list or not all(is_list) or owner in scene.state(_MadeWhileTracing):
            return False
    elif isinstance(held, ast.Name) and frame_holding(scene.frame, held.id) is None:
        module = scene.module
        bindings = module.bindings.get(held.id, [])
        if held.id in module.rebound or [type(getattr(each.statement, "value", 0)) for each in bindings] != [ast.List]:
            return False
        modules, word = [module], held.id
    else:
        return False
    emptying = (node for each in scene.statements_mentioning(modules, "clear", "pop") for node in ast.walk(each))
    return not any(getattr(node, "attr", "") in ("clear", "pop") and word in _words(node) for node in emptying)


@watch(RULE, on_construct, traced=True)
def _note_construction(scene: Scene, instance: Instance) -> None:
    scene.state(_MadeWhileTracing).add(instance)


def _open_loops(scene: Scene) -> list[_Loop]:
    """The `for` statements and comprehensions around a call."""
    frame = scene.frame
    loops: list[_Loop] = [loop for loop in loops_of(frame) if isinstance(loop, ast.For)]
    for node in ast.walk(frame.statements[-1]) if frame.function is None and frame.parent and frame.statements else ():
        if hasattr(node, "generators") and scene.node in ast.walk(node):
            loops += node.generators
    return loops


def _counters(scene: Scene) -> dict[str, _Loop]:
    """The variables of the open loops that may take more values than the limit, and are ints or strings."""
    found: dict[str, _Loop] = {}
    for loop in _open_loops(scene):
        passes = scene.value_of(loop.iter)
        if isinstance(passes, Range | List | Tuple):
            count = scene.resolve(scene.length(passes))
            if isinstance(count, int) and count <= _LIMIT:
                continue
        for name in target_names(loop.target):
            holder = frame_holding(scene.frame, name)
            if (holder and isinstance(holder.variables[name], Int)) or _is_over_strings(scene, loop):
                found[name] = loop
    return found


def _is_over_strings(scene: Scene, loop: _Loop) -> bool:
    passes = scene.value_of(loop.iter)
    keys = {key_of(element_of(item)) for item in passes.items} if isinstance(passes, List | Tuple) else set()
    return sum(isinstance(key, str) for key in keys) > _LIMIT


def _reads(node: ast.AST | None, names: Iterable[str]) -> str | None:
    """One of the names that an expression reads, unless it takes a remainder, which comes round again."""
    parts = list(ast.walk(node)) if node else []
    if any(
        isinstance(part, ast.BinOp) and isinstance(part.op, ast.Mod) and not isinstance(part.left, ast.Constant)
        for part in parts
    ):
        return None
    return next((part.id for part in parts if isinstance(part, ast.Name) and part.id in names), None)


@watch(RULE, on_compile)
def _report_captured_counter(scene: Scene, compiled: Compiled) -> None:
    function = compiled.function
    if isinstance(function, Function) and function.closure is scene.frame and compiled.mode.compiler == "compile":
        own = {parameter.arg for parameter in signatures.parameters(function.node)}
        if name := _reads(function.node, _counters(scene).keys() - own):
            what = f"the compiled function captures the loop variable `{name}`"
            _report(scene, compiled.mode, what, f"compile it once, and pass `{name}` as an argument")


@watch(RULE, on_compiled_call)
def _report_changing_argument(scene: Scene, compiled: Compiled, arguments: Arguments) -> None:
    mode = compiled.mode
    if mode.compiler != "compile" or not isinstance(scene.node, ast.Call) or not (counters := _counters(scene)):
        return
    target = target_of(scene, compiled)
    for key, node in [*enumerate(scene.node.args), *((each.arg, each.value) for each in scene.node.keywords)]:
        node = _as_defined(node, counters.values())
        is_text = _is_text(node) or (
            isinstance(node, ast.Name) and node.id in counters and _is_over_strings(scene, counters[node.id])
        )
        parameter = target.name_of(key) if target and key is not None else None
        if is_text and _reads(node, counters) and target and parameter and _reads(target.function.node, [parameter]):
            _report(scene, mode, f"`{parameter}` is a new string each time", "keep the string out of the compiled code")
        elif mode.dynamic is False and _changes_size(node, counters):
            _report(scene, mode, "with `dynamic=False`, an input has a new size each time", "leave `dynamic` unset")


def _as_defined(node: ast.expr, loops: Iterable[_Loop]) -> ast.expr:
    """For a variable, the expression that the loop assigns to it."""
    for statement in (
        (each for loop in loops for each in getattr(loop, "body", ())) if isinstance(node, ast.Name) else ()
    ):
        if isinstance(statement, ast.Assign) and ast.unparse(statement.targets[0]) == ast.unparse(node):
            return statement.value
    return node


def _is_text(node: ast.expr) -> bool:
    match node:
        case (
            ast.JoinedStr() | ast.Constant(str()) | ast.Call(ast.Name("str") | ast.Attribute(ast.Constant(), "format"))
        ):
            return True
        case ast.BinOp(left, ast.Add() | ast.Mod() | ast.Mult(), right):
            return _is_text(left) or _is_text(right)
    return False


def _changes_size(node: ast.expr, counters: Iterable[str]) -> bool:
    for part in ast.walk(node):
        if isinstance(part, ast.Slice) and bool(_reads(part.lower, counters)) != bool(_reads(part.upper, counters)):
            return True
        if isinstance(part, ast.Call) and getattr(part.func, "attr", None) in _CREATIONS:
            sizes = part.args[:1] if part.func.attr == "full" else part.args  # type: ignore[attr-defined]
            varying = sum(bool(_reads(size, counters)) for size in sizes)
            if varying == 1 or (varying and "arange" not in ast.unparse(part.func)):
                return True
    return False
