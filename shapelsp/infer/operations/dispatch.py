"""Runs a library rule: binds and converts its arguments, and turns what it raises into findings or unknowns."""

from __future__ import annotations

import inspect
import sys
from collections.abc import Callable
from typing import Any, NamedTuple

from shapelsp.infer.operations import wording
from shapelsp.infer.operations.coercion import (
    Impossible,
    NotUnderstood,
    coercion_for,
    library_of,
    operands_in,
    to_value,
)
from shapelsp.infer.operations.context import Call, Rejected, Split
from shapelsp.infer.operations.escapes import let_escape
from shapelsp.infer.operations.registry import (
    FINISHERS,
    IN_KERNEL,
    OPERATIONS,
    OWN_ARRAYS,
    PACKAGES,
    Operation,
    on_escape,
    on_operation,
    on_result,
)
from shapelsp.infer.state import branching, provisos
from shapelsp.infer.state.machine import Machine
from shapelsp.infer.values import (
    Arguments,
    Array,
    Dict,
    Either,
    Function,
    Instance,
    Item,
    List,
    Many,
    Native,
    Partial,
    Tuple,
    Unknown,
    Value,
)
from shapelsp.shapes import dtypes
from shapelsp.shapes.causes import FINDING, Cause, Why
from shapelsp.shapes.matching import Refused
from shapelsp.shapes.shape import lost
from shapelsp.syntax.source import Located

# Keywords that every rule accepts, since they have no bearing on shape or dtype.
_HARMLESS = frozenset(
    "device requires_grad pin_memory layout memory_format generator non_blocking out precision out_sharding "
    "inplace name sparse_grad".split()
)
_MAX_SPLITS = 4


class _Parameter(NamedTuple):
    name: str
    coerce: Callable[[Call, Value], Any]
    required: bool


class _Signature(NamedTuple):
    positional: list[_Parameter]
    named: dict[str, _Parameter]
    variadic: _Parameter | None
    takes_many: bool
    keywords: _Parameter | None
    raw: bool  # it takes `arguments: Arguments` and nothing else
    gives_array: bool


_signatures: dict[object, _Signature] = {}


def external(m: Machine, name: str, arguments: Arguments, node: Located) -> Value | None:
    """Calls a library function by name. None if the call cannot come back."""
    library = library_of(name, arguments)
    context = Call(m, node, name, library)
    on_operation.fire(context, arguments)
    if IN_KERNEL in m.marks and name.startswith("operator."):
        for value in arguments.values:
            if isinstance(value, Array) and value.library in OWN_ARRAYS:
                return _attempt(m, name, library, OWN_ARRAYS[value.library].operators, arguments, node, 0)
    rule = OPERATIONS.get(name)
    if rule is None and (rule := OPERATIONS.get(allocator := f"{name}.__new__")):  # a class, but not its subclasses
        name = allocator
    if rule is None:
        cause = Why.LIBRARY(f"`{name.removeprefix('builtins.')}` is not known")
        if m.regions and _hides_code(m, name, arguments):
            m.stop(cause, node)
        return unmodelled(m, cause, arguments, node)
    result = _attempt(m, name, library, rule, arguments, node, 0)
    if result is not None:
        on_result.fire(context, arguments, result)
    if library == "torch" and isinstance(out := arguments.named.get("out"), Array):  # which torch resizes to fit
        if not isinstance(result, Array) or m.facts.resolve_shape(result.shape) != m.facts.resolve_shape(out.shape):
            provisos.assume(m, f"`out` has the shape that `{context.short_name}` gives")
    return result


def apply(m: Machine, name: str, rule: Operation, arguments: Arguments, node: Located) -> Value:
    result = _attempt(m, name, library_of(name, arguments), rule, arguments, node, 0)
    return m.unknown(Why.NONE("an operand is None"), node) if result is None else result


def unmodelled(m: Machine, cause: Cause, arguments: Arguments, node: Located, *, own: bool = False) -> Unknown:
    """The result of a call that is not followed. If it is the project's `own`, it may change what it is passed."""
    values = arguments.values
    for value in values:
        if isinstance(value, Instance | Native | Partial | Either | Tuple | List | Dict):
            on_escape.fire(Call(m, node), value)
        let_escape(m, value, cause, own=own)
        if isinstance(value, Function | Partial):
            Call(m, node).assume_called_well(value)
    result = m.unknown(cause, node)
    if m.regions:
        result.inputs = tuple(values)
    return result


