from shapelsp.rules.base import Rule

RULE = Rule(
    "unused-ignore",
    """\
A `# shapelsp: ignore` comment suppresses nothing, or names a rule that does not exist.

A comment that has outlived its finding would hide the next real one. A comment for a rule that is switched off is not
reported. `shapelsp check --fix` removes a comment that is wholly unused.

## Bad

```python
from jaxtyping import Float
from torch import Tensor


def total(x: Float[Tensor, "batch seq"]) -> Float[Tensor, "batch"]:
    return x.sum(dim=1)  # shapelsp: ignore[invalid-axis]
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
