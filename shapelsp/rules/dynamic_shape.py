from __future__ import annotations

from shapelsp.infer.scene import Scene, expand, on_index, on_operation, watch
from shapelsp.infer.values import (
    NONE,
    Arguments,
    Array,
    Dict,
    Instance,
    Slice,
    Tuple,
    Value,
    element_of,
    is_none,
    key_of,
)
from shapelsp.libraries.jax.traces import abstract_trace
from shapelsp.libraries.torch.compiler.data import DataUse, elements, on_uncaptured
from shapelsp.libraries.torch.compiler.modes import compiling
from shapelsp.rules.base import Rule
from shapelsp.rules.evidence.chain import report_traced
from shapelsp.rules.evidence.jax import certain_tracer, may_be_eager_only, tracer_among
from shapelsp.rules.evidence.torch import breaks, breaks_unless_captured
from shapelsp.shapes import dtypes

RULE = Rule(
    "dynamic-shape",
    """\
The shape of a result depends on the values in a traced array.

JAX needs every shape while it traces. A boolean mask as an index, `nonzero`, `unique` and their kin without `size=`, a
slice with a traced bound, and a traced size or axis all fail. Under `jit`, whatever `jax.numpy` computes is traced,
even from constants, so `jnp.prod(jnp.array(x.shape))` is no size: use `math.prod`. `torch.compile` breaks the graph at
an operation whose output shape depends on values, which is a warning.

Keep the shape fixed: mask with `where`, pass `size=`, or slice with `lax.dynamic_slice`.

## Bad

```python
import jax
import jax.numpy as jnp


@jax.jit
def positive_total(x):
    return x[x > 0].sum()


positive_total(jnp.arange(3.0))
```

## Good

```python
import jax
import jax.numpy as jnp


@jax.jit
def positive_total(x):
    return jnp.where(x > 0, x, 0).sum()


positive_total(jnp.arange(3.0))
```
""",
)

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


@watch(RULE, on_operation, traced=True, names=("jax.", "operator.getitem"))
def _used_in_jax(scene: Scene, arguments: Arguments) -> None:
    name = scene.name
    if abstract_trace(scene) is None:
        return
    values, named = [element_of(item) for item in arguments.positional], arguments.named
    if name == "operator.getitem":
        return _selected(scene, values[1])
    at = _SIZES.get(name, slice(0))
    sizes = [
        *values[at if isinstance(at, slice) else slice(at, at + 1)],
        *(named[key] for key in _SIZE_KEYWORDS & set(named)),
    ]
    if any(tracer_among(scene, part) for size in sizes for part in (size, *elements(size))):
        return _report(scene, f"`{scene.short_name}` needs a concrete size or axis, but this one is", _STATIC)
    if arguments.open_named or not values:
        return None
    if (keyword := _SELECTIONS.get(name)) and is_none(named.get(keyword, NONE)) and certain_tracer(scene, values[0]):
        if scene.short_name != "where" or len(arguments.values) == 1:
            _report(scene, f"the size of `{scene.short_name}` depends on an array that is", f"pass `{keyword}=`")
    elif name.startswith("jax.ops.segment_") and len(values) == 2 and "num_segments" not in named:
        if certain_tracer(scene, values[1]):
            _report(scene, f"the size of `{scene.short_name}` depends on an array that is", "pass `num_segments=`")
    elif name == "jax.numpy.delete" and "assume_unique_indices" not in named and len(values) in (2, 3):
        if certain_tracer(scene, values[1]):
            _report(scene, "the size of `delete` depends on an index that is", "pass `assume_unique_indices=True`")
    elif scene.short_name == "repeat" and "total_repeat_length" not in named:
        if certain_tracer(scene, values[1] if len(values) > 1 else named.get("repeats", NONE)):
            _report(scene, "the size of `repeat` depends on an array that is", "pass `total_repeat_length=`")
    return None


@watch(RULE, on_index)
def _indexed_in_jax(scene: Scene, value: Value, key: Value) -> None:
    if not isinstance(value, Instance | Dict) and abstract_trace(scene) is not None:
        _selected(scene, key)


def _selected(scene: Scene, key: Value) -> None:
    key = scene.narrowed(key)
    for part in (scene.narrowed(element_of(item)) for item in (key.items if isinstance(key, Tuple) else (key,))):
        if isinstance(part, Array) and part.traced and part.dtype.within(dtypes.BOOL):
            cure = "keep the shape, and mask with `jnp.where` or a reduction's `where=`"
            return _report(scene, "how much this selects depends on a mask that is", cure)
        if isinstance(part, Slice) and any(
            certain_tracer(scene, bound) for bound in (part.start, part.stop, part.step)
        ):
            cure = "take a fixed size with `lax.dynamic_slice`, or mask with `jnp.where`"
            return _report(scene, "a slice needs concrete bounds, but one of these is", cure)
    return None


def _report(scene: Scene, complaint: str, cure: str) -> None:
    if (trace := abstract_trace(scene)) is not None and not may_be_eager_only(scene):
        report_traced(scene, f"{complaint} traced by `{trace.opening.name}`", cure)


@watch(RULE, on_uncaptured)
def _needed_by_torch(scene: Scene, use: DataUse) -> None:
    if use is DataUse.SELECTION:
        cure = "pass `output_size`" if scene.short_name == "repeat_interleave" else "keep the shape fixed, with a mask"
        breaks_unless_captured(
            scene, use, f"`{scene.short_name}`, whose result has a shape that depends on values,", cure
        )
    elif use is DataUse.MASK:
        what = "indexing with a mask, which gives a shape that depends on values,"
        breaks_unless_captured(scene, use, what, "use `torch.where` or `masked_fill`")


@watch(RULE, on_operation, traced=True, names=("torch.nn.functional.one_hot",))
def _one_hot_in_torch(scene: Scene, arguments: Arguments) -> None:
    classes = [key_of(scene.narrowed(value)) for value in arguments.values[1:2]]
    if compiling(scene) and arguments.values and classes in ([], [-1]):
        breaks(scene, "`one_hot` without `num_classes`, which reads the labels,", "pass `num_classes`")
