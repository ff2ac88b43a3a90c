"""torchvision's data sets for classification, with the sizes that their publishers give."""

from __future__ import annotations

from typing import NamedTuple

from shapelsp.infer.operations.coercion import NotUnderstood
from shapelsp.infer.operations.context import Call
from shapelsp.infer.operations.registry import alias, op
from shapelsp.infer.values import NONE, Arguments, Array, Int, Tuple, Unknown, Value, exact, is_none, key_of
from shapelsp.libraries.torch.data.datasets import UNKNOWN_COUNT, UNKNOWN_ITEM, Dataset
from shapelsp.libraries.vision.pictures import Picture, any_size
from shapelsp.shapes import dtypes
from shapelsp.shapes.causes import Why
from shapelsp.shapes.sizes import Kind, Size, Symbol, fresh

_PACKAGE = "torchvision.datasets"
_TRANSFORMS = "transform target_transform"
_BY_FLAG, _BY_SPLIT = f"root train {_TRANSFORMS}", f"root split {_TRANSFORMS}"
_SOURCES = ("data", "targets", "labels", "samples", "imgs")  # whoever replaces one changes the items or their number


class _Published(NamedTuple):
    parameters: str
    channels: int = 3
    side: int | None = None
    counts: dict[object, int] = {}  # noqa: RUF012  (by `train` or `split`; the first is the default)


_DIGITS = _Published(_BY_FLAG, 1, 28, {True: 60_000, False: 10_000})
_CIFAR = _Published(_BY_FLAG, 3, 32, {True: 50_000, False: 10_000})
_PUBLISHED = {
    **dict.fromkeys(("MNIST", "FashionMNIST", "KMNIST"), _DIGITS),
    **dict.fromkeys(("CIFAR10", "CIFAR100"), _CIFAR),
    "EMNIST": _Published("root split", 1, 28),
    "QMNIST": _Published("root what compat train", 1, 28),
    "USPS": _Published(_BY_FLAG, 1, 16, {True: 7_291, False: 2_007}),
    "SVHN": _Published(_BY_SPLIT, 3, 32, {"train": 73_257, "test": 26_032, "extra": 531_131}),
    "STL10": _Published(f"root split folds {_TRANSFORMS}", 3, 96),
    "EuroSAT": _Published(f"root {_TRANSFORMS}", 3, 64),
    "PCAM": _Published(_BY_SPLIT, 3, 96),
    "FER2013": _Published(_BY_SPLIT, 1, 48),
    "ImageFolder": _Published(f"root {_TRANSFORMS} loader"),
    "ImageNet": _Published("root split"),
    "LSUN": _Published(f"root classes {_TRANSFORMS}"),
    "DTD": _Published(f"root split partition {_TRANSFORMS}"),
    **dict.fromkeys(("Food101", "Flowers102", "StanfordCars", "GTSRB", "Country211"), _Published(_BY_SPLIT)),
}
alias(f"{_PACKAGE}.{{mnist,cifar,folder,svhn}}", _PACKAGE)


class _Pictures(Dataset):
    def __init__(self, sizes: tuple[Size, Size | None, Size | None], count: Size, given: dict[str, Value]) -> None:
        super().__init__(**{name: given.get(name, NONE) for name in ("transform", "target_transform", "loader")})
        self.sizes, self.count, self.has_plain_labels = sizes, count, "compat" not in given

    def item(self, call: Call, key: Value) -> Value:
        channels, height, width = self.sizes
        picture: Value = Picture(channels, height or any_size(), width or any_size())
        label: Value = Int(Symbol(kind=Kind.VARYING, minimum=0, cause=Why.NOT_CONSTANT("a label of a data set")))
        if not is_none(loader := self.get(call, "loader")):
            picture = call.invoke(loader, call.unknown(UNKNOWN_ITEM))
        if self._is_changed() or not self.has_plain_labels:
            label = call.unknown(UNKNOWN_ITEM)
        if self._is_changed() and self.sizes[1] is not None:
            picture = Picture(any_size(), any_size(), any_size())
        steps = (self.get(call, "transform"), self.get(call, "target_transform"))
        return Tuple(
            tuple(each if is_none(step) else call.invoke(step, each) for step, each in zip(steps, (picture, label)))
        )

    def length(self, call: Call) -> Size:
        return fresh(UNKNOWN_COUNT) if self._is_changed() else self.count

    def _is_changed(self) -> bool:
        known, rest = self.state.entries
        return rest is not None or any(name in known for name in _SOURCES)


def _bound(call: Call, arguments: Arguments, parameters: str) -> dict[str, Value]:
    positional = exact(arguments.positional)
    if positional is None or arguments.open_named:
        raise NotUnderstood
    given = dict(zip(parameters.split(), positional)) | arguments.named
    return {name: call.narrowed(value) for name, value in given.items()}


@op(*(f"{_PACKAGE}.{name}" for name in _PUBLISHED))
def published(call: Call, arguments: Arguments) -> Value:
    facts = _PUBLISHED[call.short_name]
    given = _bound(call, arguments, facts.parameters)
    part = given.get("train") or given.get("split")
    count = next(iter(facts.counts.values()), None) if part is None else facts.counts.get(key_of(part))
    return _Pictures((facts.channels, facts.side, facts.side), count or fresh(UNKNOWN_COUNT), given)


@op(f"{_PACKAGE}.FakeData")
def fake(call: Call, arguments: Arguments) -> Value:
    given = _bound(call, arguments, f"size image_size num_classes {_TRANSFORMS}")
    count, shape = given.get("size", Int(1000)), given.get("image_size", Tuple((Int(3), Int(224), Int(224))))
    sizes = [each.size for each in call.items(shape) if isinstance(each, Int | Unknown)]
    if len(sizes) != 3 or not isinstance(count, Int | Unknown):
        raise NotUnderstood
    return _Pictures((sizes[0], sizes[1], sizes[2]), count.size, given)


@op("torchvision.io.{read_image,decode_image}")
def read_image(call: Call, input: object, *others: object, **options: object) -> Value:
    return Array((any_size(), any_size(), any_size()), dtypes.UINT, "torch")
