"""`vmap`, `pmap` and `jnp.vectorize`."""

from __future__ import annotations

import re
from contextlib import nullcontext

from shapelsp.infer.operations.coercion import NotUnderstood, to_array, to_size
from shapelsp.infer.operations.context import Call
from shapelsp.infer.operations.registry import op, site
from shapelsp.infer.values import (
    NONE,
    Arguments,
    Array,
    Int,
    Item,
    List,
    Tuple,
    Value,
    element_of,
    exact,
    is_none,
    key_of,
)
from shapelsp.libraries.jax import traces
from shapelsp.libraries.jax.mapped_axes import Batch, IfArray
from shapelsp.libraries.jax.sharding import named_axes
from shapelsp.libraries.jax.sharding.devices import require_available
from shapelsp.libraries.jax.sharding.named_axes import Binder
from shapelsp.libraries.jax.traces import Key, TraceMode
from shapelsp.libraries.jax.transformed import Transformed, wrap
from shapelsp.libraries.tracing.probing import is_probed
from shapelsp.libraries.tracing.wrappers import target_of
from shapelsp.shapes.causes import Why
from shapelsp.shapes.shape import Shape
from shapelsp.shapes.sizes import Size, fresh

_FIRST = Int(0)


class Mapped(Transformed):
    mode = TraceMode.BATCHED

    def run(self, call: Call, arguments: Arguments) -> Value:
        probed = is_probed(call, self)
        size = self.option("axis_size")
        batch = Batch(call, to_size(call, size) if isinstance(size, Int) else None)
        static = self.selected(call, "static")
        axes = self.option("in_axes", "in_dims") or _FIRST
        if isinstance(axes, Tuple | List) and not (probed or self.binds_signature):
            _require_one_each(call, axes, arguments)
        name = named_axes.name_of(call, self.option("axis_name") or NONE)
        binder = self._binder(call, name)

        def passed(key: Key, value: Value) -> Value:
            if static is None:
                return batch.take(value, call.unknown())
            if key in static or (isinstance(key, str) and (probed or call.library == "torch")):
                return value
            spec = _FIRST if isinstance(key, str) else self._axes_of(call, axes, key)
            example = batch.take(value, spec, arrays_only=not self.traces_whole(call, key, value), shapes_fit=probed)
            return self.traced(call, key, example) if self.mode is TraceMode.COMPILED else example

        def passed_and_measured(key: Key, value: Value) -> Value:
            example = passed(key, value)
            if binder and batch.known is not None:
                binder.sizes[name] = batch.known
            return example

        with named_axes.binding(call, binder) if binder else nullcontext():
            result = traces.run(call, self.opening, self.function, arguments, passed_and_measured)
        if binder and batch.known is None:
            batch.known = binder.sizes.get(name)
        if binder and binder.spans_devices and not (self.option("devices") or self.option("backend")):
            require_available(call, batch.size, "this `pmap`")
        out_axes = self.option("out_axes", "out_dims") or _FIRST
        result = traces.results(call, result, arguments, arrays_only=self.filtered or is_none(out_axes))
        return batch.stack(result, out_axes)

    def _binder(self, call: Call, name: named_axes.Name) -> Binder | None:
        """None for a `vmap` that has nothing to do with named axes."""
        spmd = named_axes.names_in(call, self.option("spmd_axis_name") or NONE)
        spmd, is_parallel = tuple(each for each in spmd if each is not None), self.mode is TraceMode.COMPILED
        if name is None and not spmd and not is_parallel:
            return None
        bound = (name,) if isinstance(name, str) else ()
        return Binder(self.opening, bound, isinstance(name, Value), spans_devices=is_parallel, spmd_names=spmd)

    def _axes_of(self, call: Call, axes: Value, key: int | None) -> Value:
        if isinstance(axes, Tuple | List):
            specs = exact(call.items(axes)) or ()
            return call.narrowed(specs[key]) if key is not None and key < len(specs) else call.unknown()
        if self.filtered and (entries := getattr(axes, "entries", None)):  # Equinox takes them by name too
            target = target_of(call, self.function)
            name = target.name_of(key) if target and key is not None else None
            return entries.known.get(name, _FIRST) if name and entries.rest is None else call.unknown()
        return axes


