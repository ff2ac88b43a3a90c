"""What is known of an array besides its shape and dtype. Each trait is unknown by default."""

from __future__ import annotations

from typing import TYPE_CHECKING, Literal, NamedTuple

from shapelsp.infer.values.conditions import Condition
from shapelsp.infer.values.storage import Place, Table
from shapelsp.shapes.shape import Shape, Sizes
from shapelsp.shapes.sizes import Size

if TYPE_CHECKING:
    from shapelsp.infer.values import Value


class Spot(NamedTuple):
    """Where a tensor is. A `chosen` device is one that the program picks as it runs, and may be the CPU."""

    kind: Literal["cpu", "accelerator", "chosen"]
    place: Place
    how: str  # what happened at that place, for a message
    when: Condition = True  # otherwise it is on the CPU


class Extent(NamedTuple):
    """An axis in memory, or else a gap that a slice left. A gap repeats what lies inside it `size` times."""

    axis: int | None
    size: Size | None = None  # of a gap; None if there may be no gap at all


class Layout(NamedTuple):
    """The axes of a tensor as they lie in memory, outermost first. One that is absent has size 1, or is expanded."""

    extents: tuple[Extent, ...]
    rank: int
    place: Place | None = None  # of the operation that left it so
    is_ordered: bool = True  # if not, only the gaps and the absent axes are known

    def is_surely_scattered(self, shape: Shape) -> bool:
        real = [axis for axis, size in enumerate(shape) if size != 1]
        order = [each.axis for each in self.extents if each.axis in real or each.size not in (None, 1)]
        while order[:1] == [None]:
            del order[0]
        return len(shape) == self.rank and self.is_ordered and bool(real) and order != real


CONTIGUOUS = Layout((), -1)  # of any rank


class Traits(NamedTuple):
    spot: Spot | None = None
    home: Table[str, Value] | None = None  # of a parameter or buffer: what `Module.to` changes in place
    layout: Layout | None = None
    merged: tuple[Sizes, ...] = ()  # the factors of each axis that a reshape merged, outermost first
    autocast: Place | None = None  # of the block that gave it its dtype

    @property
    def key(self) -> object:
        """Equal for traits that differ only in their places."""
        if self is NO_TRAITS:
            return _NO_KEY
        spot, layout = self.spot, self.layout
        return (
            spot and (spot.kind, spot.when),
            None if self.home is None else id(self.home),
            layout and (layout.extents, layout.rank, layout.is_ordered),
            self.merged,
            self.autocast is not None,
        )

    def joined(self, other: Traits) -> Traits:
        """What holds of both."""
        if self is other or self is NO_TRAITS:
            return self
        spots, layouts = (self.spot, other.spot), (self.layout, other.layout)
        has_spot = spots[0] and spots[1] and (spots[0].kind, spots[0].when) == (spots[1].kind, spots[1].when)
        has_layout = layouts[0] and layouts[1] and layouts[0]._replace(place=None) == layouts[1]._replace(place=None)
        return Traits(
            self.spot if has_spot else None,
            self.home if self.home is other.home else None,
            self.layout if has_layout else None,
            tuple(each for each in self.merged if each in other.merged),
            other.autocast and self.autocast,
        )

    def in_words(self, shape: Shape) -> tuple[str, ...]:
        """Those that are known, and are not the default."""
        words = []
        if self.spot and self.spot.kind != "cpu":
            is_sure = self.spot.kind == "accelerator" and self.spot.when is True
            words.append("on an accelerator" if is_sure else "on the program's device")
        if self.layout and self.layout.is_surely_scattered(shape):
            words.append("not contiguous")
        words += [f"merged as ({' '.join(map(str, factors))})" for factors in self.merged]
        return tuple(words)


NO_TRAITS = Traits()
_NO_KEY = (None, None, None, (), False)
