"""The order of the factors in a merged axis, and whether a reshape keeps the order of all factors."""

from __future__ import annotations

from itertools import permutations
from operator import ne
from typing import NamedTuple

from shapelsp.infer.operations.view import View
from shapelsp.infer.values import Arguments, Array, key_of
from shapelsp.libraries.traits import families
from shapelsp.libraries.traits.factors import groups, is_plural, is_proper_factor, is_same, sizes_of
from shapelsp.libraries.traits.families import names, operands_of, receiver
from shapelsp.shapes.shape import Sizes
from shapelsp.shapes.sizes import Size, Symbol, divide_exactly, product, symbols_of

_MAX_PERMUTED = 5
_REPEATS = names("repeat tile repeat_interleave")
_MERGING = families.RESHAPES | _REPEATS
# These keep the first axis as it is, and may make the others anew.
_BY_ROW = (
    families.WEIGHTED
    | families.NORMS
    | families.CONVOLUTIONS
    | names("linear matmul mm bmm {,log_}softmax layer_norm embedding Embedding {Max,Avg}Pool{1,2}d")
)


class Scramble(NamedTuple):
    moved: Symbol  # an axis that has other elements inside it than before
    factors: Sizes  # those of the input, outermost first


def is_row_major(view: View, arguments: Arguments) -> bool:
    """NumPy and JAX can also reshape in Fortran's order."""
    given = [value for value in arguments.values[1:] if isinstance(key_of(view.narrowed(value)), str)]
    return all(key_of(value) == "C" for value in (*given, *filter(None, [arguments.named.get("order")])))


def factors_of(view: View, array: Array, sizes: Sizes) -> Sizes:
    found: list[Size] = []
    for size in sizes:
        merged = (each for each in array.traits.merged if is_same(view, view.resolve(product(each)), size))
        found += map(view.resolve, next(merged, (size,)))
    return tuple(each for each in found if each != 1)


def merged_after(view: View, arguments: Arguments, result: Array) -> tuple[Sizes, ...]:
    name = families.verb(view)
    if name not in _MERGING and not any(type(each) is Array and each.traits.merged for each in arguments.positional):
        return ()
    if name in families.ELEMENTWISE or name in families.PERMUTES:
        arrays = [each for each in operands_of(view, arguments.values) if isinstance(each, Array)]
        return _unambiguous([factors for each in arrays for factors in each.traits.merged])
    if (source := receiver(view, arguments)) is None:
        return ()
    if name in families.RESHAPES:
        return _merged_by_reshape(view, source, result) if is_row_major(view, arguments) else ()
    if name in _REPEATS:
        return _repeated(view, source, result, inside=name == "repeat_interleave" or _repeats_each(view))
    if name in _BY_ROW and source.traits.merged and (sizes := sizes_of(view, result.shape)):
        is_kept = len(source.shape) > 1 and source.shape[0] == result.shape[0] and sizes[0] not in sizes[1:]
        return tuple(each for each in source.traits.merged if is_kept and view.resolve(product(each)) == sizes[0])
    return ()


def _repeats_each(view: View) -> bool:
    return view.short_name == "repeat" and view.library != "torch"


def _unambiguous(orders: list[Sizes]) -> tuple[Sizes, ...]:
    """An order belongs to a size, so two orders of one size cancel."""
    distinct = list(dict.fromkeys(orders))
    return tuple(each for each in distinct if sum(product(other) == product(each) for other in distinct) == 1)


def _merged_by_reshape(view: View, source: Array, result: Array) -> tuple[Sizes, ...]:
    if all(isinstance(size, int) for size in source.shape):
        return ()
    old, new = sizes_of(view, source.shape), sizes_of(view, result.shape)
    if old is None or new is None or (len(new) >= len(old) and not source.traits.merged and set(old) <= set(new)):
        return ()
    factors, new = factors_of(view, source, old), tuple(size for size in new if size != 1)
    orders = _unambiguous(
        [
            factors[ours.start : ours.stop]
            for ours, theirs in groups(view, factors, new) or ()
            if len(ours) > len(theirs) == 1 and new.count(new[theirs.start]) == 1
        ]
    )
    return tuple(each for each in orders if not isinstance(product(each), int))


def _repeated(view: View, source: Array, result: Array, *, inside: bool) -> tuple[Sizes, ...]:
    old, new = sizes_of(view, source.shape), sizes_of(view, result.shape)
    if old is None or new is None or len(old) != len(new):
        return ()
    orders: list[Sizes] = []
    for before, after in zip(old, new):
        if before != 1 and (copies := divide_exactly(after, before)) not in (None, 1) and new.count(after) == 1:
            assert copies is not None
            factors = factors_of(view, source, (before,))
            orders.append((*factors, copies) if inside else (copies, *factors))
    return tuple(each for each in orders if not isinstance(product(each), int))


def scramble(view: View, source: Array, result: Array) -> Scramble | None:
    """A reshape keeps each element's place in line, so a named axis must keep the number of elements inside it."""
    old, new = sizes_of(view, source.shape), sizes_of(view, result.shape)
    if old is None or new is None:
        return None
    factors = factors_of(view, source, old)
    for symbol in sorted({each for factor in factors for each in symbols_of(factor)}, key=lambda each: each.order):
        before, after = _inside(view, symbol, factors), _inside(view, symbol, new)
        if before and after and is_plural(view, symbol):
            if is_proper_factor(view, before[1], after[0]) or is_proper_factor(view, after[1], before[0]):
                return Scramble(symbol, factors)
    return None


def _inside(view: View, symbol: Symbol, sizes: Sizes) -> tuple[Size, Size] | None:
    """The least and the most elements that one step along this name may span. A written product has no order."""
    holders = [at for at, size in enumerate(sizes) if symbol in symbols_of(size)]
    if len(holders) != 1:
        return None
    others = divide_exactly(sizes[holders[0]], symbol)
    if others is None or symbol in symbols_of(others):
        return None
    least = product(sizes[holders[0] + 1 :])
    return least, least * others


def honest_order(view: View, source: Array, result: Array) -> list[int] | None:
    """The least permutation of the input's axes after which the reshape would only merge neighbours."""
    old, new = sizes_of(view, source.shape), sizes_of(view, result.shape)
    if old is None or new is None or len(old) > _MAX_PERMUTED:
        return None
    wanted = [size for size in new if size != 1]
    for order in sorted(permutations(range(len(old))), key=lambda each: sum(map(ne, each, range(len(old))))):
        matched = groups(view, [old[axis] for axis in order if old[axis] != 1], wanted)
        if matched and len(matched) == len(wanted):
            return list(order) if list(order) != sorted(order) else None
    return None
