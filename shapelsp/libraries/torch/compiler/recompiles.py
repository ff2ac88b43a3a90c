"""Python state that Dynamo specialises on, and that takes a new value on every call."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Iterator

from shapelsp.infer.operations import containers
from shapelsp.infer.operations.context import Call
from shapelsp.infer.operations.registry import on_construct, on_discard, on_store_attribute, on_store_outer
from shapelsp.infer.python import classes
from shapelsp.infer.state.machine import Machine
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
from shapelsp.libraries.torch.compiler import switches
from shapelsp.libraries.torch.compiler.entries import Compiled, on_compile, on_compiled_call
from shapelsp.libraries.torch.compiler.regions import Mode, compiling, emit, loops_of
from shapelsp.libraries.torch.modules import MODULE
from shapelsp.libraries.tracing.chain import traced_frames
from shapelsp.libraries.tracing.events import Retrace
from shapelsp.libraries.tracing.surroundings import statements_mentioning
from shapelsp.libraries.tracing.wrappers import target_of
from shapelsp.syntax import signatures
from shapelsp.syntax.bindings import target_names
from shapelsp.syntax.entries import FunctionNode
from shapelsp.syntax.spans import Label

_Loop = ast.For | ast.comprehension
_LIMIT = 8  # `torch._dynamo.config.recompile_limit`
_CREATIONS = frozenset("zeros ones empty full rand randn arange eye".split())


def _report(call: Call, mode: Mode, what: str, cure: str) -> None:
    ending = "and `fullgraph=True` raises" if mode.fullgraph else "and it then runs uncompiled"
    message = f"{what}, so every call compiles again until the limit of {_LIMIT} is hit, {ending}"
    is_inside = bool(call.machine.regions) or mode.site.node is call.node
    related = () if is_inside else (Label(mode.site.span, "it is compiled here"),)
    emit(call, Retrace(span=call.place.span, message=message, fails=bool(mode.fullgraph), help=cure, related=related))


def _is_counted(m: Machine, target: ast.AST) -> bool:
    """Whether the statement at hand is `target += ...`, with no test of the target around it that may bound it."""
    *outer, statement = m.frame.statements or [ast.Pass()]
    text = ast.unparse(target)
    match statement:
        case ast.AugAssign(op=ast.Add() | ast.Sub()):
            pass
        case ast.Assign(value=ast.BinOp(left, ast.Add() | ast.Sub(), right)) if text in map(ast.unparse, (left, right)):
            pass
        case _:
            return False
    is_bounded = any(isinstance(each, ast.If | ast.While) and text in ast.unparse(each.test) for each in outer)
    return not is_bounded and not _is_lazy(m)


def _is_lazy(m: Machine) -> bool:
    """Whether the way here depends on state that the code itself changes, as filling a cache does."""
    frames = [frame for frame in traced_frames(m) if frame.function and frame.statements]
    state = {name for frame in frames if frame.function for name in _changed_state(m, frame.function)}
    return any(_words(test) & state for frame in frames for test in _tests_passed(frame))


def _changed_state(m: Machine, function: Function) -> Iterator[str]:
    """The attributes and globals that a function, or a method of its class but the constructor, may change."""
    bodies: list[ast.AST] = [function.node]
    for cls in classes.ancestry(m, function.owner).classes if function.owner else ():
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


def _assigned(m: Machine, cls: Class, name: str) -> Iterator[tuple[str, ast.expr]]:
    """What the class assigns to an attribute, and in which method. A class attribute counts as the constructor's."""
    for each in classes.ancestry(m, cls).classes:
        for member in each.node.body:
            is_method = isinstance(member, FunctionNode)
            for node in ast.walk(member):
                match node:
                    case ast.Assign([target], value) | ast.AnnAssign(target, _, ast.expr() as value):
                        if getattr(target, "attr" if is_method else "id", None) == name:
                            yield getattr(member, "name", "__init__"), value


def _is_int(node: ast.AST) -> bool:
    return type(getattr(getattr(node, "operand", node), "value", None)) is int


def _is_reset_here(m: Machine, written: str) -> bool:
    """Whether traced code also starts it anew, which keeps the number of its states small."""
    for frame in traced_frames(m):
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


@on_store_attribute
def _report_counter(call: Call, owner: Value, name: str, value: Value) -> None:
    m = call.machine
    if (mode := compiling(m)) is None or not isinstance(owner, Instance) or isinstance(value, Array | Number):
        return
    if MODULE not in classes.ancestry(m, owner.cls).external or not _is_counted(m, call.node):
        return
    starts_as_int = any(method == "__init__" and _is_int(node) for method, node in _assigned(m, owner.cls, name))
    step = [each for each in ast.walk(m.frame.statements[-1]) if isinstance(each, ast.Constant)]
    if isinstance(value, Int) or (starts_as_int and step and all(map(_is_int, step))):
        if not _is_reset_here(m, ast.unparse(call.node)) and not switches.is_on(m, "allow_unspec_int_on_nn_module"):
            cure = "keep it in a tensor buffer, or set `torch._dynamo.config.allow_unspec_int_on_nn_module = True`"
            _report(call, mode, f"the int `{name}` on a module changes", cure)


