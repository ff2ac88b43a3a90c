"""PIL's images, by their sizes."""

from __future__ import annotations

from dataclasses import dataclass, replace

from shapelsp.infer.operations.coercion import NotUnderstood
from shapelsp.infer.operations.context import Call
from shapelsp.infer.operations.registry import op
from shapelsp.infer.values import Array, Int, Many, Tuple, Value, key_of
from shapelsp.infer.values.on_demand import OnDemand
from shapelsp.shapes import dtypes
from shapelsp.shapes.causes import Why
from shapelsp.shapes.shape import Sizes, is_ranked
from shapelsp.shapes.sizes import Size, fresh

IMAGE = "PIL.Image.Image"
_FROM_FILE = Why.LIBRARY("a size depends on a picture's file")
_CHANNELS: dict[object, int] = {
    **dict.fromkeys(("1", "L", "P", "I", "F"), 1),
    **dict.fromkeys(("RGB", "YCbCr", "LAB", "HSV"), 3),
    **dict.fromkeys(("RGBA", "CMYK"), 4),
    "LA": 2,
}


@dataclass(eq=False)
class Picture(OnDemand):
    channels: Size
    height: Size
    width: Size
    is_sure: bool = True  # or it is something unknown that a transform has resized, and may be a tensor

    def __post_init__(self) -> None:
        self.family = IMAGE if self.is_sure else ""

    def attribute(self, call: Call, name: str) -> Value | None:
        width, height = Int(self.width), Int(self.height)
        return {"size": Tuple((width, height)), "width": width, "height": height}.get(name) if self.is_sure else None

    def as_array(self, call: Call) -> Array | None:
        channels = call.resolve(self.channels)
        if not self.is_sure or not isinstance(channels, int):
            return None
        if channels == 1:  # the modes of one channel differ in their dtype
            return Array((self.height, self.width), dtypes.ANY, "numpy")
        return Array((self.height, self.width, channels), dtypes.UINT8, "numpy")


def any_size() -> Size:
    return fresh(_FROM_FILE)


def any_picture(channels: Size | None = None, *, is_sure: bool = True) -> Picture:
    return Picture(any_size() if channels is None else channels, any_size(), any_size(), is_sure)


def of_array(call: Call, array: Array) -> Picture:
    """Of one whose channels come last, or that has none."""
    shape = call.facts.settle_shape(array.shape)
    if not is_ranked(shape) or len(shape) not in (2, 3):
        return any_picture()
    return Picture(shape[2] if len(shape) == 3 else 1, shape[0], shape[1])


def _picture(value: Value) -> Picture:
    if not isinstance(value, Picture):
        raise NotUnderstood
    return value


@op("PIL.Image.open")
def opened(call: Call, *others: object, **options: object) -> Value:
    return any_picture()


@op("PIL.Image.new")
def new(call: Call, mode: Value, size: Sizes, color: object = None) -> Value:
    if len(size) != 2:
        raise NotUnderstood
    return Picture(_CHANNELS.get(key_of(mode)) or any_size(), size[1], size[0])


@op("PIL.Image.fromarray")
def from_array(call: Call, obj: Array, mode: Value | None = None) -> Value:
    picture = of_array(call, obj)
    return picture if mode is None else convert(call, picture, mode)


@op(f"{IMAGE}.convert")
def convert(call: Call, self: Value, mode: Value, *others: object, **options: object) -> Value:
    return replace(_picture(self), channels=_CHANNELS.get(key_of(mode)) or any_size())


@op(f"{IMAGE}.resize")
def resize(call: Call, self: Value, size: Sizes, *others: object, **options: object) -> Value:
    if len(size) != 2:
        raise NotUnderstood
    return replace(_picture(self), width=size[0], height=size[1])


@op(f"{IMAGE}.{{copy,filter}}")
def same(call: Call, self: Value, *others: object) -> Value:
    return replace(_picture(self))


@op(f"{IMAGE}.{{crop,rotate,transpose}}")
def reframed(call: Call, self: Value, *others: object, **options: object) -> Value:
    return any_picture(_picture(self).channels)


@op(f"{IMAGE}.thumbnail")
def thumbnail(call: Call, self: Value, *others: object, **options: object) -> None:
    if (name := getattr(getattr(call.node, "func", None), "value", None)) is not None:
        call.rebind(name, any_picture(_picture(self).channels))


@op(f"{IMAGE}.split")
def split(call: Call, self: Value) -> Value:
    picture = _picture(self)
    band, count = replace(picture, channels=1), call.resolve(picture.channels)
    return Tuple((band,) * count if isinstance(count, int) and count <= 4 else (Many(band, count),))
