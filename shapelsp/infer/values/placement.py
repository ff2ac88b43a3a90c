"""What the interpreter itself must know of the way in which a library spreads arrays over devices."""

from __future__ import annotations

from collections.abc import Hashable, Mapping

from shapelsp.infer.values import Native, Value

PLACEMENT = "placement"  # the mark `(array, PLACEMENT)` says how this very array is spread; `str` gives it in words


class Datum(Native):
    """A library's value that a script may define anew as it goes, as it does a number: a mesh, or a layout."""


def placement_of(marks: Mapping[Hashable, object], value: Value) -> object:
    return marks.get((value, PLACEMENT))
