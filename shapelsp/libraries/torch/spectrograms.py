"""The short-time Fourier transform and its inverse."""

from __future__ import annotations

from shapelsp.infer.operations.coercion import NotUnderstood
from shapelsp.infer.operations.context import Call
from shapelsp.infer.operations.registry import op
from shapelsp.infer.values import Array, Value
from shapelsp.libraries.arrays.promotion import to_complex, to_real
from shapelsp.shapes.causes import Why
from shapelsp.shapes.dtypes import COMPLEX
from shapelsp.shapes.shape import is_ranked
from shapelsp.shapes.sizes import Size, floordiv


@op("{torch,torch.Tensor}.stft")
def stft(
    call: Call,
    x: Array,
    n_fft: Size,
    hop_length: Size | None = None,
    win_length: Size | None = None,
    window: Value | None = None,
    center: bool = True,
    pad_mode: object = None,
    normalized: object = None,
    onesided: bool | None = None,
    return_complex: bool | None = None,
) -> Array:
    if is_ranked(x.shape):
        call.ranked(x.shape, 1, 2)
    batch, (samples,) = call.trailing(x.shape, 1)
    _check_window(call, window, n_fft if win_length is None else win_length)
    if onesided is None:
        operands = [x, window] if isinstance(window, Array) else [x]
        onesided = not any(each.dtype.within(COMPLEX) for each in operands)
        if onesided and x.dtype.names & COMPLEX.names:
            raise NotUnderstood(Why.ARGUMENTS("the input of `stft` may be real or complex"))
    frames = floordiv(samples - (n_fft % 2 if center else n_fft), _hop(n_fft, hop_length)) + 1
    shape, dtype = (*batch, n_fft // 2 + 1 if onesided else n_fft, frames), to_complex(call, x.dtype)
    return call.array((*shape, 2), to_real(dtype)) if return_complex is False else call.array(shape, dtype)


@op("{torch,torch.Tensor}.istft")
def istft(
    call: Call,
    x: Array,
    n_fft: Size,
    hop_length: Size | None = None,
    win_length: Size | None = None,
    window: Value | None = None,
    center: bool = True,
    normalized: object = None,
    onesided: object = None,
    length: Size | None = None,
    return_complex: bool = False,
) -> Array:
    call.require_dtype(x, COMPLEX)
    if is_ranked(x.shape):
        call.ranked(x.shape, 2, 3)
    batch, (_, frames) = call.trailing(x.shape, 2)
    _check_window(call, window, n_fft if win_length is None else win_length)
    if length is None:
        length = _hop(n_fft, hop_length) * (frames - 1) + (n_fft % 2 if center else n_fft)
    return call.array((*batch, length), x.dtype & COMPLEX if return_complex else to_real(x.dtype & COMPLEX))


def _hop(n_fft: Size, hop_length: Size | None) -> Size:
    return n_fft // 4 if hop_length is None else hop_length


def _check_window(call: Call, window: Value | None, length: Size) -> None:
    if isinstance(window, Array):
        call.same_shape(window.shape, (length,))
