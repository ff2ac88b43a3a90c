"""Block specs, and the references that they make of a call's operands."""

from __future__ import annotations

import ast
from dataclasses import dataclass, field

from shapelsp.infer.operations.coercion import to_dtype
from shapelsp.infer.operations.context import Call
from shapelsp.infer.operations.registry import define, op
from shapelsp.infer.values import (
    NONE,
    Arguments,
    Array,
    Dict,
    Either,
    Function,
    Instance,
    Int,
    Item,
    List,
    Many,
    Native,
    Partial,
    Place,
    Tuple,
    Unknown,
    Value,
    element_of,
    exact,
    is_none,
)
from shapelsp.libraries.jax import pytrees, traces
from shapelsp.libraries.kernels.common import counted, fail, is_float, misfit, refuse
from shapelsp.libraries.kernels.pallas.refs import reference
from shapelsp.libraries.tracing.wrappers import target_of
from shapelsp.shapes import dtypes
from shapelsp.shapes.causes import FINDING, Why
from shapelsp.shapes.shape import Shape, fixed_rank, is_ranked, lost

_UNKNOWN_BLOCK = Why.NOT_CONSTANT("the shape of a block is not known")
_MAX_DEPTH = 5


@dataclass(eq=False)
class BlockSpec(Native):
    block: Value
    index_map: Value
    place: Place

    def attribute(self, call: Call, name: str) -> Value | None:
        return {"block_shape": self.block, "index_map": self.index_map}.get(name)


class _Marker(Native):
    pass


NO_SPEC, _SQUEEZED = _Marker(), _Marker()
define("jax.experimental.pallas.no_block_spec", NO_SPEC)
define("jax.experimental.pallas.squeezed", _SQUEEZED)


@op("jax.experimental.pallas.BlockSpec")
def block_spec(
    call: Call, block_shape: Item = NONE, index_map: Item = NONE, *others: object, **options: object
) -> Value:
    block, function = call.narrowed(element_of(block_shape)), call.narrowed(element_of(index_map))
    if isinstance(block, Function | Partial):
        fail(call, "`BlockSpec` takes the block's shape first, and the index map second")
    for each in block.items if isinstance(block, Tuple | List) else ():
        if isinstance(each, Array) and each.traced:
            fail(call, "the size of a block must be static, and this one is traced")
    return BlockSpec(block, function, call.place)


@op("jax.experimental.pallas.Squeezed")
def squeezed(call: Call) -> Value:
    return _SQUEEZED


@dataclass(eq=False)
class _BlockAxis(Native):
    size: Value


@op("jax.experimental.pallas.{Element,Blocked}")
def block_axis(call: Call, block_size: Value, padding: object = None) -> Value:
    return _BlockAxis(block_size)


@op("jax.experimental.pallas.tpu.{VMEM,SMEM}")
def scratch(call: Call, shape: Shape, dtype: Value) -> Value:
    call.invoked = True  # it is never a tracer
    return Array(shape, to_dtype(call, dtype), "other")


def whole(call: Call, tree: Value) -> Value:
    """A reference to all of each array in a tree."""

    def leaf(value: Value) -> Value:
        return reference(value.shape, value.dtype) if isinstance(value, Array) else call.unknown(_UNKNOWN_BLOCK)

    return pytrees.map_leaves(call, leaf, tree)


