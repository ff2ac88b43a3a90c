"""What gives an array a layout and keeps its shape: `device_put`, `reshard`, constraints and the options of `jit`."""

from __future__ import annotations

from typing import NamedTuple

from shapelsp.infer.operations.context import Call
from shapelsp.infer.operations.registry import alias, on_result, op
from shapelsp.infer.values import NONE, Arguments, Array, Value, exact, is_none
from shapelsp.libraries.jax import pytrees, traces
from shapelsp.libraries.jax.pytrees import Tree
from shapelsp.libraries.jax.sharding import named_axes, prefixes
from shapelsp.libraries.jax.sharding.context import managers, mesh_in_context, require_mesh
from shapelsp.libraries.jax.sharding.meshes import AUTO, EXPLICIT, Mesh
from shapelsp.libraries.jax.sharding.prefixes import Leaf
from shapelsp.libraries.jax.sharding.refusals import When, refuse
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
    trimmed,
)
from shapelsp.libraries.jax.transformed import Transformed, on_transformed_call, on_transformed_result
from shapelsp.libraries.tracing.probing import is_probed
from shapelsp.libraries.tracing.wrappers import target_of
from shapelsp.shapes import dtypes
from shapelsp.shapes.shape import Shape

alias("jax.reshard", "jax.sharding.reshard")
alias("jax.experimental.pjit.with_sharding_constraint", "jax.lax.with_sharding_constraint")


class _Terms(NamedTuple):
    """What one way of placing an array insists on."""

    subject: str
    drops_none: bool = False  # a spec may be longer than the rank by `None` entries
    is_typed: bool = False  # it sets the array's type, in which only Explicit axes appear
    is_constraint: bool = False
    arrays_only: bool = False


_PUT = _Terms("`device_put`")
_RESHARD = _Terms("`reshard`", drops_none=True, is_typed=True)
_OUT_SHARDING = _Terms("`out_sharding`", drops_none=True, is_typed=True)
_DEVICE = _Terms("`device`", drops_none=True)
_CONSTRAINT = _Terms("`with_sharding_constraint`", is_constraint=True)
_FILTER = _Terms("`filter_shard`", is_constraint=True, arrays_only=True)
_IN, _OUT = _Terms("`in_shardings`"), _Terms("`out_shardings`")


@op("jax.sharding.reshard")
def reshard(call: Call, xs: Tree, out_shardings: Tree) -> Value:
    call.invoked = True
    result = traces.results(call, xs, Arguments((xs,)))
    _place_tree(call, _RESHARD, out_shardings, result, call.text_of(xs))
    return result


@op("jax.lax.with_sharding_constraint")
def constraint(call: Call, x: Tree, shardings: Tree) -> Value:
    call.invoked = True
    for leaf in prefixes.leaves_under(call, shardings, x, _named(call.text_of(x))):
        _hold_to_constraint(call, leaf)
    result = traces.results(call, x, Arguments((x,)))
    _place_tree(call, _CONSTRAINT, shardings, result, call.text_of(x))
    return result


@op("jax.make_array_from_callback")
def from_callback(call: Call, shape: Shape, sharding: Tree, data_callback: object, dtype: object = None) -> Array:
    call.invoked = True
    result = Array(shape, dtypes.ANY, "jax")
    _place_tree(call, _Terms("`make_array_from_callback`"), sharding, result, None)
    return result


@on_result
def _placed(call: Call, arguments: Arguments, result: Value) -> None:
    if call.library != "jax":
        return
    named = arguments.named
    if call.name in ("jax.device_put", "equinox.filter_shard"):
        given = exact(arguments.positional) or ()
        specs = given[1] if len(given) > 1 else named.get("device") or named.get("device_or_shardings") or NONE
        if call.name == "jax.device_put" and _is_stranded(call, specs):
            return
        terms = _PUT if call.name == "jax.device_put" else _FILTER
        _place_tree(call, terms, specs, result, call.text_of(given[0]) if given else None)
    elif named and isinstance(result, Array):
        for keyword, terms in (("out_sharding", _OUT_SHARDING), ("device", _DEVICE)):
            if keyword in named:
                fresh = result not in arguments.values
                for leaf in prefixes.leaves_under(call, named[keyword], result if fresh else NONE, "the result"):
                    _place(call, terms, leaf)


