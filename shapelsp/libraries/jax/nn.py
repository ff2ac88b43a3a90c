"""`jax.nn` and its initializers, which Flax exports again."""

from __future__ import annotations

from shapelsp.infer.operations.context import Call
from shapelsp.infer.operations.registry import alias, expand, op
from shapelsp.infer.values import Array, DTypeValue, Value
from shapelsp.libraries.arrays.positions import check_axes, inserted
from shapelsp.libraries.arrays.promotion import concrete, default_float, promote, to_inexact
from shapelsp.libraries.layer import Layer
from shapelsp.shapes import dtypes
from shapelsp.shapes.dtypes import DType
from shapelsp.shapes.shape import Shape, is_ranked
from shapelsp.shapes.sizes import Size, mod

_SHARED = (
    "celu elu gelu glu hard_sigmoid hard_silu hard_swish hard_tanh leaky_relu log_sigmoid log_softmax logsumexp "
    "one_hot relu relu6 selu sigmoid silu soft_sign softmax softplus standardize swish tanh"
)
for _name in _SHARED.split():
    alias(f"flax.{{linen,linen.activation,nnx}}.{_name}", f"jax.nn.{_name}")
alias("flax.nnx.identity", "jax.nn.identity")
_INITIALIZERS = (
    "{glorot,he,kaiming,lecun,xavier}_{normal,uniform}",
    "{constant,delta_orthogonal,normal,orthogonal,truncated_normal,uniform,variance_scaling}",
)
for _name in expand(*_INITIALIZERS, "{zeros,ones}"):
    alias(f"flax.{{linen,nnx}}.initializers.{_name}", f"jax.nn.initializers.{_name}")


@op("jax.nn.{relu,identity}")
def exact_activation(call: Call, x: Array) -> Array:
    dtype = concrete(call, x.dtype)
    return x.like(dtype=dtype if dtype.outside(dtypes.BOOL) else dtype | dtypes.INT)


@op(
    "jax.nn.{celu,elu,gelu,hard_sigmoid,hard_silu,hard_swish,leaky_relu,log1mexp,log_sigmoid,mish,relu6,selu,sigmoid}",
    "jax.nn.{silu,soft_sign,softplus,sparse_plus,sparse_sigmoid,squareplus,swish,tanh,hard_tanh}",
)
def activation(call: Call, x: Array, parameter: Value | None = None, **named: Value) -> Array:
    slopes = [each.shape for each in (parameter, *named.values()) if isinstance(each, Array)]
    dtype = to_inexact(call, x.dtype)
    return x.like(call.broadcast(x.shape, *slopes), dtype | x.dtype if call.short_name == "hard_tanh" else dtype)


@op("jax.nn.glu")
def glu(call: Call, x: Array, axis: int = -1) -> Array:
    shape = call.expose(x.shape, axis)
    at, size = call.axis(shape, axis), call.size(shape, axis)
    if call.resolve(call.resolve(size) % 2) == 1:
        call.fail(f"`glu` needs an axis of even size, not `{call.spell((size,))}`")
    return x.like((*shape[:at], size // 2, *shape[at + 1 :]), to_inexact(call, x.dtype))


@op("jax.nn.{softmax,log_softmax}", "jax.scipy.special.{softmax,log_softmax}")
def softmax(call: Call, x: Array, axis: Value | None = None, where: Array | None = None) -> Array:
    check_axes(call, x.shape, axis)
    if where is not None:
        call.broadcast_to(where.shape, x.shape)
    return x.like(dtype=to_inexact(call, x.dtype))


@op("jax.nn.standardize")
def standardize(call: Call, x: Array, axis: Value | None = None, *others: object, **options: object) -> Array:
    check_axes(call, x.shape, axis)
    return x.like(dtype=to_inexact(call, x.dtype))


@op("jax.nn.one_hot")
def one_hot(call: Call, x: Array, num_classes: Size, *, dtype: DType | None = None, axis: int = -1) -> Array:
    return call.array(inserted(call, x.shape, axis, num_classes), dtype or default_float(call))


@op("jax.nn.dot_product_attention")
def dot_product_attention(
    call: Call,
    query: Array,
    key: Array,
    value: Array,
    bias: Array | None = None,
    mask: Array | None = None,
    *,
    return_residual: bool = False,
    **options: object,
) -> object:
    batch, (targets, heads, depth) = call.trailing(query.shape, 3, "the query")
    key_batch, (sources, groups, key_depth) = call.trailing(call.same_shape(key.shape, value.shape), 3, "the key")
    if len(batch) == len(key_batch):
        call.same_shape(batch, key_batch)
    call.equal(depth, key_depth)
    require_multiple(call, heads, groups, "the query's heads")
    for each in (bias, mask):
        if each is not None and is_ranked(batch):
            call.broadcast_to(each.shape, (*(batch or (1,)), heads, targets, sources))
    if mask is not None:
        call.require_dtype(mask, dtypes.BOOL, "its mask")
    result = call.array((*batch, targets, heads, depth), to_inexact(call, promote(call, query, key)))
    return (result, result.like(result.shape[:-1])) if return_residual else result


def require_multiple(call: Call, size: Size, divisor: Size, what: str) -> None:
    rest = call.resolve(mod(call.resolve(size), call.resolve(divisor)))
    if isinstance(rest, int) and rest:
        wanted = call.spell((divisor,))
        call.fail(f"`{call.short_name}` needs {what}, `{call.spell((size,))}`, to be a multiple of `{wanted}`")


@op("jax.nn.scaled_matmul")
def scaled_matmul(
    call: Call,
    lhs: Array,
    rhs: Array,
    lhs_scales: Array,
    rhs_scales: Array,
    preferred_element_type: DType | None = None,
) -> Array:
    (batch, rows, inner), (other_batch, columns, other_inner) = (call.ranked(each.shape, 3) for each in (lhs, rhs))
    call.same_shape((batch, inner), (other_batch, other_inner))
    left, right = call.ranked(lhs_scales.shape, 3), call.ranked(rhs_scales.shape, 3)
    call.same_shape((*left, *right[:2]), (batch, rows, right[2], batch, columns))
    return call.array((batch, rows, columns), preferred_element_type or dtypes.FLOAT32)


@op("jax.nn.initializers.{zeros,ones}")
def initialize(call: Call, key: object, shape: Shape, dtype: DType | None = None) -> Array:
    return call.array(shape, dtype or default_float(call))


@op(*(f"jax.nn.initializers.{name}" for name in _INITIALIZERS), "flax.{linen,nnx}.initializers.{zeros,ones}_init")
def initializer(call: Call, *settings: Value, dtype: DType | None = None, **options: object) -> Value:
    preset = dtype or next((each.dtype for each in settings if isinstance(each, DTypeValue)), dtypes.FLOAT)

    def forward(call: Call, key: object, shape: Shape, dtype: DType | None = None) -> Array:
        return call.array(shape, dtype or preset)

    return Layer(call.name, forward)
