"""Where the body of a kernel is not Python.

An assignment makes a run-time value of a constant. A loop is compiled once, and both arms of a branch on a run-time
value are, so each variable must keep its type. A branch on a constant is Python's.
"""

from __future__ import annotations

import ast
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial, reduce

from shapelsp.infer.operations import bodies
from shapelsp.infer.operations.context import Call
from shapelsp.infer.values import (
    NONE,
    Arguments,
    Array,
    DTypeValue,
    Either,
    External,
    List,
    Native,
    Tuple,
    Unknown,
    Value,
    boolean,
    exact,
    leaves,
    number_kind,
)
from shapelsp.infer.values.conditions import Condition, Test, negate
from shapelsp.infer.values.frames import Dialect, frame_holding
from shapelsp.libraries.kernels.common import dtype_name, fail, is_float, refuse
from shapelsp.libraries.kernels.triton.blocks import (
    NUMBER,
    POINTERS,
    SOME_INT,
    Assigned,
    Constexpr,
    dtype_of_constant,
    is_block,
    made,
    may_point,
    promoted,
    scalar,
    to_block,
)
from shapelsp.shapes.causes import FINDING, Why
from shapelsp.shapes.dtypes import BOOL, INT32, INTEGER
from shapelsp.shapes.shape import element_count
from shapelsp.syntax.bindings import target_names
from shapelsp.syntax.entries import flattened

_RANGES = ("builtins.range", "triton.language.range")
_STRICT_GLOBALS = (3, 2)  # before this release, an annotation was enough to make a global constant
_LOST = Why.LANGUAGE("a value in a kernel is not followed")


@dataclass(eq=False)
class _Gone(Native):
    """What a name holds after the loop or the arm that first bound it."""

    where: str


def is_constexpr(call: Call, annotation: ast.expr | None) -> bool:
    """Triton itself goes by the spelling of an annotation."""
    if annotation is None:
        return False
    return "constexpr" in ast.unparse(annotation) or call.library_name(annotation) == "triton.language.constexpr"


# Expressions


def _name(call: Call, node: ast.Name, as_python: Callable[[], Value]) -> Value:
    value = as_python()
    if isinstance(value, _Gone):
        refuse(call, f"`{node.id}` is first bound {value.where}, so it is not defined here", "give it a value before")
        call.write(call.frame.variables, node.id, lost := call.unknown(FINDING))
        return lost
    if number_kind(value) and frame_holding(call.frame, node.id) is None:
        if (call.version("triton") or _STRICT_GLOBALS) >= _STRICT_GLOBALS:
            message = f"a kernel cannot read the global `{node.id}`, which is a plain number"
            refuse(call, message, f"define it as `{node.id} = tl.constexpr(...)`")
    return value.value if isinstance(value, Constexpr) else value


def _attribute(call: Call, node: ast.Attribute, as_python: Callable[[], Value]) -> Value:
    value = as_python()
    owner = call.narrowed(call.value_of(node.value) or NONE)
    if node.attr == "type" and is_block(owner):
        return call.attribute(owner, "dtype")
    if node.attr in ("element_ty", "scalar") and isinstance(owner, DTypeValue):
        is_block_type = (
            isinstance(node.value, ast.Attribute) and node.value.attr == "type" and owner.of and owner.of.shape
        )
        return owner if node.attr == "scalar" or is_block_type else DTypeValue(owner.dtype & NUMBER)
    if node.attr == "value" and number_kind(owner):
        return owner
    return value.value if isinstance(value, Constexpr) else value


def _call(call: Call, node: ast.Call, as_python: Callable[[], Value]) -> Value:
    value = as_python()
    given = [call.narrowed(call.value_of(each) or NONE) for each in node.args]
    name = call.library_name(node.func) if any(map(is_block, given)) else ""
    if name in ("builtins.min", "builtins.max"):
        pick = External(f"triton.language.{name[-3:]}imum")
        return reduce(lambda a, b: call.invoke(pick, a, b), given)
    return value


def _logical(call: Call, *operands: Value) -> Value:
    return made(call, call.broadcast(*(to_block(call, each).shape for each in operands)), BOOL)


def _negation(call: Call, node: ast.UnaryOp, as_python: Callable[[], Value]) -> Value:
    if not isinstance(node.op, ast.Not):
        return as_python()
    operand = bodies.evaluate(call, node.operand)
    if _is_static(call, operand):
        return boolean(negate(call.truth(operand)))
    return call.apply("operator.not_", _logical, Arguments((operand,)))


def _connective(call: Call, node: ast.BoolOp, as_python: Callable[[], Value], start: int = 0) -> Value:
    """A constant cuts it short, and blocks are combined element by element."""
    first = bodies.evaluate(call, node.values[start])
    if start == len(node.values) - 1:
        return first

    def rest() -> Value:
        return _connective(call, node, as_python, start + 1)

    if not _is_static(call, first):
        return call.apply("operator.and_", _logical, Arguments((first, rest())))
    is_or = isinstance(node.op, ast.Or)
    stops = call.truth(first) if is_or else negate(call.truth(first))
    is_flag = isinstance(first, Unknown) or number_kind(first) == "bool"
    return bodies.fork(call, stops, lambda: boolean(is_or) if is_flag else first, rest) or call.unknown(_LOST)


