from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from functools import partial

from shapelsp.infer.scene import FixContext, Scene, on_call, on_construct, on_enter, on_operation, on_with, watch
from shapelsp.infer.values import Arguments, Array, Function, Instance, Item, Place, Tuple, Value
from shapelsp.infer.values.hints import Hint, PlainHint, has_shape
from shapelsp.libraries.checkers import CHECKED, Checked, Checker, Decorator, on_decorate, unwrapped
from shapelsp.libraries.releases import Since
from shapelsp.libraries.torch.compiler.compiling import Compiled, on_compile
from shapelsp.libraries.torch.compiler.modes import CompileMode, mode_of
from shapelsp.libraries.tracing.wrappers import Wrapper, target_of
from shapelsp.rules.base import Rule
from shapelsp.rules.evidence.checker_switch import is_disabled
from shapelsp.rules.evidence.torch import break_wording, breaks, report_compiled
from shapelsp.rules.runtime_check_in_compile import decorator_edits, hooked
from shapelsp.rules.runtime_check_in_compile.troubles import SWITCH_OFF, shape_trouble, tracing_bytecode, trouble
from shapelsp.syntax.spans import Fix, Span

RULE = Rule(
    "runtime-check-in-compile",
    """\
A runtime type checker runs inside compiled code, or is stacked on a compiler in an order that fails.

`torch.compile` traces into `jaxtyped`, beartype and typeguard. A shape check then rejects valid input, or fails to
compile under `fullgraph=True`. The finding is on the checker, wherever it is: a decorator, a project's own wrapper, a
checked class, or an import hook. Also reported: `isinstance` against a jaxtyping type, which is silently false there;
jaxtyping types under `torch.jit.script`; and, in JAX, `jaxtyped` above `jit` and a checked `float` that arrives as a
tracer. Annotations with no checker are harmless, and so is beartype with plain `Tensor` hints.

Put the checker above `@torch.compile` (beartype only) or below `@jax.jit`; `--fix` does both. Or take it off: that fix
is safe only if the function is proven outright and every call of it in the project has arguments that surely fit.
Otherwise it needs `--unsafe-fixes`, and says what is given up. So do both fixes where another decorator stands between
`@torch.compile` and the checker. If the code runs with `JAXTYPING_DISABLE=1` set in the shell, say so with the setting
`jaxtyping-disabled = true`. A checker or a hook that the project applies only under a flag of its own is not reported.

## Bad

```python
import torch
from beartype import beartype
from jaxtyping import Float, jaxtyped


@torch.compile(backend="eager")
@jaxtyped(typechecker=beartype)
def centre(x: Float[torch.Tensor, "batch d"]) -> Float[torch.Tensor, "batch d"]:
    return x - x.mean(0)


centre(torch.ones(2, 3))
```

## Good

```python
import torch
from beartype import beartype
from jaxtyping import Float, jaxtyped


@jaxtyped(typechecker=beartype)
@torch.compile(backend="eager")
def centre(x: Float[torch.Tensor, "batch d"]) -> Float[torch.Tensor, "batch d"]:
    return x - x.mean(0)


centre(torch.ones(2, 3))
```
""",
)

# These give objects that are no functions, which `jaxtyped` cannot wrap.
_OPAQUE_TRANSFORMS = re.compile(r"jax\.(jit|custom_vjp)|flax\.nnx\.jit|equinox\.filter_(jit|vmap|grad|value_and_grad)")
_EXPLICIT_CHECKS = ("beartype.door.die_if_unbearable", "beartype.door.is_bearable", "typeguard.check_type")


def _may_be_off(scene: Scene, checker: Checker) -> bool:
    return checker.is_optional or (checker.name == "jaxtyped" and is_disabled(scene))


