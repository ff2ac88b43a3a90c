from __future__ import annotations

import ast

from shapelsp.infer.scene import Scene, on_call, on_operation, on_with, watch
from shapelsp.infer.values import Arguments, Array, External, Function, Place, Tuple, Value, key_of, leaves
from shapelsp.libraries.releases import Since
from shapelsp.libraries.torch.compiler.compiling import Compiled, on_bypass, on_compiled_call, on_discard_compiled
from shapelsp.libraries.torch.compiler.conditionals import on_cond
from shapelsp.libraries.torch.compiler.controls import DISABLE, Disabled, Disabler, Forbidden, StopsTracing, on_disable
from shapelsp.libraries.torch.compiler.flags import is_marked
from shapelsp.libraries.torch.compiler.modes import compiling
from shapelsp.libraries.torch.modules import MODULE
from shapelsp.libraries.tracing.probing import generic_arguments
from shapelsp.libraries.tracing.wrappers import target_of
from shapelsp.project.settings import unknown_name
from shapelsp.rules.base import Rule
from shapelsp.rules.evidence.chain import report_traced
from shapelsp.rules.evidence.torch import report_compiled
from shapelsp.syntax import signatures
from shapelsp.syntax.spans import Label

RULE = Rule(
    "compile-control-misuse",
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

_STANCES = (
    "default",
    "force_eager",
    "eager_on_recompile",
    "fail_on_recompile",
    "eager_then_compile",
    "aot_eager_then_compile",
)
_EAGER_ONLY = ("mark_dynamic", "maybe_mark_dynamic", "mark_unbacked", "mark_static_address")
_VIEWS = frozenset("view view_as t transpose permute squeeze unsqueeze expand expand_as detach".split())


class _Started(list[Place]):
    """The calls that started a compiled function."""


@watch(RULE, on_disable)
def _disabled(scene: Scene, disabled: Disabled) -> None:
    """Where no region calls a disabled function, it can only be meant to stop the compiled functions that it calls."""
    module = scene.frame.namespace

    def check() -> None:
        target = None if scene.node in scene.state(StopsTracing) else target_of(scene, disabled)
        # A method may be reached from a region that another file starts.
        if target is None or _is_part_of_module(scene, target.function):
            return
        started = scene.state(_Started)
        started.clear()
        scene.probe(module, disabled, lambda: generic_arguments(scene, target), heard=False)
        if started:
            message = "`disable` does not reach a compiled function that is called inside: that is still compiled"
            related = [Label(started[0].span, "a compiled function is called here")]
            scene.report(
                scene.hazard(message, _to_run_eagerly(scene), at=disabled.site.span, fails=False, related=related)
            )

    if not scene.regions:
        scene.later(lambda: scene.later(check))  # after the probes of all compiled functions


@watch(RULE, on_bypass)
def _report_bypass(scene: Scene, method: str) -> None:
    if method == "forward":
        message, cure = (
            "calling `forward` directly bypasses `compile()`, so it runs uncompiled",
            "call the module itself",
        )
    else:
        message = f"compiling a module covers only its `forward`, so `{method}` runs uncompiled"
        cure = f"compile the method: `torch.compile(model.{method})`"
    report_traced(scene, message, cure, fails=False)


@watch(RULE, on_discard_compiled)
def _report_discarded(scene: Scene, compiled: Compiled) -> None:
    cure = "keep the result and call that" + ", or use `module.compile()`" * bool(compiled.family)
    report_traced(scene, "the result of `torch.compile` is discarded, so nothing is compiled", cure, fails=False)


@watch(RULE, on_operation, names=("torch.compiler.set_stance",))
def _report_stance(scene: Scene, arguments: Arguments) -> None:
    if not Since.STANCES_EXIST.holds(scene):
        return report_traced(scene, "`set_stance` does not exist before torch 2.6", "upgrade torch")
    for name in (key_of(leaf) for stance in arguments.values[:1] for leaf in leaves(scene.narrowed(stance))):
        if isinstance(name, str) and name not in _STANCES:
            message = "the next compiled call raises on this " + unknown_name("stance", name, _STANCES)
            report_traced(scene, message, f"the stances are {', '.join(_STANCES)}")


@watch(RULE, on_cond)
def _report_branches(scene: Scene, branches: list[Value], results: list[Value]) -> None:
    for branch in branches if Since.COND_REFUSES_ALIASES.holds(scene) else ():
        if isinstance(branch, Function) and (name := _returned_input(branch)) is not None:
            message = f"the branch `{branch.name}` returns its input `{name}` or a view of it, which `cond` refuses"
            report_traced(scene, message, "return a copy, with `.clone()`")
    for yes, no in zip(*(each.items if isinstance(each, Tuple) else (each,) for each in results)):
        if isinstance(yes, Array) and isinstance(no, Array) and yes.dtype.outside(no.dtype):
            message = f"the branches of `cond` must give one dtype, not {yes.dtype} and {no.dtype}"
            report_traced(scene, message, "convert one of them with `.to(dtype)`")


def _to_run_eagerly(scene: Scene) -> str:
    if Since.STANCES_EXIST.holds(scene):
        return 'to run compiled functions eagerly, use `torch.compiler.set_stance("force_eager")` around the call'
    return "to run a compiled function eagerly, keep the original and call that"


def _is_part_of_module(scene: Scene, method: Function) -> bool:
    return method.owner is not None and MODULE in scene.ancestry(method.owner).external


@watch(RULE, on_compiled_call)
def _note_start(scene: Scene, compiled: Compiled, arguments: Arguments) -> None:
    # Flex attention must be compiled, and is often kept out of the surrounding graph on purpose.
    if not isinstance(compiled.function, External):
        scene.state(_Started).append(scene.place)


@watch(RULE, on_with)
def _report_disable_as_block(scene: Scene, manager: Value) -> None:
    if isinstance(manager, Disabler) or (isinstance(manager, External) and manager.name == DISABLE):
        cure = f"use it as a decorator on a function; {_to_run_eagerly(scene)}, outside any compiled code"
        report_traced(scene, "`torch.compiler.disable` is no context manager, and raises here", cure)


@watch(RULE, on_call, traced="torch")
def _report_forbidden(scene: Scene, callee: Value, arguments: Arguments) -> None:
    if compiling(scene) and isinstance(callee, Forbidden | Function):
        if isinstance(callee, Forbidden) or is_marked(scene, callee, "forbid_in_graph"):
            message = "tracing reaches a function marked `forbid_in_graph`, and raises an `AssertionError`"
            report_compiled(scene, scene.hazard(message, "call it outside the compiled code"))


@watch(RULE, on_operation, names=("torch.compiler.", "torch._dynamo."))
def _report_eager_only(scene: Scene, arguments: Arguments) -> None:
    if scene.name == "torch.compiler.forbid_in_graph":
        report_traced(scene, "`torch.compiler` has no `forbid_in_graph`", "use `torch._dynamo.forbid_in_graph`")
    elif scene.name.startswith("torch._dynamo.") and scene.short_name in _EAGER_ONLY and compiling(scene):
        message = f"`{scene.short_name}` raises an `AssertionError` inside compiled code"
        report_compiled(scene, scene.hazard(message, "mark the tensor before the compiled call"))


def _returned_input(branch: Function) -> str | None:
    node = branch.node
    rebound = {each.id for each in ast.walk(node) if isinstance(each, ast.Name) and isinstance(each.ctx, ast.Store)}
    inputs = {parameter.arg for parameter in signatures.parameters(node)} - rebound
    returned = node.body if isinstance(node, ast.Lambda) else getattr(node.body[-1], "value", None)
    for each in returned.elts if isinstance(returned, ast.Tuple) else [returned]:
        while isinstance(each, ast.Call) and isinstance(each.func, ast.Attribute) and each.func.attr in _VIEWS:
            each = each.func.value
        if isinstance(each, ast.Name) and each.id in inputs:
            return each.id
    return None
