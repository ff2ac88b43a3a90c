"""Audio-visual fusion with a layout flag, missing modalities and a choice of fusion."""
from enum import Enum

import torch
import torch.nn.functional as F
from einops import rearrange
from jaxtyping import Float
from torch import Tensor, nn


class Fusion(Enum):
    SUM = "sum"
    CONCAT = "concat"
    OUTER = "outer"


class AudioVisual(nn.Module):
    def __init__(self, mels: int, video_dim: int, audio_dim: int, classes: int, fusion: Fusion, per_frame: bool = True):
        super().__init__()
        self.fusion, self.per_frame = fusion, per_frame
        conv = nn.Conv2d if per_frame else nn.Conv3d
        self.video = conv(3, video_dim, 3, padding=1)
        self.audio = nn.Conv1d(mels, audio_dim, 3, stride=2)  # mutant: self.audio = nn.Conv1d(audio_dim, mels, 3, stride=2)
        self.silence = nn.Parameter(torch.zeros(audio_dim))  # mutant: self.silence = nn.Parameter(torch.zeros(mels))
        if fusion is Fusion.SUM:
            fused = video_dim
        elif fusion is Fusion.CONCAT:
            fused = video_dim + audio_dim
        else:
            fused = video_dim * audio_dim  # mutant: fused = video_dim + audio_dim
        self.head = nn.Linear(fused, classes)

    def frames(self, clip: Float[Tensor, "b t 3 h w"]) -> Float[Tensor, "b t d"]:
        b, t = clip.shape[:2]
        x = clip.flatten(0, 1) if self.per_frame else clip.transpose(1, 2)  # mutant: x = clip.flatten(0, 1) if self.per_frame else clip
        x = self.video(x).mean((-2, -1))
        if x.ndim == 2:
            return rearrange(x, "(b t) d -> b t d", b=b)  # mutant: return rearrange(x, "(b t) d -> b t d", b=t)
        return x.transpose(1, 2)

    def forward(self, clip: Float[Tensor, "b t 3 h w"], sound: Float[Tensor, "b mels s"] | None = None) -> Float[Tensor, "b t classes"]:
        v = self.frames(clip)
        has_sound = sound is not None
        a = self.audio(sound) if has_sound else self.silence
        if has_sound:
            if a.size(-1) != v.size(1):
                a = F.interpolate(a, size=v.size(1), mode="linear")  # mutant: a = F.interpolate(a, size=v.size(2), mode="linear")
            a = a.mT
        else:
            a = a.expand(*v.shape[:2], -1)
        match self.fusion:
            case Fusion.SUM:
                z = v + a
            case Fusion.CONCAT:
                z = torch.cat([v, a], -1)  # mutant: z = torch.cat([v, a], 1)
            case _:
                z = (v[..., None] * a[..., None, :]).flatten(-2)
        return self.head(z)


# --- proof ---
_c = torch.rand(2, 4, 3, 5, 6)
AudioVisual(7, 8, 8, 10, Fusion.SUM)(_c)
AudioVisual(7, 8, 9, 10, Fusion.CONCAT, False)(_c, torch.rand(2, 7, 23))
AudioVisual(7, 8, 9, 10, Fusion.OUTER)(_c)
