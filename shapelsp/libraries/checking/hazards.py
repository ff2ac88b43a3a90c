"""Runtime checkers where a compiler traces them, or stacked on one in an order that fails."""

from __future__ import annotations

import ast
import re
from dataclasses import dataclass

from shapelsp.infer.operations.context import Call
from shapelsp.infer.operations.registry import on_call, on_construct, on_enter, on_operation, on_with
from shapelsp.infer.python import classes, functions
from shapelsp.infer.state.machine import Machine
from shapelsp.infer.values import Arguments, Array, Function, Instance, Item, Place, Tuple, Value
from shapelsp.infer.values.hints import Hint, PlainHint, has_shape
from shapelsp.libraries.checkers import CHECKED, Checked, Checker, Decorator, on_decorate, unwrapped
from shapelsp.libraries.checking import switches
from shapelsp.libraries.torch.compiler.entries import Compiled
from shapelsp.libraries.torch.compiler.regions import Mode, Wording, break_wording, breaks, emit, mode_of
from shapelsp.libraries.tracing.chain import traced_frames
from shapelsp.libraries.tracing.events import Hazard
from shapelsp.libraries.tracing.surroundings import statements_mentioning
from shapelsp.libraries.tracing.wrappers import Wrapper, target_of
from shapelsp.libraries.versions import Since
from shapelsp.syntax import signatures
from shapelsp.syntax.spans import Span

# beartype checks one item of these, which it picks at random.
_SAMPLED = re.compile(r"\b(list|List|Sequence|MutableSequence)\[|\b[tT]uple\[.*, \.\.\.\]")
# These give objects that are no functions, which `jaxtyped` cannot wrap.
_OPAQUE_TRANSFORMS = re.compile(r"jax\.(jit|custom_vjp)|flax\.nnx\.jit|equinox\.filter_(jit|vmap|grad|value_and_grad)")
_EXPLICIT_CHECKS = ("beartype.door.die_if_unbearable", "beartype.door.is_bearable", "typeguard.check_type")
SWITCH_OFF = "set `JAXTYPING_DISABLE=1` (and tell shapelsp, with `jaxtyping-disabled = true`)"


@dataclass(frozen=True, kw_only=True)
class CheckInRegion(Hazard):
    function: Span | None = None  # the name of the function, if the checker is what to take off it
    belongs_above: Span | None = None  # a decorator that the checker would work above
    belongs_below: Span | None = None


def tracing_bytecode(m: Machine) -> Mode | None:
    mode = mode_of(m) if m.regions and not m.isolated else None
    return mode if mode and mode.compiler != "script" and mode.strict else None


def trouble(m: Machine, name: str, backend: str | None, function: Function, mode: Mode) -> Wording | None:
    """What happens when Dynamo traces a checker on this function. None if all is well."""
    if backend == "typeguard":
        if name == "jaxtyped" and Since.TYPEGUARD_REWRITES_SOURCE.holds(m):
            return None  # this pair checks nothing
        is_outermost = all(frame.function in (None, function) for frame in traced_frames(m))
        if name == "typeguard" and function.name == "forward" and function.owner and is_outermost:
            return {"message": "typeguard on the `forward` of a compiled module crashes Dynamo", "fails": True}
        return break_wording(m, mode, f"typeguard's check of `{function.name}`") if _annotations(function) else None
    if backend != "beartype":
        return None
    if functions.signature(m, function).has_shapes:
        return shape_trouble(m, mode, f"`{function.name}`")
    if any(_SAMPLED.search(ast.unparse(annotation)) for annotation in _annotations(function)):
        return break_wording(m, mode, f"beartype's check of a random item of a sequence in `{function.name}`")
    return None


def shape_trouble(m: Machine, mode: Mode, subject: str) -> Wording:
    if mode.fullgraph:
        return break_wording(m, mode, f"the runtime shape check of {subject}")
    return {"message": f"once it is compiled, the runtime shape check of {subject} rejects valid input", "fails": True}


