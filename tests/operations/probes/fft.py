from support.oracle import probes

SHAPES = {"x": "a b c", "v": "a", "z": "complex64: a b", "i": "int32: a b", "w": "n 8*a", "f": "complex64: n 5 a"}

PROBES = [
    *probes(
        "{torch|np|jnp}.fft.{fft|ifft|rfft|irfft|hfft|ihfft|fftshift|ifftshift}(x)",
        "{torch|np|jnp}.fft.{fft|ifft|rfft|irfft}{2|n}(x)",
        "{torch|np|jnp}.fft.{fft(i, 6, 0)|rfft(x, 7, 1)|irfft(z, 7)|rfft(z)|fft(x, 0)|fft(x, None, 3)|fft2(v)}",
        "{torch|np|jnp}.fft.{fftn|rfftn|irfftn}(x, {(4, 6), (2, 0)|(4, 6), (0,)})",
        "{torch|np|jnp}.fft.{fftfreq|rfftfreq}(v.shape[0])",
        "torch.fft.{hfft|ihfft}{2|n}(x, s=(-1, 6))",
        "torch.stft(w, {8|7, 2, center=False|8, 2, 4, torch.ones(4), onesided=False}, return_complex=True)",
        "torch.istft(f, 8{|, 4, length=6})",
        **SHAPES,
        refusals=False,
    ),
    *probes("w.stft(8, return_complex=False)", "f.istft(8)", lib="torch", refusals=False, **SHAPES),
]
