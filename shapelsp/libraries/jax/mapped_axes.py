"""Taking a batch axis off the leaves of pytrees, and putting it back."""

from __future__ import annotations

from shapelsp.infer.operations.coercion import NotUnderstood
from shapelsp.infer.operations.context import Call, FaultKind
from shapelsp.infer.values import (
    Array,
    Class,
    Const,
    Either,
    External,
    Function,
    Instance,
    Int,
    Native,
    Partial,
    Unknown,
    Value,
    is_none,
    key_of,
    leaves,
    number_kind,
)
from shapelsp.libraries.jax import pytrees, traces
from shapelsp.libraries.jax.traces import on_rebuild
from shapelsp.shapes import dtypes
from shapelsp.shapes.causes import Why
from shapelsp.shapes.shape import Run, Shape, fixed_rank, is_ranked, lost
from shapelsp.shapes.sizes import Size, fresh

_UNKNOWN_AXIS = Why.NOT_CONSTANT("a mapped axis is not known")


class IfArray(Native):
    """`eqx.if_array(axis)`."""

    def __init__(self, axis: Value) -> None:
        self.axis = axis


class Stacked(Native):
    """A library's layer whose weights have gained an axis."""

    def __init__(self, layer: Native, size: Size) -> None:
        self.layer, self.size = layer, size


