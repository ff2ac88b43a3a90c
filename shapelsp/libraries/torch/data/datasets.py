"""Data sets and samplers: how many items each has, and what any one of them is. No data is ever read."""

from __future__ import annotations

import math

from shapelsp.infer.operations.coercion import NotUnderstood
from shapelsp.infer.operations.context import Call
from shapelsp.infer.operations.registry import alias, op
from shapelsp.infer.values import (
    NONE,
    Arguments,
    Array,
    Dict,
    External,
    Instance,
    Int,
    Item,
    Items,
    List,
    Many,
    Native,
    Slice,
    Tuple,
    Unknown,
    Value,
    element_of,
    is_none,
    key_of,
)
from shapelsp.infer.values.on_demand import OnDemand
from shapelsp.libraries.attributes import WithAttributes
from shapelsp.shapes.causes import Why
from shapelsp.shapes.shape import Run
from shapelsp.shapes.sizes import Kind, Size, Symbol, fresh, total

DATA = "torch.utils.data"
UNKNOWN_ITEM = Why.CONTAINER("the items of a data set are not known")
UNKNOWN_COUNT = Why.CONTAINER("the length of a data set is not known")

for _name in ("Dataset", "IterableDataset", "TensorDataset", "StackDataset", "ConcatDataset", "Subset", "random_split"):
    alias(f"{DATA}.dataset.{_name}", f"{DATA}.{_name}")
for _name in ("", "Sequential", "Random", "SubsetRandom", "WeightedRandom", "Batch"):
    alias(f"{DATA}.sampler.{_name}Sampler", f"{DATA}.{_name}Sampler")


class Dataset(WithAttributes):
    def iterate(self, call: Call) -> Items:
        return (Many(any_item(call, self), count_of(call, self)),)


class _Lookup(Native):
    def call(self, call: Call, arguments: Arguments) -> Value:
        return call.subscript(*arguments.values)


def _item_of(call: Call, dataset: Value, key: Value) -> Value:
    """As a call, which bounds the nesting of a data set that has been made to hold itself."""
    return call.invoke(_Lookup(), dataset, key)


def any_index() -> Value:
    return Int(Symbol(kind=Kind.VARYING, minimum=0, cause=Why.LOOP("a size depends on the index of an item")))


def is_stream(call: Call, dataset: Value) -> bool:
    return isinstance(dataset, Instance) and f"{DATA}.IterableDataset" in call.ancestry(dataset.cls).external


def any_item(call: Call, dataset: Value) -> Value:
    dataset = call.narrowed(dataset)
    if is_stream(call, dataset):
        return call.one_of([element_of(item) for item in call.items(dataset)])
    if isinstance(dataset, Instance) and (
        call.member(dataset.cls, "__getitems__") or not call.member(dataset.cls, "__getitem__")
    ):
        return call.unknown(UNKNOWN_ITEM)
    return _item_of(call, dataset, any_index())


def count_of(call: Call, sized: Value) -> Size:
    count = call.narrowed(call.invoke(External("builtins.len"), sized))
    return call.resolve(count.size) if isinstance(count, Int) else fresh(UNKNOWN_COUNT)


class _Zipped(Dataset):
    """An item holds one item of each member."""

    def __init__(self, name: str, members: Value) -> None:
        super().__init__(**{name: members})
        self.held = name

    def item(self, call: Call, key: Value) -> Value | None:
        members = self.get(call, self.held)
        if isinstance(members, Dict):
            return Dict({name: _item_of(call, each, key) for name, each in members.entries.known.items()})
        if not isinstance(members, Tuple | List):
            return None
        return Tuple(
            tuple(
                Many(_item_of(call, item.element, key)) if isinstance(item, Many) else _item_of(call, item, key)
                for item in members.items
            )
        )

    def length(self, call: Call) -> Size | None:
        members = self.get(call, self.held)
        values = members.entries.known.values() if isinstance(members, Dict) else map(element_of, call.items(members))
        counts = [count_of(call, each) for each in values]
        return next((count for count in counts if isinstance(count, int)), next(iter(counts), None))


