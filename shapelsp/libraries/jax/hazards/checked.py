"""Pytrees whose constructor checks its arguments, although JAX calls it with leaves of any kind."""

from __future__ import annotations

import ast
from typing import NamedTuple

from shapelsp.infer.operations.context import Call
from shapelsp.infer.operations.registry import on_class, on_construct
from shapelsp.infer.python import classes, functions
from shapelsp.infer.state.machine import Machine
from shapelsp.infer.values import Class, Descriptor, Function, Instance, Value, number_kind
from shapelsp.infer.values.hints import ArrayHint, Hint, PlainHint
from shapelsp.libraries import checkers
from shapelsp.libraries.checkers import Checked, Checker
from shapelsp.libraries.jax import pytrees
from shapelsp.libraries.jax.hazards.events import CheckedPytree
from shapelsp.libraries.jax.traces import REBUILDS, on_rebuild
from shapelsp.syntax.spans import Label, Span

_CONSTRUCTING = ("flax.struct.dataclass", "flax.struct.PyTreeNode", "jax.tree_util.register_dataclass")
_USES = {"traced": "`jit`", "batched": "`vmap`, `scan`", "abstract": "`eval_shape`, `lower`"}
_CURE = (
    "check the functions that take it instead, derive it from `eqx.Module`, or unflatten it with `object.__new__`: "
    "neither of those calls the constructor"
)


class _Check(NamedTuple):
    checker: Checker
    hints: dict[str, Hint]  # of the leaves


@on_class
def _defined(call: Call, cls: Class) -> None:
    m = call.machine

    def review() -> None:
        if (check := _check_on_unflatten(m, cls)) is not None:
            changes = [each for each in _USES if any(_refuses(hint, each) for hint in check.hints.values())]
            uses = ", ".join(_USES[each] for each in changes)
            message = f"JAX rebuilds `{cls.name}` by calling its checked constructor, which fails under {uses}"
            _emit(m, check.checker, message, fails=False)

    if not m.isolated and (cls.node.decorator_list or "__init__" in cls.namespace.bindings):
        m.deferred.append(review)


@on_rebuild
def _rebuilt(call: Call, tree: Value, leaves: str) -> None:
    m = call.machine
    if m.isolated or call.library != "jax":
        return
    leaves = "foreign" if call.name == "flax.nnx.jit" else leaves
    for cls in dict.fromkeys(each.cls for each in pytrees.held_by(tree) if isinstance(each, Instance)):
        if (check := _check_on_unflatten(m, cls)) is not None:
            if name := next((name for name, hint in check.hints.items() if _refuses(hint, leaves)), None):
                rebuilds = f"`{call.short_name}` rebuilds `{cls.name}` with {REBUILDS[leaves]}"
                _emit(
                    m,
                    check.checker,
                    f"{rebuilds}, and the check of `{name}` fails",
                    related=(Label(call.place.span, "it is rebuilt here"),),
                )


@on_construct
def _constructed(call: Call, instance: Instance) -> None:
    """A tree of axes for `in_axes` has ints for leaves."""
    m, cls = call.machine, instance.cls
    if m.isolated or not cls.node.decorator_list or getattr(pytrees.layout_of(m, cls), "kind", "") != "equinox.Module":
        return
    if isinstance(checker := classes.own_trait(m, cls, checkers.CHECKED), Checker) and _checks(checker):
        for name, field in classes.fields(m, cls).items():
            if _refuses(field.hint, "foreign") and number_kind(instance.attributes.get(name, instance)) == "int":
                message = f"`{cls.name}` checks that `{name}` is an array, so it cannot be made with an int there"
                cure = "make a tree of axes with `jax.tree.map`, which does not call the constructor"
                return _emit(m, checker, message, span=call.place.span, cure=cure)
    return None


def _check_on_unflatten(m: Machine, cls: Class) -> _Check | None:
    initialiser = classes.own_member(m, cls, "__init__") if "__init__" in cls.namespace.bindings else None
    checker = classes.own_trait(m, cls, checkers.CHECKED) if cls.node.decorator_list else None
    checker = initialiser.checker if isinstance(initialiser, Checked) else checker
    if not isinstance(checker, Checker) or not _checks(checker) or (layout := pytrees.layout_of(m, cls)) is None:
        return None
    if initialiser is not None and isinstance(function := checkers.unwrapped(initialiser), Function):
        hints = {
            name: hint for name, hint in functions.signature(m, function).hints.items() if name not in layout.static
        }
    elif checker.was_record:
        hints = {name: field.hint for name, field in classes.fields(m, cls).items() if name not in layout.static}
    else:
        return None  # it was applied before there was a constructor to wrap
    if layout.kind == "typing.NamedTuple":
        constructs = checker.name == "beartype"
    else:
        constructs = layout.kind in _CONSTRUCTING or (
            "register_pytree" in layout.kind and _unflatten_constructs(m, cls)
        )
    fragile = any(_refuses(hint, leaves) for hint in hints.values() for leaves in REBUILDS)
    return _Check(checker, hints) if constructs and fragile else None


def _unflatten_constructs(m: Machine, cls: Class) -> bool:
    unflatten = classes.own_trait(m, cls, "unflatten") or classes.find_member(m, cls, "tree_unflatten")
    function = unflatten.function if isinstance(unflatten, Descriptor) else unflatten
    return isinstance(function, Function) and any(
        isinstance(node, ast.Call) and isinstance(node.func, ast.Name) and node.func.id in ("cls", cls.name)
        for node in ast.walk(function.node)
    )


def _checks(checker: Checker) -> bool:
    return checker.backend in ("beartype", "?")


def _refuses(hint: Hint, leaves: str) -> bool:
    if isinstance(hint, PlainHint):
        return leaves == "traced" and hint.kind in ("int", "float", "bool")
    options = [each for each in getattr(hint, "members", [hint]) if getattr(each, "kind", None) != "None"]
    if not options or not all(isinstance(each, ArrayHint) for each in options):
        return False
    if leaves in ("batched", "unbatched"):
        return all(each.tokens is not None and not any(token.variadic for token in each.tokens) for each in options)
    return leaves != "traced" and all("other" not in each.libraries and not each.takes_numbers for each in options)


def _emit(
    m: Machine,
    checker: Checker,
    message: str,
    *,
    fails: bool = True,
    related: tuple[Label, ...] = (),
    span: Span | None = None,
    cure: str = _CURE,
) -> None:
    where, fails = span or checker.place.span, fails and not checker.is_optional
    m.emit(CheckedPytree(span=where, message=message, fails=fails, help=cure, related=related, checker=checker.name))
