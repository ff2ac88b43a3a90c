"""A library's object whose attributes the program may set."""

from __future__ import annotations

from shapelsp.infer.operations.context import Call
from shapelsp.infer.values import Const, Dict, Value
from shapelsp.infer.values.on_demand import OnDemand


class WithAttributes(OnDemand):
    state: Dict

    def __init__(self, **attributes: Value) -> None:
        self.state = Dict(dict[object, Value](attributes.items()))

    def get(self, call: Call, name: str) -> Value:
        return call.narrowed(self.state.entries.known.get(name) or call.unknown())

    def attribute(self, call: Call, name: str) -> Value | None:
        return self.state.entries.known.get(name)

    def store(self, call: Call, name: str, value: Value) -> None:
        call.store_entry(self.state, Const(name), value)
