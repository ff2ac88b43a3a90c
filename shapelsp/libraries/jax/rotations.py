"""`jax.scipy.spatial.transform.Rotation`: one rotation in space, or a batch of them."""

from __future__ import annotations

from shapelsp.infer.operations.coercion import NotUnderstood
from shapelsp.infer.operations.context import Call
from shapelsp.infer.operations.registry import op
from shapelsp.infer.values import Array, Native, Value
from shapelsp.shapes import dtypes
from shapelsp.shapes.shape import Shape

ROTATION = "jax.scipy.spatial.transform.Rotation"
_FORMS = {"quat": (4,), "matrix": (3, 3), "rotvec": (3,), "mrp": (3,), "euler": (3,), "magnitude": ()}


class _Rotation(Native):
    family = ROTATION

    def __init__(self, batch: Shape) -> None:
        self.batch = batch


def _batch(rotation: Value) -> Shape:
    if not isinstance(rotation, _Rotation):
        raise NotUnderstood
    return rotation.batch


@op(f"{ROTATION}.from_{{quat,matrix,rotvec,mrp}}")
def from_form(call: Call, form: Array, degrees: object = False) -> Value:
    wanted = _FORMS[call.short_name.removeprefix("from_")]
    # The sizes go unchecked: JAX indexes these axes, and clamps an index that is out of range.
    batch, _ = call.trailing(form.shape, len(wanted))
    return _Rotation(batch)


@op(f"{ROTATION}.from_euler")
def from_euler(call: Call, seq: object, angles: Array, degrees: object = False) -> Value:
    return _Rotation(call.trailing(angles.shape, 1)[0] if angles.shape else ())


@op(f"{ROTATION}.as_{{quat,matrix,rotvec,mrp,euler}}", f"{ROTATION}.magnitude")
def as_form(call: Call, self: Value, *settings: object, **options: object) -> Array:
    return call.array((*_batch(self), *_FORMS[call.short_name.removeprefix("as_")]), dtypes.FLOAT)


@op(f"{ROTATION}.inv")
def inverse(call: Call, self: Value) -> Value:
    return self


@op(f"{ROTATION}.apply")
def rotate(call: Call, self: Value, vectors: Array, inverse: object = False) -> Array:
    batch, (size,) = call.trailing(vectors.shape, 1)
    return call.array((*call.broadcast(_batch(self), batch), call.equal(size, 3)), dtypes.FLOAT)
