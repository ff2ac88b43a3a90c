"""The device and the dtype of a module's parameters, which `Module.to` changes in place.

A parameter's `home` is a table, so that every alias of it sees the change, and a branch undoes it.
"""

from __future__ import annotations

from typing import TypeAlias

from shapelsp.infer.operations.view import View
from shapelsp.infer.values import Either, Native, Place, Table, Value
from shapelsp.infer.values.conditions import negate
from shapelsp.infer.values.traits import Spot
from shapelsp.shapes.dtypes import DType

Home: TypeAlias = Table[str, Value]
HOUSING = "housing"


class Housing(Native):
    def __init__(
        self, spot: Spot | None = None, dtype: DType | None = None, cast_at: Place | None = None, *, stays: bool = False
    ) -> None:
        self.spot, self.dtype = spot, dtype
        self.cast_at = cast_at  # where it got its dtype
        self.stays = stays  # it is unknown for good: it has a copy, or a wrapper that moves and casts for it


UNKNOWN = Housing()


class Homes:
    exist = False
    are_lost = False  # something has been moved or cast, and which module it was is not known


def new_home(view: View, housing: Housing) -> Home:
    view.state(Homes).exist = True
    return Table({HOUSING: housing})


def housing_of(view: View, home: Home) -> Housing:
    return UNKNOWN if view.state(Homes).are_lost else _read(view, home.get(HOUSING, UNKNOWN))


def _read(view: View, value: Value) -> Housing:
    value = view.narrowed(value)
    if not isinstance(value, Either):
        return value if isinstance(value, Housing) else UNKNOWN
    yes, no = _read(view, value.yes), _read(view, value.no)
    spot = None
    if yes.spot and no.spot and yes.spot.when is True and no.spot.when is True:  # as after `if cuda: model.cuda()`
        if yes.spot.kind == no.spot.kind:
            spot = yes.spot
        elif no.spot.kind == "cpu":
            spot = yes.spot._replace(when=value.condition)
        elif yes.spot.kind == "cpu":
            spot = no.spot._replace(when=negate(value.condition))
    return Housing(spot, yes.dtype if yes.dtype == no.dtype else None, yes.cast_at, stays=yes.stays or no.stays)
