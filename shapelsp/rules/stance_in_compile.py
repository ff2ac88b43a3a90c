from shapelsp.libraries.torch.compiler.events import StanceInRegion
from shapelsp.rules.hazards import hazard_rule

RULE = hazard_rule(
    "stance-in-compile",
    StanceInRegion,
    """\
`torch.compiler.set_stance` is reached from compiled code, where it is forbidden.

A stance says what compiled functions do when they are called, so it can be set only outside them. As a call, a `with`
block or a decorator that tracing runs into, it raises an `AssertionError`.

Set the stance in the eager caller, or above `@torch.compile`. To leave one function out of a graph, decorate it with
`@torch.compiler.disable`.

## Bad

```python
import torch


@torch.compile(backend="eager")
def step(x):
    with torch.compiler.set_stance("force_eager"):
        return x.sin()


step(torch.ones(3))
```

## Good

```python
import torch


@torch.compile(backend="eager")
def step(x):
    return x.sin()


with torch.compiler.set_stance("force_eager"):
    step(torch.ones(3))
```
""",
)
