"""Source separation by masking a spectrogram, with a mel loss."""
import torch
from jaxtyping import Complex, Float
from torch import Tensor, nn

N_FFT = 32
HOP = 8
N_MELS = 6


def stft(wave: Float[Tensor, "batch samples"]) -> Complex[Tensor, "batch freq frames"]:
    return torch.stft(wave, N_FFT, HOP, window=torch.hann_window(N_FFT), return_complex=True)  # mutant: return torch.stft(wave, N_FFT, HOP, window=torch.hann_window(HOP), return_complex=True)


def mel_filters():
    bins = torch.linspace(0, 1, N_FFT // 2 + 1)  # mutant: bins = torch.linspace(0, 1, N_FFT // 2)
    centres = torch.linspace(0, 1, N_MELS + 2)[1:-1]
    return (1 - N_MELS * (bins[None] - centres[:, None]).abs()).clamp(min=0)


def log_mel(wave: Float[Tensor, "batch samples"]) -> Float[Tensor, "batch 6 frames"]:
    power = stft(wave).abs() ** 2  # mutant: power = stft(wave) ** 2
    return torch.log1p(mel_filters() @ power)


class Separator(nn.Module):
    def __init__(self, n_src=2, hidden=20, bidirectional=True):
        super().__init__()
        self.n_src = n_src
        n_freq = N_FFT // 2 + 1
        self.norm = nn.BatchNorm1d(n_freq)
        self.rnn = nn.GRU(n_freq, hidden, num_layers=2, batch_first=True, bidirectional=bidirectional)
        self.to_mask = nn.Linear(hidden * (2 if bidirectional else 1), n_src * n_freq)  # mutant: self.to_mask = nn.Linear(hidden, n_src * n_freq)

    def forward(self, mix: Float[Tensor, "batch samples"]) -> Float[Tensor, "batch src samples"]:
        spec = stft(mix)
        b, f, n = spec.shape
        feats, _ = self.rnn(self.norm(spec.abs()).transpose(1, 2))
        masks = self.to_mask(feats).view(b, n, self.n_src, f).permute(0, 2, 3, 1).softmax(1)
        est = masks * spec.unsqueeze(1)  # mutant: est = masks * spec
        waves = torch.istft(est.flatten(0, 1), N_FFT, HOP, window=torch.hann_window(N_FFT), length=mix.shape[-1])  # mutant: waves = torch.istft(est.flatten(0, 1), N_FFT, HOP, window=torch.hann_window(N_FFT))
        return waves.unflatten(0, (b, self.n_src))


def si_snr(est: Float[Tensor, "*b samples"], ref: Float[Tensor, "*b samples"], eps: float = 1e-8) -> Float[Tensor, "*b"]:
    scale = (est * ref).sum(-1, keepdim=True) / (ref.pow(2).sum(-1, keepdim=True) + eps)  # mutant: scale = (est * ref).sum(-1) / (ref.pow(2).sum(-1) + eps)
    target = scale * ref
    return 10 * torch.log10(target.pow(2).sum(-1) / ((est - target).pow(2).sum(-1) + eps))


# --- proof ---
w = torch.randn(3, 101)
log_mel(w)
o = Separator()(w)
si_snr(o, o + 1)
