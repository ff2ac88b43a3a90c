"""`summarise`, which the command line calls."""

from __future__ import annotations

import ast
from dataclasses import dataclass, field

import shapelsp.libraries  # noqa: F401  (registers the operations)
from shapelsp.infer.outcome import Fault
from shapelsp.infer.values import Arguments, Array, Class, Either, Instance, Place, Unknown, Value
from shapelsp.infer.values.conditions import Test, negate
from shapelsp.infer.values.hints import ArrayHint
from shapelsp.infer.walk import Exhausted, Walk, walk
from shapelsp.project.workspace import Workspace
from shapelsp.shapes.causes import Cause, Why
from shapelsp.shapes.shape import Run, Shape
from shapelsp.shapes.sizes import Size, symbols_of
from shapelsp.summary.modules import LINEN, TORCH, framework_of, held_by, unwrapped
from shapelsp.summary.onlooker import Loss, Onlooker
from shapelsp.summary.request import BadRequest, Input
from shapelsp.summary.showing import shown
from shapelsp.summary.tree import Row, Tree
from shapelsp.syntax.source import Source
from shapelsp.syntax.spans import Span

_SPENT = Loss(None, "the step budget ran out")


@dataclass
class Summary:
    root: Row | None = None
    output: str | None = None
    parameters: Size | None = None
    conditions: list[str] = field(default_factory=list)  # what the model needs of the sizes of its inputs
    losses: list[tuple[Span | None, str]] = field(default_factory=list)
    faults: list[Fault] = field(default_factory=list)


def summarise(workspace: Workspace, source: Source, expression: ast.expr, inputs: list[Input]) -> Summary:
    """With no inputs the model is only built. Raises `BadRequest`."""
    seen, summary = Onlooker(), Summary()
    with walk(workspace, source, seen) as run:
        try:
            losses = _follow(run, seen, expression, inputs, summary)
        except (Exhausted, RecursionError):
            losses = [_SPENT]
        summary.faults = list({fault.span: fault for fault in run.faults}.values())
        tied = ((name, run.call.resolve(size)) for name, size in run.sizes.items())
        summary.conditions = [f"{name} = {size}" for name, size in tied if size != run.sizes[name]]
        summary.losses = list(dict.fromkeys((_span(run, place), reason) for place, reason in losses))
    return summary


def _follow(run: Walk, seen: Onlooker, expression: ast.expr, inputs: list[Input], summary: Summary) -> list[Loss]:
    call = run.call
    shapes = run.shapes([each.value for each in inputs if isinstance(each.value, ArrayHint)])
    call.assert_that(negate(Test("training")))
    if missing := run.bind_names(expression):
        raise BadRequest(f"`{missing[0]}` is not defined in the file, and is not an axis of an input")
    model = run.evaluate(expression)
    if seen.failures and not run.faults and seen.raised:
        raise BadRequest(f"the model cannot be built: {seen.failures[0].reason}")
    module = unwrapped(model)
    if (framework := _framework(run, module)) is None:
        return [*seen.failures, *(_output_losses(run, model) or [Loss(None, "the class of the model is not known")])]
    losses: list[Loss] = []
    seen.is_building = False
    if inputs:
        try:
            result = call.invoke_with(model, _arguments(run, inputs, shapes, framework))
            summary.output, losses = shown(call, result), _output_losses(run, result)
        except Exhausted:
            if framework == LINEN:
                raise
            losses = [_SPENT]
    elif framework == LINEN:
        seen.losses.append(Loss(None, "a linen module has no parameters until it is called: give it an --input"))
    tree = Tree(call, seen)
    root = tree.of_scope(seen.scopes.of[module]) if module in seen.scopes.of else tree.of_module(module)
    astray = [place for value, place in seen.handed.items() if value not in tree.counted and framework != LINEN]
    unseen = [*seen.failures, *seen.losses, *(Loss(place, "where this is kept is not known") for place in astray)]
    if unseen:
        root.own = None
    summary.root, summary.parameters = root, root.parameters
    return [*unseen, *tree.losses, *losses]


def _framework(run: Walk, model: Value) -> str | None:
    """None if it is not known whether this is a model."""
    if isinstance(model, Class):
        raise BadRequest(f"`{model.name}` is a class; call it to build the model, as in '{model.name}(...)'")
    if (framework := framework_of(run.call, model)) is not None or isinstance(model, Unknown | Either):
        return framework
    bases = run.call.ancestry(model.cls).external if isinstance(model, Instance) else ()
    if any(not base.startswith(("builtins.", "typing.", "abc.")) for base in bases):
        return None
    raise BadRequest("the expression does not give a module of torch, Equinox or Flax")


def _arguments(run: Walk, inputs: list[Input], shapes: list[Shape], framework: str) -> Arguments:
    library, left = "torch" if framework == TORCH else "jax", iter(shapes)
    values = [
        (name, Array(next(left), each.dtype, library) if isinstance(each, ArrayHint) else run.evaluate(each))
        for name, each in inputs
    ]
    return Arguments(tuple(each for name, each in values if not name), {name: each for name, each in values if name})


def _output_losses(run: Walk, result: Value) -> list[Loss]:
    """Where the first part of it that is not known was lost. A fault is reported by itself."""
    causes: list[tuple[Cause | None, object]] = []
    for value in held_by(run.call.narrowed(result)):
        if isinstance(value, Unknown):
            causes.append((value.cause, value.place))
        for axis in run.call.facts.settle_shape(value.shape) if isinstance(value, Array) else ():
            symbols = sorted([axis.count] if isinstance(axis, Run) else symbols_of(axis), key=lambda each: each.order)
            causes += [(symbol.cause, symbol.origin) for symbol in symbols]
    return [
        Loss(origin if isinstance(origin, Place) else None, cause.text)
        for cause, origin in causes
        if cause and not (cause.why is Why.FINDING and run.faults)
    ][:1]


def _span(run: Walk, place: Place | None) -> Span | None:
    """None for a place in the expression."""
    return None if place is None or place.span == run.call.place.span else place.span
