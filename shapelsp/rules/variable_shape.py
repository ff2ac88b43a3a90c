from shapelsp.rules.base import Rule

RULE = Rule(
    "variable-shape",
    """\
A value is assigned to a variable or field whose annotation gives another shape.

Python never evaluates the annotation of a local variable, so no runtime checker sees it. shapelsp does, which makes
such an annotation a free assertion in the middle of a long function.

## Bad

```python
from jaxtyping import Float
from torch import Tensor


def center(x: Float[Tensor, "batch d"]) -> Float[Tensor, "batch d"]:
    mean: Float[Tensor, "batch d"] = x.mean(dim=0)
    return x - mean
```

## Good

```python
from jaxtyping import Float
from torch import Tensor


def center(x: Float[Tensor, "batch d"]) -> Float[Tensor, "batch d"]:
    mean: Float[Tensor, "d"] = x.mean(dim=0)
    return x - mean
```
""",
)
