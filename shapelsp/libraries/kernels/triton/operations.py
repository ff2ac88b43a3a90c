"""The functions of `triton.language` that make blocks and compute with them."""

from __future__ import annotations

from functools import reduce

from shapelsp.infer.operations.coercion import NotUnderstood, to_int, to_ints, to_values
from shapelsp.infer.operations.context import Call
from shapelsp.infer.operations.registry import alias, op, prop
from shapelsp.infer.values import NONE, Array, External, Int, List, Tuple, Unknown, Value, is_none, key_of
from shapelsp.libraries.arrays.reshaping import reshaped
from shapelsp.libraries.kernels.common import dtype_name, fail
from shapelsp.libraries.kernels.triton.blocks import (
    ANYTHING,
    NUMBER,
    POINTERS,
    combine,
    is_block,
    made,
    may_point,
    power_of_two,
    promoted,
    to_block,
    to_constant,
    to_dtype,
    to_lengths,
)
from shapelsp.shapes import dtypes
from shapelsp.shapes.dtypes import FLOAT, FLOAT32, INT32, INTEGER, DType
from shapelsp.shapes.shape import Shape, Sizes, element_count

TL = "triton.language"
BOTH = "triton.language{,.tensor}"  # a function that is a method too
_HALF = dtypes.dtype("float16", "bfloat16")
_WIDE = dtypes.dtype("float32", "float64", "int32", "int64", "uint32", "uint64")

alias(f"{TL}.extra.cuda.libdevice", f"{TL}.extra.libdevice")


@op(f"{TL}.{{program_id,num_programs}}")
def program(call: Call, axis: Value) -> Value:
    if isinstance(at := key_of(axis), int) and at not in range(3):
        fail(call, f"a grid has the axes 0, 1 and 2, so there is no axis {at}")
    return made(call, (), INT32)


@op(f"{TL}.arange")
def arange(call: Call, start: Value, end: Value) -> Value:
    first, last = (to_constant(call, each, "each end of `arange`") for each in (start, end))
    return made(call, (power_of_two(call, last - first, "the length of `arange`"),), INT32)


@op(f"{TL}.zeros")
def zeros(call: Call, shape: Value, dtype: Value) -> Value:
    return made(call, to_lengths(call, shape), to_dtype(dtype) & NUMBER)


@op(f"{TL}.full")
def full(call: Call, shape: Value, value: object, dtype: Value) -> Value:
    return zeros(call, shape, dtype)


@op(f"{TL}.{{zeros_like,multiple_of,max_contiguous,max_constancy}}", f"{BOTH}.{{abs,sort,flip}}")
def same(call: Call, x: Value, *others: object, **options: object) -> Value:
    if not isinstance(x, Array) or not is_block(x):
        raise NotUnderstood
    return x.like()


@op(f"{BOTH}.cast", f"{TL}.tensor.to")
def cast(call: Call, x: Value, dtype: Value, *others: object, **options: object) -> Value:
    return made(call, to_block(call, x).shape, to_dtype(dtype))


@op(f"{BOTH}.{{exp,exp2,log,log2,cos,sin,sqrt,sqrt_rn,rsqrt,erf,floor,ceil,sigmoid}}", f"{TL}.{{fma,fdiv,div_rn}}")
@op(f"{TL}.extra.libdevice.{{exp,exp2,expm1,log,log2,log1p,tanh,sqrt,rsqrt,erf,pow,sin,cos,floor,ceil,round,rint}}")
def real_function(call: Call, *operands: Value, **options: object) -> Value:
    blocks = [to_block(call, each) for each in operands]
    if not blocks:
        raise NotUnderstood
    dtype = reduce(promoted, (each.dtype for each in blocks)) & FLOAT
    return made(call, call.broadcast(*(each.shape for each in blocks)), _widened(dtype) if dtype.names else FLOAT)


@op(f"{BOTH}.softmax")
def softmax(call: Call, x: Value, *others: object, **options: object) -> Value:
    return real_function(call, x)


@op(f"{TL}.{{maximum,minimum,clamp}}")
def extreme(call: Call, *operands: Value, **options: Value) -> Value:
    given = [*operands, *(value for name, value in options.items() if name != "propagate_nan")]
    blocks = [to_block(call, each) for each in given[: 3 if call.short_name == "clamp" else 2]]
    if not blocks:
        raise NotUnderstood
    # Whether a constant yields here, and whether bfloat16 is kept, differs between releases.
    weak, strong = (
        reduce(promoted, (DType(each.dtype.names, each.dtype.weak and yields) for each in blocks))
        for yields in (True, False)
    )
    return made(call, call.broadcast(*(each.shape for each in blocks)), _widened(weak | strong))