def _is_static(call: Call, value: Value) -> bool:
    """Whether it is surely a constant."""
    return not any(
        is_block(each) or (isinstance(each, Unknown) and each not in call.marks)
        for each in leaves(call.narrowed(value))
    )


def _comparison(call: Call, node: ast.Compare, as_python: Callable[[], Value]) -> Value:
    value = as_python()
    operands = (call.value_of(each) or NONE for each in (node.left, *node.comparators))
    if isinstance(value, Unknown) and value.holds is not None and all(_is_static(call, each) for each in operands):
        return boolean(value.holds)
    return value


def _choice(call: Call, node: ast.IfExp, as_python: Callable[[], Value]) -> Value:
    condition = bodies.evaluate(call, node.test)
    yes, no = partial(bodies.evaluate, call, node.body), partial(bodies.evaluate, call, node.orelse)
    if not is_block(call.narrowed(condition)):
        return bodies.fork(call, call.truth(condition), yes, no) or call.unknown(_LOST)
    first, second = _at_run_time(call, yes()), _at_run_time(call, no())
    return _agreed(call, first, second, "the result", ("on one side of a run-time condition", "on the other"))


# Assignments


def _assignment(call: Call, node: ast.Assign, as_python: Callable[[], object]) -> None:
    value = _at_run_time(call, bodies.evaluate(call, node.value))
    for target in node.targets:
        bodies.assign(call, target, value)


def _annotated(call: Call, node: ast.AnnAssign, as_python: Callable[[], object]) -> None:
    if node.value is not None:
        value = bodies.evaluate(call, node.value)
        bodies.assign(call, node.target, value if is_constexpr(call, node.annotation) else _at_run_time(call, value))


def _augmented(call: Call, node: ast.AugAssign, as_python: Callable[[], object]) -> None:
    as_python()
    if isinstance(node.target, ast.Name) and (value := call.frame.variables.get(node.target.id)):
        call.write(call.frame.variables, node.target.id, _at_run_time(call, value))


def _at_run_time(call: Call, value: Value) -> Value:
    if isinstance(value := call.narrowed(value), Either):
        return call.join(value.condition, _at_run_time(call, value.yes), _at_run_time(call, value.no))
    if isinstance(value, Tuple | List) and (items := exact(value.items)) is not None:
        return Tuple(tuple(_at_run_time(call, each) for each in items))
    if isinstance(value, Unknown) and value in call.marks:  # it may be a dtype or a string, which stay constant
        call.mark(assigned := Assigned(value.cause, value.place))
        return assigned
    return value if (dtype := dtype_of_constant(call, value)) is None else scalar(dtype)


# Control flow


def _branch(call: Call, node: ast.If, as_python: Callable[[], object]) -> bool:
    test = bodies.evaluate(call, node.test)
    variables, is_dynamic = call.frame.variables, is_block(call.narrowed(test))
    before, ends = dict(variables), list[dict[str, Value]]()

    def arm(body: list[ast.stmt]) -> Value | None:
        goes_on = bodies.execute(call, body)
        ends.extend([dict(variables)] * goes_on)
        return NONE if goes_on else None

    condition = _dynamic(call, node.test, test) if is_dynamic else call.truth(test)
    goes_on = bodies.fork(call, condition, lambda: arm(node.body), lambda: arm(node.orelse), written=not is_dynamic)
    if is_dynamic and len(ends) == 2:
        for name in {**ends[0], **ends[1]}:
            old, first, second = (_live(each.get(name)) for each in (before, *ends))
            if first is None or second is None:
                # A body with a `return` in it is compiled in another way, which may keep the name.
                value: Value = call.unknown(_LOST) if _holds_return(node) else _Gone("in one arm of a run-time `if`")
            elif first is second:
                continue
            elif old is None or not is_block(old):
                where = _last_store(call, node, name)
                value = _agreed(where, first, second, f"`{name}`", ("in one arm of a run-time `if`", "in the other"))
            else:
                value = old
                for end, body in ((first, node.body), (second, node.orelse)):
                    where = _last_store(call, node, name, body)
                    value = _agreed(where, value, end, f"`{name}`", ("before a run-time `if`", "after this arm"))
            call.write(variables, name, value)
    return goes_on is not None


def _dynamic(call: Call, node: ast.expr, test: Value) -> Condition:
    if isinstance(block := call.narrowed(test), Array) and block.shape:
        if call.resolve(count := element_count(block.shape)) != 1:
            message = f"a condition must be a scalar, but this is a block of `[{call.spell(block.shape)}]`"
            is_certain = isinstance(call.resolve(count), int)
            refuse(bodies.at(call, node), message, "choose with `tl.where`, or use a mask", certain=is_certain)
    return Test()


