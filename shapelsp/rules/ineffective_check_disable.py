from shapelsp.libraries.checking.switches import IneffectiveDisable
from shapelsp.rules.hazards import hazard_rule

RULE = hazard_rule(
    "ineffective-check-disable",
    IneffectiveDisable,
    """\
Code that means to switch jaxtyping's checks off, or on again, does not.

jaxtyping reads `JAXTYPING_DISABLE` once, when it is imported, so setting the variable later changes nothing. The switch
reaches only `jaxtyped`: a bare `@beartype` goes on checking. And a function that turns the switch on and then restores
it outside a `finally` leaves all checks off after an exception.

Set the variable before the first import, or call `jaxtyping.config.update("jaxtyping_disable", True)` at any time.

## Bad

```python
import os

import numpy as np
from beartype import beartype
from jaxtyping import Float, jaxtyped

os.environ["JAXTYPING_DISABLE"] = "1"


@jaxtyped(typechecker=beartype)
def total(x: Float[np.ndarray, "n"]):
    return x.sum()


list(map(total, [np.loadtxt(["1 2", "3 4"])]))
```

## Good

```python
import numpy as np
from beartype import beartype
from jaxtyping import Float, config, jaxtyped

config.update("jaxtyping_disable", True)


@jaxtyped(typechecker=beartype)
def total(x: Float[np.ndarray, "n"]):
    return x.sum()


list(map(total, [np.loadtxt(["1 2", "3 4"])]))
```
""",
)
