"""Compares the shapes that the analyzer inferred with real values."""

import ast
import inspect
import re
import sys
from collections import defaultdict
from functools import cache, cached_property
from types import ModuleType
from typing import Any, NamedTuple

import jaxtyping

from shapelsp.infer.outcome import AxisNote, ShapeNote
from shapelsp.runtime.trees import describe, is_array
from shapelsp.syntax.entries import FunctionNode
from shapelsp.syntax.source import Source
from shapelsp.syntax.spans import Span

_NAME = re.compile(r"(?!m(?:in|ax)\()\b[^\W\d][\w.]*")
_ARITHMETIC = re.compile(r"([\d\s+\-*/%(),]|min|max)+")
_ARRAY_TYPES = {"torch": ("Tensor",), "jax": ("Array",), "numpy": ("ndarray", "generic")}


class Claim(NamedTuple):
    note: ShapeNote
    code: str


class AuditedCall:
    """The claims made in one function."""

    def __init__(self, source: Source, node: FunctionNode, parameters: list[ShapeNote]) -> None:
        self.claims: list[Claim] = []
        self.signature = [source.span(each) for each in ast.walk(node.args) if isinstance(each, ast.arg)]
        self.parameters = [
            Claim(note, source.segment(note.span)) for note in parameters if _within(note.span, self.signature)
        ]
        inner = [each for each in ast.walk(node) if isinstance(each, FunctionNode | ast.Lambda) and each is not node]
        self._inner = [source.span(each) for each in inner]
        self._receiver = next((each.arg for each in (*node.args.posonlyargs, *node.args.args)), "")
        self._attributes = frozenset(each.attr for each in ast.walk(node) if isinstance(each, ast.Attribute))
        self._broadcasting = set(re.findall(r"#\*?(\w+)", ast.unparse(node.args)))

    def is_overridden(self, name: str, arguments: dict[str, Any]) -> bool:
        """Whether this is a method, called on a subclass that replaces a member which the analyzer followed."""
        receiver, owner = arguments.get(self._receiver), name.rpartition(".")[0]
        cls = receiver if isinstance(receiver, type) else type(receiver)
        return bool(owner) and _overrides(cls, owner, self._attributes)

    @cached_property
    def steady(self) -> dict[str, Span]:
        """The names that stand for one size all through a call, with where they come from."""
        origins: defaultdict[str, set[Span | None]] = defaultdict(set)
        for claim in (*self.parameters, *self.claims):
            for axis in claim.note.axes:
                origins[axis.text].add(axis.origin)
        return {
            text: origin
            for text, (origin, *others) in origins.items()
            if origin
            and not others
            and not _within(origin, self._inner)
            and text.lstrip("*#") not in self._broadcasting
        }


class Bindings:
    """The sizes that names have had so far in one call."""

    def __init__(self, scope: AuditedCall | None) -> None:
        self.steady = scope.steady if scope else {}
        self.sizes: dict[str, Any] = {}

    def mismatch(self, axis: AxisNote, real: Any) -> str | None:
        if axis.is_free:
            return None
        expected = self.sizes.setdefault(axis.text, real) if axis.text in self.steady else self._value(axis.text)
        if expected in (None, real) or (expected == 1 and axis.unless_one):
            return None
        return f"{real} is not {axis.text}" + ("" if axis.text.isdigit() else f" = {expected}")

    def _value(self, formula: str) -> Any:
        filled = _NAME.sub(lambda name: str(self.sizes.get(name[0], "?")), formula)
        try:
            return eval(filled, {}) if _ARITHMETIC.fullmatch(filled) else None
        except (ArithmeticError, SyntaxError, TypeError):
            return None


class Audit:
    def __init__(self) -> None:
        self.compared: set[Span] = set()
        self.disagreements: dict[Span, str] = {}

    def enter(self, scope: AuditedCall, arguments: dict[str, Any]) -> Bindings:
        bindings = Bindings(scope)
        for claim in scope.parameters:
            if is_array(value := arguments.get(re.split(r"\W", claim.code)[0])):
                self.compare(claim, value, bindings)
        for name, value in arguments.items():  # an int parameter is a size under its own name
            origin = scope.steady.get(name)
            if type(value) is int and origin and _within(origin, scope.signature):
                bindings.sizes.setdefault(name, value)
        return bindings

    def compare(self, claim: Claim, value: Any, bindings: Bindings) -> None:
        if not _is_concrete(value):
            return
        note = claim.note
        self.compared.add(note.span)
        if reason := _disagreement(note, value, bindings):
            code = " ".join(claim.code.split())
            code = code if len(code) <= 60 else f"{code[:57]}..."
            self.disagreements.setdefault(note.span, f"`{code}` is {describe(value)}, inferred {note.text}: {reason}")


@cache
def _overrides(cls: type, owner: str, used: frozenset[str]) -> bool:
    base = next((each for each in cls.__mro__ if each.__qualname__ == owner), cls)
    names = [] if base is cls else list(used)
    for name in names:
        member = inspect.getattr_static(base, name, None)
        if member is None or name.startswith("__") or getattr(member, "__isabstractmethod__", False):
            continue
        if inspect.getattr_static(cls, name) is not member:
            return True
        if inspect.isfunction(function := getattr(member, "fget", member)):
            names += set(inspect.unwrap(function).__code__.co_names).difference(names)
    return False


def _within(span: Span, outers: list[Span]) -> bool:
    return any(outer.path == span.path and outer.contains(span.line, span.column) for outer in outers)


def _is_concrete(value: Any) -> bool:
    """False for a value with symbolic or ragged sizes."""
    try:
        return not is_array(value) or all(type(size) is int for size in tuple(value.shape))
    except Exception:
        return False


def _disagreement(note: ShapeNote, value: Any, bindings: Bindings) -> str | None:
    if not is_array(value):
        return None if isinstance(value, int | float | complex) and not note.axes else "it is not an array"
    library = sys.modules.get(note.library or "")
    if library and not _is_of(library, value):
        return f"it is not a {note.library} array"
    if not isinstance(value, _any_shape(note.dtype)):
        return "the dtype differs"
    shape, axes = tuple(value.shape), note.axes
    runs = [at for at, axis in enumerate(axes) if axis.text.startswith(("*", "..."))]
    if len(shape) < len(axes) - len(runs) or (not runs and len(shape) > len(axes)):
        return "the rank differs"
    first, after = (runs[0], len(axes) - runs[-1] - 1) if runs else (len(axes), 0)
    pairs: list[tuple[AxisNote, Any]] = [*zip(axes[:first], shape), *zip(axes[::-1][:after], shape[::-1])]
    if len(runs) == 1:
        pairs.append((axes[first], shape[first : len(shape) - after]))
    pairs.sort(key=lambda pair: pair[0].text not in bindings.steady)  # names first, for the formulas that use them
    return next(filter(None, (bindings.mismatch(axis, real) for axis, real in pairs)), None)


def _is_of(library: ModuleType, value: Any) -> bool:
    """A class may take over a library's functions, and answer them with its own instances."""
    classes = tuple(getattr(library, name) for name in _ARRAY_TYPES[library.__name__])
    return isinstance(value, classes) or (library.__name__ == "torch" and hasattr(value, "__torch_function__"))


@cache
def _any_shape(dtype: str) -> Any:
    return getattr(jaxtyping, dtype, jaxtyping.Shaped)[Any, "..."]
