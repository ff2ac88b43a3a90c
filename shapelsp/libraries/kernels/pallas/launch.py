"""`pallas_call`: its options against each other and the operands, and then the kernel on their references."""

from __future__ import annotations

import ast
from dataclasses import dataclass

from shapelsp.infer.operations import bodies
from shapelsp.infer.operations.coercion import NotUnderstood
from shapelsp.infer.operations.context import Call
from shapelsp.infer.operations.registry import op, site
from shapelsp.infer.values import (
    NONE,
    Arguments,
    Array,
    Dict,
    Either,
    Function,
    Int,
    Item,
    Items,
    List,
    Many,
    Native,
    Partial,
    Place,
    Tuple,
    Value,
    element_of,
    exact,
    is_none,
    key_of,
    number_kind,
)
from shapelsp.libraries.jax import pytrees, traces
from shapelsp.libraries.jax.staging import arrays_like
from shapelsp.libraries.kernels.common import counted, dtype_name, is_float, place_of, refuse
from shapelsp.libraries.kernels.pallas import captures, programs
from shapelsp.libraries.kernels.pallas.refs import reference
from shapelsp.libraries.kernels.pallas.specs import NO_SPEC, BlockSpec, Cutter, call_problem, whole
from shapelsp.shapes.causes import Why
from shapelsp.syntax.entries import flattened

_LAYOUT = {"grid": Tuple(()), "in_specs": NO_SPEC, "out_specs": NO_SPEC, "scratch_shapes": Tuple(())}
_PREFETCH = "num_scalar_prefetch"
_UNKNOWN = Why.NOT_CONSTANT("the layout of a kernel is not known")


@dataclass(eq=False)
class GridSpec(Native):
    options: dict[str, Value]
    place: Place

    def attribute(self, call: Call, name: str) -> Value | None:
        return self.options.get(name) if name != "grid" else None  # which is normalised


@op("jax.experimental.pallas.{GridSpec,tpu.PrefetchScalarGridSpec}")
def grid_spec(call: Call, arguments: Arguments) -> Value:
    names = [_PREFETCH] * (call.short_name != "GridSpec") + list(_LAYOUT)
    if (positional := exact(arguments.positional)) is None:
        raise NotUnderstood
    return _layout(call, dict(zip(names, positional)) | arguments.named, arguments.open_named)


def _layout(call: Call, given: dict[str, Value], is_open: bool) -> GridSpec:
    defaults = {name: call.unknown(_UNKNOWN) if is_open else value for name, value in _LAYOUT.items()}
    prefetched = call.unknown(_UNKNOWN) if is_open else Int(0)
    options = {
        name: call.narrowed(given.get(name, value)) for name, value in {**defaults, _PREFETCH: prefetched}.items()
    }
    grid = options["grid"]
    for size in grid.items if isinstance(grid, Tuple | List) else (grid,):
        if is_float(call.narrowed(element_of(size))):
            cure = "divide with `//` or `pl.cdiv`"
            refuse(call, "the sizes of a grid must be ints, and this is a float", cure, at=place_of(call, grid))
    return GridSpec(options, call.place)


@site("jax.experimental.pallas.pallas_call")
def pallas_call(call: Call, arguments: Arguments) -> Value:
    given = dict(zip(("kernel", "out_shape"), exact(arguments.positional) or ())) | arguments.named
    if "out_shape" not in given or "kernel" not in given:
        raise NotUnderstood
    layout = call.narrowed(given.get("grid_spec", NONE))
    if is_none(layout):
        layout = _layout(call, given, arguments.open_named)
    elif isinstance(layout, GridSpec):
        for name in _LAYOUT:
            value = given.get(name)
            if isinstance(value, Int | BlockSpec) or (isinstance(value, Tuple | List) and exact(value.items)):
                refuse(call, f"`{name}` cannot be given beside `grid_spec`", "move it into the grid spec")
    shapes = call.narrowed(given["out_shape"])
    if isinstance(shapes, Tuple | List) and any(isinstance(each, Int) for each in shapes.items):
        cure = "use `jax.ShapeDtypeStruct(shape, dtype)`"
        refuse(call, "`out_shape` needs a dtype beside each shape", cure, at=place_of(call, shapes))
        shapes = call.unknown(_UNKNOWN)
    return _Launch(
        given["kernel"],
        Tuple(shapes.items) if isinstance(shapes, List) else shapes,
        layout if isinstance(layout, GridSpec) else _layout(call, {}, True),
        given.get("input_output_aliases", NONE),
        call.place,
        traces.opening(call.named("pallas_call", "jax"), traces.TraceMode.COMPILED),
    )


