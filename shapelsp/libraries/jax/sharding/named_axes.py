"""The axis names that the open `vmap`, `pmap` and `shard_map` calls bind."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TypeAlias

from shapelsp.infer.operations.context import Call
from shapelsp.infer.operations.registry import Hook
from shapelsp.infer.operations.view import View
from shapelsp.infer.values import Const, List, Tuple, Value, exact
from shapelsp.libraries.jax.sharding.meshes import AXIS_SIZE, Mesh
from shapelsp.libraries.jax.traces import Opening
from shapelsp.shapes.sizes import Size, fresh

# A value that is not known stands for itself: it means the same axes each time, which may be several or none.
Name: TypeAlias = str | Value | None


@dataclass(eq=False)
class Binder:
    """One running map."""

    opening: Opening
    bound: tuple[str, ...]
    is_open: bool  # it may bind other names too
    sizes: dict[Name, Size] = field(default_factory=dict)
    spans_devices: bool = False
    mesh: Mesh | None = None
    tracks_variation: bool = False  # a `shard_map` under `check_vma`
    spmd_names: tuple[Name, ...] = ()
    forks: int = 0  # how many were open when it started
    is_used: bool = False  # a collective may have run over one of its axes

    def size(self, name: Name) -> Size:
        if name not in self.sizes:
            self.sizes[name] = fresh(AXIS_SIZE)
        return self.sizes[name]


class _Binders(list[Binder]):
    pass


on_unbound: Hook[[str | None]] = Hook()  # none of the open maps binds the name that a collective is given


def binders(view: View) -> Sequence[Binder]:
    """Outermost first."""
    return view.state(_Binders)


@contextmanager
def binding(call: Call, binder: Binder) -> Iterator[None]:
    binder.forks = len(call.forks)
    call.state(_Binders).append(binder)
    try:
        yield
    finally:
        call.state(_Binders).pop()


def name_of(view: View, value: Value) -> Name:
    value = view.narrowed(value)
    return value.value if isinstance(value, Const) and isinstance(value.value, str | None) else value


def names_in(view: View, value: Value) -> tuple[Name, ...]:
    """One name, or a sequence of them."""
    if isinstance(value := view.narrowed(value), Tuple | List) and (items := exact(view.items(value))) is not None:
        return tuple(name_of(view, item) for item in items)
    return (name_of(view, value),)


def binder_of(view: View, name: Name) -> Binder | None:
    """The innermost map that may bind the name."""
    inward = binders(view)[::-1]
    if isinstance(name, Value):
        return next((each for each in (*(each for each in inward if name in each.sizes), *inward)), None)
    return next((each for each in inward if each.is_open or name in each.bound), None)


def size_of(call: Call, name: Name) -> Size:
    if (binder := binder_of(call, name)) is not None:
        binder.is_used = True
        return binder.size(name)
    if not isinstance(name, Value):
        on_unbound.fire(call, name)
    return fresh(AXIS_SIZE)
