from shapelsp.libraries.torch.compiler.events import ControlMisuse
from shapelsp.rules.hazards import hazard_rule

RULE = hazard_rule(
    "compile-control-misuse",
    ControlMisuse,
    """\
One of `torch.compile`'s controls is used where it raises, or where it does nothing.

Errors: `torch.compiler.disable` as a context manager; a stance name that does not exist; `mark_dynamic` or a
`forbid_in_graph` function inside compiled code; a `torch.cond` whose branch returns its input, or whose branches give
different dtypes.

Warnings: `disable` on eager code, where it is expected to stop the compiled functions that are called inside; a
result of `torch.compile` that is discarded; `torch.compile(model).other()` and `model.forward(x)` after
`model.compile()`, which both run uncompiled.

`disable` keeps one function out of its caller's graph. `set_stance("force_eager")` runs compiled functions eagerly.

## Bad

```python
import torch

model = torch.compile(torch.nn.Linear(3, 1), backend="eager")

with torch.compiler.disable():
    model(torch.ones(3))
```

## Good

```python
import torch

model = torch.compile(torch.nn.Linear(3, 1), backend="eager")

with torch.compiler.set_stance("force_eager"):
    model(torch.ones(3))
```
""",
)
