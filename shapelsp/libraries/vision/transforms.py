"""torchvision's transforms of one picture or tensor: the first and the second version, as classes and as functions."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from shapelsp.infer.operations.coercion import NotUnderstood
from shapelsp.infer.operations.context import Call
from shapelsp.infer.operations.registry import alias, op
from shapelsp.infer.values import (
    FALSE,
    NONE,
    Arguments,
    Array,
    Dict,
    DTypeValue,
    Int,
    List,
    Many,
    Tuple,
    Unknown,
    Value,
    element_of,
    exact,
    is_none,
    key_of,
)
from shapelsp.libraries.attributes import WithAttributes
from shapelsp.libraries.vision.pictures import Picture, any_picture, any_size, of_array
from shapelsp.shapes import dtypes
from shapelsp.shapes.shape import is_ranked
from shapelsp.shapes.sizes import Size

_PACKAGES = "torchvision.transforms{,.v2}"
alias("torchvision.transforms.transforms", "torchvision.transforms")


class _Options(NamedTuple):
    values: dict[object, Value]
    is_second_version: bool

    def get(self, call: Call, name: str, default: Value = NONE) -> Value:
        return call.narrow(self.values.get(name, default))


_Action = Callable[[Call, Value, _Options], Value]
_Sides = tuple[Size, Size]


class _Transform(WithAttributes):
    def __init__(self, name: str, action: _Action, options: dict[object, Value]) -> None:
        self.name, self.action, self.state = name, action, Dict(options)

    def call(self, call: Call, arguments: Arguments) -> Value | None:
        known, rest = self.state.entries
        options, action = _Options(known, ".v2." in self.name), self.action

        def rule(call: Call, image: Value) -> Value:
            call.invoked = True  # so that a tensor made from an array stays torch's
            return action(call, image, options)

        return None if rest else call.apply(self.name, rule, arguments)


def _transform(classes: str, functions: str = "", parameters: str = "") -> Callable[[_Action], _Action]:
    """A function takes the image, and then what the class of the same effect is built from."""

    def options_of(arguments: Arguments, skipped: int) -> dict[object, Value]:
        positional = exact(arguments.positional)
        if positional is None or arguments.open_named or len(positional) < skipped:
            raise NotUnderstood
        return dict[object, Value]([*zip(parameters.split(), positional[skipped:]), *arguments.named.items()])

    def register(action: _Action) -> _Action:
        def build(call: Call, arguments: Arguments) -> Value:
            return _Transform(call.name, action, options_of(arguments, 0))

        def apply(call: Call, arguments: Arguments) -> Value:
            made = _Transform(call.name, action, options_of(arguments, 1))
            return call.invoke(made, arguments.positional[0])

        op(*(f"{_PACKAGES}.{name}" for name in classes.split()))(build)
        op(*(f"{_PACKAGES}.functional.{name}" for name in functions.split()))(apply)
        return action

    return register


def _reframed(call: Call, image: Value, sides: Callable[[Size, Size], _Sides], channels: Size | None = None) -> Value:
    if isinstance(image, Unknown):
        image = any_picture(is_sure=False)
    if isinstance(image, Picture):
        height, width = sides(image.height, image.width)
        return replace(image, channels=image.channels if channels is None else channels, height=height, width=width)
    if not isinstance(image, Array) or image.library != "torch":
        raise NotUnderstood
    shape = call.facts.settle_shape(image.shape)
    if len(shape) < (2 if channels is None else 3) or not is_ranked(last := shape[-2:]):
        raise NotUnderstood
    leading = shape[:-2] if channels is None else (*shape[:-3], channels)
    return image.like((*leading, *sides(*last)))


def _numbers(call: Call, value: Value) -> tuple[Size, ...] | None:
    """Of one int or a sequence of them. None if that is not known."""
    items = exact(value.items) if isinstance(value, Tuple | List) else (value,) if call.is_number(value) else None
    sizes = [each.size for item in items or () if isinstance(each := call.narrow(item), Int | Unknown)]
    return tuple(map(call.resolve, sizes)) if items and len(sizes) == len(items) else None


def _pair(call: Call, value: Value) -> _Sides:
    sizes = _numbers(call, value)
    return (sizes[0], sizes[-1]) if sizes and len(sizes) <= 2 else (any_size(), any_size())


@_transform("CenterCrop RandomCrop RandomResizedCrop", "center_crop", "size")
def _crop(call: Call, image: Value, options: _Options) -> Value:
    size = _pair(call, options.get(call, "size", options.get(call, "output_size")))
    return _reframed(call, image, lambda *_: size)


@_transform("", "crop", "top left height width")
def _cut(call: Call, image: Value, options: _Options) -> Value:
    size = _pair(call, Tuple((options.get(call, "height"), options.get(call, "width"))))
    return _reframed(call, image, lambda *_: size)


@_transform("", "resized_crop", "top left height width size")
def _cut_and_resize(call: Call, image: Value, options: _Options) -> Value:
    return _resize(call, _cut(call, image, options), options)


@_transform("Resize", "resize", "size interpolation max_size")
def _resize(call: Call, image: Value, options: _Options) -> Value:
    sizes = _numbers(call, options.get(call, "size"))

    def sides(height: Size, width: Size) -> _Sides:
        if sizes and len(sizes) == 2:
            return sizes[0], sizes[1]
        height, width = call.resolve(height), call.resolve(width)
        if not sizes or not is_none(options.get(call, "max_size")):
            return any_size(), any_size()
        short = sizes[0]  # one number is for the shorter side, and the other keeps its proportion
        if height == width:
            return short, short
        if not (isinstance(height, int) and isinstance(width, int) and min(height, width) > 0):
            return any_size(), any_size()
        return (short, short * width // height) if height < width else (short * height // width, short)

    return _reframed(call, image, sides)


@_transform("Pad", "pad", "padding")
def _pad(call: Call, image: Value, options: _Options) -> Value:
    margins = _numbers(call, options.get(call, "padding"))
    if not margins or len(margins) not in (1, 2, 4):
        return _reframed(call, image, lambda *_: (any_size(), any_size()))
    left, top, right, bottom = margins * (4 // len(margins))
    return _reframed(call, image, lambda height, width: (height + top + bottom, width + left + right))


@_transform("RandomRotation", "rotate", "degrees interpolation expand")
def _rotate(call: Call, image: Value, options: _Options) -> Value:
    if call.truth(options.get(call, "expand", FALSE)) is False:
        return image
    return _reframed(call, image, lambda *_: (any_size(), any_size()))


@_transform("Grayscale", "rgb_to_grayscale to_grayscale", "num_output_channels")
def _grayscale(call: Call, image: Value, options: _Options) -> Value:
    channels = _numbers(call, options.get(call, "num_output_channels", Int(1)))
    return _reframed(call, image, lambda *sides: (sides[0], sides[1]), channels[0] if channels else any_size())


@_transform("RGB", "grayscale_to_rgb")
def _rgb(call: Call, image: Value, options: _Options) -> Value:
    if isinstance(image, Array) and image.shape[-3:-2] not in ((1,), (3,)):  # one with more channels keeps them
        raise NotUnderstood
    return _reframed(call, image, lambda *sides: (sides[0], sides[1]), 3)


@_transform(
    "RandomHorizontalFlip RandomVerticalFlip ColorJitter RandomGrayscale RandomAffine RandomPerspective RandomErasing "
    "GaussianBlur GaussianNoise RandomInvert RandomPosterize RandomSolarize RandomAdjustSharpness RandomAutocontrast "
    "RandomEqualize ElasticTransform AutoAugment RandAugment TrivialAugmentWide AugMix RandomPhotometricDistort "
    "RandomChannelPermutation JPEG ToPureTensor Identity",
    "hflip vflip affine perspective gaussian_blur invert posterize solarize autocontrast equalize erase "
    "adjust_brightness adjust_contrast adjust_saturation adjust_hue adjust_gamma adjust_sharpness",
)
def _same(call: Call, image: Value, options: _Options) -> Value:
    return image


def _as_tensor(call: Call, image: Value, *, scales: bool) -> Value:
    if isinstance(image, Array) and image.library == "torch":
        return image
    if isinstance(image, Array) and image.library == "numpy":
        is_scaled = scales and not image.dtype.outside(dtypes.UINT8)
        dtype = dtypes.FLOAT32 if image.dtype.within(dtypes.UINT8) else image.dtype | dtypes.FLOAT32
        picture, dtype = of_array(call, image), dtype if is_scaled else image.dtype
    elif isinstance(image, Picture) and (image.is_sure or ".v2." not in call.name or scales):
        is_bytes = call.resolve(image.channels) != 1 and isinstance(call.resolve(image.channels), int)
        picture, dtype = image, dtypes.FLOAT32 if scales else dtypes.UINT8 if is_bytes else dtypes.ANY
    elif isinstance(image, Unknown) and ".v2." not in call.name:
        picture, dtype = any_picture(), dtypes.ANY
    else:
        raise NotUnderstood
    return Array((picture.channels, picture.height, picture.width), dtype, "torch")


@_transform("ToTensor", "to_tensor")
def _to_tensor(call: Call, image: Value, options: _Options) -> Value:
    return _as_tensor(call, image, scales=True)


@_transform("PILToTensor ToImage", "pil_to_tensor to_image")
def _to_image(call: Call, image: Value, options: _Options) -> Value:
    if isinstance(image, Array) and ((image.library == "torch" and len(image.shape) < 3) or "PIL" in call.name.upper()):
        raise NotUnderstood
    return _as_tensor(call, image, scales=False)


@_transform("ToPILImage", "to_pil_image")
def _to_picture(call: Call, image: Value, options: _Options) -> Value:
    if isinstance(image, Array) and image.library == "numpy":
        return of_array(call, image)
    if isinstance(image, Array) and is_ranked(shape := call.facts.settle_shape(image.shape)) and len(shape) in (2, 3):
        return Picture(shape[0] if len(shape) == 3 else 1, shape[-2], shape[-1])
    return image if isinstance(image, Picture) and image.is_sure else any_picture()


@_transform("ToDtype ConvertImageDtype", "to_dtype convert_image_dtype", "dtype")
def _to_dtype(call: Call, image: Value, options: _Options) -> Value:
    if not isinstance(image, Array):
        raise NotUnderstood
    dtype = options.get(call, "dtype", DTypeValue(dtypes.FLOAT32))
    return image.like(dtype=dtype.dtype if isinstance(dtype, DTypeValue) else dtypes.ANY)


@_transform("Normalize", "normalize", "mean std inplace")
def _normalize(call: Call, image: Value, options: _Options) -> Value:
    if not isinstance(image, Array):
        raise NotUnderstood
    shape = image.shape
    for value in (options.get(call, "mean"), options.get(call, "std")):
        if isinstance(value, Tuple | List) and (items := exact(value.items)) and is_ranked(shape) and len(shape) > 2:
            # The first version works in place, and so cannot stretch one channel into three.
            fit = call.broadcast if options.is_second_version else call.broadcast_to
            shape = fit((len(items), 1, 1), shape)
    return image.like(shape)


@_transform("Lambda", "", "lambd")
def _function(call: Call, image: Value, options: _Options) -> Value:
    return call.invoke(options.get(call, "lambd"), image)


@_transform("Compose", "", "transforms")
def _compose(call: Call, image: Value, options: _Options) -> Value:
    for step in call.items(options.get(call, "transforms")):
        image = call.unknown() if isinstance(step, Many) else call.invoke(step, image)
    return image


@_transform("RandomApply", "", "transforms p")
def _sometimes(call: Call, image: Value, options: _Options) -> Value:
    changed = _compose(call, image, options)
    return changed if key_of(options.get(call, "p")) == 1 else call.one_of([changed, image])


@_transform("RandomChoice", "", "transforms")
def _one_of(call: Call, image: Value, options: _Options) -> Value:
    return call.one_of([call.invoke(element_of(step), image) for step in call.items(options.get(call, "transforms"))])
