"""Which reshapes a tensor's layout can give with no copy, and the layout that they then have."""

from __future__ import annotations

from itertools import pairwise
from typing import NamedTuple

from shapelsp.infer.operations.view import View
from shapelsp.infer.values import Array
from shapelsp.infer.values.traits import CONTIGUOUS, Extent, Layout
from shapelsp.libraries.traits.factors import groups, is_plural, is_proper_factor, running_products, sizes_of
from shapelsp.shapes.shape import Sizes
from shapelsp.shapes.sizes import Size


class Obstacle(NamedTuple):
    """Two axes that a view would merge, although they are not neighbours in memory."""

    outer: int
    inner: int
    is_certain: bool  # and not only for sizes over 1


def layout_of(array: Array, sizes: Sizes) -> Layout:
    """Written out for each axis, even where nothing is known."""
    layout, rank = array.traits.layout, len(sizes)
    if layout is not None and layout.rank == rank:
        return layout
    return Layout(tuple(map(Extent, range(rank))), rank, is_ordered=layout == CONTIGUOUS)


def tidied(layout: Layout) -> Layout | None:
    extents = layout.extents
    while layout.is_ordered and extents and extents[0].axis is None:  # what lies outside all axes is only an offset
        extents = extents[1:]
    axes = [each.axis for each in extents]
    if layout.is_ordered and axes == list(range(layout.rank)):
        return CONTIGUOUS
    is_blank = not layout.is_ordered and None not in axes and len(axes) == layout.rank
    return None if is_blank else layout._replace(extents=extents)


def can_merge(view: View, layout: Layout, sizes: Sizes, outer: int, inner: int) -> bool | None:
    """For two axes whose sizes are over 1. None if that cannot be told."""
    positions = {each.axis: at for at, each in enumerate(layout.extents)}
    if outer not in positions or inner not in positions:
        return outer not in positions and inner not in positions
    if not layout.is_ordered:  # whatever the order, an axis that was cut short no longer fills its place
        before = layout.extents[max(positions[inner] - 1, 0)]
        return False if before.axis is None and is_plural(view, before.size) else None
    if positions[outer] > positions[inner]:
        return False
    between = layout.extents[positions[outer] + 1 : positions[inner]]
    spans = [each.size if each.axis is None else sizes[each.axis] for each in between]
    return False if any(is_plural(view, span) for span in spans) else True if set(spans) <= {1} else None


def obstacle(view: View, array: Array, result: Array) -> Obstacle | None:
    """What surely keeps the array from being viewed with the shape of the result."""
    if array.traits.layout in (None, CONTIGUOUS):
        return None
    old, new = sizes_of(view, array.shape), sizes_of(view, result.shape)
    if old is None or new is None:
        return None
    layout, before = layout_of(array, old), running_products(old)
    for outer, inner in pairwise(axis for axis, size in enumerate(old) if size != 1):
        if is_plural(view, old[outer]) and is_plural(view, old[inner]):
            if can_merge(view, layout, old, outer, inner) is False and _is_crossed(view, before[inner], new):
                return Obstacle(outer, inner, layout.is_ordered and all(isinstance(size, int) for size in old))
    return None


def _is_crossed(view: View, boundary: Size, new: Sizes) -> bool:
    """Whether some new axis reaches over the point that has so many elements before it."""

    def is_below(small: Size, large: Size) -> bool:
        return (
            small < large if isinstance(small, int) and isinstance(large, int) else is_proper_factor(view, small, large)
        )

    return any(is_below(start, boundary) and is_below(boundary, end) for start, end in pairwise(running_products(new)))


def reshaped_layout(view: View, array: Array, result: Array) -> Layout | None:
    if array.traits.layout is None or array.traits.layout == CONTIGUOUS:
        return array.traits.layout
    if obstacle(view, array, result):  # so it is copied
        return CONTIGUOUS if array.traits.layout.is_ordered else None
    old, new = sizes_of(view, array.shape), sizes_of(view, result.shape)
    if old is None or new is None:
        return None
    layout = layout_of(array, old)
    old_axes, new_axes = ([axis for axis, size in enumerate(each) if size != 1] for each in (old, new))
    matched = groups(view, [old[axis] for axis in old_axes], [new[axis] for axis in new_axes])
    if matched is None:
        return None
    successors: dict[int | None, list[Extent]] = {}
    for ours, theirs in matched:
        axes = [old_axes[at] for at in ours]
        if not all(can_merge(view, layout, old, *pair) for pair in pairwise(axes)):
            return None
        successors[axes[0]] = [Extent(new_axes[at]) for at in theirs]
    extents: list[Extent] = []
    for each, following in zip(layout.extents, (*layout.extents[1:], None)):
        if each.axis is not None:
            extents += successors.get(each.axis, ())
        elif layout.is_ordered or (following and following.axis in successors):
            extents.append(each)
    return tidied(layout._replace(extents=tuple(extents), rank=len(new)))
