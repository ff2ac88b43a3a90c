"""Shapes that depend on the value of a tracer."""

from __future__ import annotations

from shapelsp.infer.operations.context import Call
from shapelsp.infer.operations.registry import expand, on_index, on_operation
from shapelsp.infer.values import NONE, Arguments, Array, Dict, Instance, Slice, Tuple, Value, element_of, is_none
from shapelsp.libraries.jax.hazards.evidence import certain_tracer, may_be_eager_only, tracer_among
from shapelsp.libraries.jax.traces import abstract_trace
from shapelsp.libraries.tracing.chain import report
from shapelsp.libraries.tracing.events import DynamicShape
from shapelsp.shapes import dtypes

_BOTH = "jax.{numpy,Array}"
# The positions of the parameters that must be concrete. A slice takes all from there on.
_SIZE_PATTERNS: dict[str, int | slice] = {
    "jax.numpy.{zeros,ones,empty,full,identity,indices,hanning,hamming,blackman,bartlett,fft.fftfreq}": 0,
    "jax.numpy.{tril_indices,triu_indices,diag_indices}": 0,
    "jax.numpy.{arange,eye,tri}": slice(0, 2),
    "jax.numpy.{reshape,broadcast_to,tile,pad,split,array_split,resize,expand_dims}": 1,
    f"{_BOTH}.{{sum,mean,max,min,prod,argmax,argmin,any,all,std,var,cumsum,squeeze}}": 1,
    "jax.numpy.{stack,concatenate}": 1,
    "jax.numpy.{linspace,logspace,geomspace}": 2,
    "jax.Array.reshape": slice(1, None),
    "jax.nn.one_hot": 1,
    "jax.lax.{top_k,iota,reshape,broadcast}": 1,
    "jax.lax.{dynamic_slice,dynamic_slice_in_dim}": 2,
    "jax.lax.{slice,slice_in_dim}": slice(1, 3),
    "jax.lax.scan": 3,
    "jax.image.resize": 1,
    "jax.random.{split,normal,uniform,randint,bits,gumbel,exponential,laplace,logistic,cauchy,rademacher}": 1,
    "jax.random.{bernoulli,choice}": 2,
    "jax.ops.segment_{sum,max,min,prod}": 2,
}
_SIZES = {name: position for pattern, position in _SIZE_PATTERNS.items() for name in expand(pattern)}
_SIZE_KEYWORDS = frozenset(
    """shape axis size num num_classes num_segments length reps pad_width slice_sizes slice_size
    total_repeat_length""".split()
)
# What fixes the size of a result that otherwise depends on the first argument's values.
_SELECTIONS = {
    name: keyword
    for pattern, keyword in {
        "jax.numpy.{nonzero,flatnonzero,argwhere,where,compress,extract}": "size",
        "jax.numpy.{setdiff1d,union1d,intersect1d,setxor1d}": "size",
        "jax.numpy.{unique,unique_all,unique_counts,unique_inverse,unique_values}": "size",
        "jax.Array.nonzero": "size",
        "jax.numpy.bincount": "length",
    }.items()
    for name in expand(pattern)
}
_STATIC = "compute it from `.shape` with Python or `math`, or make the argument that it comes from static"


@on_operation
def _operated(call: Call, arguments: Arguments) -> None:
    m, name = call.machine, call.name
    if not m.regions or not name.startswith(("jax.", "operator.getitem")) or abstract_trace(m) is None:
        return
    values, named = [element_of(item) for item in arguments.positional], arguments.named
    if name == "operator.getitem":
        return _selected(call, values[1])
    at = _SIZES.get(name, slice(0))
    sizes = [
        *values[at if isinstance(at, slice) else slice(at, at + 1)],
        *(named[key] for key in _SIZE_KEYWORDS & set(named)),
    ]
    if any(tracer_among(m, size) for size in sizes):
        return _report(call, f"`{call.short_name}` needs a concrete size or axis, but this one is", _STATIC)
    if arguments.open_named or not values:
        return None
    if (keyword := _SELECTIONS.get(name)) and is_none(named.get(keyword, NONE)) and certain_tracer(m, values[0]):
        if call.short_name != "where" or len(arguments.values) == 1:
            _report(call, f"the size of `{call.short_name}` depends on an array that is", f"pass `{keyword}=`")
    elif name.startswith("jax.ops.segment_") and len(values) == 2 and "num_segments" not in named:
        if certain_tracer(m, values[1]):
            _report(call, f"the size of `{call.short_name}` depends on an array that is", "pass `num_segments=`")
    elif call.short_name == "repeat" and "total_repeat_length" not in named:
        if certain_tracer(m, values[1] if len(values) > 1 else named.get("repeats", NONE)):
            _report(call, "the size of `repeat` depends on an array that is", "pass `total_repeat_length=`")
    return None


@on_index
def _indexed(call: Call, value: Value, key: Value) -> None:
    if not isinstance(value, Instance | Dict) and abstract_trace(call.machine) is not None:
        _selected(call, key)


def _selected(call: Call, key: Value) -> None:
    m, key = call.machine, call.machine.narrow(key)
    for part in (m.narrow(element_of(item)) for item in (key.items if isinstance(key, Tuple) else (key,))):
        if isinstance(part, Array) and part.traced and part.dtype.within(dtypes.BOOL):
            cure = "keep the shape, and mask with `jnp.where` or a reduction's `where=`"
            return _report(call, "how much this selects depends on a mask that is", cure)
        if isinstance(part, Slice) and any(certain_tracer(m, bound) for bound in (part.start, part.stop, part.step)):
            cure = "take a fixed size with `lax.dynamic_slice`, or mask with `jnp.where`"
            return _report(call, "a slice needs concrete bounds, but one of these is", cure)
    return None


def _report(call: Call, complaint: str, cure: str) -> None:
    if (trace := abstract_trace(call.machine)) is not None and not may_be_eager_only(call):
        report(call, DynamicShape, f"{complaint} traced by `{trace.opening.name}`", cure)