def _hides_code(m: Machine, name: str, arguments: Arguments) -> bool:
    """Whether a library's function may run code that could be at fault: its own, or what it is passed."""
    package = name.partition(".")[0]
    is_described = package in PACKAGES or package in sys.stdlib_module_names
    is_target = len(m.frames) == m.regions[-1].depth
    return is_target or not is_described or any(isinstance(each, Function | Partial) for each in arguments.values)


def _attempt(
    m: Machine, name: str, library: str | None, rule: Operation, arguments: Arguments, node: Located, splits: int
) -> Value | None:
    signature = _signature(rule)
    call = Call(m, node, name, library)
    mark = m.trail.mark()
    m.meter.steps += 2
    try:
        result = to_value(rule(call, arguments) if signature.raw else _run(call, rule, signature, arguments))
        if not call.has_matched:
            return _finish(call, result, arguments)
        m.ranks.entered_runs.update(dict.fromkeys(call.matcher.entered))
        if call.matcher.doubts and m.in_mode:
            call.matcher.assume_if_often_equal()
        if not call.matcher.doubts:
            provisos.assume_matched(m, call.matcher)
            if (leading := call.matcher.leading) is not None:
                m.ranks.leading_runs[leading] = node
                if m.ranks.expansion and m.ranks.expansion[0] is node:
                    m.facts.assume_run(leading, leading.expanded(m.ranks.expansion[1]))
            return _finish(call, result, arguments)
        fault = wording.conflict_fault(call, call.matcher.doubts[0], mark)
    except Split as split:
        m.trail.rewind(mark)
        if splits < _MAX_SPLITS:
            return branching.split(
                m,
                split.condition,
                lambda: _attempt(m, name, _relibrary(m, name, arguments), rule, arguments, node, splits + 1),
                is_chosen=any(
                    isinstance(each, Either) and each.condition is split.condition and branching.is_half_known(each)
                    for each in arguments.values
                ),
            )
        return _unknown(call, signature, arguments, Why.BUDGET("too many alternatives"), None)
    except NotUnderstood as gap:
        m.trail.rewind(mark)
        cause = gap.cause or Why.ARGUMENTS(f"`{call.short_name}` is not understood with these arguments")
        return _unknown(call, signature, arguments, cause, gap.origin)
    except Impossible:
        m.trail.rewind(mark)
        if library == "numpy" and name.startswith("numpy."):  # it may make an array of objects, and not raise
            provisos.assume(m, f"`{call.short_name}` is not passed None")
        return None
    except Refused as refusal:
        fault = wording.conflict_fault(call, refusal.conflict, mark)
    except Rejected as rejection:
        m.trail.rewind(mark)
        fault = wording.rejection_fault(call, rejection)
    if m.annotated or not call.trusts_hint:  # away from jaxtyping, `float` is often written for a tensor
        m.report(fault, node)
    return _unknown(call, signature, arguments, FINDING, None)


def _relibrary(m: Machine, name: str, arguments: Arguments) -> str | None:
    """The library once a split has ruled some alternatives out."""
    return library_of(name, Arguments(tuple(m.narrow(value) for value in arguments.values)))


def _run(call: Call, rule: Operation, signature: _Signature, arguments: Arguments) -> object:
    given: tuple[Item, ...] = arguments.positional
    count = len(signature.positional)
    if (arguments.open_named and not _is_indifferent(signature, arguments)) or (
        len(given) > count and signature.variadic is None
    ):
        raise NotUnderstood
    positional = []
    for index, item in enumerate(given):
        if isinstance(item, Many):
            if index < count or not signature.takes_many:
                raise NotUnderstood(Why.CONTAINER("the length of a list is not known"))
            positional.append(item)
        elif (parameter := signature.positional[index] if index < count else signature.variadic) is not None:
            positional.append(parameter.coerce(call, item))
    filled = {parameter.name for parameter in signature.positional[: len(given)]}
    named = {}
    for key, value in arguments.named.items():
        if key not in signature.named:
            key = _SPELLINGS.get(key, key) if _SPELLINGS.get(key) in signature.named else key
        if (parameter := signature.named.get(key, signature.keywords)) is None:
            if key not in _HARMLESS:
                raise NotUnderstood
        elif key in filled or key == "call":
            raise NotUnderstood
        else:
            named[key] = parameter.coerce(call, value)
    if any(p.required and p.name not in filled and p.name not in named for p in signature.named.values()):
        raise NotUnderstood
    return rule(call, *positional, **named)


