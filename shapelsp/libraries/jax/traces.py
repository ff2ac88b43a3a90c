"""Running a function under a JAX transform: its arguments become tracers, and its results arrays again."""

from __future__ import annotations

import ast
import re
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, field
from enum import Enum
from functools import partial
from typing import NamedTuple, TypeAlias

from shapelsp.infer.operations import containers
from shapelsp.infer.operations.context import Call
from shapelsp.infer.operations.registry import ARRAY_CLASSES, Hook, on_result, op
from shapelsp.infer.operations.view import View
from shapelsp.infer.values import Arguments, Array, Instance, Item, Many, Table, Unknown, Value, guesses, number_kind
from shapelsp.infer.values.hints import ArrayHint
from shapelsp.infer.values.regions import Region
from shapelsp.libraries.jax import pytrees
from shapelsp.libraries.python.standard import copy_of
from shapelsp.libraries.tracing.wrappers import Target, Wrapper
from shapelsp.shapes import dtypes
from shapelsp.shapes.causes import FINDING, Why
from shapelsp.shapes.dtypes import DType
from shapelsp.syntax.spans import Label
from shapelsp.syntax.uses import words_of

Key: TypeAlias = int | str | None  # an argument's position or keyword; None if a `*` has hidden its position
ARRAY_ONLY = frozenset("at T mT ndim astype reshape ravel squeeze sum mean std var max min any all argmax item".split())
_COMPUTING = re.compile(r"operator\.|jax\.(numpy|lax|nn|scipy|random|Array)\.")
_DESCRIBING = re.compile(
    r"type|info|shape|size|dim|cast|scalar|obj|iterable|item|list|impl|path|str|device|shard|vectorize"
)
# NumPy's functions that only look at a shape or a dtype, or call a method of their argument.
NUMPY_TAKES_TRACERS = frozenset(
    """all amax amin any argmax argmin argsort around array_equal array_equiv array_split bmat can_cast common_type
    cumprod cumsum diag_indices_from diff dsplit dtype finfo flip hsplit iinfo imag iscomplexobj isreal isrealobj
    isscalar issubdtype iterable max mean min moveaxis ndim permute_dims prod promote_types real repeat reshape
    result_type rollaxis round shape size split squeeze std str_ sum swapaxes transpose tril_indices_from
    triu_indices_from unstack var vsplit""".split()
)
_NUMBERS = {
    "bool": dtypes.BOOL,
    "int": DType((dtypes.INT32 | dtypes.INT64).names, weak=True),
    "float": DType((dtypes.FLOAT32 | dtypes.FLOAT64).names, weak=True),
    "complex": DType(dtypes.COMPLEX.names, weak=True),
}


class TraceMode(Enum):
    COMPILED = "traced once, and run many times"
    STAGED = "traced with no values"
    BATCHED = "run on a batch of values at once"
    DIFFERENTIATED = "run on concrete values"


class Opening(NamedTuple):
    """What starts a trace."""

    name: str
    site: Label
    mode: TraceMode


@dataclass(eq=False)
class Trace:
    opening: Opening
    originals: list[Value]  # the arguments, as the caller has them
    arguments: list[Value] = field(default_factory=list)  # as the function gets them
    endings: list[Callable[[Value], None]] = field(default_factory=list)  # run with the function's result


# JAX makes a new instance of each class in the tree, from leaves that are described in the words of `REBUILDS`.
on_rebuild: Hook[[Value, str]] = Hook()
REBUILDS = {
    "traced": "tracers",
    "batched": "an axis more",
    "unbatched": "an axis fewer",
    "abstract": "`ShapeDtypeStruct` leaves",
    "foreign": "leaves that are not JAX arrays",
}


def opening(call: Call, mode: TraceMode) -> Opening:
    name = (
        call.name.replace("equinox.", "eqx.")
        .replace("flax.nnx.", "nnx.")
        .replace("flax.linen.", "nn.")
        .replace("jax.lax.", "lax.")
    )
    return Opening(name, Label(call.place.span, f"traced by `{name}` here"), mode)


