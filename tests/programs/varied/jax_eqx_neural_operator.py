"""A one-dimensional Fourier neural operator in Equinox."""
import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array, Complex, Float, PRNGKeyArray


class SpectralConv(eqx.Module):
    real: Float[Array, "c_out c_in modes"]
    imag: Float[Array, "c_out c_in modes"]
    modes: int = eqx.field(static=True)

    def __init__(self, c_in: int, c_out: int, modes: int, *, key: PRNGKeyArray):
        self.real, self.imag = jax.random.normal(key, (2, c_out, c_in, modes)) / (c_in * c_out)
        self.modes = modes

    def mix(self, low: Complex[Array, "c_in modes"]) -> Complex[Array, "c_out modes"]:
        return jnp.einsum("oim,im->om", self.real + 1j * self.imag, low)

    def __call__(self, v: Float[Array, "c_in grid"]) -> Float[Array, "c_out grid"]:
        spectrum = jnp.fft.rfft(v)
        mixed = self.mix(spectrum[:, : self.modes])  # mutant: mixed = self.mix(spectrum[: self.modes])
        return jnp.fft.irfft(mixed, n=v.shape[-1])  # mutant: return jnp.fft.irfft(mixed)


class FNO(eqx.Module):
    lift: eqx.nn.Conv1d
    spectral: list[SpectralConv]
    bypass: list[eqx.nn.Conv1d]
    project: eqx.nn.Linear

    def __init__(self, fields: int, targets: int, width: int, modes: int, depth: int, *, key: PRNGKeyArray):
        k1, k2, k3, k4 = jax.random.split(key, 4)
        self.lift = eqx.nn.Conv1d(fields + 1, width, 1, key=k1)  # mutant: self.lift = eqx.nn.Conv1d(fields, width, 1, key=k1)
        self.spectral = [SpectralConv(width, width, modes, key=k) for k in jax.random.split(k2, depth)]
        self.bypass = [eqx.nn.Conv1d(width, width, 3, padding=1, key=k) for k in jax.random.split(k3, depth)]  # mutant: self.bypass = [eqx.nn.Conv1d(width, width, 3, key=k) for k in jax.random.split(k3, depth)]
        self.project = eqx.nn.Linear(width, targets, key=k4)

    def __call__(self, u: Float[Array, "fields grid"]) -> Float[Array, "targets grid"]:
        mesh = jnp.linspace(0.0, 1.0, u.shape[1])
        v = self.lift(jnp.concatenate([u, mesh[None]]))  # mutant: v = self.lift(jnp.concatenate([u, mesh]))
        for spectral, bypass in zip(self.spectral, self.bypass):
            v = jax.nn.gelu(spectral(v) + bypass(v))
        return jax.vmap(self.project, in_axes=1, out_axes=1)(v)  # mutant: return jax.vmap(self.project)(v)


@eqx.filter_jit
def relative_l2(
    model: FNO, inputs: Float[Array, "batch fields grid"], truth: Float[Array, "batch targets grid"]
) -> Float[Array, " batch"]:
    residual = jax.vmap(model)(inputs) - truth  # mutant: residual = model(inputs) - truth
    return jnp.sqrt(jnp.sum(residual**2, axis=(1, 2)) / jnp.sum(truth**2, axis=(1, 2)))


# --- proof ---
fno = FNO(2, 4, 7, 5, 2, key=jax.random.key(0))
relative_l2(fno, jnp.ones((6, 2, 18)), jnp.ones((6, 4, 18)))
