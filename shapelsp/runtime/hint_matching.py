"""Checks values against the array annotations in a type hint, with real jaxtyping, and ignores the rest of the hint."""

import re
import sys
import types
import typing
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Any

from jaxtyping import AbstractArray, AnnotationError

from shapelsp.runtime.trees import describe
from shapelsp.shapes.grammar import parse_dims


def resolve(annotation: Any, namespace: dict[str, Any]) -> Any:
    """Evaluates an annotation that is a string, or has strings inside."""
    holder = types.SimpleNamespace(__annotations__={"value": annotation})
    return typing.get_type_hints(holder, namespace)["value"]


def is_array_hint(hint: Any) -> bool:
    return isinstance(hint, type) and issubclass(hint, AbstractArray) and hint is not AbstractArray


def members(hint: Any) -> tuple[Any, ...]:
    """The alternatives of a union, or the hint alone."""
    if type(hint).__name__ == "TypeAliasType":
        return members(hint.__value__)
    if typing.get_origin(hint) in (typing.Union, types.UnionType):
        return tuple(member for each in typing.get_args(hint) for member in members(each))
    return (hint,)


def array_hints(hint: Any) -> Iterator[Any]:
    """Those that `HintMatcher` can reach."""
    for member in members(hint):
        if is_array_hint(member):
            yield member
        elif _container(member):
            for part in typing.get_args(member):
                yield from array_hints(part)


def _container(hint: Any) -> type | None:
    origin = typing.get_origin(hint)
    return origin if isinstance(origin, type) and issubclass(origin, Sequence | Mapping) else None


class HintMatcher:
    """Matches the values of one call. Use it inside `jaxtyped("context")`, which holds the sizes of the axes."""

    def __init__(self, arguments: Mapping[str, Any]) -> None:
        self._arguments = arguments
        self.matched: list[tuple[Any, Any]] = []  # array hints, and the arrays that satisfied them

    def mismatch(self, path: str, hint: Any, value: Any) -> str | None:
        """What is wrong with the value, or None."""
        alternatives = members(hint)
        shaped = [each for each in alternatives if any(array_hints(each))]
        fitting = [each for each in shaped if _is_of_kind(each, value)]
        others = [each for each in alternatives if each not in shaped and each is not types.NoneType]
        if not fitting and (others or (value is None and types.NoneType in alternatives)):
            return None
        problems = []
        for each in fitting or shaped:
            check = self._array if is_array_hint(each) else self._parts
            if (problem := check(path, each, value)) is None:
                return None
            problems.append(problem)
        return problems[0] if problems and not any(_could_hold(each, value) for each in others) else None

    def _array(self, path: str, hint: Any, value: Any) -> str | None:
        if _is_fx_proxy(value):
            return None
        filled = hint
        if "{" in hint.dim_str:  # a context knows no arguments, so they are filled in here
            filled = _rebuilt(hint, " ".join(map(self._filled, hint.dim_str.split())))
        try:
            if isinstance(value, filled):
                self.matched.append((filled, value))
                return None
        except (AnnotationError, SyntaxError, TypeError):  # a formula over unbound names, or one that is no formula
            plain = _without_formulas(filled.dim_str)
            return self._array(path, _rebuilt(hint, plain), value) if plain.split() != filled.dim_str.split() else None
        return f"{path} is {describe(value)}, not {hint.__name__}: {filled.__instancecheck_str__(value)}"

    def _filled(self, axis: str) -> str:
        try:
            text = str(eval(f"f'{axis}'", dict(self._arguments)))  # as jaxtyping does
        except Exception:
            return "_"
        is_size = re.fullmatch(r"[\w#=+\-*/%(),]+", text) and "None" not in text  # not the text of a tracer
        return text if text == axis or is_size else "_"

    def _parts(self, path: str, hint: Any, value: Any) -> str | None:
        parts = typing.get_args(hint)
        if not _is_of_kind(hint, value):
            return None if _is_fx_proxy(value) else f"{path} is {describe(value)}, not a {hint.__name__}"
        if isinstance(value, Mapping):
            items = [(key, parts[-1], item) for key, item in value.items()]
        elif _container(hint) is tuple and parts[-1] is not ...:
            if len(parts) != len(value):
                return f"{path} has {len(value)} items, not {len(parts)}"
            items = [(index, parts[index], item) for index, item in enumerate(value)]
        else:
            items = [(index, parts[0], item) for index, item in enumerate(value)]
        return next(filter(None, (self.mismatch(f"{path}[{key!r}]", part, item) for key, part, item in items)), None)


@lru_cache(maxsize=1024)
def _rebuilt(hint: Any, dims: str) -> Any:
    return hint.dtype[hint.array_type, dims]


def _without_formulas(dims: str) -> str:
    return " ".join("_" if token.kind == "symbolic" else dims[token.start : token.end] for token in parse_dims(dims))


def _is_of_kind(hint: Any, value: Any) -> bool:
    if is_array_hint(hint):
        return hasattr(value, "shape") if hint.array_type is Any else isinstance(value, hint.array_type)
    return isinstance(value, _container(hint) or ())


def _could_hold(hint: Any, value: Any) -> bool:
    try:
        return isinstance(value, typing.get_origin(hint) or hint)
    except TypeError:  # not a class: `Any`, a type variable, a protocol
        return typing.get_origin(hint) is not typing.Literal


def _is_fx_proxy(value: Any) -> bool:
    return isinstance(value, getattr(sys.modules.get("torch.fx"), "Proxy", ()))