def open_traces(view: View) -> list[Trace]:
    """Outermost first."""
    return [trace for region in view.regions if isinstance(trace := region.options.get("trace"), Trace)]


def abstract_trace(view: View) -> Trace | None:
    """The outermost trace under which a tracer has no single value."""
    return next((trace for trace in open_traces(view) if trace.opening.mode is not TraceMode.DIFFERENTIATED), None)


def runs_eagerly(view: View) -> bool:
    """False also for a function that is being checked by itself, although a decorator traces it."""
    if view.regions:
        return False
    functions = (frame.function.node for frame in view.frames if frame.function)
    decorators = (each for node in functions for each in getattr(node, "decorator_list", ()))
    return not any(guesses.is_transform(word) for each in decorators for word in words_of(each))


def is_tracer(value: Value) -> bool:
    return isinstance(value, Array | Unknown) and value.traced


def holds_tracer(value: Value) -> bool:
    return any(map(is_tracer, pytrees.held_by(value)))


def run(
    call: Call, start: Opening, function: Value, arguments: Arguments, passed: Callable[[Key, Value], Value]
) -> Value:
    """Calls the function with each argument as `passed` makes it. Another library's transform opens no region."""
    if call.library != "jax":
        return call.invoke_with(function, each_argument(arguments, passed))
    trace = Trace(start, arguments.values)
    with _inside(call, trace):
        given = each_argument(arguments, passed)
        trace.arguments = given.values
        if call.has_matched and call.matcher.doubts:  # the arguments do not fit each other, which is finding enough
            return call.unknown(FINDING)
        result = call.invoke_with(function, given)
        for ending in trace.endings:
            ending(result)
    return result


def each_argument(arguments: Arguments, change: Callable[[Key, Value], Value]) -> Arguments:
    positional: list[Item] = []
    hidden = False
    for at, item in enumerate(arguments.positional):
        hidden |= isinstance(item, Many)
        if isinstance(item, Many):
            positional.append(Many(change(None, item.element), item.count))
        else:
            positional.append(change(None if hidden else at, item))
    named = {name: change(name, value) for name, value in arguments.named.items()}
    return Arguments(tuple(positional), named, arguments.open_named)


def tracers(call: Call, tree: Value, *, arrays_only: bool = False) -> Value:
    """The tree as a transform passes it in. Python numbers are traced too, unless `arrays_only`."""

    is_module = partial(pytrees.is_nnx_module, call)

    def leaf(value: Value) -> Value:
        if is_module(value) and not arrays_only:  # its Python attributes are static
            return tracers(call, value, arrays_only=True)
        if isinstance(value, Instance) and pytrees.layout_of(call, value.cls):
            return containers.traced(value)
        if isinstance(value, Instance):  # to be accepted here, it must have been made a pytree somewhere
            return value if arrays_only else copy_of(value)
        return as_leaf(value, traced=True, arrays_only=arrays_only)

    if call.library != "jax":
        return tree
    if not arrays_only:
        on_rebuild.fire(call, tree, "traced")
    return pytrees.map_leaves(call, leaf, tree, is_leaf=None if arrays_only else is_module)


def results(call: Call, tree: Value, given: Arguments, *, arrays_only: bool = False) -> Value:
    """The tree as a transform hands it out, which is traced only if an outer transform traces it."""
    if call.library != "jax":
        return tree
    outer = [region for region in call.regions if region.library == "jax"]
    traced = any(region.stages_all for region in outer) or (bool(outer) and any(map(holds_tracer, given.values)))
    keeps_numbers = arrays_only or any(pytrees.is_nnx_module(call, each) for each in pytrees.held_by(tree))
    return pytrees.map_leaves(call, lambda value: as_leaf(value, traced=traced, arrays_only=keeps_numbers), tree)