@op(f"{TL}.{{add,sub,mul}}")
def arithmetic(call: Call, x: Value, y: Value, sanitize_overflow: object = True) -> Value:
    return combine(call, call.short_name, to_block(call, x), to_block(call, y))


@op(f"{TL}.where")
def where(call: Call, condition: Value, x: Value, y: Value) -> Value:
    mask, yes, no = (to_block(call, each) for each in (condition, x, y))
    shape = call.broadcast(mask.shape, yes.shape, no.shape)
    if yes.library == no.library == POINTERS:
        return made(call, shape, yes.dtype | no.dtype, POINTERS)
    return made(call, shape, ANYTHING if may_point(yes) or may_point(no) else promoted(yes.dtype, no.dtype))


@op(f"{TL}.{{rand,randn,randint}}")
def random(call: Call, seed: object, offset: Value, n_rounds: object = None) -> Value:
    return made(call, to_block(call, offset).shape, INTEGER if call.short_name == "randint" else FLOAT32)


@op(f"{TL}.dot")
def dot(
    call: Call, input: Value, other: Value, acc: Value = NONE, *, out_dtype: Value = NONE, **options: object
) -> Value:
    left, right = to_block(call, input), to_block(call, other)
    a, b = call.ranked(left.shape), call.ranked(right.shape)
    if len(a) != len(b) or len(a) < 2:
        fail(call, f"`dot` needs two matrices or two batches of them, not `[{call.spell(a)}]` and `[{call.spell(b)}]`")
    if call.is_equal(a[-1], b[-1]) and not call.is_equal(a[-1], b[-2]) and (text := call.text_of(other)):
        call.help = f"`tl.trans({text})` would fit"
    inner = call.resolve(call.equal(a[-1], b[-2]))
    call.help = None
    shape = (*call.same_shape(a[:-2], b[:-2]), a[-2], b[-1])
    if left.dtype.outside(right.dtype) and not any("float8" in name for name in left.dtype.names):
        pair = f"{dtype_name(left.dtype)} and {dtype_name(right.dtype)}"
        fail(call, f"`dot` needs operands of one dtype, not {pair}", "convert one with `.to(...)`")
    if isinstance(inner, int) and inner < 16 and (left.dtype.within(_HALF) or right.dtype.within(_HALF)):
        fail(call, f"`dot` of 16-bit floats needs an inner size of at least 16, not {inner}")
    if isinstance(acc, Array) and is_block(acc):
        call.subject = "the accumulator of `dot`"
        return made(call, call.same_shape(acc.shape, shape), acc.dtype)
    operands = left.dtype & right.dtype
    dtype = FLOAT32 | (operands & dtypes.FLOAT64) | (FLOAT32 if operands.outside(INTEGER) else INT32)
    if operands.names and operands.within(INTEGER):
        dtype = INT32
    if not is_none(out_dtype) or not is_none(acc):
        chosen = to_dtype(out_dtype) & NUMBER
        dtype = chosen if operands.names == {"float16"} else dtype | chosen
    return made(call, shape, dtype)


# Reductions


@op(f"{BOTH}.sum")
def total(call: Call, input: Value, axis: Value = NONE, keep_dims: bool = False, dtype: Value = NONE) -> Value:
    block = to_block(call, input)
    result = _widened(block.dtype & NUMBER) if is_none(dtype) else to_dtype(dtype) & NUMBER
    return made(call, _reduced(call, block, axis, keep_dims), result)


@op(f"{BOTH}.{{max,min}}")
def extremum(
    call: Call,
    input: Value,
    axis: Value = NONE,
    return_indices: bool = False,
    return_indices_tie_break_left: object = True,
    keep_dims: bool = False,
) -> Value:
    block = to_block(call, input)
    values = made(call, _reduced(call, block, axis, keep_dims), _widened(block.dtype & NUMBER))
    return Tuple((values, values.like(dtype=INT32))) if return_indices else values


@op(f"{BOTH}.{{argmax,argmin}}")
def position(call: Call, input: Value, axis: Value, tie_break_left: object = True, keep_dims: bool = False) -> Value:
    return made(call, _reduced(call, to_block(call, input), axis, keep_dims), INT32)


@op(f"{BOTH}.reduce")
def reduce_with(call: Call, input: Value, axis: Value, combine_fn: object, keep_dims: bool = False) -> Value:
    if isinstance(input, Tuple):
        return Tuple(tuple(reduce_with(call, each, axis, None, keep_dims) for each in to_values(call, input)))
    block = to_block(call, input)
    return block.like(_reduced(call, block, axis, keep_dims))


