"""`PartitionSpec` and `NamedSharding`, and what they require of a mesh and of an array."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from difflib import get_close_matches
from typing import NamedTuple, TypeAlias

from shapelsp.infer.operations.context import Call
from shapelsp.infer.operations.registry import alias, op
from shapelsp.infer.operations.view import View
from shapelsp.infer.values import Arguments, Array, External, Items, List, Place, Tuple, Value, exact
from shapelsp.infer.values.placement import PLACEMENT, Datum, placement_of
from shapelsp.libraries.jax.pytrees import Tree
from shapelsp.libraries.jax.sharding.meshes import Mesh
from shapelsp.libraries.jax.sharding.named_axes import Name, names_in
from shapelsp.libraries.jax.sharding.refusals import When, counted, listed, refuse
from shapelsp.shapes.causes import FINDING, Why
from shapelsp.shapes.shape import Run, Shape, is_ranked
from shapelsp.shapes.sizes import Size, mod, product
from shapelsp.syntax.spans import Label

alias("jax.{P,interpreters.pxla.PartitionSpec}", "jax.sharding.PartitionSpec")
alias("jax.NamedSharding", "jax.sharding.NamedSharding")
_UNCONSTRAINED = "jax.sharding.PartitionSpec.UNCONSTRAINED"
Entries: TypeAlias = tuple[tuple[Name, ...], ...]  # for each axis of an array, the mesh axes that it is split over


class Spec(Datum):
    family = "jax.sharding.PartitionSpec"

    def __init__(self, items: Items, entries: Entries, place: Place) -> None:
        self.items, self.entries, self.place = items, entries, place

    @property
    def names(self) -> list[str]:
        """Those that are known."""
        return [name for entry in self.entries for name in entry if isinstance(name, str)]

    @property
    def is_known(self) -> bool:
        return len(self.names) == sum(map(len, self.entries))

    @property
    def is_unconstrained(self) -> bool:
        return any(map(_is_unconstrained, self.items))

    @property
    def label(self) -> Label:
        return Label(self.place.span, f"`{self}` is written here")

    def contents(self) -> List:
        return List(self.items)

    def item(self, call: Call, key: Value) -> Value:
        return call.subscript(Tuple(self.items), key)

    def __str__(self) -> str:
        return spelt(self.entries)


class Sharding(Datum):
    family = "jax.sharding.NamedSharding"

    def __init__(self, mesh: Value, spec: Spec) -> None:
        self.mesh, self.spec = mesh, spec

    def attribute(self, call: Call, name: str) -> Value | None:
        return {"mesh": self.mesh, "spec": self.spec}.get(name)


class Layout(NamedTuple):
    """How an array is spread over a mesh."""

    mesh: Mesh
    entries: Entries  # every name is known, and the axes at the end that are not split are left out
    place: Place

    @property
    def label(self) -> Label:
        return Label(self.place.span, f"the array gets the layout `{spelt(self.entries)}` here")

    def __str__(self) -> str:
        return f"`{spelt(self.entries)}` on the mesh `{self.mesh}`"


@op("jax.sharding.PartitionSpec")
def partition_spec(call: Call, arguments: Arguments) -> Value:
    items = exact(arguments.positional)
    if items is None or arguments.named or arguments.open_named:
        return call.unknown(Why.NOT_CONSTANT("a `PartitionSpec` is not known"))
    entries = tuple(tuple(name for name in names_in(call, item) if name is not None) for item in items)
    return Spec(items, entries, call.place)


@op("jax.sharding.NamedSharding")
def named_sharding(call: Call, mesh: Tree, spec: Tree, **options: object) -> Value:
    mesh, spec = call.narrowed(mesh), call.narrowed(spec)
    if not isinstance(spec, Spec):
        return call.unknown(Why.NOT_CONSTANT("a `PartitionSpec` is not known"))
    return Sharding(mesh, spec) if meets(call, spec, as_mesh(mesh)) else call.unknown(FINDING)


def as_mesh(value: Value | None) -> Mesh | None:
    return value if isinstance(value, Mesh) else None


def labels(spec: Spec, mesh: Mesh | None) -> list[Label]:
    return [spec.label, mesh.label] if mesh else [spec.label]


def meets(call: Call, spec: Spec, mesh: Mesh | None) -> bool:
    """Whether the spec may be read against this mesh, or against any if it is not known."""
    names = spec.names
    if mesh and (stray := next((name for name in names if name not in mesh.axes), None)) is not None:
        message = f"`{spec}` names the axis `{stray}`, but the mesh has {listed(mesh.axes)}"
        refuse(call, message, suggestion(stray, mesh.axes), labels(spec, mesh))
        return False
    if (repeated := next((name for name in names if names.count(name) > 1), None)) is not None:
        refuse(call, f"`{spec}` uses the mesh axis `{repeated}` twice", "name each mesh axis once", [spec.label])
        return False
    return True


def suggestion(name: str, known: Iterable[str]) -> str | None:
    return next((f"did you mean `{each}`?" for each in get_close_matches(name, list(known), 1)), None)


def fits_rank(call: Call, spec: Spec, shape: Shape, what: str, *, drops_none: bool = False) -> bool:
    """With `drops_none`, surplus entries do no harm unless they name an axis."""
    if not is_ranked(shape) or len(spec.entries) <= len(shape):
        return True
    if drops_none and not any(isinstance(name, str) for entry in spec.entries[len(shape) :] for name in entry):
        return True
    has = f"is `[{call.spell(shape)}]`, with {counted(len(shape), 'axis')}" if shape else "is a scalar"
    cure = "give it at most one entry for each axis" if shape else "give the scalar a layout of its own, with `P()`"
    refuse(call, f"`{spec}` has {counted(len(spec.entries), 'entry')}, but {what} {has}", cure, [spec.label])
    return False


def divides(call: Call, spec: Spec, mesh: Mesh | None, shape: Shape, what: str, when: When = When.ALWAYS) -> bool:
    for at, (entry, size) in enumerate(zip(spec.entries, _leading(shape)) if mesh else ()):
        sizes = (mesh.axes[name].size for name in entry if mesh and isinstance(name, str) and name in mesh.axes)
        ways = product(each for each in map(call.resolve, sizes) if isinstance(each, int))
        if leaves_remainder(call, size, ways):
            message = f"`{spec}` splits axis {at} of {what}, `[{call.spell(shape)}]`, {ways} ways"
            cure = f"pad that axis to a multiple of {ways}, or do not split it"
            refuse(call, f"{message}, which does not divide {call.resolve(size)}", cure, labels(spec, mesh), when=when)
            return False
    return True


def leaves_remainder(view: View, size: Size, ways: Size) -> bool:
    if not isinstance(count := view.resolve(ways), int) or count < 2:
        return False
    remainder = mod(view.resolve(size), count)
    return isinstance(remainder, int) and remainder != 0 and not any(map(view.facts.is_guessed, (size, ways)))


def trimmed(entries: Entries) -> Entries:
    return trimmed(entries[:-1]) if entries and not entries[-1] else entries


def layout_of(view: View, value: Value) -> Layout | None:
    return found if isinstance(found := placement_of(view.marks, value), Layout) else None


class LaidOut:
    """Whether any array of this run has a layout. Nothing needs to be carried through operations until then."""

    is_any = False


def lay_out(call: Call, array: Array, mesh: Mesh, entries: Entries) -> None:
    call.state(LaidOut).is_any = True
    call.mark((array, PLACEMENT), Layout(mesh, trimmed(entries), call.place))


def spelt(entries: Entries) -> str:
    def entry(names: tuple[Name, ...]) -> str:
        texts = [
            f'"{name}"' if isinstance(name, str) else "UNCONSTRAINED" if _is_unconstrained(name) else "?"
            for name in names
        ]
        return f"({', '.join(texts)})" if len(texts) > 1 else texts[0] if texts else "None"

    return f"P({', '.join(map(entry, entries))})"


def _is_unconstrained(item: object) -> bool:
    return isinstance(item, External) and item.name == _UNCONSTRAINED


def _leading(shape: Shape) -> Iterator[Size]:
    for axis in shape:
        if isinstance(axis, Run):
            return
        yield axis