def _report(scene: Scene, checker: Checker, function: Function, mode: CompileMode, *, removable: bool) -> None:
    wording = trouble(scene, checker.name, checker.backend, function, mode)
    if wording is None or _may_be_off(scene, checker):
        return
    cure = "take the checker off: shapelsp checks the shapes statically"
    is_stacked = checker.backend == "beartype" and mode.site.node in getattr(function.node, "decorator_list", ())
    if is_stacked:
        cure = "move the checker above the compile decorator, where it runs eagerly"
    elif checker.name == "jaxtyped":
        cure += f"; or check in the eager caller, or {SWITCH_OFF}"
    else:
        cure += "; or run under `python -O` (jaxtyping's switch does not reach a bare checker)"
    name = function.namespace.source.name_span(function.node) if removable else None
    fixes = partial(_fixes, checker.place.span, name, mode.site.span if is_stacked else None, None)
    report_compiled(scene, scene.hazard(**wording, help=cure, at=checker.place.span, fixes=fixes))


watch(RULE, on_enter, traced="torch")(hooked.report_hooked_function)
watch(RULE, on_operation, traced="torch")(hooked.report_unread_callee)
watch(RULE, on_compile)(hooked.report_unread_target)


@watch(RULE, on_call, traced=True)
def _report_checked_function(scene: Scene, callee: Value, arguments: Arguments) -> None:
    if not isinstance(callee, Checked):
        return
    if (mode := tracing_bytecode(scene)) is None:
        _report_traced_number(scene, callee, arguments)
    # Dynamo goes straight to the function that a compiled one wraps, past any checker on top.
    elif not isinstance(unwrapped(callee), Compiled) and (target := target_of(scene, callee)) is not None:
        _report(scene, callee.checker, target.function, mode, removable=True)


@watch(RULE, on_enter, traced="torch")
def _report_checked_class(scene: Scene, function: Function) -> None:
    if function.owner is not None and (mode := tracing_bytecode(scene)) is not None:
        checker = scene.trait(function.owner, CHECKED)
        if isinstance(checker, Checker) and (checker.name != "jaxtyped" or function.name == "__init__"):
            _report(scene, checker, function, mode, removable=False)


@watch(RULE, on_construct, traced="torch")
def _report_checked_record(scene: Scene, instance: Instance) -> None:
    if (mode := tracing_bytecode(scene)) is None:
        return
    checker = scene.trait(instance.cls, CHECKED)
    if not isinstance(checker, Checker) or checker.backend != "beartype" or not checker.was_record:
        return
    if any(has_shape(field.hint) for field in scene.fields(instance.cls).values()):
        if not _may_be_off(scene, checker):
            wording = shape_trouble(scene, mode, f"`{instance.cls.name}`")
            cure = "take the checker off, or build the instance outside the compiled code"
            report_compiled(scene, scene.hazard(**wording, help=cure, at=checker.place.span))


def _report_traced_number(scene: Scene, checked: Checked, arguments: Arguments) -> None:
    """Under a JAX transform a checker is harmless, unless it wants a Python number where a tracer comes."""
    if checked.checker.backend != "beartype" or (target := target_of(scene, checked)) is None:
        return
    hints = scene.signature(target.function).hints
    given: list[tuple[int | str, Item]] = [*enumerate(arguments.positional), *arguments.named.items()]
    for key, value in given:
        hint = hints.get(name := target.name_of(key) or "")
        if isinstance(value, Array) and value.traced and value.library == "jax" and isinstance(hint, PlainHint):
            if hint.kind in ("float", "int", "bool"):
                if not _may_be_off(scene, checked.checker):
                    message = f"`{name}` is annotated `{hint.kind}` but arrives as a tracer, which the checker rejects"
                    cure = "annotate it as a scalar array, make it static, or use `eqx.filter_jit`"
                    report_compiled(scene, scene.hazard(message, cure, at=checked.checker.place.span))


@watch(RULE, on_decorate)
def _report_wrong_order(scene: Scene, checker: Checker, target: Value) -> None:
    name = str(getattr(target, "name", ""))
    if not isinstance(target, Wrapper) or checker.backend is None:
        return
    if isinstance(target, Compiled) and checker.name == "typeguard" and Since.TYPEGUARD_REWRITES_SOURCE.holds(scene):
        message = "above `torch.compile`, typeguard checks nothing"
        scene.report(scene.hazard(message, "use beartype there", at=checker.place.span, fails=False))
    elif checker.name == "jaxtyped" and _OPAQUE_TRANSFORMS.fullmatch(name):
        short = name.removeprefix("flax.").replace("equinox", "eqx")
        message = f"`jaxtyped` above `{short}` raises an `AttributeError` (`__globals__`) when it is applied"
        cure = f"put it below `{short}`, where it checks once, while tracing"
        below = _next_decorator(scene, checker.place, target)
        scene.report(
            scene.hazard(
                message, cure, at=checker.place.span, fixes=partial(_fixes, checker.place.span, None, None, below)
            )
        )


