"""`flax.struct`: dataclasses that are pytrees."""

from __future__ import annotations

from dataclasses import replace

from shapelsp.infer.operations.context import Call
from shapelsp.infer.operations.registry import RECORD_BASES, op
from shapelsp.infer.values import TRUE, Arguments, Class, FieldSpec, Value, key_of
from shapelsp.libraries.python import standard

RECORD_BASES.add("flax.struct.PyTreeNode")
op("flax.struct.PyTreeNode.replace")(standard.replace)


@op("flax.struct.dataclass", "chex.dataclass")
def dataclass(call: Call, arguments: Arguments) -> Value:
    result = standard.dataclass(call, arguments)
    if isinstance(result, Class):
        call.set_trait(result, "pytree", call.name)
        call.set_trait(result, "family", "flax.struct.PyTreeNode")  # it gains `replace`
    return result


@op("flax.struct.field")
def field(call: Call, arguments: Arguments) -> FieldSpec:
    is_node = next(iter(arguments.positional), None) or arguments.named.get("pytree_node", TRUE)
    return replace(standard.field(call, arguments), static=isinstance(is_node, Value) and key_of(is_node) is False)
