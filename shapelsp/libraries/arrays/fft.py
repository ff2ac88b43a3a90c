"""Fourier transforms."""

from __future__ import annotations

from collections.abc import Sequence

from shapelsp.infer.operations.coercion import Ints, NotUnderstood, to_ints, to_size, to_sizes
from shapelsp.infer.operations.context import Call, FaultKind
from shapelsp.infer.operations.registry import op
from shapelsp.infer.values import Array, Unknown, Value
from shapelsp.libraries.arrays.outputs import chosen, shape_or_lost
from shapelsp.libraries.arrays.positions import check_axes, constant_of, locate, locate_all, shaped
from shapelsp.libraries.arrays.promotion import default_float, to_complex, to_real
from shapelsp.shapes.dtypes import COMPLEX, DType
from shapelsp.shapes.shape import Shape, is_ranked
from shapelsp.shapes.sizes import Size, fresh

_FFT = "{torch,numpy,jax.numpy}.fft"
_FROM_REAL = ("rfft", "ihfft")  # the last transformed axis keeps only the non-negative frequencies
_TO_REAL = ("irfft", "hfft")


@op(f"{_FFT}.{{fft,ifft,rfft,irfft,hfft,ihfft}}")
def fft(call: Call, x: Array, n: Value | None = None, axis: Value | None = None, norm: object = None) -> Array:
    def shape() -> Shape:
        length = None if n is None else _length(call, n)
        if isinstance(length, int) and length < 1:
            call.fail(f"`{call.short_name}` needs at least 1 point, not {length}")
        if length is None and not _changes_length(call):
            check_axes(call, x.shape, axis)
            return call.expose(x.shape, -1) if is_ranked(x.shape) else x.shape
        return _transformed(call, x.shape, (-1,) if axis is None else to_ints(call, axis), [length])

    return call.array(shape_or_lost(call, shape), _dtype(call, x))


def _length(call: Call, n: Value) -> Size:
    if isinstance(n, Unknown) and call.decided(call.is_none(n)) is None and not n.name:
        return fresh(n.cause)  # it may be None
    return to_size(call, n)


@op(f"{_FFT}.{{fft,ifft,rfft,irfft}}{{2,n}}", "torch.fft.{hfft,ihfft}{2,n}")
def fftn(
    call: Call,
    x: Array,
    s: Value | None = None,
    axes: Value | None = None,
    norm: object = None,
    *,
    dim: Value | None = None,
) -> Array:
    given = axes or dim

    def shape() -> Shape:
        if s is None and not _changes_length(call):
            check_axes(call, x.shape, given, distinct=call.library != "numpy")
            if given is None and call.short_name.endswith("2") and is_ranked(x.shape):
                call.trailing(x.shape, 2)
            return x.shape
        lengths = None if s is None else to_sizes(call, s)
        along: Ints
        if given is not None:
            along = to_ints(call, given)
        else:
            along = tuple(range(-2 if call.short_name.endswith("2") else -1 if lengths is None else -len(lengths), 0))
        if lengths is not None and len(lengths) != len(along):
            call.fail(f"`{call.short_name}` is given {len(lengths)} lengths for {len(along)} axes", kind=FaultKind.AXIS)
        return _transformed(call, x.shape, along, lengths or [None] * len(along))

    return call.array(shape_or_lost(call, shape), _dtype(call, x))


def _changes_length(call: Call) -> bool:
    return call.short_name.startswith(_FROM_REAL + _TO_REAL)


def _transformed(call: Call, shape: Shape, axes: Ints, lengths: Sequence[Size | None]) -> Shape:
    shape, found = locate_all(call, shape, axes, distinct=call.library != "numpy")
    if len(set(found)) < len(found):
        raise NotUnderstood
    for axis, length in zip(axes, lengths):
        before, size, after = locate(call, shape, axis)
        if length is not None and constant_of(call, length) == -1:
            length = size if call.library == "numpy" else None
        if isinstance(length, int) and length < 1 and call.library != "jax":
            call.fail(f"`{call.short_name}` needs at least 1 point, not {length}")
        if axis == axes[-1] and call.short_name.startswith(_TO_REAL):
            size = call.not_below_zero(2 * (size - 1)) if length is None else length
        else:
            size = size if length is None else length
        if axis == axes[-1] and call.short_name.startswith(_FROM_REAL):
            size = size // 2 + 1
        shape = (*before, size, *after)
    return shape


def _dtype(call: Call, x: Array) -> DType:
    if call.short_name.startswith(_FROM_REAL) and x.dtype.within(COMPLEX):
        call.fail(f"`{call.short_name}` needs its input to be Real, not {x.dtype}", kind=FaultKind.DTYPE)
    dtype = to_complex(call, x.dtype)
    if call.short_name.startswith(_TO_REAL):
        return DType(to_real(dtype).names | (x.dtype.names & {"float16"}))
    return dtype


@op(f"{_FFT}.{{fftshift,ifftshift}}")
def fftshift(call: Call, x: Array, axes: Value | None = None, *, dim: Value | None = None) -> Array:
    check_axes(call, x.shape, axes or dim)
    return shaped(call, x)


@op(f"{_FFT}.{{fftfreq,rfftfreq}}")
def fftfreq(call: Call, n: Size, d: object = 1.0, *, dtype: DType | None = None) -> Array:
    return call.array((n // 2 + 1 if call.short_name == "rfftfreq" else n,), chosen(call, dtype, default_float(call)))
