"""A vector-quantised autoencoder in linen, with setup methods and a struct config."""
import jax
import jax.numpy as jnp
from flax import linen as nn
from flax import struct
from jaxtyping import Array, Float, Int


@struct.dataclass
class Config:
    channels: int = 3
    hidden: int = 10
    code_dim: int = 6
    num_codes: int = 13


class Quantizer(nn.Module):
    cfg: Config

    def setup(self):
        self.codebook = self.param("codebook", nn.initializers.normal(), (self.cfg.num_codes, self.cfg.code_dim))  # mutant: self.codebook = self.param("codebook", nn.initializers.normal(), (self.cfg.code_dim, self.cfg.num_codes))

    def __call__(self, z: Float[Array, "*b d"]) -> tuple[Float[Array, "*b d"], Int[Array, "*b"]]:
        flat = z.reshape(-1, z.shape[-1])
        dist = jnp.sum(flat**2, 1, keepdims=True) - 2 * flat @ self.codebook.T + jnp.sum(self.codebook**2, 1)  # mutant: dist = jnp.sum(flat**2, 1) - 2 * flat @ self.codebook.T + jnp.sum(self.codebook**2, 1)
        ids = jnp.argmin(dist, axis=1).reshape(z.shape[:-1])
        picked = jnp.take(self.codebook, ids, axis=0)  # mutant: picked = jnp.take(self.codebook, ids)
        return z + jax.lax.stop_gradient(picked - z), ids


class VQVAE(nn.Module):
    cfg: Config

    def setup(self):
        c = self.cfg
        self.encoder = nn.Sequential([nn.Conv(c.hidden, (4, 4), strides=2), nn.relu, nn.Conv(c.code_dim, (1, 1))])  # mutant: self.encoder = nn.Sequential([nn.Conv(c.hidden, (4, 4), strides=2), nn.relu, nn.Conv(c.hidden, (1, 1))])
        self.quantizer = Quantizer(c)
        self.up = nn.ConvTranspose(c.hidden, (4, 4), strides=(2, 2))  # mutant: self.up = nn.ConvTranspose(c.hidden, (4, 4))
        self.to_rgb = nn.Dense(c.channels)

    def __call__(self, x: Float[Array, "n h w c"]) -> tuple[Float[Array, "n h w c"], Int[Array, "n h//2 w//2"]]:
        q, ids = self.quantizer(self.encoder(x))
        return self.to_rgb(nn.relu(self.up(q))), ids


def report(cfg: Config, key, images: Float[Array, "n h w c"]) -> tuple[Float[Array, " n"], Float[Array, " {cfg.num_codes}"]]:
    model = VQVAE(cfg)
    params = model.init(key, images[:1])["params"]  # mutant: params = model.init(key, images[0])["params"]
    recon, ids = model.apply({"params": params}, images)
    usage = jnp.bincount(ids.ravel(), length=cfg.num_codes) / ids.size  # mutant: usage = jnp.bincount(ids, length=cfg.num_codes) / ids.size
    return jnp.square(recon - images).mean((1, 2, 3)), usage  # mutant: return jnp.square(recon - images).mean((1, 2)), usage


# --- proof ---
jax.eval_shape(lambda: report(Config(), jax.random.key(0), jnp.ones((5, 8, 14, 3))))
