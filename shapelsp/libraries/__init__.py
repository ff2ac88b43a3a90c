"""What Python and the array libraries do. Importing this package registers every module in it with `infer/`."""

import importlib
import pkgutil

from shapelsp.infer.operations.registry import PACKAGES

# The packages whose source is never read, since they are described here, and the arrays that each works with.
PACKAGES.update(
    torch="torch",
    jax="jax",
    numpy="numpy",
    equinox="jax",
    flax="jax",
    optax="jax",
    chex=None,
    einops=None,
    einx=None,
    scipy=None,
    triton=None,
    jaxtyping=None,
    beartype=None,
    typeguard=None,
    typing_extensions=None,
)

for _module in pkgutil.walk_packages(__path__, f"{__name__}."):
    importlib.import_module(_module.name)
