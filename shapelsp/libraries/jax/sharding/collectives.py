"""The operations of `jax.lax` that go across a named axis."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from shapelsp.infer.operations.coercion import NotUnderstood, to_array
from shapelsp.infer.operations.context import Call
from shapelsp.infer.operations.registry import op
from shapelsp.infer.values import (
    NONE,
    Array,
    Int,
    List,
    Number,
    Tuple,
    Unknown,
    Value,
    exact,
    is_none,
    key_of,
    number_kind,
)
from shapelsp.libraries.arrays.outputs import resized
from shapelsp.libraries.arrays.positions import inserted, locate
from shapelsp.libraries.jax import pytrees
from shapelsp.libraries.jax.pytrees import Tree
from shapelsp.libraries.jax.sharding import named_axes, varying
from shapelsp.libraries.jax.sharding.meshes import AXIS_SIZE
from shapelsp.libraries.jax.sharding.named_axes import Binder, Name
from shapelsp.libraries.jax.sharding.refusals import When, listed, refuse
from shapelsp.libraries.jax.sharding.specs import leaves_remainder
from shapelsp.libraries.jax.sharding.varying import Variation
from shapelsp.shapes import dtypes
from shapelsp.shapes.causes import FINDING, Why
from shapelsp.shapes.shape import Run, Shape
from shapelsp.shapes.sizes import Size, floordiv, fresh, mod, product
from shapelsp.syntax.spans import Label


class _Group(NamedTuple):
    """The devices, or the examples, that take part in one collective."""

    names: tuple[Name, ...]
    size: Size
    binders: list[Binder]
    is_whole: bool  # as opposed to one of `axis_index_groups`

    @property
    def words(self) -> str:
        known = all(isinstance(name, str) for name in self.names)
        return "a group" if not self.is_whole else f"the axis {listed(self.names)}" if known else "the named axis"

    @property
    def labels(self) -> list[Label]:
        return [
            label for each in self.binders for label in (each.opening.site, *([each.mesh.label] if each.mesh else ()))
        ]


def _group(call: Call, axis_name: Value, groups: Value = NONE) -> _Group:
    names = named_axes.names_in(call, axis_name)
    if any(isinstance(name, Int) for name in names):
        raise NotUnderstood(Why.ARGUMENTS("a collective runs over a positional axis"))
    size = product([named_axes.size_of(call, name) for name in names])
    binders = list(dict.fromkeys(filter(None, (named_axes.binder_of(call, name) for name in names))))
    if is_none(groups := call.narrowed(groups)):
        return _Group(names, size, binders, True)
    first = next(iter(exact(call.items(groups)) or ()), None) if isinstance(groups, Tuple | List) else None
    return _Group(names, call.length(first) if isinstance(first, Tuple | List) else fresh(AXIS_SIZE), binders, False)


@op("jax.lax.{psum,pmean,pmax,pmin}")
def reduce(call: Call, x: Tree, axis_name: Tree, *, axis_index_groups: Tree = NONE) -> Value:
    group, name = _group(call, axis_name, axis_index_groups), call.short_name
    is_sum = name in ("psum", "pmean")

    def leaf(value: Value) -> Value:
        if number_kind(value):
            if not is_sum:
                return call.unknown()
            return Int(value.size * group.size) if isinstance(value, Int) and name == "psum" else Number("real")
        # The result is the same everywhere, so it has a value unless a compiler traces it.
        if not isinstance(value, Array):
            return _alike(call, value, traced=_is_staged(call))
        dtype = value.dtype
        if is_sum and not dtype.within(dtypes.INEXACT):
            dtype = (dtype & dtypes.NUM) | (dtypes.FLOAT if name == "pmean" else dtypes.INT)
        result = value.like(dtype=dtype, library="jax", traced=_is_staged(call))
        before = varying.variation_of(call, value)
        if group.is_whole and all(isinstance(each, str) for each in group.names):
            if is_sum:
                _require_one_kind(call, group, before)
            varying.set_variation(call, result, before._replace(axes=before.axes.difference(group.names)))
        return result

    call.invoked = True
    return pytrees.map_leaves(call, leaf, x)


@op("jax.lax.axis_index")
def axis_index(call: Call, axis_name: Tree) -> Value:
    group = _group(call, axis_name)
    result = Array((), dtypes.INT32, "jax", traced=_is_staged(call) or _is_bound(group))
    varying.set_variation(call, result, _spread(call, group))
    call.invoked = True
    return result


@op("jax.lax.axis_size")
def axis_size(call: Call, axis_name: Tree) -> Size:
    return _group(call, axis_name).size


@op("jax.lax.ppermute")
def ppermute(call: Call, x: Tree, axis_name: Tree, perm: Tree) -> Value:
    group = _group(call, axis_name)
    pairs = exact(call.items(perm)) if isinstance(perm := call.narrowed(perm), Tuple | List) else None
    ends = [exact(call.items(pair)) or () for pair in pairs or () if isinstance(pair, Tuple | List)]
    for at, verb in enumerate(("sends", "receives")):
        known = [key for pair in ends if len(pair) == 2 and isinstance(key := key_of(pair[at]), int)]
        if (twice := next((each for each in known if known.count(each) > 1), None)) is not None:
            refuse(call, f"in this permutation, {twice} {verb} twice", "make the sources and the destinations unique")
            break
    is_batched = len(group.names) == 1 and _is_bound(group) and not group.binders[0].spans_devices
    if is_batched and pairs is not None and isinstance(size := call.resolve(group.size), int) and size != len(pairs):
        message = f"under `vmap` a permutation needs a pair for each of the {size} examples, but it has {len(pairs)}"
        refuse(call, message, None, group.labels)
    return _exchanged(call, x, group, None)


@op("jax.lax.pshuffle")
def pshuffle(call: Call, x: Tree, axis_name: Tree, perm: object) -> Value:
    return _exchanged(call, x, _group(call, axis_name), None)


@op("jax.lax.pbroadcast")
def pbroadcast(call: Call, x: Tree, axis_name: Tree, source: object) -> Value:
    return _exchanged(call, x, _group(call, axis_name), None, varies=False, is_shared=True)


@op("jax.lax.pcast")
def pcast(call: Call, x: Tree, axis_name: Tree, *, to: Tree) -> Value:
    group = _group(call, axis_name) if varying.tracker(call) else None

    def leaf(value: Value) -> Value:
        if not isinstance(value, Array):
            return _alike(call, value, traced=False)
        result = value.like()
        if group and key_of(to) == "varying":
            varying.set_variation(
                call, result, varying.united([varying.variation_of(call, value), _spread(call, group)])
            )
        return result

    call.invoked = True
    return pytrees.map_leaves(call, leaf, x)


@op("jax.lax.all_gather")
def all_gather(
    call: Call,
    x: Tree,
    axis_name: Tree,
    *,
    axis_index_groups: Tree = NONE,
    axis: int = 0,
    tiled: bool = False,
    to: Tree | None = None,
) -> Value:
    group = _group(call, axis_name, axis_index_groups)

    def gathered(shape: Shape) -> Shape:
        if tiled:
            return resized(call, shape, axis, lambda size: size * group.size)
        return inserted(call, shape, axis, group.size)

    return _exchanged(call, x, group, gathered, varies=to is None or key_of(to) == "varying", is_shared=True)


@op("jax.lax.psum_scatter")
def psum_scatter(
    call: Call,
    x: Tree,
    axis_name: Tree,
    *,
    scatter_dimension: int = 0,
    axis_index_groups: Tree = NONE,
    tiled: bool = False,
) -> Value:
    group = _group(call, axis_name, axis_index_groups)
    is_checked = tiled or all(binder.spans_devices for binder in group.binders)

    def scattered(shape: Shape) -> Shape:
        return _dealt(call, shape, scatter_dimension, group, tiled=tiled, is_checked=is_checked)

    return _exchanged(call, x, group, scattered)


@op("jax.lax.all_to_all")
def all_to_all(
    call: Call,
    x: Tree,
    axis_name: Tree,
    split_axis: int,
    concat_axis: int,
    *,
    axis_index_groups: Tree = NONE,
    tiled: bool = False,
) -> Value:
    group = _group(call, axis_name, axis_index_groups)

    def swapped(shape: Shape) -> Shape:
        dealt = _dealt(call, shape, split_axis, group, tiled=tiled)
        if not tiled:  # the two sizes are equal, and either may be the better known
            is_known = isinstance(call.resolve(group.size), int)
            return inserted(call, dealt, concat_axis, group.size if is_known else locate(call, shape, split_axis)[1])
        return shape if split_axis == concat_axis else resized(call, dealt, concat_axis, lambda size: size * group.size)

    return _exchanged(call, x, group, swapped)


@op("jax.lax.pswapaxes")
def pswapaxes(call: Call, x: Tree, axis_name: Tree, axis: int, *, axis_index_groups: Tree = NONE) -> Value:
    return all_to_all(call, x, axis_name, axis, axis, axis_index_groups=axis_index_groups)


def share_of(call: Call, size: Size, ways: Size) -> Size:
    """For a division that JAX insists is exact."""
    call.facts.note_zero(mod(size, ways))
    return floordiv(size, ways)


def _dealt(call: Call, shape: Shape, axis: int, group: _Group, *, tiled: bool, is_checked: bool = True) -> Shape:
    """What each member gets of an axis that is dealt out."""
    before, size, after = locate(call, shape, axis)
    ours, ways = call.resolve(size), call.resolve(group.size)
    subject = f"`{call.short_name}` deals axis {axis} of `[{call.spell(shape)}]` out over {group.words}"
    if tiled and leaves_remainder(call, size, group.size):
        refuse(call, f"{subject}, of size {ways}, which does not divide {ours}", None, group.labels)
        raise NotUnderstood(FINDING)
    if not tiled and is_checked and isinstance(ours, int) and isinstance(ways, int) and ours != ways:
        cure = "pass `tiled=True` to deal it out in blocks" if ways and ours % ways == 0 else None
        refuse(call, f"{subject}, so it needs the size {ways}, not {ours}", cure, group.labels)
        raise NotUnderstood(FINDING)
    return (*before, share_of(call, size, group.size), *after) if tiled else (*before, *after)


def _exchanged(
    call: Call,
    tree: Value,
    group: _Group,
    change: Callable[[Shape], Shape] | None,
    *,
    varies: bool = True,
    is_shared: bool = False,
) -> Value:
    """With `is_shared` every member gets the same, which `vmap` then no longer traces."""

    def leaf(value: Value) -> Value:
        traced = _is_staged(call) or (not is_shared and getattr(value, "traced", False))
        if not isinstance(value, Array) and not number_kind(value):
            return pytrees.another(value) if change else _alike(call, value, traced=traced)
        array = to_array(call, value)
        result = array.like(change(array.shape) if change and group.names else None, library="jax", traced=traced)
        if varies:
            varying.set_variation(
                call, result, varying.united([varying.variation_of(call, value), _spread(call, group)])
            )
        return result

    call.invoked = True
    return pytrees.map_leaves(call, leaf, tree)


def _alike(call: Call, value: Value, *, traced: bool) -> Value:
    """Another unknown value, of the same shape if it is an array."""
    if not isinstance(value, Unknown):
        return pytrees.another(value)
    made = Unknown(value.cause, value.place, traced=traced and value.traced)
    if value.has_axes(call.facts) and isinstance(run := made.shape[0], Run):
        call.facts.assume_run(run, value.shape)
    return made


def _is_staged(call: Call) -> bool:
    return any(region.stages_all for region in call.regions)


def _is_bound(group: _Group) -> bool:
    return any(name in binder.bound for name in group.names for binder in group.binders)


def _tracked(call: Call, group: _Group) -> frozenset[str]:
    """The names that are surely axes of the `shard_map` which checks variation."""
    binder = varying.tracker(call)
    return frozenset(
        name
        for name in (binder.bound if binder else ())
        if name in group.names and named_axes.binder_of(call, name) is binder
    )


def _spread(call: Call, group: _Group) -> Variation:
    axes = _tracked(call, group)
    return Variation(axes, len(axes) == len(group.names), call.place)


def _require_one_kind(call: Call, group: _Group, variation: Variation) -> None:
    axes = _tracked(call, group)
    if variation.is_exact and (moving := axes & variation.axes) and (still := axes - variation.axes):
        message = f"`{call.short_name}` cannot take {listed(sorted(moving))}, over which its operand varies, together"
        cure = "reduce over each in a call of its own, or over the varying ones alone"
        refuse(
            call,
            f"{message} with {listed(sorted(still))}, over which it does not",
            cure,
            variation.labels,
            when=When.TYPED,
        )
