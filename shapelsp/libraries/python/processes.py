"""Functions that a script runs in other processes."""

from __future__ import annotations

from shapelsp.infer.operations.coercion import NotUnderstood
from shapelsp.infer.operations.context import Call
from shapelsp.infer.operations.registry import alias, op
from shapelsp.infer.values import Int, Items, Native, Partial, Value
from shapelsp.shapes.causes import Why
from shapelsp.shapes.sizes import Kind, Symbol

alias("torch.multiprocessing.Process", "multiprocessing.Process")


class _Process(Native):
    def __init__(self, work: Value) -> None:
        self.work = work

    def attribute(self, call: Call, name: str) -> Value | None:
        return self.work if name == "start" else None


@op("multiprocessing.Process")
def process(call: Call, *, target: Value, args: Items = (), **options: object) -> Value:
    if "kwargs" in options:
        raise NotUnderstood
    return _Process(Partial(target, args))


@op("torch.multiprocessing.spawn")
def spawn(call: Call, fn: Value, args: Items = (), *others: object, **options: object) -> Value:
    cause = Why.NOT_CONSTANT("the rank of a process")
    call.invoke(fn, Int(Symbol(kind=Kind.VARYING, minimum=0, cause=cause)), *args)
    return call.unknown(cause)