def _annotations(function: Function) -> list[ast.expr]:
    node = function.node
    written = [*(each.annotation for each in signatures.parameters(node)), getattr(node, "returns", None)]
    return [each for each in written if each is not None]


def _may_be_off(m: Machine, checker: Checker) -> bool:
    return checker.is_optional or (checker.name == "jaxtyped" and switches.is_disabled(m))


def _report(call: Call, checker: Checker, function: Function, mode: Mode, *, removable: bool) -> None:
    m = call.machine
    wording = trouble(m, checker.name, checker.backend, function, mode)
    if wording is None or _may_be_off(m, checker):
        return
    cure = "take the checker off: shapelsp checks the shapes statically"
    is_stacked = checker.backend == "beartype" and mode.site.node in getattr(function.node, "decorator_list", ())
    if is_stacked:
        cure = "move the checker above the compile decorator, where it runs eagerly"
    elif checker.name == "jaxtyped":
        cure += f"; or check in the eager caller, or {SWITCH_OFF}"
    else:
        cure += "; or run under `python -O` (jaxtyping's switch does not reach a bare checker)"
    hazard = CheckInRegion(
        span=checker.place.span,
        **wording,
        help=cure,
        function=function.namespace.source.name_span(function.node) if removable else None,
        belongs_above=mode.site.span if is_stacked else None,
    )
    emit(call, hazard)


@on_call
def _report_checked_function(call: Call, callee: Value, arguments: Arguments) -> None:
    m = call.machine
    if not isinstance(callee, Checked) or not m.regions or m.isolated:
        return
    if (mode := tracing_bytecode(m)) is None:
        _report_traced_number(call, callee, arguments)
    # Dynamo goes straight to the function that a compiled one wraps, past any checker on top.
    elif not isinstance(unwrapped(callee), Compiled) and (target := target_of(m, callee)) is not None:
        _report(call, callee.checker, target.function, mode, removable=True)


@on_enter
def _report_checked_class(call: Call, function: Function) -> None:
    m = call.machine
    if function.owner is not None and (mode := tracing_bytecode(m)) is not None:
        checker = classes.own_trait(m, function.owner, CHECKED)
        if isinstance(checker, Checker) and (checker.name != "jaxtyped" or function.name == "__init__"):
            _report(call, checker, function, mode, removable=False)


@on_construct
def _report_checked_record(call: Call, instance: Instance) -> None:
    m = call.machine
    if (mode := tracing_bytecode(m)) is None:
        return
    checker = classes.own_trait(m, instance.cls, CHECKED)
    if not isinstance(checker, Checker) or checker.backend != "beartype" or not checker.was_record:
        return
    if any(has_shape(field.hint) for field in classes.fields(m, instance.cls).values()):
        if not _may_be_off(m, checker):
            wording = shape_trouble(m, mode, f"`{instance.cls.name}`")
            cure = "take the checker off, or build the instance outside the compiled code"
            emit(call, CheckInRegion(span=checker.place.span, **wording, help=cure))


def _report_traced_number(call: Call, checked: Checked, arguments: Arguments) -> None:
    """Under a JAX transform a checker is harmless, unless it wants a Python number where a tracer comes."""
    m = call.machine
    if checked.checker.backend != "beartype" or (target := target_of(m, checked)) is None:
        return
    hints = functions.signature(m, target.function).hints
    given: list[tuple[int | str, Item]] = [*enumerate(arguments.positional), *arguments.named.items()]
    for key, value in given:
        hint = hints.get(name := target.name_of(key) or "")
        if isinstance(value, Array) and value.traced and value.library == "jax" and isinstance(hint, PlainHint):
            if hint.kind in ("float", "int", "bool"):
                if not _may_be_off(m, checked.checker):
                    message = f"`{name}` is annotated `{hint.kind}` but arrives as a tracer, which the checker rejects"
                    cure = "annotate it as a scalar array, make it static, or use `eqx.filter_jit`"
                    emit(call, CheckInRegion(span=checked.checker.place.span, message=message, help=cure))


