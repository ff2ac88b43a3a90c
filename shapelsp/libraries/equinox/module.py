"""`equinox.Module` and its fields."""

from __future__ import annotations

from dataclasses import replace

from shapelsp.infer.operations.context import Call
from shapelsp.infer.operations.registry import RECORD_BASES, alias, op
from shapelsp.infer.values import FALSE, Arguments, FieldSpec, key_of
from shapelsp.libraries.python.standard import field

alias("equinox.internal.Enumeration", "equinox.Enumeration")
RECORD_BASES.add("equinox.Module")


@op("equinox.{field,static_field}")
def module_field(call: Call, arguments: Arguments) -> FieldSpec:
    spec = field(call, arguments)
    static = call.short_name == "static_field" or key_of(arguments.named.get("static", FALSE)) is True
    return replace(spec, static=spec.static or static)
