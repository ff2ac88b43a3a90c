"""A batch of items that are not known."""

from __future__ import annotations

from shapelsp.infer.values import Array, Place, Table, Unknown
from shapelsp.shapes import dtypes
from shapelsp.shapes.causes import Cause
from shapelsp.shapes.shape import Run
from shapelsp.shapes.sizes import Size


class Batched(Unknown):
    """It may be a tensor or a container of any depth. Each tensor in it has `rows` as its first axis."""

    __slots__ = ("is_field", "rows")

    def __init__(self, cause: Cause, place: Place | None, rows: Size, *, is_field: bool = False) -> None:
        super().__init__(cause, place)
        self.rows = rows
        self.is_field = is_field  # as opposed to the whole batch, of which a slice is likelier to pick fields than rows
        self.attributes = Table()  # not empty once something has been stored in it
        self._shape = (rows, Run(cause=cause, origin=place))

    def field(self, rows: Size | None = None) -> Batched:
        return Batched(self.cause, self.place, self.rows if rows is None else rows, is_field=True)

    def as_array(self) -> Array:
        return Array(self.shape, dtypes.ANY, "torch")
