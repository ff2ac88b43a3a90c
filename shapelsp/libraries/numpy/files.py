"""Arrays that NumPy reads from text. The file decides their sizes, and whether a lone row or column is squeezed."""

from __future__ import annotations

from shapelsp.infer.operations.coercion import NotUnderstood
from shapelsp.infer.operations.context import Call
from shapelsp.infer.operations.registry import op
from shapelsp.infer.values import Value
from shapelsp.shapes import dtypes
from shapelsp.shapes.causes import Why
from shapelsp.shapes.dtypes import DType
from shapelsp.shapes.sizes import fresh


@op("numpy.loadtxt")
def from_text(call: Call, fname: object, dtype: DType = dtypes.FLOAT64, *, ndmin: int = 0, **options: object) -> Value:
    if not dtype.within(dtypes.NUM):
        raise NotUnderstood(Why.ARGUMENTS("an array holds records, strings or objects"))
    ranks = range(2, ndmin - 1, -1)
    return call.one_of([call.array(tuple(fresh() for _ in range(rank)), dtype) for rank in ranks])
