"""Signals and images: `jax.scipy.{signal,fft,ndimage,integrate}` and `jax.image`."""

from __future__ import annotations

from shapelsp.infer.operations.coercion import Ints, NotUnderstood, to_array
from shapelsp.infer.operations.context import Call
from shapelsp.infer.operations.registry import op
from shapelsp.infer.values import Array, Const, Tuple, Value, element_of, exact
from shapelsp.libraries.arrays.permuting import with_rank
from shapelsp.libraries.arrays.positions import check_axes, common_dtype, locate, locate_all
from shapelsp.libraries.arrays.promotion import default_float, to_complex, to_inexact, to_real
from shapelsp.shapes import dtypes
from shapelsp.shapes.causes import Why
from shapelsp.shapes.shape import Shape, Sizes, is_ranked
from shapelsp.shapes.sizes import Size, ceildiv, floordiv, fresh, maximum, minimum


def convolved(call: Call, first: Size, second: Size, mode: str) -> Size:
    if mode != "valid":
        return first if mode == "same" else first + second - 1
    first, second = call.resolve(first), call.resolve(second)
    if isinstance(first, int) != isinstance(second, int):  # a kernel of a fixed size is taken to be the shorter
        return second - first + 1 if isinstance(first, int) else first - second + 1
    return maximum(first, second) - minimum(first, second) + 1


def _pair(call: Call, in1: Array, in2: Array) -> tuple[Sizes, Sizes]:
    known = next((each.shape for each in (in1, in2) if is_ranked(each.shape)), in1.shape)
    rank = 2 if call.name.endswith("2d") else len(call.ranked(known))
    return with_rank(call, in1.shape, rank), with_rank(call, in2.shape, rank)


def _require_nested(call: Call, first: Sizes, second: Sizes) -> None:
    pairs = list(zip(first, second))
    if any(call.is_less(a, b) for a, b in pairs) and any(call.is_less(b, a) for a, b in pairs):
        shapes = f"`[{call.spell(first)}]` and `[{call.spell(second)}]`"
        call.fail(f"`{call.short_name}` needs one of {shapes} to be the smaller along every axis")


@op("jax.scipy.signal.{convolve,correlate,convolve2d,correlate2d}")
def convolve(
    call: Call, in1: Array, in2: Array, mode: str = "full", method: str = "auto", *others: object, **options: object
) -> Array:
    first, second = _pair(call, in1, in2)
    if method != "fft" or mode == "valid":
        _require_nested(call, first, second)
    shape = tuple(convolved(call, a, b, mode) for a, b in zip(first, second))
    return call.array(shape, to_inexact(call, common_dtype(call, in1, in2)))


@op("jax.scipy.signal.fftconvolve")
def fftconvolve(call: Call, in1: Array, in2: Array, mode: str = "full", axes: Ints | None = None) -> Array:
    first, second = _pair(call, in1, in2)
    along = range(len(first)) if axes is None else locate_all(call, first, axes)[1]
    if mode == "valid":
        _require_nested(call, first, second)
    pairs = enumerate(zip(first, second))
    shape = tuple(convolved(call, a, b, mode) if at in along else call.equal(a, b) for at, (a, b) in pairs)
    return call.array(shape, to_inexact(call, common_dtype(call, in1, in2)))


@op("jax.scipy.signal.detrend")
def detrend(call: Call, data: Array, axis: Value | None = None, *others: object, **options: object) -> Array:
    check_axes(call, data.shape, axis)
    return data.like(dtype=to_inexact(call, data.dtype))


def _segment(call: Call, length: Size, nperseg: Size | None, window: Value | None) -> Size:
    """A segment is cut down to a shorter signal. One of unknown length is taken to be long enough."""
    if isinstance(window, Array):
        return call.size(window.shape, 0)
    if nperseg is None and window is not None and not isinstance(window, Const | Tuple):
        raise NotUnderstood
    wanted = 256 if nperseg is None else nperseg
    return minimum(known, wanted) if isinstance(known := call.resolve(length), int) else wanted


def _frequencies(x: Array, length: Size, onesided: bool) -> Size:
    if not onesided or x.dtype.within(dtypes.COMPLEX):
        return length
    return (
        length // 2 + 1
        if x.dtype.outside(dtypes.COMPLEX)
        else fresh(Why.ARGUMENTS("it is not known whether a signal is complex"))
    )


