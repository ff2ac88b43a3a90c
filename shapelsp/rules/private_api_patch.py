from shapelsp.libraries.checking.switches import PrivatePatch
from shapelsp.rules.hazards import hazard_rule

RULE = hazard_rule(
    "private-api-patch",
    PrivatePatch,
    """\
A private name of jaxtyping, beartype or typeguard is replaced.

The usual one is `jaxtyping._decorator._check_dataclass_annotations`, patched so that JAX can rebuild a checked
dataclass with leaves that are not arrays. It is gone since jaxtyping 0.3.0: reading it raises an `AttributeError`, and
assigning to it changes nothing. That is an error. Patching another private name is a warning, since any release may
do the same to it.

Switch the checks off for a while with `jaxtyping.config.update`, or see `runtime-check-on-pytree` for classes that need
no such workaround.

## Bad

```python
import dataclasses

import jaxtyping
import numpy as np
from beartype import beartype

jaxtyping._decorator._check_dataclass_annotations = lambda instance, typechecker: None


@jaxtyping.jaxtyped(typechecker=beartype)
@dataclasses.dataclass
class State:
    weights: jaxtyping.Float[np.ndarray, "n"]


State(object())
```

## Good

```python
import dataclasses

import jaxtyping
import numpy as np
from beartype import beartype


@jaxtyping.jaxtyped(typechecker=beartype)
@dataclasses.dataclass
class State:
    weights: jaxtyping.Float[np.ndarray, "n"]


jaxtyping.config.update("jaxtyping_disable", True)
try:
    State(object())
finally:
    jaxtyping.config.update("jaxtyping_disable", False)
```
""",
)
