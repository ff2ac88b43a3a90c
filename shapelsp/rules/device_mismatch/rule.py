from shapelsp.rules.base import Rule

RULE = Rule(
    "device-mismatch",
    """\
One operand is on the CPU and another is not, which fails on an accelerator and passes every test on a CPU.

A tensor made with no `device` is on the CPU. `module.to` moves parameters, buffers and submodules, and leaves plain
attributes and the layers in a Python list behind. `tensor.to` gives a copy, so its result must be kept. NumPy reads only
tensors on the CPU.

The finding is an error if the code names the accelerator, and a warning if it picks the device as it runs. A CPU tensor
with no axes, CPU indices and `copy_` mix freely. Nothing is assumed about a parameter's device, and nothing is reported
in a function that has tested a device, or near `set_default_device`.

## Bad

```python
import torch

tokens = torch.randn(8, 16, device="cuda")
shifted = tokens + torch.arange(16)
```

## Good

```python
import torch

tokens = torch.randn(8, 16, device="cuda")
shifted = tokens + torch.arange(16, device=tokens.device)
```
""",
)
