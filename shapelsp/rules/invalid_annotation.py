from shapelsp.rules.base import Rule

RULE = Rule(
    "invalid-annotation",
    """\
A jaxtyping annotation is malformed, or cannot mean what was intended.

Axes are separated by spaces, so commas are refused, and arithmetic is written without spaces: `"n+1"`. A string has at
most one `*name` or `...`. A scalar is `""`, whereas `"0"` is one axis of length zero.

## Bad

```python
from jaxtyping import Float
from torch import Tensor


def double(x: Float[Tensor, "batch, d"]) -> Tensor:
    return 2 * x
```

## Good

```python
from jaxtyping import Float
from torch import Tensor


def double(x: Float[Tensor, "batch d"]) -> Tensor:
    return 2 * x
```
""",
)