class _Parallel(Mapped):
    mode = TraceMode.COMPILED


class _Vectorized(Transformed):
    mode = TraceMode.BATCHED

    def run(self, call: Call, arguments: Arguments) -> Value:
        given, excluded = exact(arguments.positional), self.constants(call, "excluded")
        if is_probed(call, self) or given is None or excluded is None or arguments.named:
            raise NotUnderstood
        inputs, outputs = _core_axes(self.option("signature") or NONE)
        mapped = [at for at in range(len(given)) if at not in excluded]
        if inputs is not None and len(inputs) != len(mapped):
            raise NotUnderstood
        sizes: dict[str, Size] = {}
        leading: list[Shape] = []
        cores: dict[Key, Value] = {}
        for at, names in zip(mapped, inputs or [()] * len(mapped)):
            array = to_array(call, given[at])
            lead, core = call.trailing(array.shape, len(names), f"argument {at + 1}")
            for name, size in zip(names, core):
                sizes[name] = call.equal(size, sizes.get(name, size))
            leading.append(lead)
            cores[at] = Array(core, array.dtype, "jax", traced=True)
        batch = call.broadcast(*leading)
        result = traces.run(call, self.opening, self.function, arguments, lambda key, value: cores.get(key, value))
        result = traces.results(call, result, arguments)

        def output(item: Item, names: tuple[str, ...]) -> Value:
            array = to_array(call, element_of(item))
            core = tuple(sizes.setdefault(name, fresh()) for name in names)
            call.subject = "the signature of `vectorize`"
            return array.like((*batch, *call.same_shape(array.shape, core)))

        if len(outputs) == 1 and not isinstance(result, Tuple):
            return output(result, outputs[0])
        items = exact(result.items) if isinstance(result, Tuple) else None
        if items is None or len(items) != len(outputs):
            raise NotUnderstood
        return Tuple(tuple(map(output, items, outputs)))


@site("jax.vmap", "equinox.filter_vmap", "flax.nnx.vmap")
def vmap(call: Call, arguments: Arguments) -> Value:
    return wrap(call, arguments, Mapped, "in_axes", "out_axes", "axis_name", "axis_size", "spmd_axis_name")


@site("jax.pmap", "equinox.filter_pmap", "flax.nnx.pmap")
def pmap(call: Call, arguments: Arguments) -> Value:
    return wrap(call, arguments, _Parallel, "axis_name")


@op("jax.numpy.vectorize")
def vectorize(call: Call, arguments: Arguments) -> Value:
    return wrap(call, arguments, _Vectorized)


@op("equinox.if_array")
def if_array(call: Call, axis: Value) -> Value:
    return IfArray(axis)


def _require_one_each(call: Call, axes: Tuple | List, arguments: Arguments) -> None:
    specs, given = exact(axes.items), exact(arguments.positional)
    if specs is not None and given is not None and len(specs) != len(given):
        call.fail(f"`{call.short_name}` has axes for {len(specs)} arguments, but is given {len(given)}")


def _core_axes(signature: Value) -> tuple[list[tuple[str, ...]] | None, list[tuple[str, ...]]]:
    """The names in `"(n,m),(m)->(n)"`, for each input and each output."""
    if is_none(signature):
        return None, [()]
    if not isinstance(text := key_of(signature), str) or text.count("->") != 1:
        raise NotUnderstood(Why.NOT_CONSTANT("a string argument is not a constant"))
    inputs, outputs = (
        [tuple(re.findall(r"\w+", group)) for group in re.findall(r"\((.*?)\)", side)] for side in text.split("->")
    )
    return inputs, outputs
