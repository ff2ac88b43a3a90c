"""Sizes as products: how the axes before a reshape line up with those after it."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import accumulate
from operator import mul

from shapelsp.infer.operations.view import View
from shapelsp.libraries.arrays.reshaping import rounded_quotient
from shapelsp.shapes.shape import Shape, Sizes, is_ranked
from shapelsp.shapes.sizes import Size

_MAX_RANK = 12  # lining up two shapes takes the square of it


def sizes_of(view: View, shape: Shape) -> Sizes | None:
    """With all that is known applied. None if the rank is open or absurd, or there is no element."""
    shape = view.facts.settle_shape(shape)
    sizes = tuple(map(view.resolve, shape)) if is_ranked(shape) and len(shape) <= _MAX_RANK else None
    return None if sizes is None or 0 in sizes else sizes


def is_plural(view: View, size: Size | None) -> bool:
    """Whether it is over 1: a constant is, and a size that the author has named is taken to be."""
    if size is None:
        return False
    return size > 1 if isinstance(size := view.resolve(size), int) else not view.may_be_one(size)


def is_same(view: View, left: Size, right: Size) -> bool:
    return left == right or rounded_quotient(view, left, right)[0] == 1


def is_proper_factor(view: View, small: Size, large: Size) -> bool:
    return is_plural(view, rounded_quotient(view, large, small)[0])


def groups(view: View, old: Sequence[Size], new: Sequence[Size]) -> list[tuple[range, range]] | None:
    """The shortest stretches of the two that are known to have as many elements. Neither may hold a 1."""
    ours, theirs = (list(accumulate(sizes, mul, initial=1)) for sizes in (old, new))
    found, start, other_start = [], 0, 0
    for end in range(1, len(ours)):
        matches = (at for at in range(other_start + 1, len(theirs)) if is_same(view, ours[end], theirs[at]))
        if (other_end := next(matches, None)) is not None:
            found.append((range(start, end), range(other_start, other_end)))
            start, other_start = end, other_end
    return found if (start, other_start) == (len(old), len(new)) else None
