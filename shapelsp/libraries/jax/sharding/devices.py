"""The devices. Their number is known only where the program asks for so many CPU devices."""

from __future__ import annotations

import ast
import re
from typing import NamedTuple

from shapelsp.infer.operations.context import Call
from shapelsp.infer.operations.registry import op
from shapelsp.infer.values import NONE, Array, Int, List, Many, Value, is_none, key_of
from shapelsp.infer.values.namespaces import Namespace
from shapelsp.infer.values.on_demand import OnDemand
from shapelsp.libraries.jax.sharding.refusals import When, refuse
from shapelsp.shapes import dtypes
from shapelsp.shapes.causes import Why
from shapelsp.shapes.sizes import Size, fresh
from shapelsp.syntax.spans import Label

_COUNT = Why.NOT_CONSTANT("the number of devices is not known")
_FLAG = re.compile(r"--xla_force_host_platform_device_count=(\d+)")
_SETTINGS = ("jax_num_cpu_devices", "xla_flags", "set_n_cpu_devices", "set_host_device_count", "distributed")
_MAX_LISTED = 64


class _Device(OnDemand):
    def as_array(self, call: Call) -> Array:
        """NumPy holds it as one object."""
        return Array((), dtypes.ANY, "numpy")


class Asked(NamedTuple):
    number: int
    where: Label


def asked_for(call: Call) -> Asked | None:
    """None unless one statement alone has a say in it, and that always runs."""
    found = [
        (module, statement)
        for module in call.nearby_modules()
        for statement in dict.fromkeys(call.statements_mentioning([module], *_SETTINGS))
    ]
    if len(found) != 1:
        return None
    module, statement = found[0]
    if statement not in module.body or not (number := _number_in(call, module, statement)):
        return None
    return Asked(number, Label(module.source.span(statement), f"{number} CPU devices are asked for here"))


def _number_in(call: Call, module: Namespace, statement: ast.AST) -> int | None:
    match statement:
        case ast.Expr(ast.Call(function, [ast.Constant("jax_num_cpu_devices"), ast.Constant(int(number))])):
            return number if call.library_name(function, module) == "jax.config.update" else None
        case ast.Assign([ast.Subscript(table, ast.Constant("XLA_FLAGS"))], ast.Constant(str(flags))):
            flag = _FLAG.search(flags)
            return int(flag[1]) if flag and call.library_name(table, module) == "os.environ" else None
    return None


def require_available(call: Call, wanted: Size, subject: str, *, every: bool = False) -> None:
    """With `every`, none may be left over."""
    if isinstance(wanted := call.resolve(wanted), int) and (asked := asked_for(call)):
        if wanted > asked.number or (every and wanted < asked.number):
            message = f"{subject} needs {'exactly ' * every}{wanted} devices, but there are {asked.number}"
            refuse(call, message, None, [asked.where], when=When.ON_CPU)


def _count(call: Call, backend: Value) -> Size:
    asked = asked_for(call) if is_none(backend) or key_of(backend) == "cpu" else None
    if asked is None:
        return fresh(_COUNT)
    call.assume(f"JAX runs on the {asked.number} CPU devices that the program asks for")
    return asked.number


@op("jax.{device_count,local_device_count}")
def device_count(call: Call, backend: Value = NONE) -> Value:
    return Int(_count(call, backend))


@op("jax.devices")
def devices(call: Call, backend: Value = NONE) -> Value:
    count = _count(call, backend)
    if isinstance(count, int) and count <= _MAX_LISTED:
        return List(_Device() for _ in range(count))
    return List([Many(_Device(), count)])


@op("jax.local_devices")
def local_devices(call: Call, process_index: object = None, backend: Value = NONE) -> Value:
    return devices(call, backend)