def _is_indifferent(signature: _Signature, arguments: Arguments) -> bool:
    """Whether no keyword that is left to pass has a bearing on the result."""
    filled = {*(parameter.name for parameter in signature.positional[: len(arguments.positional)]), *arguments.named}
    left = [parameter for name, parameter in signature.named.items() if name not in filled]
    ignored = coercion_for("object")
    return signature.keywords is not None and all(each.coerce is ignored for each in (*left, signature.keywords))


# torch accepts NumPy's spellings, and rules that serve both take one of them.
_SPELLINGS = {"axis": "dim", "dim": "axis", "keepdims": "keepdim", "keepdim": "keepdims", "input": "x", "x": "input"}
_SPELLINGS |= {"a": "x", "A": "x", "B": "b", "b": "other"}


def _signature(rule: Operation) -> _Signature:
    key = getattr(rule, "__code__", rule)
    if (known := _signatures.get(key)) is not None:
        return known
    declared = inspect.signature(rule)
    parameters = list(declared.parameters.values())[1:]
    gives_array = declared.return_annotation == "Array"
    if [parameter.annotation for parameter in parameters] == ["Arguments"]:
        known = _Signature([], {}, None, False, None, True, gives_array)
    else:
        made = {p.name: _Parameter(p.name, coercion_for(p.annotation), p.default is p.empty) for p in parameters}
        variadic = next((p for p in parameters if p.kind is p.VAR_POSITIONAL), None)
        known = _Signature(
            [made[p.name] for p in parameters if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)],
            {p.name: made[p.name] for p in parameters if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)},
            made[variadic.name] if variadic else None,
            variadic is not None and variadic.annotation in ("Item", "object"),
            next((made[p.name] for p in parameters if p.kind is p.VAR_KEYWORD), None),
            False,
            gives_array,
        )
    _signatures[key] = known
    return known


def _unknown(call: Call, signature: _Signature, arguments: Arguments, cause: Cause, origin: object) -> Value:
    place = origin or call.place
    for value in arguments.values:
        if isinstance(value, Function | Partial):
            let_escape(call._machine, value, cause)
            call.assume_called_well(value)
    if signature.gives_array and call.library is not None:
        return _finish(call, call.array(lost(cause, place), dtypes.ANY), arguments)
    return call.unknown(cause)


def _finish(call: Call, result: Value, arguments: Arguments) -> Value:
    """Gives the arrays in a result their library and says whether they are traced."""
    if not isinstance(result, Array | Tuple | List):
        return result
    m = call._machine
    if isinstance(result, Array):
        m.facts.note_array(result.shape)
    if call.invoked or ((package := call.name.partition(".")[0]) not in PACKAGES and package != "operator"):
        return result
    operands = [operand for value in arguments.values for operand in operands_in(value)]
    libraries = {operand.library for operand in operands if isinstance(operand, Array)}
    traced = False
    if m.regions:
        traced = any(region.stages_all and region.library == call.library for region in m.regions) or (
            not call.name.endswith("_like") and any(operand.traced for operand in operands)
        )

    def finished(item: Item) -> Item:
        if isinstance(item, Array):
            m.facts.note_array(item.shape)
            for finisher in FINISHERS if item not in operands else ():
                item = finisher(call, arguments, item)
            library = call.library if call.library and item.library in libraries else item.library
            if library != item.library or traced > item.traced:
                return item.like(library=library, traced=traced or item.traced, cls=item.cls)
        elif isinstance(item, Many) and isinstance(item.element, Array):
            return Many(to_value(finished(item.element)), item.count)
        elif isinstance(item, Tuple):
            return Tuple(tuple(map(finished, item.items)), item.fields)
        elif isinstance(item, List) and item is result:
            return List(map(finished, item.items))
        return item

    return to_value(finished(result))