def _for(call: Call, node: ast.For, as_python: Callable[[], object]) -> object:
    if not isinstance(node.iter, ast.Call) or not _is_compiled_loop(call, node):
        return as_python()
    dtype = INT32
    for each in node.iter.args[:3]:
        bound = call.narrowed(bodies.evaluate(call, each.value if isinstance(each, ast.Starred) else each))
        if is_float(bound) or (isinstance(bound, Array) and is_block(bound) and bound.shape):
            refuse(bodies.at(call, each), "the bounds of a loop must be integer scalars")
        own = bound.dtype if isinstance(bound, Array) else dtype_of_constant(call, bound)
        dtype = promoted(dtype, own & INTEGER if own and not own.outside(INTEGER) else SOME_INT)
    bodies.assign(call, node.target, scalar(dtype))
    return _loop(call, node, ignored=getattr(node.target, "id", ""))


def _while(call: Call, node: ast.While, as_python: Callable[[], object]) -> bool:
    _dynamic(call, node.test, bodies.evaluate(call, node.test))
    return _loop(call, node)


def _is_compiled_loop(call: Call, node: ast.stmt) -> bool:
    if isinstance(node, ast.For) and isinstance(node.iter, ast.Call):
        return call.library_name(node.iter.func) in _RANGES
    return isinstance(node, ast.While)


def _loop(call: Call, node: ast.For | ast.While, ignored: str = "") -> bool:
    variables = call.frame.variables
    before = dict(variables)
    bodies.execute(call, node.body)
    for name, new in list(variables.items()):
        if (old := _live(before.get(name))) is None:
            call.write(variables, name, _Gone("in a loop"))
        elif new is not old and name != ignored:
            sides = "before the loop", "at the end of its body"
            call.write(variables, name, _agreed(_last_store(call, node, name), old, new, f"`{name}`", sides))
    return True


def _jump(call: Call, node: ast.Break | ast.Continue, as_python: Callable[[], object]) -> None:
    word = type(node).__name__.lower()
    refuse(call, f"Triton has no `{word}`", "guard the rest of the body with an `if`, or use a `while` loop")


def _return(call: Call, node: ast.Return, as_python: Callable[[], object]) -> object:
    if not any(_is_compiled_loop(call, each) for each in call.frame.statements):
        return as_python()
    refuse(call, "a kernel cannot return from inside a loop", "keep a flag, and guard the rest of the body with it")
    return True


def _holds_return(node: ast.If) -> bool:
    return any(isinstance(each, ast.Return) for each in ast.walk(node))


def _live(value: Value | None) -> Value | None:
    return None if isinstance(value, _Gone) else value


def _last_store(call: Call, node: ast.stmt, name: str, body: list[ast.stmt] | None = None) -> Call:
    assignments = [
        each
        for each in flattened([node] if body is None else body)
        if isinstance(each, ast.Assign | ast.AugAssign | ast.AnnAssign)
        for target in (each.targets if isinstance(each, ast.Assign) else [each.target])
        if name in target_names(target)
    ]
    return bodies.at(call, max(assignments, key=lambda each: each.lineno, default=node))


def _agreed(call: Call, first: Value, second: Value, subject: str, sides: tuple[str, str]) -> Value:
    """The one type that two values must have."""

    def rule(inner: Call, a: Value, b: Value) -> Value:
        if not (isinstance(a, Array) and isinstance(b, Array) and is_block(a) and is_block(b)):
            return a if is_block(a) and isinstance(b, Unknown) else inner.unknown(_LOST)
        ours, theirs = inner.facts.resolve_shape(a.shape), inner.facts.resolve_shape(b.shape)
        pairs = list(zip(ours, theirs))
        if (
            len(ours) != len(theirs)
            or any(isinstance(x, int) and isinstance(y, int) and x != y for x, y in pairs)
            or a.dtype.outside(b.dtype)
            or any(one.library == POINTERS and not may_point(other) for one, other in ((a, b), (b, a)))
        ):
            types = f"{_type(inner, a)} {sides[0]} and {_type(inner, b)} {sides[1]}"
            fail(
                inner,
                f"{subject} must keep one type, but it is {types}",
                "give it its final shape and dtype from the start",
            )
        inner.subject = f"keeping the type of {subject}"
        return a.like(inner.same_shape(a.shape, b.shape))

    return first if first is second else call.apply("triton.jit", rule, Arguments((first, second)))


def _type(call: Call, block: Array) -> str:
    name = (
        "pointer" if block.library == POINTERS else dtype_name(block.dtype) if block.dtype.within(NUMBER) else "Shaped"
    )
    return f"`{name}[{call.spell(block.shape)}]`"


DIALECT: Dialect = {
    ast.Name: _name,
    ast.Attribute: _attribute,
    ast.Call: _call,
    ast.UnaryOp: _negation,
    ast.BoolOp: _connective,
    ast.Compare: _comparison,
    ast.IfExp: _choice,
    ast.Assign: _assignment,
    ast.AnnAssign: _annotated,
    ast.AugAssign: _augmented,
    ast.If: _branch,
    ast.For: _for,
    ast.While: _while,
    ast.Break: _jump,
    ast.Continue: _jump,
    ast.Return: _return,
}