@dataclass(eq=False)
class _Launch(Native):
    kernel: Value
    shapes: Value
    layout: GridSpec
    aliases: Value
    place: Place
    opening: traces.Opening

    def call(self, call: Call, arguments: Arguments) -> Value:
        inner = call.named("pallas_call", "jax")
        if bodies.is_worth_running(inner, pytrees.held_by(Tuple(arguments.positional))):
            bodies.apart(inner, lambda: self._check(inner, arguments.positional))
        bodies.hand_over(inner, self.kernel)
        return arrays_like(inner, self.shapes, arguments)

    def _check(self, call: Call, operands: Items) -> None:
        options = self.layout.options
        grid, count = _sizes(call, options["grid"]), key_of(options[_PREFETCH])
        operands = tuple(_as_arrays(call, each) if isinstance(each, Value) else each for each in operands)
        if not isinstance(count, int) or exact(operands[:count]) is None or len(operands) < count:
            return self._run(call, self.kernel, Arguments((Many(call.unknown(_UNKNOWN)),), {}, True), None)
        prefetched = tuple(whole(call, element_of(each)) for each in operands[:count])
        indices = None if grid is None else (*(programs.index() for _ in grid), *prefetched)
        cutter = Cutter(call, self.opening, indices, count, self.place)
        inputs = _spread(call, cutter.cut(Tuple(operands[count:]), options["in_specs"], "operand"))
        outputs = _spread(call, cutter.cut(self.shapes, options["out_specs"], "output"))
        scratch = call.narrowed(whole(call, options["scratch_shapes"]))
        extra = () if isinstance(scratch, Dict) else _spread(call, scratch)
        named = {str(key): each for key, each in scratch.entries.known.items()} if isinstance(scratch, Dict) else {}
        is_open = scratch.entries.rest is not None if isinstance(scratch, Dict) else exact(extra) is None
        self._check_aliases(call, operands)
        call.mark(programs.GRID, grid)
        parts = {"prefetched operand": prefetched, "input": inputs, "output": outputs, "scratch buffer": extra}
        summary = " and ".join(counted(len(refs), noun) for noun, refs in parts.items() if refs)
        summary = summary.replace(" and ", ", ", summary.count(" and ") - 1) or "nothing"
        return self._run(
            call, self.kernel, Arguments((*prefetched, *inputs, *outputs, *extra), named, is_open), summary
        )

    def _run(self, call: Call, kernel: Value, refs: Arguments, summary: str | None) -> None:
        if isinstance(kernel := call.narrowed(kernel), Either):

            def side() -> Value:  # which one it is may go with the operands, in a way that is not seen
                self._run(call, kernel, refs, None)
                return NONE

            call.on_both_sides(kernel.condition, side)
            return
        if exact(refs.positional) is not None and not refs.open_named:
            if problem := call_problem(call, kernel, len(refs.positional), tuple(refs.named)):
                if summary:
                    refuse(call, f"the kernel is passed {summary}, but {problem}", at=self.place)
                return
        traces.run(call, self.opening, _Body(kernel), refs, lambda _, value: value)

    def _check_aliases(self, call: Call, operands: Items) -> None:
        if not isinstance(aliases := call.narrowed(self.aliases), Dict):
            return
        inputs, outputs = _flat(call, Tuple(operands)), _flat(call, self.shapes)
        for source, value in aliases.entries.known.items():
            if not isinstance(source, int) or not isinstance(target := key_of(call.narrowed(value)), int):
                continue
            for at, arrays, noun in ((source, inputs, "operand"), (target, outputs, "output")):
                if arrays is not None and not 0 <= at < len(arrays):
                    message = f"`input_output_aliases` names {noun} {at}, but the call has {counted(len(arrays), noun)}"
                    return refuse(call, message, at=self.place)
            if inputs and outputs:
                ours, theirs = (reference((), each.dtype).dtype for each in (inputs[source], outputs[target]))
                if ours.outside(theirs):
                    pair = f"operand {source} is {dtype_name(ours)} and output {target} is {dtype_name(theirs)}"
                    return refuse(call, f"an alias needs one dtype, but {pair}", at=self.place)
                call.apply("input_output_aliases", _same_shape, Arguments((inputs[source], outputs[target])))
        return None


@dataclass(eq=False)
class _Body(Native):
    """Runs a kernel as a part of its launch."""

    kernel: Value

    def call(self, call: Call, arguments: Arguments) -> Value:
        kernel, bound, given = self.kernel, list[Value](), arguments
        while isinstance(kernel, Partial):
            bound += Arguments(kernel.positional, kernel.named).values
            given = Arguments(kernel.positional + given.positional, kernel.named | given.named, given.open_named)
            kernel = call.narrowed(kernel.function)
        if not isinstance(kernel, Function):
            return call.invoke_with(self.kernel, arguments)
        captures.note(call, kernel, bound)
        result = call.narrowed(bodies.run(call, kernel, bodies.parameters(call, kernel, given)))
        if any(isinstance(each, Array | Int) for each in pytrees.held_by(result)):
            cure = "store the result in an output's reference"
            refuse(call, "a kernel must return nothing", cure, at=_returning(kernel))
        return NONE


def _returning(kernel: Function) -> Place:
    node = kernel.node
    returns = (
        [] if isinstance(node, ast.Lambda) else [each for each in flattened(node.body) if isinstance(each, ast.Return)]
    )
    return Place(kernel.namespace.source, next((each for each in returns if each.value), node))


def _same_shape(call: Call, operand: Array, output: Array) -> None:
    call.same_shape(operand.shape, output.shape)


def _as_arrays(call: Call, tree: Value) -> Value:
    def leaf(value: Value) -> Value:
        return traces.as_leaf(value, traced=False) if number_kind(value) else value

    return pytrees.map_leaves(call, leaf, tree)


def _sizes(call: Call, grid: Value) -> tuple[Value, ...] | None:
    if isinstance(grid, Tuple | List):
        return exact(call.items(grid))
    return (grid,) if isinstance(grid, Int) else None


def _spread(call: Call, refs: Value) -> Items:
    """A sequence is spread over the kernel's parameters, and anything else takes one."""
    if isinstance(refs := call.narrowed(refs), Tuple | List):
        return tuple(Many(call.unknown(_UNKNOWN)) if isinstance(each, Many) else each for each in refs.items)
    return (refs,) if isinstance(refs, Array | Dict) else (Many(call.unknown(_UNKNOWN)),)


def _flat(call: Call, tree: Item) -> list[Array] | None:
    """The leaves in order, if all are known."""
    tree = call.narrowed(tree) if isinstance(tree, Value) else tree
    if isinstance(tree, Tuple):
        parts = [_flat(call, each) for each in tree.items]
        return None if None in parts else [leaf for part in parts for leaf in part or ()]
    return [tree] if isinstance(tree, Array) else [] if tree is NONE else None
