from shapelsp.libraries.torch.compiler.events import GraphBreak
from shapelsp.rules.hazards import hazard_rule

RULE = hazard_rule(
    "graph-break",
    GraphBreak,
    """\
Compiled code makes a call that Dynamo cannot trace.

Among them are `print`, logging, `warnings.warn`, clocks, files, most of `random` and `np.random`, `torch.manual_seed`,
`.backward()`, `deepcopy` of a tensor, building a layer with parameters, and calling an `nn.LSTM`. The graph ends there,
which is a warning; inside a loop, the whole function then runs uncompiled. Under `fullgraph=True` it is an error, and
so is a call to a function under `torch.compiler.disable`.

Move the call out of the compiled code, or guard it with `torch.compiler.is_compiling()`. Nothing is reported in an
exception handler, on the way to a `raise`, or behind a `debug` or `verbose` flag that is not known to be set, nor is a
warning that is issued only under a condition.

## Bad

```python
import torch


@torch.compile(backend="eager", fullgraph=True)
def activate(x):
    print("activating", x.shape)
    return x.relu()


activate(torch.ones(3))
```

## Good

```python
import torch


@torch.compile(backend="eager", fullgraph=True)
def activate(x):
    if not torch.compiler.is_compiling():
        print("activating", x.shape)
    return x.relu()


activate(torch.ones(3))
```
""",
)
