from __future__ import annotations

import ast
from functools import partial

from shapelsp.infer.scene import Scene, on_operation, on_store_item, watch
from shapelsp.infer.values import Arguments, External, Value, key_of
from shapelsp.libraries.checkers import SWITCH, on_switch_off
from shapelsp.rules.base import Rule
from shapelsp.rules.evidence.checker_switch import (
    SWITCH_AT_RUN_TIME,
    imports_jaxtyping,
    is_disabled_by,
    is_set,
    switch_value,
)
from shapelsp.syntax.entries import FunctionNode, flattened

RULE = Rule(
    "ineffective-check-disable",
    """\
Code that means to switch jaxtyping's checks off, or on again, does not.

jaxtyping reads `JAXTYPING_DISABLE` once, when it is imported, so setting the variable later changes nothing. The switch
reaches only `jaxtyped`: a bare `@beartype` goes on checking. And a function that turns the switch on and then restores
it outside a `finally` leaves all checks off after an exception.

Set the variable before the first import, or call `jaxtyping.config.update("jaxtyping_disable", True)` at any time.

## Bad

```python
import os

import numpy as np
from beartype import beartype
from jaxtyping import Float, jaxtyped

os.environ["JAXTYPING_DISABLE"] = "1"


@jaxtyped(typechecker=beartype)
def total(x: Float[np.ndarray, "n"]):
    return x.sum()


list(map(total, [np.loadtxt(["1 2", "3 4"])]))
```

## Good

```python
import numpy as np
from beartype import beartype
from jaxtyping import Float, config, jaxtyped

config.update("jaxtyping_disable", True)


@jaxtyped(typechecker=beartype)
def total(x: Float[np.ndarray, "n"]):
    return x.sum()


list(map(total, [np.loadtxt(["1 2", "3 4"])]))
```
""",
)


@watch(RULE, on_operation, names=("os.environ.setdefault", "os.environ.update", "os.putenv"))
def _set_by_call(scene: Scene, arguments: Arguments) -> None:
    _variable_is_set(scene)


@watch(RULE, on_store_item)
def _set_as_item(scene: Scene, target: Value, key: Value, value: Value) -> None:
    if isinstance(target, External) and target.name == "os.environ" and key_of(key) == SWITCH.upper():
        _variable_is_set(scene)


def _variable_is_set(scene: Scene) -> None:
    module = scene.module
    value = switch_value(scene.frame.statements[-1]) if scene.frame.statements and scene.frame.local else None
    if not isinstance(value, ast.Constant) or not is_set(value):
        return
    reimports = scene.statements_mentioning([module], "subprocess", "multiprocessing", "reload")
    if not imports_jaxtyping(scene, module, None if scene.frame.function else scene.node.lineno):
        _report_bare_checkers(scene)
    elif not reimports and not is_disabled_by(scene, module):
        message = "jaxtyping read `JAXTYPING_DISABLE` when it was imported, so setting it now changes nothing"
        scene.report(scene.hazard(message, f"set it before the first import, or use {SWITCH_AT_RUN_TIME}", fails=False))


@watch(RULE, on_switch_off)
def _switched_off(scene: Scene) -> None:
    if not scene.frame.local:  # a callee's own entry point reports it
        return
    function = scene.frame.function.node if scene.frame.function else None
    if isinstance(function, FunctionNode) and _may_stay_off(function, scene.frame.statements[-1]):
        message = "an exception before the checks are switched on again leaves them off, silently"
        scene.report(scene.hazard(message, "restore the switch in the `finally` of a `try`", fails=False))
    else:
        _report_bare_checkers(scene)


def _may_stay_off(function: FunctionNode, switching: ast.stmt) -> bool:
    if any("fixture" in ast.unparse(each) for each in function.decorator_list):
        return False  # pytest resumes a fixture whatever the test raises
    later = [each for each in flattened(function.body) if each.lineno > switching.lineno]
    restoring = [each for each in later if isinstance(each, ast.Expr | ast.Assign) and switch_value(each) is not None]
    trials = [each for each in flattened(function.body) if isinstance(each, ast.Try)]
    protected = {inner for each in trials for inner in flattened([*each.finalbody, *_handled(each)])}
    if not restoring or not protected.isdisjoint(restoring):
        return False
    block = next((each for each in ast.walk(function) if switching in getattr(each, "body", ())), function)
    between = [each for each in later if each.lineno < restoring[0].lineno and each in flattened(block.body)]  # type: ignore[attr-defined]
    is_reached = restoring[0] not in flattened(getattr(block, "orelse", []))
    return is_reached and any(isinstance(node, ast.Yield | ast.Call) for each in between for node in ast.walk(each))


def _handled(trial: ast.Try) -> list[ast.stmt]:
    return [statement for handler in trial.handlers for statement in handler.body]


def _report_bare_checkers(scene: Scene) -> None:
    """In compiled code the checker itself is reported, with this in its help."""
    mentioning = partial(scene.statements_mentioning, [scene.module])
    is_decorator = any(isinstance(each, ast.expr) for each in mentioning("beartype"))
    if is_decorator and not mentioning("jaxtyped", "install_import_hook", "compile"):
        message = "this switches off only `jaxtyped`, and the bare `@beartype` in this file goes on checking"
        cure = "decorate with `@jaxtyped(typechecker=beartype)` instead, or run under `python -O`"
        scene.report(scene.hazard(message, cure, fails=False))
