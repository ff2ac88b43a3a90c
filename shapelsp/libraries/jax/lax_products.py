"""The products, convolutions, window reductions and Fourier transform of `jax.lax`."""

from __future__ import annotations

from shapelsp.infer.operations.coercion import Ints, NotUnderstood, to_ints, to_str, to_values
from shapelsp.infer.operations.context import Call, FaultKind
from shapelsp.infer.operations.registry import op
from shapelsp.infer.values import NONE, Array, Const, External, Int, Tuple, Value, is_none
from shapelsp.libraries.arrays.outputs import chosen
from shapelsp.libraries.arrays.permuting import with_rank
from shapelsp.libraries.arrays.positions import locate_all, without
from shapelsp.libraries.arrays.promotion import promote, to_complex, to_real
from shapelsp.libraries.jax.lax_elementwise import one_dtype
from shapelsp.libraries.jax.windows import slide, windows
from shapelsp.shapes import dtypes
from shapelsp.shapes.dtypes import DType
from shapelsp.shapes.shape import Shape, Sizes
from shapelsp.shapes.sizes import Size, product

_LAYOUT_FIELDS = ("lhs_spec", "rhs_spec", "out_spec")


@op("jax.lax.dot_general", "jax.nn.scaled_dot_general")
def dot_general(
    call: Call,
    lhs: Array,
    rhs: Array,
    dimension_numbers: Value,
    precision: object = None,
    preferred_element_type: DType | None = None,
) -> Array:
    axes = [to_ints(call, side) for pair in to_values(call, dimension_numbers) for side in to_values(call, pair)]
    if len(axes) != 4:
        raise NotUnderstood
    if len(axes[0]) != len(axes[1]) or len(axes[2]) != len(axes[3]):
        call.fail(f"`{call.short_name}` needs as many axes of one operand as of the other", kind=FaultKind.AXIS)
    left, left_axes = locate_all(call, lhs.shape, axes[2] + axes[0])
    right, right_axes = locate_all(call, rhs.shape, axes[3] + axes[1])
    paired = call.same_shape(tuple(left[at] for at in left_axes), tuple(right[at] for at in right_axes))
    shape = (*paired[: len(axes[2])], *without(left, left_axes), *without(right, right_axes))
    if "scaled" in call.name:
        return call.array(shape, preferred_element_type or dtypes.FLOAT)
    return call.array(shape, chosen(call, preferred_element_type, promote(call, lhs, rhs)))


@op("jax.lax.dot")
def dot(
    call: Call,
    lhs: Array,
    rhs: Array,
    *,
    dimension_numbers: Value | None = None,
    preferred_element_type: DType | None = None,
) -> Array:
    if dimension_numbers is not None:
        return dot_general(call, lhs, rhs, dimension_numbers, None, preferred_element_type)
    left, right = call.ranked(lhs.shape, 1, 2), call.ranked(rhs.shape, 1, 2)
    call.equal(left[-1], right[0])
    return call.array(left[:-1] + right[1:], chosen(call, preferred_element_type, promote(call, lhs, rhs)))


@op("jax.lax.batch_matmul")
def batch_matmul(call: Call, lhs: Array, rhs: Array, precision: object = None) -> Array:
    (batch, (rows, inner)), (other, (depth, columns)) = call.trailing(lhs.shape, 2), call.trailing(rhs.shape, 2)
    call.equal(inner, depth)
    return call.array((*call.same_shape(batch, other), rows, columns), promote(call, lhs, rhs))


@op("jax.lax.ragged_dot")
def ragged_dot(
    call: Call,
    lhs: Array,
    rhs: Array,
    group_sizes: Array,
    precision: object = None,
    preferred_element_type: DType | None = None,
    group_offset: object = None,
) -> Array:
    (rows, inner), (groups, depth, columns) = with_rank(call, lhs.shape, 2), with_rank(call, rhs.shape, 3)
    call.equal(inner, depth)
    if group_offset is None:
        call.equal(call.size(group_sizes.shape, -1), groups)
    return call.array((rows, columns), chosen(call, preferred_element_type, promote(call, lhs, rhs)))


def _layouts(call: Call, numbers: Value, rank: int) -> list[Ints]:
    """For the input, the kernel and the output: where the two axes that are not spatial are, and then the others."""
    if is_none(numbers):
        return [tuple(range(rank))] * 3
    parts = [call.narrow(part) for part in to_values(call, numbers)]
    if all(isinstance(part, Const) for part in parts) and len(parts) == 3:
        texts = [to_str(call, part) for part in parts]
        spatial = [letter for letter in texts[1] if letter not in "OI"]
        orders = [[*pair, *spatial] for pair in ("NC", "OI", "NC")]
        found = [tuple(text.find(letter) for letter in order) for text, order in zip(texts, orders)]
    else:
        found = [to_ints(call, part) for part in parts]
    if len(found) != 3 or any(sorted(each) != list(range(len(found[0]))) for each in found) or len(found[0]) < 2:
        raise NotUnderstood
    return found


@op("jax.lax.conv_dimension_numbers")
def conv_dimension_numbers(call: Call, lhs_shape: Shape, rhs_shape: object, dimension_numbers: Value) -> Value:
    layouts = _layouts(call, dimension_numbers, len(call.ranked(lhs_shape)) if is_none(dimension_numbers) else 0)
    return Tuple(tuple(Tuple(tuple(map(Int, layout))) for layout in layouts), _LAYOUT_FIELDS)


