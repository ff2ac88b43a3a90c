"""EEG features: epochs, band power, common spatial patterns and a ridge read-out."""
import numpy as np
from jaxtyping import Bool, Float, Int
from numpy import ndarray
from numpy.lib.stride_tricks import sliding_window_view

BANDS = {"theta": (4, 8), "alpha": (8, 13), "beta": (13, 30)}


def epoch(raw: Float[ndarray, "chan time"], onsets: Int[ndarray, " trials"], length: int) -> Float[ndarray, "trials chan {length}"]:
    index = onsets[:, None] + np.arange(length)
    cut = np.moveaxis(raw[:, index], 1, 0)  # mutant: cut = raw[:, index]
    return cut - cut[..., :5].mean(axis=-1, keepdims=True)


def welch(x, fs, nperseg=32):
    frames = sliding_window_view(x, nperseg, axis=-1)[..., :: nperseg // 2, :]
    power = np.abs(np.fft.rfft(frames * np.hanning(nperseg))) ** 2
    return np.fft.rfftfreq(nperseg, 1 / fs), power.mean(axis=-2)  # mutant: return np.fft.fftfreq(nperseg, 1 / fs), power.mean(axis=-2)


def band_power(epochs: Float[ndarray, "trials chan samples"], fs: float) -> Float[ndarray, "trials chan 3"]:
    freqs, psd = welch(epochs, fs)
    out = []
    for lo, hi in BANDS.values():
        out.append(psd[..., (freqs >= lo) & (freqs < hi)].sum(-1))  # mutant: out.append(psd[:, (freqs >= lo) & (freqs < hi)].sum(-1))
    return np.log(np.dstack(out))  # mutant: return np.log(np.array(out))


def csp(epochs: Float[ndarray, "trials chan samples"], left: Bool[ndarray, " trials"]) -> Float[ndarray, "2 chan"]:
    covs = epochs @ epochs.transpose(0, 2, 1)  # mutant: covs = epochs @ epochs.T
    a, b = covs[left].mean(0), covs[~left].mean(0)
    vals, vecs = np.linalg.eigh(a + b)
    white = (vecs / np.sqrt(vals)).T
    _, rot = np.linalg.eigh(white @ a @ white.T)
    return rot[:, [0, -1]].T @ white  # mutant: return rot[[0, -1]].T @ white


def ridge(features: Float[ndarray, "n p"], y: Float[ndarray, " n"], alpha: float = 1.0, intercept: bool = True) -> Float[ndarray, " n"]:
    X = np.c_[features, np.ones(len(y))] if intercept else features
    w = np.linalg.solve(X.T @ X + alpha * np.eye(X.shape[1]), X.T @ y)  # mutant: w = np.linalg.solve(X.T @ X + alpha * np.eye(features.shape[1]), X.T @ y)
    return X.dot(w)


# --- proof ---
ep = epoch(np.random.randn(5, 400), np.arange(7) * 20, 80)
csp(ep, np.arange(7) < 3)
ridge(band_power(ep, 64.0).reshape(7, -1), np.ones(7))
