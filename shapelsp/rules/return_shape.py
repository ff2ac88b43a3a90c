from shapelsp.rules.base import Rule

RULE = Rule(
    "return-shape",
    """\
A function returns a shape that contradicts its return annotation.

The finding is at the `return` statement, and the annotation is a related location. Either may be the one that is
wrong. If it is the annotation, `shapelsp check --fix --unsafe-fixes` rewrites it to the inferred shape. That fix is
unsafe because it hides the bug when the body is at fault.

## Bad

```python
from jaxtyping import Float
from torch import Tensor


def pool(x: Float[Tensor, "batch seq d"]) -> Float[Tensor, "batch d"]:
    return x.mean(dim=1, keepdim=True)
```

## Good

```python
from jaxtyping import Float
from torch import Tensor


def pool(x: Float[Tensor, "batch seq d"]) -> Float[Tensor, "batch d"]:
    return x.mean(dim=1)
```
""",
)
