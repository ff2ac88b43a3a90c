"""`DataLoader`, and how it stacks items into a batch."""

from __future__ import annotations

from shapelsp.infer.operations.coercion import NotUnderstood
from shapelsp.infer.operations.context import Call
from shapelsp.infer.operations.registry import alias, op
from shapelsp.infer.values import (
    FALSE,
    NONE,
    Arguments,
    Array,
    Const,
    Dict,
    Either,
    Instance,
    Int,
    Item,
    Items,
    List,
    Many,
    Table,
    Tuple,
    Unknown,
    Value,
    element_of,
    exact,
    is_none,
    key_of,
    number_kind,
)
from shapelsp.infer.values.batches import Batched
from shapelsp.libraries.attributes import WithAttributes
from shapelsp.libraries.torch.data.datasets import (
    DATA,
    UNKNOWN_COUNT,
    UNKNOWN_ITEM,
    BatchSampler,
    any_item,
    count_of,
    is_stream,
)
from shapelsp.shapes import dtypes
from shapelsp.shapes.sizes import Size, ceildiv, fresh

alias(f"{DATA}.dataloader.DataLoader", f"{DATA}.DataLoader")
alias(f"{DATA}.{{dataloader,_utils.collate}}.default_collate", f"{DATA}.default_collate")

_PARAMETERS = "dataset batch_size shuffle sampler batch_sampler num_workers collate_fn pin_memory drop_last".split()
_NUMBERS = {"bool": dtypes.BOOL, "int": dtypes.INT64, "float": dtypes.FLOAT64}
_MAX_DEPTH = 4


class Loader(WithAttributes):
    def iterate(self, call: Call) -> Items:
        call.begin_epoch()
        item = any_item(call, self.get(call, "dataset"))
        if is_none(self.get(call, "batch_size")):
            is_plain = is_none(self.get(call, "sampler")) and is_none(self.get(call, "collate_fn"))
            return (Many(_collated(call, item, None) if is_plain else call.unknown(UNKNOWN_ITEM), self._count(call)),)
        rows, count = self._rows(call), self._count(call)
        if not (isinstance(rows, int) and isinstance(count, int) and min(rows, count) > 0):
            return (Many(self._batch(call, item, rows), fresh(UNKNOWN_COUNT)),)
        full, left = divmod(count, rows)
        batches: list[Item] = []
        if full:
            batch = self._batch(call, item, rows)
            batches.append(Many(batch, full) if full > 1 else call.refreshed(batch))
        if left and call.truth(self.get(call, "drop_last")) is False:
            batches.append(call.refreshed(self._batch(call, item, left)))
        elif left and not full:  # it is not known whether there is a batch, or certain that there is none
            batches.append(Many(call.unknown(UNKNOWN_ITEM)))
        return tuple(batches)

    def length(self, call: Call) -> Size | None:
        if is_none(self.get(call, "batch_size")):
            return self._count(call)
        count, rows, drops = self._count(call), self._rows(call), call.truth(self.get(call, "drop_last"))
        if not isinstance(drops, bool) or not isinstance(rows, int) or rows < 1:
            return None
        return count // rows if drops else ceildiv(count, rows)

    def _rows(self, call: Call) -> Size:
        size = self.get(call, "batch_size")
        return call.resolve(size.size) if isinstance(size, Int | Unknown) else fresh(UNKNOWN_COUNT)

    def _count(self, call: Call) -> Size:
        """Each worker ends a stream with a short batch of its own, and its `__len__` is only an estimate."""
        dataset, sampler = self.get(call, "dataset"), self.get(call, "sampler")
        if is_stream(call, dataset):
            return fresh(UNKNOWN_COUNT)
        return count_of(call, dataset if is_none(sampler) else sampler)

    def _batch(self, call: Call, item: Value, rows: Size) -> Value:
        if is_none(collate := self.get(call, "collate_fn")):
            return _collated(call, item, rows)
        return _renewable(call.narrowed(call.invoke(collate, List([Many(item, rows)]))))


@op(f"{DATA}.DataLoader")
def data_loader(call: Call, arguments: Arguments) -> Value:
    positional = exact(arguments.positional)
    if positional is None or (arguments.open_named and not arguments.open_numbers):
        raise NotUnderstood
    given = dict(zip(_PARAMETERS, positional)) | arguments.named
    defaults = {"batch_size": Int(1), "drop_last": FALSE}
    if arguments.open_named:
        defaults = {name: call.unknown(UNKNOWN_COUNT) for name in defaults}
    given = defaults | {"sampler": NONE, "collate_fn": NONE, "dataset": call.unknown(UNKNOWN_ITEM)} | given
    if isinstance(batches := call.narrowed(given.get("batch_sampler", NONE)), BatchSampler):
        given |= {"sampler": batches.sampler, "batch_size": batches.batch_size, "drop_last": batches.drop_last}
    elif not is_none(batches):
        given |= {name: call.unknown(UNKNOWN_COUNT) for name in ("sampler", "batch_size", "drop_last")}
    return Loader(**{name: given[name] for name in ("dataset", "batch_size", "sampler", "collate_fn", "drop_last")})


@op(f"{DATA}.default_collate")
def default_collate(call: Call, batch: Items) -> Value:
    call.invoked = True  # the arrays of the result are torch's, whatever those of the items were
    item = call.one_of([element_of(each) for each in batch])
    return call.refreshed(_collated(call, item, call.length(List(batch))))


def _collated(call: Call, item: Value, rows: Size | None, depth: int = 0) -> Value:
    """With no `rows`, the item is only converted."""

    def inner(part: Value) -> Value:
        return _collated(call, part, rows, depth + 1)

    item = call.narrowed(item)
    if depth > _MAX_DEPTH:
        return call.unknown(UNKNOWN_ITEM)
    if isinstance(item, Either):
        return call.join(item.condition, *(_collated(call, side, rows, depth) for side in (item.yes, item.no)))
    if isinstance(item, Array):
        return item.like(item.shape if rows is None else (rows, *item.shape), library="torch")
    if isinstance(item, Tuple | List):
        parts = tuple(
            Many(inner(each.element), each.count) if isinstance(each, Many) else inner(each) for each in item.items
        )
        return Tuple(parts, item.fields) if isinstance(item, Tuple) and item.fields else List(parts, is_renewed=True)
    if isinstance(item, Dict):
        known, rest = item.entries
        return Dict({key: inner(each) for key, each in known.items()}, rest and inner(rest), is_renewed=True)
    if isinstance(item, Instance) and "typing.NamedTuple" in call.ancestry(item.cls).external:
        return Instance(item.cls, Table({name: inner(each) for name, each in item.attributes.items()}))
    if rows is None:
        return item
    if kind := number_kind(item):
        return Array((rows,), _NUMBERS.get(kind, dtypes.ANY), "torch")
    if isinstance(item, Const) and isinstance(key_of(item), str):
        return Tuple((Many(call.unknown(UNKNOWN_ITEM), rows),))
    if isinstance(item, Unknown):
        return Batched(item.cause, item.place, rows, is_field=depth > 0)
    return call.unknown(UNKNOWN_ITEM)


def _renewable(batch: Value) -> Value:
    """What one pass of a loop stores in a batch is not in the next."""
    if isinstance(batch, Dict):
        return Dict(*batch.entries, is_renewed=True)
    return List(batch.items, is_renewed=True) if isinstance(batch, List) else batch
