"""Meshes: named axes over an array of devices."""

from __future__ import annotations

from typing import NamedTuple

from shapelsp.infer.operations.coercion import NotUnderstood, to_array, to_shape
from shapelsp.infer.operations.context import Call
from shapelsp.infer.operations.registry import op
from shapelsp.infer.values import (
    NONE,
    Array,
    Dict,
    Either,
    External,
    Int,
    List,
    Place,
    Tuple,
    Value,
    constant,
    exact,
    is_none,
    key_of,
    shape_value,
)
from shapelsp.infer.values.placement import Datum
from shapelsp.libraries.jax.pytrees import Tree
from shapelsp.libraries.jax.sharding.devices import require_available
from shapelsp.libraries.jax.sharding.refusals import counted, refuse
from shapelsp.shapes import dtypes
from shapelsp.shapes.causes import Why
from shapelsp.shapes.shape import Shape, Sizes, is_ranked
from shapelsp.shapes.sizes import Size, fresh, product
from shapelsp.syntax.spans import Label

AXIS_SIZE = Why.NOT_CONSTANT("the size of a named axis is not known")
AUTO, EXPLICIT = "Auto", "Explicit"
_EXPLICIT_SINCE = (0, 9)  # by default, in `make_mesh`


class MeshAxis(NamedTuple):
    size: Size
    kind: str | None  # the member of `AxisType`, if it is known


class Mesh(Datum):
    def __init__(self, family: str, axes: dict[str, MeshAxis], place: Place) -> None:
        self.family, self.axes, self.place = family, axes, place

    @property
    def label(self) -> Label:
        return Label(self.place.span, f"the mesh `{self}` is made here")

    def is_all(self, kind: str) -> bool:
        return all(axis.kind == kind for axis in self.axes.values())

    def attribute(self, call: Call, name: str) -> Value | None:
        sizes = tuple(axis.size for axis in self.axes.values())
        match name:
            case "shape":
                return Dict(dict(zip(self.axes, map(Int, sizes))))
            case "axis_names":
                return Tuple(tuple(map(constant, self.axes)))
            case "axis_sizes":
                return shape_value(sizes)
            case "size":
                return Int(product(sizes))
            case "devices":
                return Array(sizes, dtypes.ANY, "numpy")
        return None

    def __str__(self) -> str:
        return ", ".join(f"{name}={size}" if isinstance(size, int) else name for name, (size, _) in self.axes.items())


@op("jax.sharding.Mesh")
def mesh(call: Call, devices: Tree, axis_names: Tree, axis_types: Tree = NONE) -> Value:
    return _made(call, call.name, _shape_of(call, devices), axis_names, axis_types, AUTO)


@op("jax.sharding.AbstractMesh")
def abstract_mesh(call: Call, axis_sizes: Tree, axis_names: Tree, axis_types: Tree = NONE, **options: object) -> Value:
    return _made(call, call.name, _sizes_in(call, axis_sizes), axis_names, axis_types, AUTO)


@op("jax.make_mesh")
def make_mesh(
    call: Call, axis_shapes: Tree, axis_names: Tree, axis_types: Tree = NONE, *, devices: Tree = NONE
) -> Value:
    sizes, version = _sizes_in(call, axis_shapes), call.version("jax")
    if sizes is not None:
        _require_devices(call, sizes, devices, every=False)
    default = None if version is None else EXPLICIT if version >= _EXPLICIT_SINCE else AUTO
    return _made(call, "jax.sharding.Mesh", sizes, axis_names, axis_types, default)


@op("jax.experimental.mesh_utils.create_device_mesh")
def create_device_mesh(call: Call, mesh_shape: Tree, devices: Tree = NONE, **options: object) -> Value:
    if (sizes := _sizes_in(call, mesh_shape)) is None:
        raise NotUnderstood(AXIS_SIZE)
    _require_devices(call, sizes, devices, every=True)
    call.invoked = True  # it is never a tracer
    return Array(sizes, dtypes.ANY, "numpy")


def _made(call: Call, family: str, sizes: Sizes | None, given: Value, kinds: Value, default: str | None) -> Value:
    """An unknown value stands for a mesh whose names are not all known."""
    unknown = call.unknown(Why.NOT_CONSTANT("the axes of a mesh are not known"))
    if (names := _members(call, given)) is None:
        return unknown
    if sizes is not None and len(sizes) != len(names):
        axes = f"{counted(len(sizes), 'axis')}, `[{call.spell(sizes)}]`"
        refuse(call, f"this mesh has {counted(len(names), 'name')}, but its devices have {axes}", "name each axis")
        return unknown
    types = _members(call, kinds)
    if types is not None and len(types) != len(names):
        refuse(call, f"this mesh has {counted(len(names), 'name')}, but {counted(len(types), 'axis type')}")
        return unknown
    axes_by_name = {
        key: MeshAxis(
            fresh(AXIS_SIZE) if sizes is None else sizes[at],
            _kind(types[at]) if types else default if is_none(kinds) else None,
        )
        for at, name in enumerate(names)
        if isinstance(key := key_of(name), str)
    }
    return Mesh(family, axes_by_name, call.place) if len(axes_by_name) == len(names) else unknown


def _members(call: Call, value: Value) -> tuple[Value, ...] | None:
    """Names or axis types. One may stand for a tuple of one."""
    if isinstance(value := call.narrowed(value), Tuple | List):
        items = exact(call.items(value))
        return items and tuple(map(call.narrowed, items))
    return (value,) if isinstance(key_of(value), str) or _kind(value) else None


def _kind(value: Value) -> str | None:
    owner, _, member = value.name.rpartition(".") if isinstance(value, External) else ("", "", "")
    return member if owner == "jax.sharding.AxisType" else None


def _sizes_in(call: Call, value: Value) -> Sizes | None:
    if not isinstance(value := call.narrowed(value), Tuple | List):
        return None
    if (items := exact(call.items(value))) is None:
        return _ranked(call, to_shape(call, value))
    sizes = (each.size if isinstance(each := call.narrowed(item), Int) else None for item in items)
    return tuple(fresh(AXIS_SIZE) if size is None or (isinstance(size, int) and size < 1) else size for size in sizes)


def _shape_of(call: Call, devices: Value) -> Sizes | None:
    if isinstance(devices := call.narrowed(devices), Either) or is_none(devices):
        return None
    return _ranked(call, to_array(call, devices).shape)


def _ranked(call: Call, shape: Shape) -> Sizes | None:
    return shape if is_ranked(shape := call.facts.settle_shape(shape)) else None


def _require_devices(call: Call, sizes: Sizes, devices: Value, *, every: bool) -> None:
    wanted, subject = call.resolve(product(sizes)), f"a mesh of `[{call.spell(sizes)}]`"
    if is_none(devices):
        require_available(call, wanted, subject, every=every)
    elif isinstance(wanted, int) and (shape := _shape_of(call, devices)) and len(shape) == 1:
        if isinstance(given := call.resolve(shape[0]), int) and (wanted > given or (every and wanted < given)):
            refuse(call, f"{subject} needs {'exactly ' * every}{wanted} devices, but is given {given}")
