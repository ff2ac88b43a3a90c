from __future__ import annotations

import ast
import re

from shapelsp.infer.scene import Scene, on_call, on_operation, on_store_attribute, watch
from shapelsp.infer.values import Arguments, Const, External, Unknown, Value, guesses
from shapelsp.libraries.checkers import CONFIGS
from shapelsp.libraries.releases import Since
from shapelsp.rules.base import Rule
from shapelsp.rules.evidence.checker_switch import SWITCH_AT_RUN_TIME
from shapelsp.syntax.source import Located

RULE = Rule(
    "private-api-patch",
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

_REMOVED = "_check_dataclass_annotations"
_PRIVATE = re.compile(r"(jaxtyping|beartype|typeguard)(\.\w+)*\._(?!_)\w+(\.\w+)*")


@watch(RULE, on_store_attribute)
def _assigned(scene: Scene, target: Value, name: str, value: Value) -> None:
    if isinstance(target, External):
        _report_patch(scene, f"{target.name}.{name}")


@watch(RULE, on_operation, names=("unittest.", "mock."))
def _mocked(scene: Scene, arguments: Arguments) -> None:
    if scene.name.endswith(("mock.patch", "mock.patch.object")):
        _report_patch(scene, _patched_name(arguments), raises=True)


@watch(RULE, on_call)
def _patched_by_fixture(scene: Scene, callee: Value, arguments: Arguments) -> None:
    if isinstance(callee, Unknown) and guesses.is_patching_fixture(callee.name or ""):
        _report_patch(scene, _patched_name(arguments), raises=True)


def _patched_name(arguments: Arguments) -> str:
    match arguments.values:
        case [External(owner), Const(str(name)), *_]:
            return f"{owner}.{name}"
        case [Const(str(name)), *_]:
            return name
    return ""


def _report_patch(scene: Scene, name: str, *, raises: bool = False) -> None:
    if not _PRIVATE.fullmatch(name) or name.startswith(CONFIGS) or not scene.frame.local:
        return  # a callee's own entry point reports it
    library = name.partition(".")[0]
    if scene.module_name(scene.module).partition(".")[0] == library:
        return
    cure = (
        f"to switch checks off for a while, use {SWITCH_AT_RUN_TIME}"
        if library == "jaxtyping"
        else "use a public option"
    )
    if not (name.endswith(f".{_REMOVED}") and Since.DATACLASS_HOOK_IS_GONE.holds(scene)):
        scene.report(scene.hazard(f"`{name}` is private, and any release may change it", cure, fails=False))
        return
    gone = f"`{_REMOVED}` is gone since jaxtyping 0.3.0"
    scene.report(scene.hazard(f"{gone}, so patching it {'raises' if raises else 'changes nothing'}", cure))
    for node in _earlier_reads(scene.module.source.tree, scene.node.lineno):
        scene.report(scene.hazard(f"{gone}, so reading it raises", cure, at=scene.span(node)))


def _earlier_reads(tree: ast.Module, line: int) -> list[Located]:
    """Where the original is saved, before it is replaced."""
    guarded = {inner for node in ast.walk(tree) if isinstance(node, ast.Try | ast.If) for inner in ast.walk(node)}
    return [
        node
        for node in ast.walk(tree)
        if (isinstance(node, ast.Attribute) and node.attr == _REMOVED and isinstance(node.ctx, ast.Load))
        or (isinstance(node, ast.alias) and node.name == _REMOVED)
        if node.lineno < line and node not in guarded
    ]