def _next_decorator(scene: Scene, place: Place, decorated: Value) -> Span | None:
    target = target_of(scene, decorated)
    decorators = getattr(target.function.node, "decorator_list", []) if target else []
    return place.source.span(decorators[decorators.index(place.node) + 1]) if place.node in decorators[:-1] else None


@watch(RULE, on_operation, traced="torch")
def _report_explicit_check(scene: Scene, arguments: Arguments) -> None:
    if (mode := tracing_bytecode(scene)) is None:
        return
    if scene.name in _EXPLICIT_CHECKS:
        breaks(scene, f"`{scene.short_name}`", "check in the eager caller")
    elif scene.name == "builtins.isinstance" and len(arguments.positional) == 2:
        kinds = arguments.values[1]
        if any(
            isinstance(each, Hint) and has_shape(each)
            for each in (kinds.items if isinstance(kinds, Tuple) else [kinds])
        ):
            what, cure = "`isinstance` against a jaxtyping type", "test `.ndim`, `.shape` and `.dtype` instead"
            if Since.INSTANCE_CHECKS_BREAK.holds(scene):
                report_compiled(scene, scene.hazard(**break_wording(scene, mode, what), help=cure))
            else:
                message = f"in compiled code, {what} is silently false"
                report_compiled(scene, scene.hazard(message, cure))


@watch(RULE, on_with, traced=True)
def _report_context(scene: Scene, manager: Value) -> None:
    """Only the first use of `jaxtyped` in a process breaks, since it then imports what it needs."""
    if isinstance(manager, Decorator) and manager.name == "jaxtyped" and tracing_bytecode(scene):
        uses = scene.statements_mentioning([scene.module], "jaxtyped", "typechecker")
        if not any(_may_decorate(each) for each in uses):
            breaks(scene, '`with jaxtyped("context")`', "check in the eager caller")


def _may_decorate(use: ast.AST) -> bool:
    is_context = isinstance(use, ast.Call) and bool(use.args) and isinstance(use.args[0], ast.Constant)
    return not is_context and not isinstance(use, ast.Import | ast.ImportFrom)


@watch(RULE, on_enter, traced="torch")
def _report_scripted_annotation(scene: Scene, function: Function) -> None:
    if (mode := mode_of(scene)) is None or mode.compiler != "script":
        return
    if scene.signature(function).has_shapes:
        span = function.namespace.source.name_span(function.node)
        message = f"TorchScript does not know the jaxtyping types in the signature of `{function.name}`, and raises"
        report_compiled(scene, scene.hazard(message, "annotate with `Tensor`, or use `torch.compile`", at=span))


def _fixes(
    checker: Span, function: Span | None, above: Span | None, below: Span | None, context: FixContext
) -> Iterator[Fix]:
    """`function` is given if the checker can come off it. It would work `above` or `below` another decorator."""
    if not (function or below) or (source := context.source(checker.path)) is None:
        return
    # Past another decorator, the checker would see that one's signature, which may have other shapes or none.
    passes_others = above is not None and decorator_edits.any_between(source, above, checker)
    if above and (edits := decorator_edits.moved(source, checker, above, above=True)):
        yield Fix("move the checker above the compile decorator", edits, safe=not passes_others)
    if below and (edits := decorator_edits.moved(source, checker, below, above=False)):
        yield Fix("move the checker below the transform", edits, safe=True)
    if function and (edits := decorator_edits.removed(source, checker)):
        lost = context.unverified(function) or ("its arguments" if passes_others else None)
        yield Fix(
            f"remove the checker, which gives up the check of {lost}" if lost else "remove the checker",
            edits,
            safe=not lost,
        )