@op(f"{BOTH}.{{cumsum,cumprod,associative_scan}}")
def scan(call: Call, input: Value, axis: int = 0, *others: object, **options: object) -> Value:
    if isinstance(input, Tuple):
        return Tuple(tuple(scan(call, each, axis) for each in to_values(call, input)))
    block = to_block(call, input)
    call.axis(block.shape, axis)
    return made(call, block.shape, NUMBER if "dtype" in options or len(others) > 1 else _widened(block.dtype & NUMBER))


def _reduced(call: Call, block: Array, axis: Value, keeps: bool) -> Shape:
    shape = call.ranked(block.shape)
    gone = range(len(shape)) if is_none(axis) else [call.axis(shape, to_int(call, axis))]
    return tuple(1 if at in gone else size for at, size in enumerate(shape) if keeps or at not in gone)


def _widened(dtype: DType) -> DType:
    """Narrow numbers are computed in 32 bits by some releases, and kept by others."""
    narrow = DType(dtype.names - _WIDE.names)
    if not narrow.outside(FLOAT):
        dtype |= FLOAT32
    return dtype if narrow.within(FLOAT) else dtype | INT32 | dtypes.UINT32


# Shapes


@op(f"{BOTH}.{{trans,permute}}")
def permute(call: Call, input: Value, *axes: Value, dims: Value | None = None) -> Value:
    block = to_block(call, input)
    shape = call.ranked(block.shape)
    order = [at for each in (*axes, *filter(None, [dims])) for at in to_ints(call, each)]
    if not order:
        if len(shape) < 2:
            fail(call, f"a block of `[{call.spell(shape)}]` has no two axes to swap")
        return block.like((*shape[:-2], shape[-1], shape[-2]))
    if sorted(order) != list(range(len(shape))):
        fail(call, f"{tuple(order)} is no order of the axes of `[{call.spell(shape)}]`")
    return block.like(tuple(shape[at] for at in order))


@prop(f"{TL}.tensor.T")
def transposed(call: Call, self: Value) -> Value:
    return permute(call, self)


@prop(f"{TL}.tensor.numel")
def numel(call: Call, self: Value) -> Value:
    return Int(element_count(to_block(call, self).shape))


@op(f"{BOTH}.{{reshape,view}}")
def reshape(call: Call, input: Value, *sizes: Value, shape: Value | None = None, can_reorder: object = False) -> Value:
    block = to_block(call, input)
    return block.like(reshaped(call, block.shape, _given(call, sizes, shape)))


@op(f"{BOTH}.broadcast_to")
def broadcast_to(call: Call, input: Value, *sizes: Value, shape: Value | None = None) -> Value:
    block = to_block(call, input)
    return made(call, call.broadcast_to(block.shape, _given(call, sizes, shape)), block.dtype, block.library)


def _given(call: Call, sizes: tuple[Value, ...], shape: Value | None) -> Sizes:
    if len(sizes) == 1 and isinstance(sizes[0], Tuple | List | Unknown | External):
        shape = sizes[0]
    return to_lengths(call, shape or Tuple(sizes))


@op(f"{BOTH}.ravel")
def ravel(call: Call, x: Value, can_reorder: object = False) -> Value:
    block = to_block(call, x)
    return block.like((element_count(block.shape),))


@op(f"{BOTH}.expand_dims")
def expand_dims(call: Call, input: Value, axis: Value) -> Value:
    block, axes = to_block(call, input), to_ints(call, axis)
    shape = list(call.ranked(block.shape))
    rank = len(shape) + len(axes)
    if not all(-rank <= at < rank for at in axes):
        fail(call, f"an axis cannot be added there to a block of `[{call.spell(block.shape)}]`")
    for at in sorted(at % rank for at in axes):
        shape.insert(at, 1)
    return made(call, tuple(shape), block.dtype, block.library)


@op(f"{TL}.{{join,interleave}}")
def join(call: Call, a: Value, b: Value) -> Value:
    left, right = to_block(call, a), to_block(call, b)
    shape = call.ranked(call.broadcast(left.shape, right.shape))
    shape = (*shape[:-1], 2 * shape[-1]) if shape and call.short_name == "interleave" else (*shape, 2)
    return made(call, shape, left.dtype | right.dtype, left.library)


@op(f"{BOTH}.split")
def split(call: Call, a: Value) -> Value:
    block = to_block(call, a)
    rest, (last,) = call.trailing(block.shape, 1)
    call.equal(last, 2)
    return Tuple((block.like(rest), block.like(rest)))


@op(f"{TL}.static_assert")
def static_assert(call: Call, cond: Value, msg: object = "") -> None:
    if call.decided(holds := call.truth(cond)) is None:
        call.assert_that(holds)


@op(f"{TL}.static_range")
def static_range(call: Call, *bounds: Value) -> Value:
    sizes = [Int(to_constant(call, each, "each bound of `static_range`")) for each in bounds]
    return call.invoke(External("builtins.range"), *sizes)
