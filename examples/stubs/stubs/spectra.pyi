from jaxtyping import Float
from torch import Tensor

def mel(audio: Float[Tensor, "*batch samples"], bands: int) -> Float[Tensor, "*batch {bands} frames"]: ...

class Resampler:
    def __call__(self, audio: Float[Tensor, "*batch samples"]) -> Float[Tensor, "*batch resampled"]: ...
