from __future__ import annotations

from shapelsp.infer.scene import Scene, on_call, on_operation, watch
from shapelsp.infer.values import Arguments, Place, Value
from shapelsp.libraries.torch.compiler.compiling import Compiled
from shapelsp.libraries.torch.compiler.controls import Stance
from shapelsp.libraries.torch.compiler.modes import compiling
from shapelsp.rules.base import Rule
from shapelsp.rules.evidence.torch import report_compiled

RULE = Rule(
    "stance-in-compile",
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


@watch(RULE, on_operation, traced=True, names=("torch.compiler.set_stance",))
def _set(scene: Scene, arguments: Arguments) -> None:
    _report(scene, scene.place)


@watch(RULE, on_call, traced=True)
def _called(scene: Scene, callee: Value, arguments: Arguments) -> None:
    if isinstance(callee, Stance) and callee.decorates and not isinstance(callee.function, Compiled):
        _report(scene, callee.site)


def _report(scene: Scene, site: Place) -> None:
    if compiling(scene):
        message = "`set_stance` is forbidden inside compiled code, and raises an `AssertionError`"
        cure = "set the stance in the eager caller; to leave one function uncompiled, use `@torch.compiler.disable`"
        report_compiled(scene, scene.hazard(message, cure, at=site.span))