@op("jax.scipy.signal.stft")
def stft(
    call: Call,
    x: Array,
    fs: object = None,
    window: Value | None = None,
    nperseg: Size | None = None,
    noverlap: Size | None = None,
    nfft: Size | None = None,
    detrend: object = False,
    return_onesided: bool = True,
    boundary: bool = True,
    padded: bool = True,
    axis: int = -1,
) -> tuple[Array, ...]:
    before, length, after = locate(call, x.shape, axis)
    segment = _segment(call, length, nperseg, window)
    step = segment - (segment // 2 if noverlap is None else noverlap)
    spare = length + (2 * (segment // 2) if boundary else 0) - segment
    times = (ceildiv(spare, step) if padded else floordiv(spare, step)) + 1
    bins, real = _frequencies(x, nfft or segment, return_onesided), default_float(call)
    spectrum = call.array((*before, bins, *after, times), to_complex(call, x.dtype))
    return call.array((bins,), real), call.array((times,), real), spectrum


@op("jax.scipy.signal.istft")
def istft(
    call: Call,
    Zxx: Array,
    fs: object = None,
    window: object = None,
    nperseg: Size | None = None,
    noverlap: Size | None = None,
    nfft: object = None,
    input_onesided: bool = True,
    boundary: bool = True,
) -> tuple[Array, Array]:
    batch, (bins, times) = call.trailing(Zxx.shape, 2)
    segment = nperseg or (2 * (bins - 1) if input_onesided else bins)
    step = segment - (noverlap or segment // 2)
    length = segment + (times - 1) * step - (2 * (segment // 2) if boundary else 0)
    dtype = to_complex(call, Zxx.dtype)
    signal = call.array((*batch, length), to_real(dtype) if input_onesided else dtype)
    return call.array(signal.shape[:1], default_float(call)), signal  # JAX sizes the times by the first axis


@op("jax.scipy.signal.welch")
def welch(
    call: Call,
    x: Array,
    fs: object = None,
    window: Value | None = None,
    nperseg: Size | None = None,
    noverlap: object = None,
    nfft: Size | None = None,
    detrend: object = None,
    return_onesided: bool = True,
    scaling: object = None,
    axis: int = -1,
    average: object = None,
) -> tuple[Array, Array]:
    before, length, after = locate(call, x.shape, axis)
    bins = _frequencies(x, nfft or _segment(call, length, nperseg, window), return_onesided)
    return call.array((bins,), default_float(call)), x.like((*before, bins, *after), to_real(to_inexact(call, x.dtype)))


@op("jax.scipy.fft.{dct,idct}")
def dct(call: Call, x: Array, type: object = 2, n: Size | None = None, axis: int = -1, norm: object = None) -> Array:
    return dctn(call, x, type, None if n is None else (n,), (axis,))


@op("jax.scipy.fft.{dctn,idctn}")
def dctn(
    call: Call, x: Array, type: object = 2, s: Sizes | None = None, axes: Ints | None = None, norm: object = None
) -> Array:
    shape = call.expose(x.shape, *axes or ()) if is_ranked(x.shape) else x.shape
    if s is not None:
        if axes is None and len(s) != len(call.ranked(shape)):
            raise NotUnderstood
        shape, found = locate_all(call, shape, range(len(s)) if axes is None else axes)
        sizes = dict(zip(found, s))
        shape = tuple(sizes.get(at, axis) for at, axis in enumerate(shape))
    return call.array(shape, to_inexact(call, x.dtype))


@op("jax.scipy.integrate.trapezoid")
def trapezoid(call: Call, y: Array, x: Array | None = None, dx: object = 1, axis: int = -1) -> Array:
    shape = y.shape if x is None or len(x.shape) == 1 else call.broadcast(y.shape, x.shape)
    before, size, after = locate(call, shape, axis)
    if x is not None and len(x.shape) == 1 and is_ranked(x.shape):
        call.broadcast((size - 1,), (x.shape[0] - 1,))
    return call.array(before + after, to_inexact(call, y.dtype))


@op("jax.scipy.ndimage.map_coordinates")
def map_coordinates(call: Call, input: Array, coordinates: Value, *others: object, **options: object) -> Array:
    items = call.items(coordinates)
    if exact(items) is not None:
        with_rank(call, input.shape, len(items))
    return input.like(call.broadcast(*(to_array(call, element_of(item)).shape for item in items)))


@op("jax.image.{resize,scale_and_translate}")
def resize(call: Call, image: Array, shape: Shape, *others: Value, **options: Value) -> Array:
    if is_ranked(shape):
        with_rank(call, image.shape, len(shape), "the image")
    # Nearest neighbours, and a resize to the same shape, keep integers.
    method = options.get("method", others[0] if others else None)
    interpolates = isinstance(method, Const) and method.value != "nearest" and shape != image.shape
    dtype = to_inexact(call, image.dtype)
    return call.array(shape, dtype if interpolates or call.short_name != "resize" else dtype | image.dtype)
