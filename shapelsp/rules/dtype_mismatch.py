from shapelsp.rules.base import Rule

RULE = Rule(
    "dtype-mismatch",
    """\
An array has a dtype that an annotation or an operation does not accept.

The dtypes are jaxtyping's: `Float` admits every floating-point type, `Int` the signed integers, `Num` every number but
not `Bool`, and `Shaped` everything.

## Bad

```python
from jaxtyping import Float, Int
from torch import Tensor


def predict(logits: Float[Tensor, "batch classes"]) -> Int[Tensor, "batch"]:
    return logits.amax(dim=-1)
```

## Good

```python
from jaxtyping import Float, Int
from torch import Tensor


def predict(logits: Float[Tensor, "batch classes"]) -> Int[Tensor, "batch"]:
    return logits.argmax(dim=-1)
```
""",
)