@on_transformed_call
def _entered(call: Call, jitted: Transformed, arguments: Arguments) -> None:
    specs = jitted.options.get("in_shardings", NONE)
    if jitted.name != "jax.jit" or is_none(specs) or is_probed(call, jitted):
        return
    related = [jitted.opening.site]
    if arguments.named and any(prefixes.specs_in(call, specs)):
        message = f"`{next(iter(arguments.named))}` is passed by keyword, which `jit` refuses with `in_shardings`"
        refuse(call, message, "pass it by position", related)
        return
    given, static = exact(arguments.positional), jitted.selected(call, "static")
    if given is None or static is None or arguments.named or arguments.open_named:
        return
    dynamic = {at: value for at, value in enumerate(given) if at not in static}
    each = prefixes.per_argument(call, "in_shardings", specs, list(dynamic.values()), related)
    for (at, value), spec in zip(dynamic.items(), each or ()):
        what = prefixes.argument_name(call, jitted.function, at)
        if not prefixes.is_prefix(call, "in_shardings", spec, value, what, related):
            return
        for leaf in prefixes.leaves_under(call, spec, value, what):
            if (met := _checked(call, _IN, leaf)) is None:
                return
            _hold_to_commitment(call, leaf, *met)


@on_transformed_result
def _left(call: Call, jitted: Transformed, arguments: Arguments, result: Value) -> None:
    specs = jitted.options.get("out_shardings", NONE)
    if jitted.name != "jax.jit" or is_none(specs) or (is_probed(call, jitted) and _has_defaults(call, jitted)):
        return
    if prefixes.covers_result(call, jitted, "out_shardings", specs, result):
        all(_place(call, _OUT, leaf) for leaf in prefixes.leaves_under(call, specs, result, "the result"))


def _has_defaults(call: Call, jitted: Transformed) -> bool:
    """A probe leaves them as they are, but the real calls may not."""
    target = target_of(call, jitted.function)
    return target is None or any((*target.function.node.args.defaults, *target.function.node.args.kw_defaults))


def _named(text: str | None) -> str:
    return f"`{text}`" if text else "the array"


def _is_stranded(call: Call, specs: Value) -> bool:
    """`device_put` has no compiler to choose for it."""
    for each in prefixes.specs_in(call, specs):
        if (spec := each.spec if isinstance(each, Sharding) else each).is_unconstrained:
            refuse(call, f"`device_put` cannot take `{spec}`", "use `None`, or a constraint in `jit`", [spec.label])
            return True
    return False


def _place_tree(call: Call, terms: _Terms, specs: Value, tree: Value, text: str | None) -> None:
    """The arrays in the tree must be new ones, since they are given the layout."""
    what = _named(text)
    if not prefixes.is_prefix(call, call.short_name, specs, tree, what):
        return
    leaves = list(prefixes.leaves_under(call, specs, tree, what))
    if all(_place(call, terms, leaf) for leaf in leaves if isinstance(leaf.value, Array) or not terms.arrays_only):
        placed = {leaf.spec for leaf in leaves}
        unplaced = [each for each in prefixes.specs_in(call, specs) if each not in placed]
        if unplaced and any(not is_none(each) for each in pytrees.nodes_and_leaves(call, tree)):
            all(_resolved(call, terms, each) for each in unplaced)


def _place(call: Call, terms: _Terms, leaf: Leaf) -> bool:
    """False after a refusal."""
    if (met := _checked(call, terms, leaf)) is None:
        return False
    spec, mesh = met
    is_hint = terms.is_constraint and not (mesh and mesh.is_all(AUTO))
    is_local = any(binder.spans_devices or binder.spmd_names for binder in named_axes.binders(call))
    if mesh and spec.is_known and isinstance(leaf.value, Array) and not is_hint and not is_local:
        lay_out(call, leaf.value, mesh, spec.entries)
    return True


