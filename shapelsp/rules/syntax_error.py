from shapelsp.rules.base import Rule

RULE = Rule(
    "syntax-error",
    """\
A file cannot be opened, decoded or parsed.

The file gives this one finding, what it defines is unknown to its importers, and all other files are still checked.
Syntax that is newer than the Python running shapelsp is not an error. `--select` leaves this rule on: to switch it
off, ignore it by name, or exclude the file.

## Bad

```python
import torch


def ones(n: int)
    return torch.ones(n)
```

## Good

```python
import torch


def ones(n: int):
    return torch.ones(n)
```
""",
)
