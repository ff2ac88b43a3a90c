"""Writes shapes as dim strings that jaxtyping accepts, for every argument that the function's annotations admit.

jaxtyping gives a name one size in a whole call, so names are chosen for a function at once: a size that the signature
does not name gets the name that the author's other annotations give it, or one that means nothing else there.
"""

from __future__ import annotations

import ast
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import count
from typing import TYPE_CHECKING, NamedTuple

from shapelsp.infer.outcome import ARRAY_LIKE
from shapelsp.infer.python import classes, functions, instances
from shapelsp.infer.state.machine import Machine
from shapelsp.infer.values import Array, Instance, Tuple, Value, exact
from shapelsp.infer.values.frames import Frame
from shapelsp.infer.values.hints import ArrayHint, Hint, TupleHint, UnionHint, shaped_parts
from shapelsp.shapes.shape import Axis, Run, Shape, is_ranked, runs_of
from shapelsp.shapes.sizes import Kind, Size, Symbol, symbols_of

if TYPE_CHECKING:
    from shapelsp.infer.python.axis_scopes import AxisScope


class Unnamed(NamedTuple):
    prefix: str
    symbol: Symbol


Draft = tuple[str | Unnamed, ...]


class _Signature(NamedTuple):
    """What the parameters of the open functions leave open."""

    stretching: list[Axis]  # declared with `#`: the interpreter takes it at full size, but any array may have 1 there
    bound: set[str]  # names that a checker is sure to have met, so that a formula may use them
    takes_numbers: bool


class Naming:
    def __init__(self) -> None:
        self._written: set[str] = set()
        self._meanings: dict[str, set[Size | None]] = {}  # None for a size that is not known
        self._signatures: dict[Frame | None, _Signature] = {}

    def draft(self, m: Machine, shape: Shape, scope: AxisScope | None = None) -> Draft | None:
        """In the running function's scope, by default. None if the shape has more runs than a dim string can."""
        shape = m.facts.settle_shape(shape)
        if len(runs_of(shape)) > 1:
            return None
        frame = next(_scoped(m.frame), None)
        scope = scope or (frame.axes if frame else None)
        return tuple(_word(m, axis, scope, self._signature(m, frame)) for axis in shape)

    def library(self, m: Machine, options: list[Array]) -> str | None:
        """Of a value that is one of these arrays. None where it may be of a class that has no name."""
        libraries = {each.library for each in options}
        if self._signature(m, next(_scoped(m.frame), None)).takes_numbers:
            if "jax" in libraries:
                return ARRAY_LIKE
            if len(runs_of(options[0].shape)) == len(options[0].shape):
                return None
        return options[0].library if len(libraries) == 1 and "other" not in libraries else None

    def reserve(self, hint: Hint) -> None:
        self._written.update(token.text for part in shaped_parts(hint) for token in part.tokens or ())

    def reserve_written(self, function: ast.AST) -> None:
        """Also for the annotations on paths that are not run, and those that `isinstance` is given."""
        for node in ast.walk(function):
            match node:
                case ast.Subscript(_, ast.Tuple([_, ast.Constant(str(dims))])):
                    self._written.update(re.findall(r"\w+", dims))

    def learn(self, m: Machine, hint: Hint, value: Value | None) -> None:
        """What the names in one of the author's annotations stand for."""
        value = value and m.narrow(value)
        items = exact(value.items) if isinstance(value, Tuple) else None
        if isinstance(hint, TupleHint) and items and len(items) == len(hint.members):
            for member, item in zip(hint.members, items):
                self.learn(m, member, item)
            return
        shape = m.facts.settle_shape(value.shape) if isinstance(value, Array) and isinstance(hint, ArrayHint) else ()
        for part in shaped_parts(hint):
            tokens = part.tokens or ()
            run = next((at for at, token in enumerate(tokens) if token.variadic), len(tokens))
            for at, token in enumerate(tokens):
                if token.kind == "name" and not token.variadic:
                    reach = shape[: at + 1] if at < run else shape[at - len(tokens) :][::-1]
                    known = len(reach) == (at + 1 if at < run else len(tokens) - at) and is_ranked(reach)
                    size = _size(m, reach[-1]) if known and not isinstance(reach[-1], Run) else None
                    self._meanings.setdefault(token.text, set()).add(size)

    def spell(self, drafts: Iterable[Draft]) -> dict[Draft, str]:
        """Once the function has run, since only then is it known which names are taken."""
        drafts = list(drafts)
        names = self._names(dict.fromkeys(w.symbol for draft in drafts for w in draft if isinstance(w, Unnamed)))

        def spelt(word: str | Unnamed) -> str:
            if isinstance(word, str):
                return word
            return word.prefix + names[word.symbol] if word.symbol in names else "_"

        return {draft: " ".join(map(spelt, draft)) for draft in drafts}

    def _names(self, symbols: Iterable[Symbol]) -> dict[Symbol, str]:
        wanted = [symbol for symbol in symbols if symbol.kind is not Kind.VARYING]
        names = {symbol: name for name, sizes in self._meanings.items() for symbol in wanted if sizes == {symbol}}
        taken = self._written | self._meanings.keys()
        shared = Counter(map(_last_part, wanted))
        for symbol in wanted:
            if symbol not in names and _last_part(symbol).isidentifier():
                path = re.sub(r"\W+", "_", symbol.name).strip("_")
                first = [_last_part(symbol)] if shared[_last_part(symbol)] == 1 else []
                name = next((each for each in (*first, path) if each not in taken), None)
                names[symbol] = name or next(each for n in count(2) if (each := f"{path}_{n}") not in taken)
                taken.add(names[symbol])
        return names

    def _signature(self, m: Machine, frame: Frame | None) -> _Signature:
        if frame not in self._signatures:
            self._signatures[frame] = _read_signature(m, frame)
            for each in _scoped(frame):
                for name, size in each.axes.sizes.items() if each.axes else ():
                    self._meanings.setdefault(name, set()).add(m.facts.settle(size))
        return self._signatures[frame]


