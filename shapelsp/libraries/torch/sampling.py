"""torch's random numbers. `rand`, `randn` and their `_like` forms are made like `zeros`."""

from __future__ import annotations

from shapelsp.infer.operations.coercion import NotUnderstood
from shapelsp.infer.operations.context import Call
from shapelsp.infer.operations.registry import op
from shapelsp.infer.values import Array, Value
from shapelsp.libraries.arrays.creation import length, requested
from shapelsp.libraries.arrays.prefixes import TORCH, under
from shapelsp.libraries.arrays.promotion import default_float, promote
from shapelsp.shapes import dtypes
from shapelsp.shapes.dtypes import DType
from shapelsp.shapes.shape import is_ranked


@op("torch.randint")
def randint(
    call: Call,
    *given: Value,
    size: Value | None = None,
    dtype: DType | None = None,
    low: object = 0,
    high: object = None,
) -> Array:
    if size is None and len(given) < 2:
        raise NotUnderstood
    return call.array(requested(call, given[-1:], size), dtype or dtypes.INT64)


@op("torch.randint_like")
def randint_like(
    call: Call, x: Array, *bounds: object, dtype: DType | None = None, low: object = 0, high: object = None
) -> Array:
    return call.array(x.shape, dtype or x.dtype)


@op("torch.randperm")
def permutation(call: Call, n: Value, *, dtype: DType | None = None) -> Array:
    return call.array((length(call, n),), dtype or dtypes.INT64)


@op("torch.normal")
def normal(
    call: Call, mean: Array, std: Array | None = None, size: Value | None = None, *, dtype: DType | None = None
) -> Array:
    if size is not None:
        return call.array(requested(call, (size,)), dtype or default_float(call))
    given = [mean] if std is None else [mean, std]
    tensors = [each for each in given if not each.dtype.weak] or given
    return call.array(call.broadcast(*(each.shape for each in given)), tensors[0].dtype | promote(call, *tensors))


@op("torch.binomial")
def binomial(call: Call, count: Array, prob: Array) -> Array:
    return count.like(call.broadcast(count.shape, prob.shape))


@op(under(TORCH, "multinomial"))
def multinomial(call: Call, x: Array, num_samples: Value, replacement: object = False) -> Array:
    call.require_dtype(x, dtypes.FLOAT)
    if is_ranked(x.shape):
        call.ranked(x.shape, 1, 2)
    return call.array((*call.trailing(x.shape, 1)[0], length(call, num_samples)), dtypes.INT64)


@op(
    under(TORCH, "bernoulli"),
    "torch.poisson",
    under("torch.Tensor", "bernoulli cauchy exponential geometric log_normal normal random uniform") + "_",
)
def redrawn(call: Call, x: Array, *parameters: object, **options: object) -> Array:
    return x.like()
