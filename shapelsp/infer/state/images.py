"""Writes down a graph of the interpreter's objects so that equal graphs read the same, and builds it again.

An object with an identity of its own is a *node*, and is written as its number in the order of meeting. So two calls
whose values differ only in which symbols and objects they are made of have one image. What all runs share, such as
syntax, classes and the values of globals, stands for itself.
"""

from __future__ import annotations

import ast
import re
from collections.abc import Callable, Container, Iterator
from contextlib import suppress
from enum import Enum
from functools import cache, partial
from types import BuiltinFunctionType, CellType, CodeType, EllipsisType, FunctionType, NoneType
from typing import Any, TypeAlias

from shapelsp.infer.state.machine import Machine
from shapelsp.infer.values import Class, Place, Table
from shapelsp.infer.values.conditions import All, IsZero, Not, NotNegative, Test
from shapelsp.infer.values.frames import Frame
from shapelsp.infer.values.hints import Hint
from shapelsp.infer.values.namespaces import Namespace
from shapelsp.shapes.causes import Cause
from shapelsp.shapes.dtypes import DType
from shapelsp.shapes.facts import Facts
from shapelsp.shapes.sizes import Formula, Opaque, Size, Symbol, power, product, total
from shapelsp.shapes.trail import MISSING, Trail
from shapelsp.syntax.source import Source
from shapelsp.syntax.spans import Label, Span

# An int is a node's number. Anything else is a function that builds the object, and the images of its arguments.
Image: TypeAlias = Any
_MAX_NODES = 6_000
_PLAIN = (str, bytes, int, NoneType, EllipsisType, Enum, type, ast.AST, CodeType, BuiltinFunctionType, re.Pattern)
_FIXED = (*_PLAIN, Source, Hint, DType, Cause, Span)
_SYMBOL_FIELDS = ("name", "kind", "cause", "minimum", "origin", "owner")


class NoImage(Exception):
    """The graph holds something that belongs to one run, or is too large."""


class _Same:
    """Stands for an object that is not copied. Two are equal if their `key` is."""

    __slots__ = ("key", "target")

    def __init__(self, target: object, key: object) -> None:
        self.target, self.key = target, key

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Same) and self.key == other.key

    def __hash__(self) -> int:
        return hash(self.key)


class Writer:
    def __init__(self, shared: Container[int], home: str | None) -> None:
        """`shared` holds the ids of what is not copied. A place in the file `home` counts only as some place."""
        self.nodes: list[Any] = []
        self.home = home
        self._shared = shared
        self._numbers: dict[object, int] = {}
        self._written = 0

    def holds(self, item: object) -> bool:
        return id(item) in self._numbers or id(item) in self._shared

    def knows(self, item: Any) -> bool:
        """Whether it can be written with no new node."""
        count = len(self.nodes)
        try:
            self.write(item)
        except NoImage:
            return False
        finally:
            is_known = len(self.nodes) == count
            while len(self.nodes) > count:
                del self._numbers[_identity(self.nodes.pop())]
        return is_known

    def write(self, item: Any) -> Image:
        kind: type = type(item)
        way = _way(kind)
        if way is _itself:
            return _itself, item
        if way is not None:
            return way(self, item)
        return self.node(item)

    def node(self, item: object) -> Image:
        if (number := self._numbers.get(identity := _identity(item))) is None:
            if identity in self._shared or item is MISSING:
                return _Same(item, identity)
            if len(self.nodes) >= _MAX_NODES:
                raise NoImage
            number = self._numbers[identity] = len(self.nodes)
            self.nodes.append(item)
        return number

    def new_contents(self) -> list[Image]:
        """Of the nodes that have been met since the last call, and of those that they lead to."""
        contents = []
        while self._written < len(self.nodes):
            contents.append(self.contents(self.nodes[self._written]))
            self._written += 1
        return contents

    def contents(self, node: Any) -> Image:
        kind = type(node)
        if kind in (Place, Label, Machine):
            return (kind,)
        if isinstance(node, Table):
            # Only a trace that is still open can be told from another.
            maker = self.write(node.maker) if self.holds(node.maker) else _Same(node.maker, type(node.maker))
            return kind, maker, *[self.write(part) for pair in node.items() for part in pair]
        return kind, *map(self.write, parts_of(node))

    def place(self, item: Place | Label) -> Image:
        path = item.source.path if isinstance(item, Place) else item.span.path
        return self.node(item) if path == self.home or item in self._numbers else (_itself, item)


def parts_of(node: Any) -> list[Any]:
    """What a node holds, in the order in which `Builder.fill` takes it."""
    if isinstance(node, dict):
        return [part for pair in node.items() for part in pair]
    if isinstance(node, list | set):
        return list(node)
    if isinstance(node, CellType):
        try:
            return [node.cell_contents]
        except ValueError:
            return []
    if isinstance(node, Frame) and node.local:
        raise NoImage
    kind: type = type(node)
    names = _slots(kind)
    parts = [getattr(node, name, MISSING) for name in names]
    return [*parts, *(part for pair in getattr(node, "__dict__", {}).items() for part in pair)]


