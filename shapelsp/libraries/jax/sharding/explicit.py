"""On Explicit axes a layout is part of an array's type, and operations refuse those that leave theirs in doubt."""

from __future__ import annotations

import re
from collections.abc import Sequence

from shapelsp.infer.operations.context import Call
from shapelsp.infer.operations.registry import expand, on_enter, on_result
from shapelsp.infer.values import NONE, Arguments, Array, Function, Value, exact, is_none, key_of, number_kind
from shapelsp.infer.values.placement import PLACEMENT
from shapelsp.libraries.jax.sharding import named_axes, varying
from shapelsp.libraries.jax.sharding.meshes import EXPLICIT
from shapelsp.libraries.jax.sharding.named_axes import Name
from shapelsp.libraries.jax.sharding.refusals import When, listed, refuse
from shapelsp.libraries.jax.sharding.specs import LaidOut, Layout, lay_out, layout_of, spelt
from shapelsp.shapes.shape import is_ranked

_ELEMENTWISE = frozenset(
    expand(
        "operator.{,i}{add,sub,mul,truediv}",
        "operator.{neg,pow}",
        "jax.numpy.{add,subtract,multiply,divide,maximum,minimum,exp,log,tanh,sin,cos,sqrt,square,abs}",
        "jax.nn.{relu,gelu,silu,sigmoid}",
    )
)
_PRODUCTS = frozenset(expand("operator.matmul", "jax.numpy.{matmul,dot}", "jax.Array.dot"))
_PLAIN_PATTERN = re.compile(r"([a-zA-Z]+),([a-zA-Z]+)->([a-zA-Z]*)")
_Labels = Sequence[object]  # one for each axis; those that are equal meet


def _typed(call: Call, value: Value) -> Layout | None:
    own = layout_of(call, value)
    return own if own and own.mesh.is_all(EXPLICIT) else None


@on_result
def _computed(call: Call, arguments: Arguments, result: Value) -> None:
    if call.library != "jax" or not call.state(LaidOut).is_any or not isinstance(result, Array):
        return
    if arguments.open_named or not is_none(arguments.named.get("out_sharding", NONE)):
        return
    given = [call.narrowed(each) for each in exact(arguments.positional) or ()]
    pattern = key_of(given.pop(0)) if given and call.name == "jax.numpy.einsum" else None
    arrays = [each for each in given if not number_kind(each)]
    layouts = [own for each in arrays if (own := _typed(call, each))]
    shapes = [call.facts.settle_shape(each.shape) for each in (*arrays, result) if isinstance(each, Array)]
    if not layouts or len(layouts) != len(arrays) or result in arrays or not all(map(is_ranked, shapes)):
        return
    if all(own.mesh is layouts[0].mesh for own in layouts):
        if (axes := _axes_of(call.name, pattern, list(map(len, shapes)))) is not None:
            _combine(call, layouts, axes[:-1], axes[-1], result)


def _axes_of(name: str, pattern: object, ranks: list[int]) -> list[_Labels] | None:
    """Of each operand, and last of the result."""
    if name in _ELEMENTWISE:
        return [range(-rank, 0) for rank in ranks]
    if name in _PRODUCTS and len(ranks) == 3 and ranks[0] >= 1 and ranks[1] == 2:
        rows = list(range(ranks[0] - 1))
        return [[*rows, "inner"], ["inner", "columns"], [*rows, "columns"]]
    if isinstance(pattern, str) and (found := _PLAIN_PATTERN.fullmatch(pattern.replace(" ", ""))):
        terms = found.groups()
        if [len(set(term)) for term in terms] == list(map(len, terms)) == ranks:
            return list(terms)
    return None


def _combine(call: Call, layouts: list[Layout], operands: list[_Labels], output: _Labels, result: Array) -> None:
    splits: dict[object, list[tuple[Name, ...]]] = {}
    for own, axes in zip(layouts, operands):
        for axis, entry in zip(axes, own.entries):
            if entry:
                splits.setdefault(axis, []).append(entry)
    related = [*(own.label for own in layouts), layouts[0].mesh.label]
    subject = f"on Explicit axes, {' and '.join(f'`{spelt(own.entries)}`' for own in layouts)}"
    for axis, entries in splits.items():
        if axis not in output and len(entries) > 1:
            message = f"{subject} both split the inner axis of this product, so the result's layout is ambiguous"
            refuse(
                call,
                message,
                "say what it is with `out_sharding=`, in `jnp.matmul` or `jnp.einsum`",
                related,
                when=When.TYPED,
            )
            return
        if len(set(entries)) > 1:
            refuse(
                call, f"{subject} split one axis in two ways", "`reshard` one of them first", related, when=When.TYPED
            )
            return
    combined = tuple(splits[axis][0] if axis in splits else () for axis in output)
    names = [name for entry in combined for name in entry]
    if repeated := [name for name in dict.fromkeys(names) if names.count(name) > 1]:
        refuse(
            call,
            f"{subject} would give a result that uses {listed(repeated)} twice",
            "`reshard` one first",
            related,
            when=When.TYPED,
        )
    else:
        lay_out(call, result, layouts[0].mesh, combined)


@on_enter
def _entered(call: Call, function: Function) -> None:
    """A type passes into `jit` as it is."""
    if not call.regions or not call.state(LaidOut).is_any or named_axes.binders(call):
        return
    if (trace := varying.entered_trace(call)) is not None and trace.opening.name == "jax.jit":
        for original, passed in zip(trace.originals, trace.arguments):
            for old, new in varying.side_by_side(call, original, passed):
                if (own := _typed(call, old)) and isinstance(new, Array):
                    call.mark((new, PLACEMENT), own)
