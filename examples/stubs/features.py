"""`spectra` stands for a library that shapelsp does not know. `stubs/spectra.pyi` describes it."""

import spectra
from jaxtyping import Float
from torch import Tensor


def band_energy(audio: Float[Tensor, "batch samples"]) -> Float[Tensor, "batch 80"]:
    resampled = spectra.Resampler()(audio)
    return spectra.mel(resampled, bands=64).mean(-1)
