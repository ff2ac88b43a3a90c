"""The layers of all libraries."""

from __future__ import annotations

import ast

from shapelsp.infer.operations.coercion import library_of, to_value
from shapelsp.infer.operations.context import Call
from shapelsp.infer.operations.registry import Operation, on_result
from shapelsp.infer.values import Arguments, Int, Native, Place, Table, Value, WrittenSize

# The keywords for the two sizes that a layer's constructor takes first.
_TAKES = ("in_features", "in_channels", "num_features", "normalized_shape", "input_size")
_GIVES = ("out_features", "out_channels", "embedding_dim", "hidden_size")


class Layer(Native):
    """A library's callable object. `forward` is a rule like any other, without the receiver."""

    def __init__(
        self, name: str, forward: Operation, attributes: dict[str, object] | None = None, family: str = ""
    ) -> None:
        self.name = name
        self.forward = forward
        self.family = family
        self.home: Table[str, Value] | None = None  # of its weights, if this run has built it
        self.attributes: Table[str, Value] = Table({key: to_value(each) for key, each in (attributes or {}).items()})

    def call(self, call: Call, arguments: Arguments) -> Value | None:
        if "<changed>" in self.attributes:
            return None
        result = call.apply_layer(self, self.name, self.forward, arguments)
        on_result.fire(call.named(self.name, library_of(self.name, arguments)), arguments, result)
        return result

    def attribute(self, call: Call, name: str) -> Value | None:
        return self if name in ("forward", "__call__") else self.attributes.get(name)

    def store(self, call: Call, name: str, value: Value) -> None:
        call.write(self.attributes, name, value)
        if name == "forward":
            call.write(self.attributes, "<changed>", value)


@on_result
def _note_sizes(call: Call, arguments: Arguments, result: Value) -> None:
    if (
        isinstance(result, Layer)
        and result.name == call.name
        and isinstance(call.node, ast.Call)
        and not result.written
    ):
        call.note_layer()
        result.written = tuple(_written(call, call.node, arguments, *each) for each in enumerate((_TAKES, _GIVES)))


def _written(
    call: Call, node: ast.Call, arguments: Arguments, at: int, keywords: tuple[str, ...]
) -> WrittenSize | None:
    given = [
        *arguments.positional[at : at + 1],
        *(arguments.named[each] for each in keywords if each in arguments.named),
    ]
    if not given or not isinstance(value := given[0], Int) or not isinstance(value.size, int):
        return None
    argument = call.argument_node(value)
    return WrittenSize(value.size, Place(call.place.source, argument), node) if argument else None