def as_leaf(value: Value, *, traced: bool, arrays_only: bool = False) -> Value:
    if isinstance(value, Array):
        library = "jax" if value.library in ARRAY_CLASSES else value.library
        return value.like(library=library, traced=traced, cls=value.cls)
    if isinstance(value, Unknown):
        if value.traced == traced or (arrays_only and traced):
            return value
        return Unknown(value.cause, value.place, traced=traced, name=value.name)
    if not arrays_only and (kind := number_kind(value)):
        return Array((), _NUMBERS.get(kind, dtypes.REAL | dtypes.BOOL), "jax", traced)
    return value


def is_array_parameter(view: View, target: Target | None, key: Key) -> bool:
    """Whether the function annotates a parameter as an array, or does with it what only an array allows."""
    name = target.name_of(key) if target and key is not None else None
    if target is None or name is None:
        return False
    if (hint := view.signature(target.function).hints.get(name)) is not None and isinstance(hint, ArrayHint):
        return not hint.takes_numbers
    return is_used_as_array(target.function.node, name)


def is_used_as_array(function: ast.AST, name: str) -> bool:
    for node in ast.walk(function):
        match node:
            case ast.Attribute(ast.Name(used), attribute) if used == name and attribute in ARRAY_ONLY:
                return True
            case ast.BinOp(left, ast.MatMult(), right) if name in (getattr(left, "id", 0), getattr(right, "id", 0)):
                return True
    return False


@on_result
def _computed(call: Call, arguments: Arguments, result: Value) -> None:
    """What is computed from a tracer is one, even where its shape is not understood."""
    if call.regions and isinstance(result, Unknown) and call.library == "jax" and result.name is None:
        made_here = result.place is not None and result.place.node is call.node and result not in arguments.values
        if made_here and _COMPUTING.match(call.name) and not _DESCRIBING.search(call.short_name):
            result.traced |= any(map(is_tracer, arguments.values))


@on_result
def _numpy_result(call: Call, arguments: Arguments, result: Value) -> None:
    """NumPy gives JAX's own result where it works. Where it fails, one finding is enough."""
    if isinstance(result, Array) and result.traced and result.library == "numpy" and result not in arguments.values:
        if call.short_name in NUMPY_TAKES_TRACERS and call.name.startswith("numpy."):
            result.library = "jax"
        elif open_traces(call):
            result.traced = False


@contextmanager
def _inside(call: Call, trace: Trace) -> Iterator[None]:
    name, site, mode = trace.opening
    maker = Table.current_maker
    if not call.isolated:  # so that what is made in the trace can be told from what outlives it
        Table.current_maker = trace
    try:
        with call.within(Region(name, "jax", site, mode in (TraceMode.COMPILED, TraceMode.STAGED), {"trace": trace})):
            yield
    finally:
        Table.current_maker = maker


class _Setting(Wrapper):
    """A context manager that is also a decorator."""

    def __init__(self, enter: Callable[[Call], AbstractContextManager[None]], function: Value | None = None) -> None:
        super().__init__(function or Unknown(Why.ARGUMENTS("nothing is decorated")))
        self.enter, self.decorates = enter, function is not None

    def around(self, call: Call, body: Callable[[], bool]) -> bool:
        with self.enter(call):
            return body()

    def call(self, call: Call, arguments: Arguments) -> Value | None:
        if not self.decorates:
            return _Setting(self.enter, arguments.values[0]) if arguments.values else None
        with self.enter(call):
            return call.invoke_with(self.function, arguments)


@op("jax.{ensure_compile_time_eval,core.eval_context}")
def compile_time_eval(call: Call) -> Value:
    return _Setting(Call.staging_only_tracers)


@op("jax.disable_jit")
def disable_jit(call: Call, disable: object = True) -> Value:
    return _Setting(Call.without_findings)


@op("jax.{named_scope,default_matmul_precision,default_device,checking_leaks,numpy_dtype_promotion}")
def plain_setting(call: Call, *options: object) -> Value:
    return _Setting(lambda call: nullcontext())
