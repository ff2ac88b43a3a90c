"""The layout in memory that each torch operation gives. One that is not listed gives an unknown layout."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from shapelsp.infer.operations.context import Call
from shapelsp.infer.values import Arguments, Array, Const, Int, Slice, Tuple, Value, exact, is_none
from shapelsp.infer.values.traits import CONTIGUOUS, Extent, Layout
from shapelsp.libraries.traits import families
from shapelsp.libraries.traits.factors import is_plural, is_proper_factor, sizes_of
from shapelsp.libraries.traits.families import argument, constants, names, operands_of, receiver
from shapelsp.libraries.traits.views import layout_of, reshaped_layout, tidied
from shapelsp.shapes.shape import Sizes
from shapelsp.shapes.sizes import Size

_FRESH = families.FACTORIES | names(
    "contiguous new_{zeros,ones,empty,full} matmul mm bmm linear Linear embedding Embedding one_hot repeat gather tril",
    "triu index_select cumsum {,log_}softmax {,Log}Softmax layer_norm LayerNorm",
)
# These give an image the memory format of their input.
_OF_IMAGES = names("{c,C}onv{1,2}d BatchNorm2d {max,avg}_pool2d {Max,Avg}Pool2d")
_Derive = Callable[[Call, Arguments, Array, Sizes, Sizes], Layout | None]


def layout_after(call: Call, arguments: Arguments, result: Array) -> Layout | None:
    name = families.verb(call)
    if "memory_format" in arguments.named or "out" in arguments.named or "layout" in arguments.named:
        return None
    source = receiver(call, arguments)
    if name in ("detach", "data", "requires_grad") or (name in families.ELEMENTWISE and families.is_in_place(call)):
        return source and source.traits.layout
    if name in _FRESH or name == "masked_fill":
        return None if families.is_in_place(call) or (name == "contiguous" and arguments.positional[1:]) else CONTIGUOUS
    if name in families.BINARY or name in ("cat", "concat", "stack"):
        return _combined(call, arguments, result)
    if source is None:
        return None
    layout = source.traits.layout
    if name in families.UNARY:
        return layout if _is_on(call, arguments, "inplace") else _closed(call, source)
    if name in families.CASTS or name in families.DROPOUTS:  # these may give their input back
        is_copy = name in families.CASTS and result.dtype.outside(source.dtype)
        closed = _closed(call, source)
        return closed if is_copy or closed == layout else None
    if name in families.RESHAPES:
        return reshaped_layout(call, source, result) if result.dtype == source.dtype else None
    if (derive := _VIEWS.get(name)) is None or (layout is None and name in families.PERMUTES):
        return None
    old, new = sizes_of(call, source.shape), sizes_of(call, result.shape)
    made = derive(call, arguments, source, old, new) if old and new else None
    if made is None or made == CONTIGUOUS:
        return made
    is_as_before = layout is not None and made.extents == layout.extents
    return tidied(made if is_as_before else made._replace(place=call.place))


def _is_on(call: Call, arguments: Arguments, flag: str) -> bool:
    given = arguments.named.get(flag) or getattr(call.layer, "attributes", {}).get(flag)
    return given is not None and call.truth(given) is True


def _closed(call: Call, array: Array) -> Layout | None:
    """A copy has the order of its input, without the gaps."""
    layout = array.traits.layout
    if layout is None or layout == CONTIGUOUS:
        return layout
    extents = tuple(each for each in layout.extents if each.axis is not None)
    absent = set(range(layout.rank)).difference(each.axis for each in extents)
    if not layout.is_ordered or layout.rank != len(array.shape) or any(array.shape[axis] != 1 for axis in absent):
        return None
    return tidied(layout._replace(extents=extents))


def _combined(call: Call, arguments: Arguments, result: Array) -> Layout | None:
    """Arithmetic follows its first operand, unless that is broadcast."""
    operands = [each for each in operands_of(call, arguments.values) if each.shape != ()]
    arrays = [each for each in operands if isinstance(each, Array) and each.library == "torch"]
    if not arrays or arrays[0] is not operands[0]:
        return None
    if len(arrays) == len(operands) and all(each.traits.layout == CONTIGUOUS for each in arrays):
        return CONTIGUOUS
    is_full = arrays[0].shape == result.shape and families.verb(call) in families.BINARY
    return _closed(call, arrays[0]) if is_full else None


def _permuted(call: Call, arguments: Arguments, source: Array, old: Sizes, new: Sizes) -> Layout | None:
    order = _permutation(call, arguments, len(old))
    if order is None or sorted(order) != list(range(len(old))):
        return None
    layout = layout_of(source, old)
    moved = (each if each.axis is None else Extent(order.index(each.axis)) for each in layout.extents)
    return layout._replace(extents=tuple(moved))


def _permutation(call: Call, arguments: Arguments, rank: int) -> list[int] | None:
    """For each axis of the result, the one that it was."""
    name, order = families.verb(call), list(range(rank))
    if name in ("T", "t", "H"):
        return order[::-1]
    given = (-2, -1) if len(arguments.values) == 1 else constants(call, *map(call.narrowed, arguments.values[1:]))
    if given is None or (name.startswith("move") and (len(given) != 2 or arguments.named)):
        return None
    axes = [axis % rank for axis in given]
    if name == "permute":
        return axes
    if name.startswith("move"):
        order.insert(axes[1], order.pop(axes[0]))
    elif len(axes) == 2:
        order[axes[0]], order[axes[1]] = order[axes[1]], order[axes[0]]
    return order


def _expanded(call: Call, arguments: Arguments, source: Array, old: Sizes, new: Sizes) -> Layout | None:
    added, layout = len(new) - len(old), layout_of(source, old)
    if added < 0 or any(before not in (1, after) for before, after in zip(old, new[added:])):
        return None
    extents = [
        each if each.axis is None else Extent(each.axis + added)
        for each in layout.extents
        if each.axis is None or old[each.axis] != 1
    ]
    return layout._replace(extents=tuple(extents), rank=len(new))


def _indexed(call: Call, arguments: Arguments, source: Array, old: Sizes, new: Sizes) -> Layout | None:
    key = argument(call, arguments, 1)
    parts = [
        call.narrowed(each) for each in (exact(key.items) or () if isinstance(key, Tuple) else filter(None, [key]))
    ]
    taken = sum(isinstance(each, Int | Slice) for each in parts)
    is_basic = all(
        isinstance(each, Int | Slice) or (isinstance(each, Const) and each.value in (None, ...)) for each in parts
    )
    if not parts or not is_basic:
        return None
    fates: list[tuple[int | None, Size | None]] = []
    at = 0
    for part in (*parts, Const(...)):
        if isinstance(part, Int):
            fates.append((None, 1))
        elif isinstance(part, Slice):
            fates.append((at, _step(call, part.step)))
            at += 1
        elif is_none(part):
            at += 1
        elif skipped := len(old) - taken:
            fates += [(at + offset, 1) for offset in range(skipped)]
            at, taken = at + skipped, len(old)
    return _narrowed(call, source, old, new, fates) if (len(fates), at) == (len(old), len(new)) else None


def _step(call: Call, step: Value) -> Size | None:
    step = call.narrowed(step)
    return 1 if is_none(step) else call.resolve(step.size) if isinstance(step, Int) else None


def _part(call: Call, arguments: Arguments, source: Array, old: Sizes, new: Sizes) -> Layout | None:
    """Of `chunk` and its kin, which cut one axis short or take it away."""
    name = families.verb(call)
    given = constants(call, argument(call, arguments, 2 if name in ("chunk", "split") else 1, "dim") or Int(0))
    if given is None:
        return None
    cut, dropped = given[0] % len(old), len(old) - len(new)
    fates = [(None if dropped and axis == cut else axis - dropped * (axis > cut), 1) for axis in range(len(old))]
    return _narrowed(call, source, old, new, fates)


def _narrowed(
    call: Call, source: Array, old: Sizes, new: Sizes, fates: Sequence[tuple[int | None, Size | None]]
) -> Layout | None:
    """`fates` has for each old axis the new one, if it stays, and the step by which it is taken."""
    layout, extents = layout_of(source, old), list[Extent]()
    if not layout.is_ordered and any(step != 1 for _, step in fates):
        return None
    for each in layout.extents:
        if each.axis is None:
            extents.append(each)
            continue
        (axis, step), before = fates[each.axis], old[each.axis]
        if axis is None:
            extents.append(Extent(None, before))
            while not layout.is_ordered and extents and extents[-1].axis is None:
                extents.pop()
            continue
        span = None if step is None else new[axis] * step
        if span != before:
            extents.append(Extent(None, 2 if step == 1 and _is_shorter(call, new[axis], before) else None))
        extents += [Extent(axis), *[Extent(None, step)] * (step != 1)]
    made = layout._replace(extents=tuple(extents), rank=len(new))
    # Steps can run past the end of an axis, and make up for a gap outside it.
    return None if any(step != 1 for _, step in fates) and any(each.axis is None for each in layout.extents) else made


def _is_shorter(call: Call, small: Size, large: Size) -> bool:
    return call.is_less(small, large) or is_proper_factor(call, small, large) or (small == 1 and is_plural(call, large))


def _of_image(call: Call, arguments: Arguments, source: Array, old: Sizes, new: Sizes) -> Layout | None:
    layout = source.traits.layout
    if layout is None or layout == CONTIGUOUS or len(old) != 4 or "1d" in call.short_name:
        return CONTIGUOUS if layout == CONTIGUOUS or "1d" in call.short_name else None
    is_channels_last = layout.is_ordered and [each.axis for each in layout.extents] == [0, 2, 3, 1]
    return layout if is_channels_last and all(is_plural(call, size) for size in old[1:]) else None


_VIEWS: dict[str, _Derive] = {
    **dict.fromkeys(families.PERMUTES, _permuted),
    **dict.fromkeys(names("expand expand_as broadcast_to"), _expanded),
    **dict.fromkeys(names("chunk split narrow select unbind"), _part),
    **dict.fromkeys(_OF_IMAGES, _of_image),
    "getitem": _indexed,
}
