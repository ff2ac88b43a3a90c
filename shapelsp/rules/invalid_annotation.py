from shapelsp.rules.base import Rule

RULE = Rule(
    "invalid-annotation",
    """\
A jaxtyping annotation is malformed, or cannot mean what was intended.

Axes are separated by spaces, so commas are refused, and arithmetic is written without spaces: `"n+1"`. A string has at
most one `*name` or `...`. A scalar is `""`, whereas `"0"` is one axis of length zero. A dtype takes an array type
and one dim string, so `Float[Tensor]` raises; write `"..."` for any shape.

These are warnings, since they fail only once the function is called under a checker:

- a formula over an axis that no annotation binds, such as `"n+1"` where `n` is an int parameter and `"{n}+1"` is meant;
- a name in braces that is not a parameter;
- `?n` outside a `PyTree` with a structure name;
- `^`, which is exclusive or; a power is `**`.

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