@dataclass
class Cutter:
    """Pairs arrays with their specs, for one call."""

    call: Call
    opening: traces.Opening
    indices: tuple[Value, ...] | None  # what an index map is passed, if that is known
    prefetched: int
    site: Place  # of `pallas_call`
    mapped: dict[BlockSpec, Value] = field(default_factory=dict)

    def cut(self, tree: Value, specs: Value, what: str, *, is_sure: bool = True, depth: int = 0) -> Value:
        """The tree with references for its leaves. Two choices may go together unseen, so under one it is not sure."""
        call = self.call
        tree, specs = call.narrowed(tree), call.narrowed(specs)
        if specs is NO_SPEC:
            return whole(call, tree)
        for each in (tree, specs):
            if isinstance(each, Either):
                both = call.on_both_sides(
                    each.condition, lambda: self.cut(tree, specs, what, is_sure=False, depth=depth)
                )
                return both or call.unknown(_UNKNOWN_BLOCK)
        if isinstance(specs, BlockSpec) and isinstance(tree, Array | Unknown):
            return self._block(tree, specs, what, is_sure)
        if is_none(tree) or (is_none(specs) and isinstance(tree, Unknown)):
            return NONE
        ours, theirs = _children(call, tree), _children(call, specs)
        if isinstance(tree, Unknown) and theirs is not None:  # it has the structure of its specs
            tree, ours = specs, dict.fromkeys(theirs, pytrees.another(tree))
        if ours is not None and theirs is not None and ours.keys() == theirs.keys() and depth < _MAX_DEPTH:
            parts: dict[object, Item] = {
                key: self.cut(child, theirs[key], what, is_sure=is_sure, depth=depth + 1) for key, child in ours.items()
            }
            return pytrees.rebuilt(tree, parts)
        have, given = _structure(tree, ours), _structure(specs, theirs)
        if is_sure and have and given and depth < _MAX_DEPTH:
            side = "in_specs" if what == "operand" else "out_specs"
            message = f"`{side}` must have the structure of the {what}s, but it has {given} where they have {have}"
            refuse(call, message, f"give one spec for each {what}", at=self.site)

        def leaf(value: Value) -> Value:
            if isinstance(value, Array):
                return reference(lost(_UNKNOWN_BLOCK), value.dtype)
            return call.unknown(_UNKNOWN_BLOCK)

        return pytrees.map_leaves(call, leaf, tree)

    def _block(self, array: Array | Unknown, spec: BlockSpec, what: str, is_sure: bool) -> Value:
        call = self.call
        dtype = array.dtype if isinstance(array, Array) else dtypes.ANY
        shape = call.facts.settle_shape(array.shape)
        entries = exact(call.items(spec.block)) if isinstance(spec.block, Tuple | List) else None
        if entries is not None and is_sure and isinstance(array, Array):
            if len(shape) != len(entries) if is_ranked(shape) else fixed_rank(shape) > len(entries):
                axes = counted(len(entries), "axis", "axes")
                message = f"a block of {axes} cannot be cut from an {what} that is `[{call.spell(shape)}]`"
                cure = "give the block `None` for an axis that the kernel should not see"
                refuse(call, message, cure if len(entries) < len(shape) else None, at=self._nearby(spec))
                return reference(lost(FINDING), dtype)
        if is_none(spec.block):
            self._check_map(spec, len(shape) if is_ranked(shape) and is_sure else None)
            return reference(shape, dtype)
        self._check_map(spec, None if entries is None else len(entries))
        return reference(lost(_UNKNOWN_BLOCK) if entries is None else _seen(call, entries), dtype)

    def _nearby(self, spec: BlockSpec) -> Place:
        """A spec that is written elsewhere may be right for its other uses."""
        return spec.place if spec.place.node in ast.walk(self.site.node) else self.site

    def _check_map(self, spec: BlockSpec, rank: int | None) -> None:
        call, function = self.call, spec.index_map
        if self.indices is None or not isinstance(function, Function | Partial):
            return
        if spec not in self.mapped:
            self.mapped[spec] = self._run_map(spec, self.indices)
        result = call.narrowed(self.mapped[spec])
        items = exact(result.items) if isinstance(result, Tuple | List) else (result,)
        if items is None or not isinstance(result, Tuple | List | Array | Int):
            return
        if rank is not None and len(items) != rank:
            gives, axes = counted(len(items), "index", "indices"), counted(rank, "axis", "axes")
            cure = "a squeezed axis needs an index too" if len(items) < rank else None
            refuse(call, f"the index map gives {gives} for a block of {axes}", cure, at=spec.place)
        elif any(is_float(call.narrowed(each)) for each in items):
            refuse(call, "the index map gives a float", "divide with `//`", at=spec.place)

    def _run_map(self, spec: BlockSpec, indices: tuple[Value, ...]) -> Value:
        call = self.call
        if problem := call_problem(call, spec.index_map, len(indices)):
            passed = counted(len(indices) - self.prefetched, "grid index", "grid indices")
            passed += f" and {counted(self.prefetched, 'prefetched operand')}" * bool(self.prefetched)
            refuse(call, f"the index map is passed {passed}, but {problem}", at=spec.place)
            return call.unknown(FINDING)
        return traces.run(call, self.opening, spec.index_map, Arguments(indices), lambda _, value: value)


def call_problem(call: Call, callee: Value, count: int, keywords: tuple[str, ...] = ()) -> str | None:
    target = target_of(call, callee)
    if target is None or target.wrappers:
        return None
    problem = misfit(target.function, target.bound + count, {*target.bound_names, *keywords})
    return f"takes only {len(target.positional)}" if problem and problem.startswith("takes") else problem


def _seen(call: Call, entries: tuple[Value, ...]) -> Shape:
    sizes = []
    for entry in map(call.narrowed, entries):
        entry = entry.size if isinstance(entry, _BlockAxis) else entry
        # Anything else that is not known may be None, and so no axis.
        if isinstance(entry, Int) or (isinstance(entry, Unknown) and _is_size(call, entry)):
            sizes.append(entry.size)
        elif entry is not _SQUEEZED and not is_none(entry):
            return lost(_UNKNOWN_BLOCK)
    return tuple(sizes)


def _is_size(call: Call, value: Unknown) -> bool:
    return call.is_number(value) or (value.name is not None and call.decided(call.is_none(value)) is not True)


def _children(call: Call, node: Value) -> dict[object, Value] | None:
    """None also if their number is not known."""
    children = pytrees.children_of(call, node)
    if children is None or any(isinstance(each, Many) for each in children.values()):
        return None
    return {key: element_of(each) for key, each in children.items()}


def _structure(node: Value, children: dict[object, Value] | None) -> str | None:
    if isinstance(node, Instance):
        return None  # which of its fields are leaves is not always known
    if children is not None:
        keys = f"the keys {', '.join(sorted(map(repr, children)))}"
        return keys if isinstance(node, Dict) else f"a sequence of {len(children)}"
    return "`None`" if is_none(node) else {Array: "one array", BlockSpec: "one spec"}.get(type(node))