class _Convolution:
    """The operands of a convolution, with their axes in one order."""

    def __init__(self, call: Call, lhs: Array, rhs: Array, numbers: Value, strides: Value) -> None:
        self.call = call
        rank = len(to_values(call, strides)) + 2 if is_none(numbers) else 0
        left, right, self.layout = _layouts(call, numbers, rank)
        image, kernel = with_rank(call, lhs.shape, len(left)), with_rank(call, rhs.shape, len(left), "its kernel")
        self.batch, self.channels, *self.sizes = (image[at] for at in left)
        self.outputs, self.inputs, *self.kernel = (kernel[at] for at in right)
        self.dtype = one_dtype(call, lhs, rhs)

    def result(self, sizes: Sizes, dtype: DType | None) -> Array:
        placed = dict(zip(self.layout, (self.batch, self.outputs, *sizes)))
        return self.call.array(tuple(placed[at] for at in sorted(placed)), chosen(self.call, dtype, self.dtype))


@op("jax.lax.conv_general_dilated", "jax.lax.conv_with_general_padding")
def conv_general_dilated(
    call: Call,
    lhs: Array,
    rhs: Array,
    window_strides: Value,
    padding: Value,
    lhs_dilation: Value | None = None,
    rhs_dilation: Value | None = None,
    dimension_numbers: Value = NONE,
    feature_group_count: Size = 1,
    batch_group_count: Size = 1,
    precision: object = None,
    preferred_element_type: DType | None = None,
) -> Array:
    conv = _Convolution(call, lhs, rhs, dimension_numbers, window_strides)
    call.channels(conv.channels, conv.inputs * feature_group_count)
    conv.batch //= batch_group_count
    moves = windows(call, tuple(conv.kernel), window_strides, padding, rhs_dilation, lhs_dilation)
    return conv.result(slide(call, tuple(conv.sizes), moves), preferred_element_type)


@op("jax.lax.conv")
def conv(
    call: Call,
    lhs: Array,
    rhs: Array,
    window_strides: Value,
    padding: Value,
    precision: object = None,
    preferred_element_type: DType | None = None,
) -> Array:
    return conv_general_dilated(call, lhs, rhs, window_strides, padding, preferred_element_type=preferred_element_type)


@op("jax.lax.conv_transpose")
def conv_transpose(
    call: Call,
    lhs: Array,
    rhs: Array,
    strides: Value,
    padding: Value,
    rhs_dilation: Value | None = None,
    dimension_numbers: Value = NONE,
    transpose_kernel: bool = False,
    precision: object = None,
    preferred_element_type: DType | None = None,
) -> Array:
    if is_none(dimension_numbers):  # this one has features last by default
        spatial = "HWD"[: len(to_values(call, strides))]
        dimension_numbers = Tuple(tuple(map(Const, (f"N{spatial}C", f"{spatial}IO", f"N{spatial}C"))))
    conv = _Convolution(call, lhs, rhs, dimension_numbers, strides)
    if transpose_kernel:
        conv.inputs, conv.outputs = conv.outputs, conv.inputs
    call.channels(conv.channels, conv.inputs)
    moves = windows(call, tuple(conv.kernel), strides, padding, rhs_dilation)
    return conv.result(
        tuple(move.transposed(call, size) for move, size in zip(moves, conv.sizes)), preferred_element_type
    )


@op("jax.lax.conv_general_dilated_patches")
def patches(
    call: Call,
    lhs: Array,
    filter_shape: Sizes,
    window_strides: Value,
    padding: Value,
    lhs_dilation: Value | None = None,
    rhs_dilation: Value | None = None,
    dimension_numbers: Value = NONE,
) -> Array:
    conv = _Convolution(call, lhs, lhs.like((1,) * (len(filter_shape) + 2)), dimension_numbers, window_strides)
    conv.outputs = conv.channels * product(filter_shape)
    moves = windows(call, filter_shape, window_strides, padding, rhs_dilation, lhs_dilation)
    return conv.result(slide(call, tuple(conv.sizes), moves), None)


@op("jax.lax.reduce_window")
def reduce_window(
    call: Call,
    operand: Value,
    init_value: object,
    computation: object,
    window_dimensions: Sizes,
    window_strides: Value | None = None,
    padding: Value | None = None,
    base_dilation: Value | None = None,
    window_dilation: Value | None = None,
) -> Value:
    if not isinstance(operand, Array):
        raise NotUnderstood
    moves = windows(call, window_dimensions, window_strides, padding or 0, window_dilation, base_dilation)
    return operand.like(slide(call, with_rank(call, operand.shape, len(window_dimensions)), moves))


@op("jax.lax.fft")
def fft(call: Call, x: Array, fft_type: Value, fft_lengths: Sizes) -> Array:
    kind = (fft_type.name.rpartition(".")[2] if isinstance(fft_type, External) else to_str(call, fft_type)).upper()
    batch, _ = call.trailing(x.shape, len(fft_lengths))
    if kind == "IRFFT":
        return call.array((*batch, *fft_lengths), to_real(x.dtype))
    halved = tuple(length // 2 + 1 if kind == "RFFT" else length for length in fft_lengths[-1:])
    return call.array((*batch, *fft_lengths[:-1], *halved), to_complex(call, x.dtype))