def merged(drafts: list[Draft | None]) -> Draft | None:
    """For a place that was reached with sizes that only look alike."""
    known = [draft for draft in drafts if draft is not None and len(draft) == len(drafts[0] or ())]
    if len(known) < len(drafts):
        return None
    return tuple(words[0] if len(set(words)) == 1 else "..." if "..." in words else "_" for words in zip(*known))


def _word(m: Machine, axis: Axis, scope: AxisScope | None, signature: _Signature) -> str | Unnamed:
    sizes, runs = (scope.sizes, scope.runs) if scope else ({}, {})
    if isinstance(axis, Run):
        name = next((name for name, run in runs.items() if run == (axis,)), None)
        return "..." if name is None else f"*#{name}" if axis in signature.stretching else f"*{name}"
    size, resolved = _size(m, axis), m.facts.resolve(axis)
    stretching = [m.facts.resolve(each) for each in signature.stretching if not isinstance(each, Run)]
    prefix = "#" if resolved in stretching and resolved != 1 else ""
    if not prefix and any(_may_follow(resolved, each) for each in stretching):
        return "_"
    names = {symbol.name for symbol in symbols_of(size) if sizes.get(symbol.name) is symbol}
    if len(names) == len(symbols_of(size)) and (isinstance(size, Symbol) or names <= signature.bound):
        return f"{prefix}{size}"
    return Unnamed(prefix, size) if isinstance(size, Symbol) else "_"


def _size(m: Machine, size: Size) -> Size:
    """A given goes by the axis that it is tied to, unless only a broadcast tied them: then it may be 1."""
    return m.facts.settle(size) if m.facts.is_guessed(size) else m.facts.named(size)


def _may_follow(size: Size, stretching: Size) -> bool:
    """Whether it may have been reckoned from a size that may be 1 instead. A number does not show where it is from."""
    if isinstance(stretching, int):
        return 1 not in (size, stretching) and not isinstance(size, Symbol)
    return not stretching.symbols.isdisjoint(symbols_of(size))


def _last_part(symbol: Symbol) -> str:
    return symbol.name.rpartition(".")[2].strip("_")


def _scoped(frame: Frame | None) -> Iterator[Frame]:
    """The function's frame, then those of the functions around it."""
    while frame is not None:
        if frame.axes is not None and frame.function is not None:
            yield frame
        frame = frame.parent


def _read_signature(m: Machine, innermost: Frame | None) -> _Signature:
    stretching: list[Axis] = []
    bound: set[str] = set()
    takes_numbers = False
    for frame in _scoped(innermost):
        assert frame.function and frame.axes
        hints = functions.signature(m, frame.function).hints.values()
        if frame is innermost:
            bound = {token.text for hint in hints for part in _checked(hint) for token in part.tokens or ()}
        for part in (part for hint in hints for part in shaped_parts(hint)):
            takes_numbers |= part.takes_numbers
            for token in part.tokens or ():
                if token.broadcasts and token.variadic:
                    stretching += frame.axes.runs.get(token.text, ())
                elif token.broadcasts and token.kind == "name":
                    stretching += [frame.axes.sizes[token.text]] if token.text in frame.axes.sizes else []
                elif token.broadcasts:
                    stretching += frame.axes.axes(m, token, part)
        for value in frame.axes.frame.variables.values() if frame.axes.frame else ():
            stretching += _stretching_fields(m, value)
    return _Signature(stretching, bound, takes_numbers)


def _stretching_fields(m: Machine, value: Value) -> Iterator[Axis]:
    if isinstance(value := m.narrow(value), Instance):
        for field in classes.fields(m, value.cls).values():
            tokens = field.hint.tokens or () if isinstance(field.hint, ArrayHint) else ()
            if any(token.broadcasts for token in tokens):
                held = value.attributes.get(field.name) or instances.generic_attribute(m, value, field.name)
                if isinstance(held, Array) and len(held.shape) == len(tokens):
                    yield from (axis for axis, token in zip(held.shape, tokens) if token.broadcasts)


def _checked(hint: Hint) -> Iterator[ArrayHint]:
    """Not the items of a container, which may be empty or go unchecked."""
    if isinstance(hint, ArrayHint):
        yield hint
    elif isinstance(hint, UnionHint | TupleHint):
        for member in hint.members:
            yield from _checked(member)


def dim_string(m: Machine, shape: Shape, scope: AxisScope | None) -> str | None:
    """A dim string that jaxtyping would accept for this shape, in the running function's return annotation."""
    naming = Naming()
    if m.frame.returns and len(list(shaped_parts(m.frame.returns))) > 1:
        naming.reserve(m.frame.returns)
    draft = naming.draft(m, shape, scope)
    return None if draft is None else naming.spell([draft])[draft]