class Builder:
    def __init__(self, nodes: list[Any]) -> None:
        self.nodes = nodes

    def add(self, contents: list[Image], births: list[int]) -> None:
        """Makes the nodes that these describe. `births` numbers the symbols among them, oldest first."""
        first = len(self.nodes)
        self.nodes += [_blank(self, each) for each in contents]
        for number in births:
            kind, name, sort, *_ = contents[number - first]
            self.nodes[number] = kind(self.build(name), self.build(sort))
        for node, each in zip(self.nodes[first:], contents):
            self.fill(node, each)

    def build(self, image: Image) -> Any:
        if type(image) is int:
            return self.nodes[image]
        if type(image) is _Same:
            return image.target
        return image[1] if image[0] is _itself else image[0](*map(self.build, image[1:]))

    def fill(self, node: Any, contents: Image) -> None:
        parts = list(map(self.build, contents[1:]))
        if isinstance(node, Table):
            node.maker = parts.pop(0)
        if isinstance(node, dict | set):
            node.clear()
            node.update(zip(parts[::2], parts[1::2]) if isinstance(node, dict) else parts)
        elif isinstance(node, list):
            node[:] = parts
        else:
            kind: type = type(node)
            names = ("cell_contents",) if kind is CellType else _slots(kind)
            named = parts[len(names) :]
            for name, part in (*zip(names, parts), *zip(named[::2], named[1::2])):
                if part is not MISSING:
                    object.__setattr__(node, name, part)


def reachable(root: object, found: dict[int, object]) -> Iterator[object]:
    """Adds to `found` the nodes that the root leads to, and yields those that are new."""
    writer = Writer(found, None)
    try:
        writer.write(root)
    except NoImage:
        return
    while writer.nodes:
        nodes, writer = writer.nodes, Writer(found, None)
        found.update((id(node), node) for node in nodes)
        yield from nodes
        for node in nodes:
            with suppress(NoImage):
                writer.contents(node)


def _blank(builder: Builder, contents: Image) -> Any:
    kind = contents[0]
    return kind() if kind is CellType or issubclass(kind, Test) else kind.__new__(kind)


def _identity(item: object) -> object:
    return item if type(item) is Place or type(item) is Label else id(item)


@cache
def _slots(kind: type) -> tuple[str, ...]:
    if issubclass(kind, Symbol):
        return _SYMBOL_FIELDS if kind is Symbol else (*_SYMBOL_FIELDS, *vars(kind)["__slots__"])
    if issubclass(kind, Test):
        return ("is_input",)
    if kind in (Facts, Trail) or not (kind is object or kind.__module__.startswith("shapelsp.")):
        raise NoImage
    return tuple(name for each in kind.__mro__ for name in vars(each).get("__slots__", ()) if name != "__weakref__")


def _itself(item: Any) -> Any:
    return item


def _tuple(*items: object) -> tuple[object, ...]:
    return items


def _polynomial(*terms: tuple[tuple[tuple[Size, int], ...], int]) -> Size:
    return total(factor * product(power(*each) for each in monomial) for monomial, factor in terms)


def _test(kind: type[Test], key: Any, is_input: bool) -> Test:
    return kind(key, is_input=is_input)


def _partial(function: Any, arguments: tuple[Any, ...], keywords: tuple[tuple[str, Any], ...]) -> object:
    return partial(function, *arguments, **dict(keywords))


def _closure(module: dict[str, Any], code: CodeType, defaults: Any, keywords: Any, cells: Any, hints: Any) -> object:
    made = FunctionType(code, module, None, defaults, cells)
    made.__kwdefaults__, made.__annotations__ = dict(keywords), hints
    return made


def _of_function(writer: Writer, item: FunctionType) -> Image:
    if vars(item):  # a wrapper, which has the signature of what it wraps
        return _itself, item
    parts = item.__code__, item.__defaults__, tuple((item.__kwdefaults__ or {}).items()), item.__closure__
    return _closure, _Same(item.__globals__, None), *map(writer.write, parts), _Same(item.__annotations__, None)


def _from(build: Callable[..., object], parts: Callable[[Any], Any]) -> Callable[[Writer, Any], Image]:
    return lambda writer, item: (build, *map(writer.write, parts(item)))


@cache
def _way(kind: type) -> Callable[..., Image] | None:
    """How an object of this class is written. None for a node."""
    if kind in (bool, float, complex):  # which can equal an int
        return lambda writer, item: (_itself, item, kind)
    if issubclass(kind, _FIXED):
        return _itself
    if kind is Place or kind is Label:
        return Writer.place
    if kind is Class:
        return lambda writer, item: writer.node(item) if item.closure else (_itself, item)
    if kind is Namespace:
        return lambda writer, item: writer.node(item) if item.cls and item.cls.closure else (_itself, item)
    if issubclass(kind, Test):
        keyed = _from(_test, lambda item: (kind, item.key, item.is_input))
        return lambda writer, item: writer.node(item) if item.key is None else keyed(writer, item)
    if kind is FunctionType:
        return lambda writer, item: _of_function(writer, item) if "<locals>" in item.__qualname__ else (_itself, item)
    if issubclass(kind, tuple):
        return _from(_tuple if kind is tuple else kind, _itself)
    return _COMPOSITES.get(kind)


_COMPOSITES: dict[type, Callable[[Writer, Any], Image]] = {
    frozenset: _from(frozenset, lambda item: [tuple(item)]),
    partial: _from(_partial, lambda item: (item.func, item.args, tuple(item.keywords.items()))),
    Formula: _from(_polynomial, lambda item: item.terms.items()),
    Opaque: _from(Opaque, lambda item: (item.operator, item.left, item.right)),
    IsZero: _from(IsZero, lambda item: [item.size]),
    NotNegative: _from(NotNegative, lambda item: [item.size]),
    Not: _from(Not, lambda item: [item.inner]),
    All: _from(All, lambda item: [item.parts]),
}
