from shapelsp.rules.base import Rule

RULE = Rule(
    "argument-shape",
    """\
An argument does not have the shape that the parameter's annotation asks for.

As in jaxtyping, an axis name stands for one size throughout a call, so arguments that each look right can still
disagree with each other. The finding is at the call, and the parameter is a related location.

## Bad

```python
from jaxtyping import Float
from torch import Tensor


def project(x: Float[Tensor, "n d"], weight: Float[Tensor, "d out"]) -> Float[Tensor, "n out"]:
    return x @ weight


def classify(x: Float[Tensor, "batch 64"], weight: Float[Tensor, "10 64"]) -> Tensor:
    return project(x, weight)
```

## Good

```python
from jaxtyping import Float
from torch import Tensor


def project(x: Float[Tensor, "n d"], weight: Float[Tensor, "d out"]) -> Float[Tensor, "n out"]:
    return x @ weight


def classify(x: Float[Tensor, "batch 64"], weight: Float[Tensor, "10 64"]) -> Tensor:
    return project(x, weight.T)
```
""",
)
