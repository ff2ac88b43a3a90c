"""The layers of all libraries."""

from __future__ import annotations

from shapelsp.infer.operations.coercion import library_of, to_value
from shapelsp.infer.operations.context import Call
from shapelsp.infer.operations.registry import Operation, on_result
from shapelsp.infer.values import Arguments, Native, Table, Value


class Layer(Native):
    """A library's callable object. `forward` is a rule like any other, without the receiver."""

    def __init__(
        self, name: str, forward: Operation, attributes: dict[str, object] | None = None, family: str = ""
    ) -> None:
        self.name = name
        self.forward = forward
        self.family = family
        self.attributes: Table[str, Value] = Table({key: to_value(each) for key, each in (attributes or {}).items()})

    def call(self, call: Call, arguments: Arguments) -> Value | None:
        if "<changed>" in self.attributes:
            return None
        result = call.apply(self.name, self.forward, arguments)
        on_result.fire(call.named(self.name, library_of(self.name, arguments)), arguments, result)
        return result

    def attribute(self, call: Call, name: str) -> Value | None:
        return self if name in ("forward", "__call__") else self.attributes.get(name)

    def store(self, call: Call, name: str, value: Value) -> None:
        call.write(self.attributes, name, value)
        if name == "forward":
            call.write(self.attributes, "<changed>", value)
