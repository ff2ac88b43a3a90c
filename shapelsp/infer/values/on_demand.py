"""A library's object that works out its contents when it is asked, as a data loader does."""

from __future__ import annotations

from typing import TYPE_CHECKING

from shapelsp.infer.values import Array, Items, Native
from shapelsp.shapes.sizes import Size

if TYPE_CHECKING:
    from shapelsp.infer.operations.context import Call


class OnDemand(Native):
    def iterate(self, call: Call) -> Items | None:
        return None

    def length(self, call: Call) -> Size | None:
        return None

    def as_array(self, call: Call) -> Array | None:
        return None
