from shapelsp.rules.faults import fault_rule

RULE = fault_rule(
    "silent-broadcast",
    """\
An `(n, 1)` array meets an `(n,)` array, and the result spreads to `(n, n)` on its way into a loss or a reduction.

Nothing fails at run time: every prediction is compared with every target, and the model trains on the wrong number.
The rule is silent where you inserted the axis yourself, as in `x[:, None] - x`, or declared the shape of the result.

## Bad

```python
from jaxtyping import Float
from torch import Tensor


def loss(prediction: Float[Tensor, "n 1"], target: Float[Tensor, "n"]) -> Float[Tensor, ""]:
    return ((prediction - target) ** 2).mean()
```

## Good

```python
from jaxtyping import Float
from torch import Tensor


def loss(prediction: Float[Tensor, "n 1"], target: Float[Tensor, "n"]) -> Float[Tensor, ""]:
    return ((prediction.squeeze(-1) - target) ** 2).mean()
```
""",
)