@on_store_outer
def _report_global_counter(call: Call, name: str, value: Value) -> None:
    m = call.machine
    if (mode := compiling(m)) is None or m.frame.outer_names.get(name) != "global" or isinstance(value, Array):
        return
    first = [getattr(binding.statement, "value", None) for binding in m.frame.namespace.module.bindings.get(name, [])]
    if first and first[0] and _is_int(first[0]) and _is_counted(m, ast.Name(name)) and not _is_reset_here(m, name):
        _report(call, mode, f"the global int `{name}` changes", "count in the eager caller, or in a tensor")


@on_discard
def _report_growing_list(call: Call, value: Value) -> None:
    m = call.machine
    match getattr(call.node, "value", None):
        case ast.Call(ast.Attribute(held, "append")) if (mode := compiling(m)) and _outlives_calls(m, held):
            written = ast.unparse(held)
            is_bounded = any(written in ast.unparse(getattr(each, "test", ast.Pass())) for each in m.frame.statements)
            if not is_bounded and not _is_lazy(m) and not _is_reset_here(m, written):
                _report(call, mode, f"the list `{written}` grows", "return the item, and append it in the eager caller")


def _outlives_calls(m: Machine, held: ast.expr) -> bool:
    """Whether this is a list on an object made outside the region, or in a global, that nothing empties."""
    if isinstance(held, ast.Attribute) and isinstance(owner := m.frame.values.get(held.value), Instance):
        assigned = list(_assigned(m, owner.cls, held.attr))
        is_list = [method == "__init__" and isinstance(node, ast.List) for method, node in assigned]
        modules, word = [each.outer.module for each in classes.ancestry(m, owner.cls).classes], held.attr
        if not is_list or not all(is_list) or ("made while tracing", owner) in m.remembered:
            return False
    elif isinstance(held, ast.Name) and frame_holding(m.frame, held.id) is None:
        module = m.frame.namespace.module
        bindings = module.bindings.get(held.id, [])
        if held.id in module.rebound or [type(getattr(each.statement, "value", 0)) for each in bindings] != [ast.List]:
            return False
        modules, word = [module], held.id
    else:
        return False
    emptying = (node for each in statements_mentioning(m, modules, "clear", "pop") for node in ast.walk(each))
    return not any(getattr(node, "attr", "") in ("clear", "pop") and word in _words(node) for node in emptying)


@on_construct
def _note_construction(call: Call, instance: Instance) -> None:
    if call.machine.regions:
        call.machine.remembered["made while tracing", instance] = True


def _open_loops(call: Call) -> list[_Loop]:
    """The `for` statements and comprehensions around a call."""
    frame = call.machine.frame
    loops: list[_Loop] = [loop for loop in loops_of(frame) if isinstance(loop, ast.For)]
    for node in ast.walk(frame.statements[-1]) if frame.function is None and frame.parent and frame.statements else ():
        if hasattr(node, "generators") and call.node in ast.walk(node):
            loops += node.generators
    return loops


def _counters(call: Call) -> dict[str, _Loop]:
    """The variables of the open loops that may take more values than the limit, and are ints or strings."""
    m = call.machine
    found: dict[str, _Loop] = {}
    for loop in _open_loops(call):
        passes = m.frame.values.get(loop.iter)
        if isinstance(passes, Range | List | Tuple):
            count = m.facts.resolve(containers.length(m, passes))
            if isinstance(count, int) and count <= _LIMIT:
                continue
        for name in target_names(loop.target):
            holder = frame_holding(m.frame, name)
            if (holder and isinstance(holder.variables[name], Int)) or _is_over_strings(m, loop):
                found[name] = loop
    return found


def _is_over_strings(m: Machine, loop: _Loop) -> bool:
    passes = m.frame.values.get(loop.iter)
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


@on_compile
def _report_captured_counter(call: Call, compiled: Compiled) -> None:
    m, function = call.machine, compiled.function
    if isinstance(function, Function) and function.closure is m.frame and compiled.mode.compiler == "compile":
        own = {parameter.arg for parameter in signatures.parameters(function.node)}
        if name := _reads(function.node, _counters(call).keys() - own):
            what = f"the compiled function captures the loop variable `{name}`"
            _report(call, compiled.mode, what, f"compile it once, and pass `{name}` as an argument")


@on_compiled_call
def _report_changing_argument(call: Call, compiled: Compiled, arguments: Arguments) -> None:
    m, mode = call.machine, compiled.mode
    if mode.compiler != "compile" or not isinstance(call.node, ast.Call) or not (counters := _counters(call)):
        return
    target = target_of(m, compiled)
    for key, node in [*enumerate(call.node.args), *((each.arg, each.value) for each in call.node.keywords)]:
        node = _as_defined(node, counters.values())
        is_text = _is_text(node) or (
            isinstance(node, ast.Name) and node.id in counters and _is_over_strings(m, counters[node.id])
        )
        parameter = target.name_of(key) if target and key is not None else None
        if is_text and _reads(node, counters) and target and parameter and _reads(target.function.node, [parameter]):
            _report(call, mode, f"`{parameter}` is a new string each time", "keep the string out of the compiled code")
        elif mode.dynamic is False and _changes_size(node, counters):
            _report(call, mode, "with `dynamic=False`, an input has a new size each time", "leave `dynamic` unset")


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
