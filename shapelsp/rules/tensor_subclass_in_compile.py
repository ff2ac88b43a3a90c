from shapelsp.libraries.torch.compiler.events import HostileSubclass
from shapelsp.rules.hazards import hazard_rule

RULE = hazard_rule(
    "tensor-subclass-in-compile",
    HostileSubclass,
    """\
An instance of a `torch.Tensor` subclass that Dynamo mishandles reaches compiled code.

Dynamo compares and hashes the class of each tensor. A metaclass whose `__eq__` reads an attribute of the other class
without testing its kind, or that has `__eq__` but no `__hash__`, crashes it with an `InternalTorchDynamoError`. A
method that overrides one of `Tensor` and changes what `super()` gives is applied twice. A `__torch_dispatch__` wrapper
without `__tensor_flatten__` breaks the graph. Other subclasses are fine, and so are these until an instance gets there.

The finding is on the method to change, and the related locations show how the instance arrives.

## Bad

```python
import torch


class Named(type(torch.Tensor)):
    def __eq__(cls, other):
        return cls.axes == other.axes

    __hash__ = type.__hash__


class Image(torch.Tensor, metaclass=Named):
    axes = ("height", "width")


brighten = torch.compile(lambda image: image * 2, backend="eager")
brighten(torch.ones(2, 2).as_subclass(Image))
```

## Good

```python
import torch


class Named(type(torch.Tensor)):
    def __eq__(cls, other):
        if not isinstance(other, Named):
            return NotImplemented
        return cls.axes == other.axes

    __hash__ = type.__hash__


class Image(torch.Tensor, metaclass=Named):
    axes = ("height", "width")


brighten = torch.compile(lambda image: image * 2, backend="eager")
brighten(torch.ones(2, 2).as_subclass(Image))
```
""",
)
