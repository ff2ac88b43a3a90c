"""What a module holds: its children, descendants and parameters."""

from __future__ import annotations

import ast

from shapelsp.infer.operations.coercion import NotUnderstood
from shapelsp.infer.operations.context import Call
from shapelsp.infer.operations.registry import op, prop
from shapelsp.infer.operations.view import View
from shapelsp.infer.values import (
    Const,
    Dict,
    Either,
    Instance,
    Int,
    Item,
    Items,
    List,
    Many,
    Tuple,
    Unknown,
    Value,
    element_of,
    exact,
    leaves,
)
from shapelsp.infer.values.declarations import BASE
from shapelsp.libraries.torch.modules import CHILD_NAME, MODULE, Container, is_module
from shapelsp.shapes import dtypes
from shapelsp.shapes.causes import Why
from shapelsp.shapes.shape import lost
from shapelsp.syntax.bindings import MUTATORS
from shapelsp.syntax.uses import words_of

_UNLISTED = Why.CONTAINER("the members of a module are not known")
_MAX_DESCENDANTS = 64
_MAX_LISTED = 11  # with the unknown ones between them, as many as a loop is unrolled over


class _Listed(dict[Value, int]):
    """How many forks were open when each member was listed."""


@op(f"{MODULE}.{{children,named_children}}")
def children(call: Call, self: Value) -> Value:
    if isinstance(self, Container) and isinstance(self.held, List) and len({*self.held.items}) == len(self.held.items):
        return _listed(call, self.held.items)
    if isinstance(self, Instance) and (held := _by_name(call, self)) is not None:
        named = {child: name for name, child in reversed(held.items())}
        pairs = [(Const(name), child) for name, child in held.items() if named[child] == name]
        return List(Tuple(pair) if call.short_name == "named_children" else pair[1] for pair in pairs)
    # No child's position is known, since the module may have been given others by names made at run time.
    items: list[Item] = [Many(call.unknown(_UNLISTED))]
    for child in _samples(_children(call, self)) if _is_worth_listing(call) else ():
        items += [child, Many(call.unknown(_UNLISTED))]
    return _listed(call, tuple(items))


@prop(f"{MODULE}._modules")
def table_of_children(call: Call, self: Value) -> Value:
    """A copy, so it serves only a statement that reads it."""
    parts = ast.walk(call.statement) if call.statement else ()
    is_written = any(
        getattr(part, "value", None) is call.node
        and (not isinstance(getattr(part, "ctx", None), ast.Load) or getattr(part, "attr", None) in MUTATORS)
        for part in parts
    )
    if is_written or (held := _by_name(call, self)) is None:
        raise NotUnderstood(_UNLISTED)
    return Dict({**held})


@op(f"{MODULE}.get_submodule")
def submodule(call: Call, self: Value, target: str) -> Value:
    for name in filter(None, target.split(".")):
        self = call.subscript(self, Int(int(name))) if name.isdecimal() else call.attribute(self, name)
    return self


def _by_name(call: Call, module: Value) -> dict[object, Value] | None:
    """Its children, if all of them and their names are known."""
    if isinstance(module, Instance) and (base := call.base_layer(module)) is not None:
        return _by_name(call, base)
    if isinstance(module, Container) and isinstance(module.held, List):
        items = exact(module.held.items)
        named: dict[object, Value] = {name: each for name, each in module.attributes.items() if each in (items or ())}
        if items is not None and not module.attributes:
            return {str(at): each for at, each in enumerate(items)}
        return named if items is not None and items == tuple(named.values()) else None
    if not (isinstance(module, Instance) and call.lacks(module, "<any>")):
        return None
    held = {name: call.narrowed(value) for name, value in module.attributes.items()}
    if any(isinstance(each, Unknown | Either) for each in held.values()):
        return None
    return {name: each for name, each in held.items() if is_module(call, each)}


@op(f"{MODULE}.{{modules,named_modules}}")
def modules(call: Call, self: Value, *others: object, **options: object) -> Value:
    found = [self] if _is_worth_listing(call) else []
    for module in found:
        if len(found) < _MAX_DESCENDANTS:
            found += [child for child in _children(call, module) if child not in found]
    return _listed(call, (Many(call.unknown(_UNLISTED)), *_samples(found), Many(call.unknown(_UNLISTED))))


@op(f"{MODULE}.{{parameters,named_parameters,buffers,named_buffers}}")
def tensors(call: Call, self: Value, *others: object, **options: object) -> Value:
    return _listed(call, (Many(call.array(lost(_UNLISTED, call.place), dtypes.ANY)),))


def may_be_filtered_out(view: View, member: Value) -> bool:
    """Whether a listed member came here past a test that is not decided, such as one of its name."""
    if (forks := view.state(_Listed).get(member)) is None or not view.frame.loops:
        return False
    return any(written for _, written in view.forks[forks:]) or any(skips.taken for _, skips in view.frame.loops)


def _listed(call: Call, items: Items) -> List:
    call.state(_Listed).update({leaf: len(call.forks) for item in items for leaf in leaves(element_of(item))})

    def named(item: Item) -> Item:
        pair = Tuple((call.unknown(CHILD_NAME), element_of(item)))
        return Many(pair, item.count) if isinstance(item, Many) else pair

    return List(map(named, items) if call.short_name.startswith("named_") else items)


def _samples(members: list[Value]) -> list[Value]:
    """One of each class. The project's own come first, since only they have code to check."""
    own = {each.cls: each for each in members if isinstance(each, Instance)}
    return [*own.values(), *(each for each in members if not isinstance(each, Instance))][:_MAX_LISTED]


def _is_worth_listing(view: View) -> bool:
    """Elsewhere such a loop mostly initialises weights, and would use up the budget of a constructor."""
    return bool(view.regions) or any(
        "compile" in word for each in view.frame.statements[-1:] for word in words_of(each)
    )


def _children(view: View, module: Value) -> list[Value]:
    held: list[Value | None] = []
    if isinstance(module, Container):
        contents = module.held
        if isinstance(contents, Dict):
            held += [*contents.entries.known.values(), contents.entries.rest]
        else:
            held += map(element_of, contents.items)
    elif isinstance(module, Instance):
        written = [change.attribute for cls in view.ancestry(module.cls).classes for _, change in cls.changes]
        for name in dict.fromkeys([*module.attributes, *written]):
            if name != BASE:
                held.append(view.stored(module, name))
        if (base := view.base_layer(module)) is not None:
            held += _children(view, base)
    options = (leaf for value in held if value is not None for leaf in leaves(view.narrowed(value)))
    return list(dict.fromkeys(each for each in options if is_module(view, each)))