@on_decorate
def _report_wrong_order(call: Call, checker: Checker, target: Value) -> None:
    m, name = call.machine, str(getattr(target, "name", ""))
    if m.isolated or not isinstance(target, Wrapper) or checker.backend is None:
        return
    if isinstance(target, Compiled) and checker.name == "typeguard" and Since.TYPEGUARD_REWRITES_SOURCE.holds(m):
        message = "above `torch.compile`, typeguard checks nothing"
        m.emit(CheckInRegion(span=checker.place.span, message=message, fails=False, help="use beartype there"))
    elif checker.name == "jaxtyped" and _OPAQUE_TRANSFORMS.fullmatch(name):
        short = name.removeprefix("flax.").replace("equinox", "eqx")
        message = f"`jaxtyped` above `{short}` raises an `AttributeError` (`__globals__`) when it is applied"
        cure = f"put it below `{short}`, where it checks once, while tracing"
        below = _next_decorator(m, checker.place, target)
        m.emit(CheckInRegion(span=checker.place.span, message=message, help=cure, belongs_below=below))


def _next_decorator(m: Machine, place: Place, decorated: Value) -> Span | None:
    target = target_of(m, decorated)
    decorators = getattr(target.function.node, "decorator_list", []) if target else []
    return place.source.span(decorators[decorators.index(place.node) + 1]) if place.node in decorators[:-1] else None


@on_operation
def _report_explicit_check(call: Call, arguments: Arguments) -> None:
    m = call.machine
    if (mode := tracing_bytecode(m)) is None:
        return
    if call.name in _EXPLICIT_CHECKS:
        breaks(call, CheckInRegion, f"`{call.short_name}`", "check in the eager caller")
    elif call.name == "builtins.isinstance" and len(arguments.positional) == 2:
        kinds = arguments.values[1]
        if any(
            isinstance(each, Hint) and has_shape(each)
            for each in (kinds.items if isinstance(kinds, Tuple) else [kinds])
        ):
            what, cure = "`isinstance` against a jaxtyping type", "test `.ndim`, `.shape` and `.dtype` instead"
            if Since.INSTANCE_CHECKS_BREAK.holds(m):
                emit(call, CheckInRegion(span=call.place.span, **break_wording(m, mode, what), help=cure))
            else:
                message = f"in compiled code, {what} is silently false"
                emit(call, CheckInRegion(span=call.place.span, message=message, help=cure))


@on_with
def _report_context(call: Call, manager: Value) -> None:
    """Only the first use of `jaxtyped` in a process breaks, since it then imports what it needs."""
    m = call.machine
    if isinstance(manager, Decorator) and manager.name == "jaxtyped" and tracing_bytecode(m):
        uses = statements_mentioning(m, [m.frame.namespace.module], "jaxtyped", "typechecker")
        if not any(_may_decorate(each) for each in uses):
            breaks(call, CheckInRegion, '`with jaxtyped("context")`', "check in the eager caller")


def _may_decorate(use: ast.AST) -> bool:
    is_context = isinstance(use, ast.Call) and bool(use.args) and isinstance(use.args[0], ast.Constant)
    return not is_context and not isinstance(use, ast.Import | ast.ImportFrom)


@on_enter
def _report_scripted_annotation(call: Call, function: Function) -> None:
    m = call.machine
    if not m.regions or (mode := mode_of(m)) is None or mode.compiler != "script":
        return
    if functions.signature(m, function).has_shapes:
        span = function.namespace.source.name_span(function.node)
        message = f"TorchScript does not know the jaxtyping types in the signature of `{function.name}`, and raises"
        emit(call, CheckInRegion(span=span, message=message, help="annotate with `Tensor`, or use `torch.compile`"))