class Batch:
    """The axis that one use of `vmap` or `scan` runs over."""

    def __init__(self, call: Call, size: Size | None = None) -> None:
        self.call, self.known = call, size
        self._forks = len(call.forks)

    @property
    def size(self) -> Size:
        if self.known is None:
            self.known = fresh(_UNKNOWN_AXIS)
        return self.known

    def take(self, tree: Value, axes: Value, *, arrays_only: bool = False, shapes_fit: bool = False) -> Value:
        """One example from the batch. `shapes_fit` is for a tree that has the shapes of one example already."""
        call = self.call

        def leaf(value: Value, spec: Value) -> Value:
            filtered = arrays_only or isinstance(spec, IfArray)
            spec = spec.axis if isinstance(spec, IfArray) else spec
            if is_none(spec):
                return value
            if not isinstance(axis := key_of(spec), int):
                return _blurred(value)
            if shapes_fit:
                return traces.tracers(call, value, arrays_only=filtered)
            if isinstance(value, Instance) and pytrees.layout_of(call, value.cls):
                return self._declared_example(value, axis)
            return self._example(value, axis, filtered)

        if isinstance(axes, Int):
            on_rebuild.fire(call, tree, "unbatched")
        shapes = {each.shape if isinstance(each, Array) else None for each in leaves(call.narrowed(tree))}
        if isinstance(tree, Either) and len(shapes) == 1 and not shapes_fit and isinstance(axis := key_of(axes), int):
            if shape := shapes.pop():  # whichever library the array is of, this is the mapped axis
                self._without_axis(shape, axis)
        whole = pytrees.children_of(call, axes) is None
        return pytrees.map_leaves(call, leaf, tree, axes, is_leaf=self._is_as_declared if whole else None)

    def stack(self, tree: Value, axes: Value) -> Value:
        """The batch of results."""
        call = self.call

        def leaf(value: Value, spec: Value) -> Value:
            spec = spec.axis if isinstance(spec, IfArray) else spec
            if is_none(spec):
                return value
            if not isinstance(axis := key_of(spec), int):
                return _blurred(value)
            if isinstance(value, Array):
                return value.like(self._with_axis(value.shape, axis))
            if isinstance(value, Native):
                return Stacked(value, self.size)
            if isinstance(value, Unknown):
                return self._unknown(value, self._with_axis(lost(value.cause, value.place), axis), value.traced)
            return value if has_no_arrays(value) else pytrees.another(value)

        if isinstance(axes, Int):
            on_rebuild.fire(call, tree, "batched")
        return pytrees.map_leaves(call, leaf, tree, axes)

    def _example(self, value: Value, axis: int, filtered: bool) -> Value:
        call, traced = self.call, self.call.library == "jax"
        if isinstance(value, Array):
            library = "jax" if traced and value.library == "numpy" else value.library
            return value.like(self._without_axis(value.shape, axis), library=library, traced=traced or value.traced)
        if isinstance(value, Unknown):
            if filtered:  # it may be no array, and then stays as it is
                return pytrees.another(value)
            return self._unknown(value, self._without_axis(value.shape, axis), traced)
        if isinstance(value, Stacked):
            self._meet(value.size)
            return value.layer
        if number_kind(value) and not filtered:
            if key_of(value) is not ... and self._is_sure:
                call.help = "give it the axis `None`"
                call.fail(f"`{call.short_name}` cannot map over the number `{key_of(value)}`")
            return Array(lost(_UNKNOWN_AXIS, call.place), dtypes.ANY, call.library or "other", traced)
        return value if has_no_arrays(value) or isinstance(value, Native) else pytrees.another(value)

    def _is_as_declared(self, value: Value) -> bool:
        """Whether an instance has only the shapes of its annotations, which may or may not count a batch axis."""
        if not isinstance(value, Instance) or not pytrees.layout_of(self.call, value.cls):
            return False
        if pytrees.is_nnx_module(self.call, value):
            return True  # which of its variables are mapped depends on their types
        return value.label is not None and not any(
            isinstance(own, Array)
            and isinstance(declared := self.call.stored(value, name), Array)
            and len(own.shape) > len(declared.shape)
            for name, own in value.attributes.items()
        )

    def _declared_example(self, instance: Instance, axis: int) -> Value:
        """If all its arrays start with one axis, that may be the batch. If not, the annotations are of one example."""
        arrays = [each for each in pytrees.nodes_and_leaves(self.call, instance) if isinstance(each, Array)]
        shapes = [self.call.facts.settle_shape(array.shape) for array in arrays]
        firsts = {shape[0] if shape else None for shape in shapes if not (shape and isinstance(shape[0], Run))}
        may_count = None not in firsts and (axis != 0 or sum(not _is_open(first) for first in firsts) <= 1)

        def leaf(value: Value) -> Value:
            if isinstance(value, Array):
                kept = self.call.facts.settle_shape(value.shape)[1:] if axis == 0 else ()
                shape = (*lost(_UNKNOWN_AXIS, self.call.place), *kept) if may_count else value.shape
                return Array(shape, value.dtype, value.library, self.call.library == "jax")
            return (
                pytrees.another(value)
                if isinstance(value, Unknown) or (may_count and isinstance(value, Instance))
                else value
            )

        return pytrees.map_leaves(self.call, leaf, instance)

    def _without_axis(self, shape: Shape, axis: int) -> Shape:
        call = self.call
        shape = call.facts.settle_shape(shape)
        if is_ranked(shape) and not -len(shape) <= axis < len(shape):
            if not self._is_sure:
                return lost(_UNKNOWN_AXIS, call.place)
            call.fail(f"`{call.short_name}` cannot map over axis {axis} of `[{call.spell(shape)}]`")
        try:
            shape = call.expose(shape, axis)
        except NotUnderstood as gap:
            # Whatever the run holds, the axes beyond the first one after it stay.
            kept = shape[2:] if axis == 0 and fixed_rank(shape) == len(shape) - 1 else ()
            return (*lost(gap.cause or _UNKNOWN_AXIS, call.place), *kept)
        self._meet(call.size(shape, axis))
        at = axis % len(shape)
        return (*shape[:at], *shape[at + 1 :])

    def _with_axis(self, shape: Shape, axis: int) -> Shape:
        call = self.call
        shape = call.facts.settle_shape(shape)
        if is_ranked(shape) and not -len(shape) - 1 <= axis <= len(shape):
            call.fail(
                f"the mapped axis cannot become axis {axis} of a result `[{call.spell(shape)}]`", kind=FaultKind.AXIS
            )
        if axis not in (0, -1):
            try:
                shape = call.expose(shape, axis - 1 if axis > 0 else axis + 1)
            except NotUnderstood as gap:
                return lost(gap.cause or _UNKNOWN_AXIS, call.place)
        at = axis if axis >= 0 else len(shape) + axis + 1
        return (*shape[:at], self.size, *shape[at:])

    def _unknown(self, value: Unknown, shape: Shape, traced: bool) -> Unknown:
        """It may be a pytree, but this is its shape if it is an array."""
        made = Unknown(value.cause, value.place, traced=traced, name=value.name and f"{value.name}[]")
        (run,) = made.shape
        assert isinstance(run, Run)
        self.call.facts.assume_run(run, shape)
        return made

    def _meet(self, size: Size) -> None:
        if self._is_sure:
            self.call.subject = f"the mapped axis of `{self.call.short_name}`"
            self.known = size if self.known is None else self.call.equal(size, self.known)

    @property
    def _is_sure(self) -> bool:
        """False while one of several alternatives is looked at."""
        return len(self.call.forks) == self._forks


def _blurred(value: Value) -> Value:
    """A leaf that may or may not be mapped."""
    if isinstance(value, Array):
        return value.like(lost(_UNKNOWN_AXIS))
    return value if has_no_arrays(value) else pytrees.another(value)


def has_no_arrays(value: Value) -> bool:
    return isinstance(value, Const | Int | Function | Partial | External | Class) or number_kind(value) is not None


def _is_open(axis: object) -> bool:
    """Whether a size might be any other."""
    return not isinstance(axis, int) and getattr(axis, "name", "_") == "_"