def _checked(call: Call, terms: _Terms, leaf: Leaf) -> tuple[Spec, Mesh | None] | None:
    """None after a refusal."""
    if (met := _resolved(call, terms, leaf.spec)) is None:
        return None
    spec, mesh = met
    if not fits_rank(call, spec, leaf.shape, leaf.what, drops_none=terms.drops_none):
        return None
    if terms.is_constraint:  # the compiler pads what does not divide
        if not any(region.stages_all for region in call.regions):
            divides(call, spec, mesh, leaf.shape, leaf.what, When.NEVER_TRACED)
        return met
    return met if divides(call, spec, mesh, leaf.shape, leaf.what) else None


def _resolved(call: Call, terms: _Terms, given: Value) -> tuple[Spec, Mesh | None] | None:
    """The spec with its mesh. None after a refusal."""
    if isinstance(given, Sharding):
        spec, mesh = given.spec, as_mesh(given.mesh)
    else:
        assert isinstance(given, Spec)
        spec, mesh = given, mesh_in_context(call, legacy=terms.is_constraint)
        if mesh is None:
            require_mesh(call, f"a bare `{spec}` in {terms.subject}", "use a `NamedSharding`, or `jax.set_mesh`")
        if not meets(call, spec, mesh):
            return None
    for name in spec.names if mesh and terms.is_typed else ():
        if mesh and mesh.axes[name].kind == AUTO:
            cure = "make the axis `AxisType.Explicit`, or use `with_sharding_constraint`"
            refuse(call, f"{terms.subject} takes only Explicit axes, but `{name}` is Auto", cure, labels(spec, mesh))
            return None
    for binder in named_axes.binders(call) if terms.is_constraint else ():
        if taken := next((name for name in spec.names if name in binder.spmd_names), None):
            message = f"`{spec}` names `{taken}`, which `vmap` has taken as its `spmd_axis_name`"
            refuse(call, message, "leave it out: `vmap` adds it for the batch axis", [spec.label, binder.opening.site])
            return None
    return spec, mesh


def _hold_to_constraint(call: Call, leaf: Leaf) -> None:
    """On Explicit axes a constraint moves nothing, and only asserts."""
    own = layout_of(call, leaf.value)
    if own is None or not own.mesh.is_all(EXPLICIT) or any(isinstance(each, Mesh) for each in managers(call)):
        return
    context = mesh_in_context(call)
    spec, mesh = (leaf.spec.spec, leaf.spec.mesh) if isinstance(leaf.spec, Sharding) else (leaf.spec, context)
    if isinstance(spec, Spec) and mesh is own.mesh and spec.is_known and trimmed(spec.entries) != own.entries:
        if context is own.mesh or spec.names:  # with no mesh in context, `P()` passes
            message = f"on Explicit axes a constraint asserts `{spec}`, but {leaf.what} has `{spelt(own.entries)}`"
            refuse(
                call,
                message,
                "use `jax.sharding.reshard` to move it",
                [own.label, *labels(spec, own.mesh)],
                when=When.TYPED,
            )


def _hold_to_commitment(call: Call, leaf: Leaf, spec: Spec, mesh: Mesh | None) -> None:
    """`jit` moves no argument that was placed on purpose."""
    own = layout_of(call, leaf.value)
    if own is None or own.mesh is not mesh or not spec.is_known or traces.is_tracer(leaf.value):
        return
    ours, theirs = _effective(own.mesh, own.entries), _effective(own.mesh, spec.entries)
    if None not in (ours, theirs) and ours != theirs:
        message = f"`in_shardings` asks for `{spec}`, but {leaf.what} is committed to `{spelt(own.entries)}`"
        refuse(call, message, "move it with `jax.device_put` first", [own.label, spec.label], when=When.EAGER)


def _effective(mesh: Mesh, entries: Entries) -> Entries | None:
    """Without the mesh axes of size 1, which split nothing. None if one of them may have that size."""
    sizes = {name: mesh.axes[name].size for entry in entries for name in entry if isinstance(name, str)}
    if not all(isinstance(size, int) for size in sizes.values()):
        return None
    return trimmed(tuple(tuple(name for name in entry if sizes[str(name)] != 1) for entry in entries))
