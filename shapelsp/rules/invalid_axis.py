from shapelsp.rules.base import Rule

RULE = Rule(
    "invalid-axis",
    """\
An operation names an axis that the array does not have.

This covers an axis out of range, an axis named twice and a permutation of the wrong length. A subscript with too many
indices is a `shape-mismatch`.

## Bad

```python
from jaxtyping import Float
from torch import Tensor


def total(x: Float[Tensor, "batch seq"]) -> Float[Tensor, "batch"]:
    return x.sum(dim=2)
```

## Good

```python
from jaxtyping import Float
from torch import Tensor


def total(x: Float[Tensor, "batch seq"]) -> Float[Tensor, "batch"]:
    return x.sum(dim=1)
```
""",
)
