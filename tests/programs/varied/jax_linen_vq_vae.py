"""A VQ-VAE for channels-last images, in Flax linen."""
import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int


def nearest_code(z: Float[Array, "n d"], codebook: Float[Array, "k d"]) -> Int[Array, "n"]:
  z_sq = jnp.sum(z**2, axis=1, keepdims=True)  # mutant: z_sq = jnp.sum(z**2, axis=1)
  distances = z_sq - 2 * jnp.dot(z, codebook.T) + jnp.sum(codebook**2, axis=1)
  return jnp.argmin(distances, axis=1)  # mutant: return jnp.argmin(distances, axis=0)


class Quantizer(nn.Module):
  num_codes: int
  code_dim: int
  beta: float = 0.25

  @nn.compact
  def __call__(
      self, z: Float[Array, "b h w d"]
  ) -> tuple[Float[Array, "b h w d"], Int[Array, "b h w"], Float[Array, ""]]:
    codebook = self.param("codebook", nn.initializers.normal(), (self.num_codes, self.code_dim))  # mutant: codebook = self.param("codebook", nn.initializers.normal(), (self.code_dim, self.num_codes))
    codes = nearest_code(z.reshape(-1, self.code_dim), codebook).reshape(z.shape[:-1])
    z_q = jnp.take(codebook, codes, axis=0)  # mutant: z_q = jnp.take(codebook, codes)
    sg = jax.lax.stop_gradient
    loss = jnp.mean((z_q - sg(z)) ** 2) + self.beta * jnp.mean((sg(z_q) - z) ** 2)
    return z + sg(z_q - z), codes, loss


class VQVAE(nn.Module):
  features: int
  num_codes: int
  code_dim: int

  def setup(self):
    self.down = nn.Conv(self.features, (4, 4), strides=(2, 2))
    self.to_code = nn.Conv(self.code_dim, (1, 1))
    self.quantizer = Quantizer(self.num_codes, self.code_dim)
    self.up = nn.ConvTranspose(self.features, (4, 4), strides=(2, 2))  # mutant: self.up = nn.ConvTranspose(self.features, (4, 4))
    self.to_rgb = nn.Conv(3, (3, 3))  # mutant: self.to_rgb = nn.Conv(3, (3, 3), padding="VALID")

  def __call__(
      self, images: Float[Array, "b H W 3"]
  ) -> tuple[Float[Array, ""], Int[Array, "b H//2 W//2"]]:
    z = self.to_code(nn.relu(self.down(images)))
    z_q, codes, vq_loss = self.quantizer(z)
    recon = self.to_rgb(nn.relu(self.up(z_q)))
    return jnp.mean((recon - images) ** 2) + vq_loss, codes


def code_usage(codes: Int[Array, "b h w"], num_codes: int) -> Float[Array, "{num_codes}"]:
  hits = jax.nn.one_hot(codes, num_codes)
  return hits.mean(axis=(0, 1, 2))  # mutant: return hits.mean(axis=(0, 1))


# --- proof ---
(_, picked), _ = VQVAE(9, 11, 5).init_with_output(jax.random.key(0), jnp.ones((2, 8, 12, 3)))
code_usage(picked, 11)
