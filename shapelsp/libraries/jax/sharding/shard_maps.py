"""`shard_map`: its body sees one shard of each argument, and its results are laid end to end."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from shapelsp.infer.operations.context import Call
from shapelsp.infer.operations.registry import site
from shapelsp.infer.values import (
    NONE,
    Arguments,
    Array,
    Instance,
    List,
    Tuple,
    Unknown,
    Value,
    exact,
    is_none,
    key_of,
    number_kind,
)
from shapelsp.libraries.jax import pytrees, traces
from shapelsp.libraries.jax.mapped_axes import has_no_arrays
from shapelsp.libraries.jax.sharding import named_axes, prefixes, varying
from shapelsp.libraries.jax.sharding.collectives import share_of
from shapelsp.libraries.jax.sharding.context import mesh_in_context, require_mesh
from shapelsp.libraries.jax.sharding.meshes import AUTO, EXPLICIT, Mesh
from shapelsp.libraries.jax.sharding.named_axes import Binder
from shapelsp.libraries.jax.sharding.prefixes import Leaf
from shapelsp.libraries.jax.sharding.refusals import When, listed, refuse
from shapelsp.libraries.jax.sharding.specs import (
    Entries,
    Sharding,
    Spec,
    as_mesh,
    divides,
    fits_rank,
    labels,
    lay_out,
    layout_of,
    meets,
    spelt,
    suggestion,
    trimmed,
)
from shapelsp.libraries.jax.sharding.varying import Variation
from shapelsp.libraries.jax.traces import Key, TraceMode
from shapelsp.libraries.jax.transformed import Transformed, wrap
from shapelsp.libraries.tracing.probing import is_probed
from shapelsp.shapes.causes import FINDING, Why
from shapelsp.shapes.shape import Run, Shape, lost
from shapelsp.shapes.sizes import Size, fresh, product

_SHARD = Why.NOT_CONSTANT("the specs of `shard_map` are not known")
_VARIATION_SINCE = (0, 7)


class _ShardMap(Transformed):
    mode = TraceMode.BATCHED  # outside `jit`, what is the same on every device has a value

    def run(self, call: Call, arguments: Arguments) -> Value:
        mesh, related = self._mesh(call), [self.opening.site]
        specs, out_specs = self.option("in_specs"), self.option("out_specs") or call.unknown(_SHARD)
        if not self._is_well_made(call, mesh):
            return call.unknown(FINDING)
        shards = _Shards(call, self._binder(call, mesh), shapes_fit=is_probed(call, self))
        given = exact(arguments.positional)
        each: Sequence[Value] | None = None
        if shards.shapes_fit:
            each = (
                exact(call.items(specs))
                if isinstance(specs, Tuple)
                else [specs or call.unknown(_SHARD)] * len(given or ())
            )
        elif arguments.named and self.name.startswith("jax."):
            message = f"`{next(iter(arguments.named))}` is passed by keyword, which `shard_map` refuses"
            refuse(call, message, "pass it by position, or bind it with `functools.partial` first", related)
            return call.unknown(FINDING)
        elif given is not None and specs is None:
            each = [_own_spec(call, value, mesh) for value in given]
        elif given is not None and specs is not None and not arguments.named:
            each = prefixes.per_argument(call, "in_specs", specs, given, related)
            if not all(self._admits(call, mesh, at, *pair) for at, pair in enumerate(zip(each or (), given))):
                return call.unknown(FINDING)

        def passed(key: Key, value: Value) -> Value:
            spec = each[key] if each and isinstance(key, int) and key < len(each) else call.unknown(_SHARD)
            return shards.split(value, spec)

        with named_axes.binding(call, shards.binder):
            result = traces.run(call, self.opening, self.function, arguments, passed)
        if not shards.shapes_fit and not self._lets_out(call, shards.binder, out_specs, result):
            return call.unknown(FINDING)
        whole = traces.results(call, shards.join(result, out_specs), arguments)
        if mesh and not named_axes.binders(call) and shards.binder.bound == tuple(mesh.axes):
            for spec, value, _, _ in prefixes.leaves_under(call, out_specs, whole, ""):
                if isinstance(spec, Spec) and spec.is_known and isinstance(value, Array):
                    lay_out(call, value, mesh, spec.entries)
        return whole

    def _mesh(self, call: Call) -> Mesh | None:
        if not is_none(given := self.option("mesh") or NONE):
            return as_mesh(given)
        if (mesh := mesh_in_context(call)) is None:
            require_mesh(call, "`shard_map` with no `mesh=`", "pass `mesh=`, or call it under `jax.set_mesh`")
        return mesh

    def _manual(self, call: Call, mesh: Mesh | None) -> tuple[str, ...] | None:
        """The axes that it maps over. None if they are not known."""
        names = self.constants(call, "axis_names")
        if names is None or "auto" in self.options:
            return None
        return tuple(map(str, names)) or (tuple(mesh.axes) if mesh else None)

    def _binder(self, call: Call, mesh: Mesh | None) -> Binder:
        manual, check = self._manual(call, mesh), self.option("check_vma", "check_rep")
        named = (
            name for option in ("in_specs", "out_specs") for each in self._specs(call, option) for name in each.names
        )
        return Binder(
            self.opening,
            tuple(dict.fromkeys(named)) if manual is None else manual,
            is_open=manual is None,
            sizes={name: axis.size for name, axis in mesh.axes.items()} if mesh else {},
            spans_devices=True,
            mesh=mesh,
            tracks_variation=(check is None or key_of(check) is True)
            and (call.version("jax") or ()) >= _VARIATION_SINCE,
        )

    def _specs(self, call: Call, option: str) -> list[Spec]:
        return [each for each in prefixes.specs_in(call, self.options.get(option, NONE)) if isinstance(each, Spec)]

    def _is_well_made(self, call: Call, mesh: Mesh | None) -> bool:
        """What the options must be, whatever the arguments are."""
        related, manual = [self.opening.site], self._manual(call, mesh)
        if mesh and (stray := next((name for name in manual or () if name not in mesh.axes), None)):
            message = f"`axis_names` has `{stray}`, but the mesh has {listed(mesh.axes)}"
            refuse(call, message, suggestion(stray, mesh.axes), [*related, mesh.label])
            return False
        if isinstance(self.options.get("in_specs"), List) and self.name.startswith("jax."):
            refuse(call, "`in_specs` is a list, but the arguments are a tuple", "make it a tuple", related)
            return False
        if mesh and self.option("in_specs") is None and mesh.is_all(AUTO):
            refuse(call, "`shard_map` needs `in_specs` on Auto axes", "pass `in_specs`", [*related, mesh.label])
            return False
        for option in ("in_specs", "out_specs"):
            for spec in prefixes.specs_in(call, self.options.get(option, NONE)):
                if isinstance(spec, Sharding):
                    refuse(
                        call, f"`{option}` takes a `PartitionSpec`, not a `NamedSharding`", "pass its `.spec`", related
                    )
                    return False
                if not meets(call, spec, mesh):
                    return False
                if manual and (outside := next((name for name in spec.names if name not in manual), None)):
                    message = f"`{spec}` names `{outside}`, but `axis_names` has only {listed(manual)}"
                    refuse(call, message, "add it to `axis_names`, or leave it out here", [spec.label, *related])
                    return False
        return True

    def _admits(self, call: Call, mesh: Mesh | None, at: int, specs: Value, value: Value) -> bool:
        what = prefixes.argument_name(call, self.function, at)
        return prefixes.is_prefix(call, "in_specs", specs, value, what, [self.opening.site]) and all(
            fits_rank(call, leaf.spec, leaf.shape, leaf.what)
            and divides(call, leaf.spec, mesh, leaf.shape, leaf.what)
            and self._is_as_typed(call, mesh, leaf.spec, leaf)
            for leaf in prefixes.leaves_under(call, specs, value, what)
            if isinstance(leaf.spec, Spec)
        )

    def _is_as_typed(self, call: Call, mesh: Mesh | None, spec: Spec, leaf: Leaf) -> bool:
        """On Explicit axes nothing is moved on the way in."""
        own = layout_of(call, leaf.value)
        if own is None or own.mesh is not mesh or not own.mesh.is_all(EXPLICIT) or "axis_names" in self.options:
            return True
        if not spec.is_known or trimmed(spec.entries) == own.entries or (call.version("jax") or ()) < (0, 10):
            return True
        message = f"`in_specs` has `{spec}`, but on Explicit axes {leaf.what} has `{spelt(own.entries)}`"
        refuse(
            call,
            message,
            "move it with `jax.sharding.reshard` first",
            [own.label, *labels(spec, mesh)],
            when=When.TYPED,
        )
        return False

    def _lets_out(self, call: Call, binder: Binder, specs: Value, result: Value) -> bool:
        if not prefixes.covers_result(call, self, "out_specs", specs, result):
            return False
        for spec, value, shape, what in prefixes.leaves_under(call, specs, result, "the result"):
            assert isinstance(spec, Spec)
            if not fits_rank(call, spec, shape, what):
                return False
            variation = varying.variation_of(call, value)
            unnamed = sorted(variation.axes.intersection(binder.bound).difference(spec.names))
            if unnamed and spec.is_known and binder.tracks_variation:
                message = f"`{spec}` says that {what} is the same all along {listed(unnamed)}, but it varies there"
                cure = "name the axis in `out_specs`, or reduce over it with `psum`; an `all_gather` varies too"
                refuse(call, message, cure, [spec.label, *variation.labels], when=When.TYPED)
                return False
        return True


class _Shards:
    """Goes between whole arrays and shards, for one call."""

    def __init__(self, call: Call, binder: Binder, *, shapes_fit: bool) -> None:
        self.call, self.binder = call, binder
        self.shapes_fit = shapes_fit  # the arguments were made up to suit the body
        self._wholes: dict[tuple[Size, Size], Size] = {}

    def split(self, tree: Value, specs: Value) -> Value:
        call = self.call
        is_staged = any(region.stages_all for region in call.regions)

        def leaf(value: Value, given: Value) -> Value:
            if is_none(given):
                return value
            spec = given if isinstance(given, Spec) else None
            traced = traces.is_tracer(value) or (spec is not None and (is_staged or bool(spec.names)))
            if number_kind(value):
                return traces.as_leaf(value, traced=True) if traced else value
            is_whole = self.shapes_fit or (spec is not None and not trimmed(spec.entries))
            if isinstance(value, Array):
                shape = value.shape if is_whole else self._changed(value.shape, spec, self._share)
                shard = value.like(shape, library="jax" if spec else None, traced=traced)
                if spec:
                    varying.set_variation(call, shard, Variation(frozenset(spec.names), spec.is_known, spec.place))
                return shard
            if is_whole or has_no_arrays(value):
                return traces.tracers(call, value) if traced else value
            name = f"{value.name}[]" if isinstance(value, Unknown) and value.name else None
            return Unknown(value.cause if isinstance(value, Unknown) else _SHARD, call.place, traced=traced, name=name)

        return pytrees.map_leaves(call, leaf, tree, specs, is_leaf=_is_declared)

    def join(self, tree: Value, specs: Value) -> Value:
        def leaf(value: Value, given: Value) -> Value:
            spec = given if isinstance(given, Spec) else None
            if spec is not None and not trimmed(spec.entries):
                return value
            if isinstance(value, Array):
                return value.like(self._changed(value.shape, spec, self._whole))
            return value if has_no_arrays(value) else pytrees.another(value)

        return pytrees.map_leaves(self.call, leaf, tree, specs, is_leaf=_is_declared)

    def _changed(self, shape: Shape, spec: Spec | None, change: Callable[[Size, Size], Size]) -> Shape:
        """The rank is kept, even under a spec that is not known."""
        call = self.call
        shape = call.facts.settle_shape(shape)
        if spec is None:
            return tuple(Run(cause=_SHARD) if isinstance(axis, Run) else fresh(_SHARD) for axis in shape)
        entries: Entries = trimmed(spec.entries)
        changed: list[Size] = []
        for at, (entry, axis) in enumerate(zip(entries, shape)):
            if isinstance(axis, Run):  # however short it is, the spec does not reach the axes after these
                beyond = [each for each in shape[at:] if not isinstance(each, Run)][len(entries) - at :]
                is_single = sum(isinstance(each, Run) for each in shape) == 1
                return (*changed, *lost(_SHARD, call.place), *(beyond if is_single else ()))
            changed.append(change(axis, product([self.binder.size(name) for name in entry])))
        return (*changed, *shape[len(changed) :])

    def _share(self, size: Size, ways: Size) -> Size:
        share = share_of(self.call, size, ways)
        self._wholes[share, ways] = size
        return share

    def _whole(self, share: Size, ways: Size) -> Size:
        return self._wholes.get((share, ways), share * ways)


def _is_declared(value: Value) -> bool:
    """The annotations of a class do not say whether they are of the whole or of a shard."""
    return isinstance(value, Instance) and value.label is not None


def _own_spec(call: Call, value: Value, mesh: Mesh | None) -> Value:
    """With no `in_specs`, an argument is split as it is laid out."""
    own = layout_of(call, call.narrowed(value))
    is_typed = own is not None and own.mesh is mesh and own.mesh.is_all(EXPLICIT)
    return Spec((), own.entries, own.place) if own and is_typed else call.unknown(_SHARD)


@site("jax.shard_map", "flax.nnx.shard_map")
def shard_map(call: Call, arguments: Arguments) -> Value:
    return wrap(call, arguments, _ShardMap)


@site("jax.experimental.shard_map.shard_map")
def experimental_shard_map(call: Call, arguments: Arguments) -> Value:
    return wrap(call, arguments, _ShardMap, "mesh", "in_specs", "out_specs", "check_rep", "auto")
