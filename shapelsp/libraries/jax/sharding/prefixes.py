"""Lays a tree of specs over a tree of arrays, of which it must be a prefix."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from shapelsp.infer.operations.context import Call
from shapelsp.infer.operations.view import View
from shapelsp.infer.values import Array, Dict, Instance, Int, List, Many, Tuple, Value, exact, key_of, number_kind
from shapelsp.libraries.jax import pytrees
from shapelsp.libraries.jax.sharding.refusals import counted, listed, refuse
from shapelsp.libraries.jax.sharding.specs import Sharding, Spec
from shapelsp.libraries.jax.transformed import Transformed
from shapelsp.libraries.tracing.wrappers import target_of
from shapelsp.shapes.shape import Shape
from shapelsp.syntax.spans import Label

_MAX_DEPTH = 6


class Leaf(NamedTuple):
    spec: Value
    value: Value
    shape: Shape
    what: str  # in words


def leaves_under(call: Call, specs: Value, tree: Value, what: str, path: str = "", depth: int = 0) -> Iterator[Leaf]:
    """The arrays and numbers whose spec is certain."""
    specs, tree = call.narrowed(specs), call.narrowed(tree)
    call.spend()
    if isinstance(specs, Spec | Sharding):
        subject = f"`{path}` of {what}" if path else what
        if isinstance(tree, Array):
            yield Leaf(specs, tree, call.facts.settle_shape(tree.shape), subject)
        elif isinstance(tree, Int) or (number_kind(tree) and key_of(tree) is not ...):
            yield Leaf(specs, tree, (), subject)
    for key, spec, child in _beside(call, specs, tree) if depth < _MAX_DEPTH else ():
        step = f".{key}" if isinstance(tree, Instance) else f"[{key!r}]"
        yield from leaves_under(call, spec, child, what, path + step, depth + 1)


def _beside(view: View, specs: Value, tree: Value) -> Iterator[tuple[object, Value, Value]]:
    # The annotations of a class may or may not count a batch axis.
    children = None if isinstance(tree, Instance) and tree.label else pytrees.children_of(view, tree)
    if children is None or any(isinstance(each, Many) for each in children.values()):
        return
    parts = dict.fromkeys(children, specs) if isinstance(specs, Spec | Sharding) else pytrees.children_of(view, specs)
    for key, child in children.items() if parts and parts.keys() == children.keys() else ():
        is_static = isinstance(tree, Instance) and isinstance(child, Value) and number_kind(child)  # it may be
        if parts and isinstance(spec := parts[key], Value) and isinstance(child, Value) and not is_static:
            yield key, spec, child


def specs_in(view: View, specs: Value, depth: int = 0) -> Iterator[Spec | Sharding]:
    if isinstance(specs := view.narrowed(specs), Spec | Sharding):
        yield specs
    elif isinstance(specs, Tuple | List | Dict) and depth < _MAX_DEPTH:
        for child in (pytrees.children_of(view, specs) or {}).values():
            yield from specs_in(view, child, depth + 1) if isinstance(child, Value) else ()


def is_prefix(
    call: Call, option: str, specs: Value, tree: Value, what: str, related: Sequence[Label] = (), depth: int = 0
) -> bool:
    """False after a refusal. Lists and tuples pass for each other, since inference does not always tell them apart."""
    specs, tree = call.narrowed(specs), call.narrowed(tree)
    ours, theirs = _structure(call, specs), _structure(call, tree)
    if ours and theirs and ours != theirs and not isinstance(specs, Array):
        cure = "give one spec for the whole, or one for each part"
        refuse(call, f"`{option}` has {ours} for {what}, which is {theirs}", cure, related)
        return False
    return depth > _MAX_DEPTH or all(
        is_prefix(call, option, spec, child, f"`[{key!r}]` of {what}", related, depth + 1)
        for key, spec, child in (_beside(call, specs, tree) if ours else ())
    )


def per_argument(
    call: Call, option: str, specs: Value, arguments: Sequence[Value], related: Sequence[Label]
) -> Sequence[Value] | None:
    """The specs of each argument. None if they are not known, or after a refusal."""
    if isinstance(specs, Dict):
        refuse(call, f"`{option}` is a dict, but the arguments are a tuple", "wrap it in a tuple: `(specs,)`", related)
        return None
    if not isinstance(specs, Tuple | List):
        return [specs] * len(arguments)
    if (items := exact(call.items(specs))) is not None and len(items) != len(arguments):
        message = (
            f"`{option}` has {counted(len(items), 'entry')}, but the call has {counted(len(arguments), 'argument')}"
        )
        cure = "give one entry for each, or one spec that is not in a tuple for all"
        refuse(call, f"{message} that it must cover", cure, related)
        return None
    return items


def covers_result(call: Call, wrapper: Transformed, option: str, specs: Value, result: Value) -> bool:
    """False after a refusal."""
    related = [wrapper.opening.site]
    if isinstance(specs, Tuple | List) and exact(specs.items) is not None:
        ours, theirs = ("tuple", ast.List) if isinstance(specs, Tuple) else ("list", ast.Tuple)
        if isinstance(result, Tuple | List) and _always_returns(call, wrapper, theirs):
            other = theirs.__name__.lower()
            refuse(call, f"`{option}` is a {ours}, but the result is a {other}", f"make it a {other}", related)
            return False
    return is_prefix(call, option, specs, result, "the result", related)


def _always_returns(view: View, wrapper: Transformed, display: type[ast.expr]) -> bool:
    if (target := target_of(view, wrapper.function)) is None or target.wrappers:
        return False
    node = target.function.node
    if isinstance(node, ast.Lambda):
        return isinstance(node.body, display)
    results = [each.value for each in ast.walk(node) if isinstance(each, ast.Return)]
    return bool(results) and all(isinstance(each, display) for each in results)


def _structure(view: View, value: Value) -> str | None:
    """In words, if it is certain."""
    if isinstance(value, Tuple | List) and (items := exact(view.items(value))) is not None:
        return f"a sequence of {len(items)}"
    if isinstance(value, Dict) and value.entries.rest is None:
        return f"a dict of {listed(sorted(map(str, value.entries.known)))}"
    return "an array" if isinstance(value, Array) and value.library != "other" else None


def argument_name(view: View, function: Value, at: int) -> str:
    name = target.name_of(at) if (target := target_of(view, function)) else None
    return f"`{name}`" if name else f"argument {at + 1}"
