from shapelsp.rules.base import Rule

RULE = Rule(
    "invalid-pattern",
    """\
An einsum or einops pattern is malformed, or does not describe its operands.

The pattern's own syntax is checked even when nothing is known about the arrays.

## Bad

```python
from einops import rearrange
from jaxtyping import Float
from torch import Tensor


def merge_heads(x: Float[Tensor, "batch heads seq d"]) -> Tensor:
    return rearrange(x, "b h s d -> b s d")
```

## Good

```python
from einops import rearrange
from jaxtyping import Float
from torch import Tensor


def merge_heads(x: Float[Tensor, "batch heads seq d"]) -> Tensor:
    return rearrange(x, "b h s d -> b s (h d)")
```
""",
)