@op(f"{DATA}.TensorDataset")
def tensor_dataset(call: Call, *tensors: Item) -> Value:
    arrays = [each for item in tensors if isinstance(each := call.narrowed(element_of(item)), Array)]
    lengths = [each.shape[0] for each in arrays if each.shape and not isinstance(each.shape[0], Run)]
    for length in lengths[1:]:
        call.equal(length, lengths[0])
    return _Zipped("tensors", Tuple(tensors))


@op(f"{DATA}.StackDataset")
def stack_dataset(call: Call, *args: Value, **kwargs: Value) -> Value:
    return _Zipped("datasets", Tuple(args) if args else Dict(dict[object, Value](kwargs.items())))


class _Subset(Dataset):
    def item(self, call: Call, key: Value) -> Value | None:
        return any_item(call, self.get(call, "dataset")) if isinstance(call.narrowed(key), Int) else None

    def length(self, call: Call) -> Size:
        return count_of(call, self.get(call, "indices"))


@op(f"{DATA}.Subset")
def subset(call: Call, dataset: Value, indices: Value) -> Value:
    return _Subset(dataset=dataset, indices=indices)


@op(f"{DATA}.random_split")
def random_split(call: Call, dataset: Value, lengths: list[Value], generator: object = None) -> Value:
    counts = _split_counts(call, count_of(call, dataset), [call.narrowed(each) for each in lengths])
    return List(_Subset(dataset=dataset, indices=List([Many(any_index(), count)])) for count in counts)


def _split_counts(call: Call, whole: Size, parts: list[Value]) -> list[Size]:
    numbers = [key_of(Int(call.resolve(part.size)) if isinstance(part, Int) else part) for part in parts]
    known = [number for number in numbers if isinstance(number, int | float)]
    if len(known) == len(parts) and all(0 <= each <= 1 for each in known) and math.isclose(sum(known), 1):
        if not isinstance(whole, int):
            return [fresh(UNKNOWN_COUNT) for _ in parts]
        counts = [math.floor(whole * fraction) for fraction in known]
        left = whole - sum(counts)  # is dealt out from the first on
        return [count + (at < left) for at, count in enumerate(counts)]
    if isinstance(whole, int) and all(type(each) is int for each in numbers) and sum(known) != whole:
        call.fail(f"the lengths add up to {sum(known)}, but the data set has {whole} items")
    return [part.size if isinstance(part, Int) else fresh(UNKNOWN_COUNT) for part in parts]


class _Joined(Dataset):
    def item(self, call: Call, key: Value) -> Value | None:
        if isinstance(call.narrowed(key), Slice):
            return None
        return call.one_of([any_item(call, element_of(each)) for each in call.items(self.get(call, "datasets"))])

    def length(self, call: Call) -> Size:
        members = call.items(self.get(call, "datasets"))
        return total(fresh(UNKNOWN_COUNT) if isinstance(each, Many) else count_of(call, each) for each in members)


@op(f"{DATA}.ConcatDataset")
def concat_dataset(call: Call, datasets: Items) -> Value:
    return _Joined(datasets=List(datasets))


class Sampler(OnDemand):
    def __init__(self, count: Size) -> None:
        self.count = count

    def length(self, call: Call) -> Size:
        return self.count


@op(f"{DATA}.{{SequentialSampler,RandomSampler}}")
def whole_sampler(call: Call, data_source: Value, replacement: object = None, num_samples: Value = NONE) -> Value:
    if is_none(num_samples):
        return Sampler(count_of(call, data_source))
    return Sampler(num_samples.size if isinstance(num_samples, Int | Unknown) else fresh(UNKNOWN_COUNT))


@op(f"{DATA}.SubsetRandomSampler")
def subset_sampler(call: Call, indices: Value) -> Value:
    return Sampler(count_of(call, indices))


@op(f"{DATA}.WeightedRandomSampler")
def weighted_sampler(call: Call, weights: object, num_samples: Size, replacement: object = None) -> Value:
    return Sampler(num_samples)


class BatchSampler(Native):
    def __init__(self, sampler: Value, batch_size: Value, drop_last: Value) -> None:
        self.sampler, self.batch_size, self.drop_last = sampler, batch_size, drop_last


@op(f"{DATA}.BatchSampler")
def batch_sampler(call: Call, sampler: Value, batch_size: Value, drop_last: Value) -> Value:
    if is_none(batch_size):
        raise NotUnderstood
    return BatchSampler(sampler, batch_size, drop_last)
