from shapelsp.rules.base import Rule

RULE = Rule(
    "shape-mismatch",
    """\
The operands of an operation do not fit together.

This covers products, broadcasting, concatenation, reshapes, layers and every other operation whose inputs must agree,
and a subscript with too many indices or with an index out of bounds.

It is an error when the sizes can never be equal, such as `3` and `4`, or `d` and `4 * d`. It is a warning when they
are equal only by luck, such as two axes with different names: the code then passes any test in which those two sizes
happen to be the same.

## Bad

```python
from jaxtyping import Float
from torch import Tensor


def scores(q: Float[Tensor, "batch seq d"], k: Float[Tensor, "batch seq d"]) -> Float[Tensor, "batch seq seq"]:
    return q @ k
```

## Good

```python
from jaxtyping import Float
from torch import Tensor


def scores(q: Float[Tensor, "batch seq d"], k: Float[Tensor, "batch seq d"]) -> Float[Tensor, "batch seq seq"]:
    return q @ k.transpose(-2, -1)
```
""",
)
