"""Draws values that fit annotations, with the sizes at which a careless proof breaks."""

import collections.abc as abc
import dataclasses
import enum
import inspect
import re
import sys
import types
import typing

import numpy as np

from shapelsp.runtime.hint_matching import is_array_hint, members, resolve
from shapelsp.shapes.grammar import parse_dims

_SIZES = (1, 1, 2, 3, 4, 5, 6, 7, 8, 9)
_DTYPES = ("float32", "int64", "int32", "bool", "complex64", "uint8", "float64", "float16")
_LONGEST = 4096
_DEEPEST = 4


class Undrawable(Exception):
    pass


def hints_of(function):
    """Those that can be evaluated where it is defined."""
    found = {}
    for name, annotation in getattr(function, "__annotations__", {}).items():
        try:
            found[name] = resolve(annotation, inspect.unwrap(function).__globals__)
        except Exception:
            continue
    return found


def is_tree_hint(hint):
    return isinstance(hint, type) and hint.__module__.startswith("jaxtyping") and hasattr(hint, "leaftype")


def has_shape(hint):
    def is_shaped(each):
        if is_tree_hint(each):
            return has_shape(each.leaftype)
        parts = () if typing.get_origin(each) is abc.Callable else typing.get_args(each)
        return is_array_hint(each) or any(map(has_shape, parts))

    return any(map(is_shaped, members(hint)))


class Drawing:
    """The arguments of one call, and of the constructors that it needs.

    Code often needs two sizes to be equal without saying so. So some drawings take all their sizes from one or two.
    """

    def __init__(self, chance, words=()):
        """`words` are the strings that the code may look for."""
        self.chance, self.words, self.sizes, self.runs, self.given = chance, [*words, "other"], {}, {}, {}
        self.pool = chance.sample(_SIZES, chance.choice([1, 2, 2, 3, 10, 10]))
        self.is_usual = chance.random() < 0.4  # defaults are kept, and dtypes are the common ones

    def size(self, name=None):
        size = self.chance.choice(self.pool)
        return self.sizes.setdefault(name, size) if name else size

    def arguments(self, function, known=(), depth=0):
        """`known` are the first of them."""
        signature, hints = inspect.signature(function), hints_of(function)
        given = dict(zip(signature.parameters, known))
        left = [each for each in signature.parameters.values() if each.name not in given]
        for each in sorted(left, key=lambda each: has_shape(hints.get(each.name))):  # `{n}` needs `n` first
            hint, has_default = hints.get(each.name, each.empty), each.default is not each.empty
            self.given = given
            if hint is int and any(re.search(rf"{{{each.name}\b", repr(other)) for other in hints.values()):
                self.size(each.name)  # it is the size of an axis, and no axis is empty
            if each.kind is each.VAR_POSITIONAL and has_shape(hint):
                given[each.name] = self.value(tuple[hint, ...], each.name, depth)
            elif each.kind in (each.VAR_POSITIONAL, each.VAR_KEYWORD):
                continue
            elif has_default and (hint is each.empty or self.chance.random() < (0.8 if self.is_usual else 0.3)):
                given[each.name] = each.default
            else:
                try:
                    given[each.name] = self.value(hint, each.name, depth)
                except Undrawable:
                    if not has_default:
                        raise
                    given[each.name] = each.default
        return inspect.BoundArguments(signature, given)

    def value(self, hint, name, depth=0):
        hint = self.chance.choice(members(hint))
        origin, parts = typing.get_origin(hint), typing.get_args(hint)
        if is_array_hint(hint):
            return self.array(hint)
        if is_tree_hint(hint):
            return {"a": self.value(hint.leaftype, name, depth), "b": [self.value(hint.leaftype, name, depth)]}
        if origin is tuple and parts and parts[-1] is not ...:
            return tuple(self.value(part, None, depth) for part in parts)
        if origin in (tuple, list, abc.Sequence, abc.Iterable) and parts:
            items = [self.value(parts[0], None, depth) for _ in range(self.chance.randrange(4))]
            return tuple(items) if origin is tuple else items
        if origin in (dict, abc.Mapping) and parts:
            return {f"key{at}": self.value(parts[1], None, depth) for at in range(self.chance.randrange(3))}
        if origin is typing.Literal:
            return self.chance.choice(parts)
        if hint in (None, types.NoneType):
            return None
        if hint is bool:
            return self.chance.random() < 0.5
        if hint is float:
            return 0.0 if self.chance.random() < 0.15 else self.chance.uniform(0.1, 0.9)
        if hint is str:
            return self.chance.choice(self.words)
        if hint in (dict, list, tuple):
            return hint()
        if hint is int and not self.is_usual and name not in self.sizes and self.chance.random() < 0.15:
            return self.chance.choice([0, 0, -1, -2])
        if hint in (int, inspect.Parameter.empty):
            return self.key() if name in ("key", "rng") and "jax" in sys.modules else self.size(name)
        if library := _library_of(hint):
            return self._filled(library, [self.size() for _ in range(self.chance.randrange(4))], "float32")
        if isinstance(cls := origin or hint, type) and cls.__module__ not in ("builtins", "typing", "collections.abc"):
            return self.instance(cls, depth + 1)
        raise Undrawable(f"no value is drawn for `{name}: {hint}`")

    def instance(self, cls, depth=0):
        if issubclass(cls, enum.Enum):
            return self.chance.choice(list(cls))
        if depth > _DEEPEST:
            raise Undrawable(f"`{cls.__name__}` is nested too deeply")
        if cls.__name__ == "Rngs":
            return cls(0)
        while inspect.isabstract(cls) or getattr(cls, "__abstractvars__", None):
            if not cls.__subclasses__():
                raise Undrawable(f"`{cls.__name__}` is abstract")
            cls = self.chance.choice(cls.__subclasses__())
        if cls.__init__ is object.__init__ and not issubclass(cls, tuple):
            return cls()
        bound = self.arguments(constructor_of(cls), [None], depth)
        return cls(*bound.args[1:], **bound.kwargs)

    def key(self):
        return sys.modules["jax"].random.key(0)

    def array(self, hint):
        shape = [size for token in parse_dims(hint.dim_str) for size in self._axes(token)]
        if min(shape, default=1) < 1 or max(shape, default=1) > _LONGEST:
            raise Undrawable("an axis would be empty, or very long")
        allowed = hint.dtypes if isinstance(hint.dtypes, tuple) else _DTYPES
        if "prng_key" in allowed or (allowed == ("uint32",) and shape == [2]):
            return sys.modules["jax"].random.split(self.key(), shape) if "prng_key" in allowed else self._old_key()
        if not (library := _library_of(hint.array_type)):
            raise Undrawable(f"no value is drawn for `{hint.__name__}`")
        dtypes = [name for name in _DTYPES if name in allowed] or [each for each in allowed if isinstance(each, str)]
        is_usual = self.is_usual or self.chance.random() < 0.7
        return self._filled(library, shape, dtypes[0] if is_usual else self.chance.choice(dtypes))

    def _old_key(self):
        return sys.modules["jax"].random.PRNGKey(0)

    def _axes(self, token):
        if token.variadic:
            run = [self.size() for _ in range(self.chance.randrange(3))]
            sizes = run if token.kind == "anonymous" else self.runs.setdefault(token.text, run)
            sizes = sizes[self.chance.choice([0, 0, 1]) :] if token.broadcasts else sizes
        elif token.kind in ("anonymous", "name"):
            sizes = [self.size(token.text if token.kind == "name" else None)]
        else:
            formula = eval(f"f'{token.text}'", dict(self.given))
            sizes = [
                int(eval(formula, {name: self.size(name) for name in re.findall(r"\b[^\W\d]\w*\b(?!\()", formula)}))
            ]
        return [1 if token.broadcasts and self.chance.random() < 0.4 else size for size in sizes]

    def _filled(self, library, shape, dtype):
        rng = np.random.default_rng(self.chance.getrandbits(32))
        if "float" in dtype or "complex" in dtype:
            values = np.asarray(rng.uniform(-1, 1, shape))
        else:  # small enough to be indices
            values = np.asarray(rng.integers(0, 2 if dtype == "bool" else min(self.pool), shape))
        if library == "torch":
            return sys.modules["torch"].tensor(values).to(getattr(sys.modules["torch"], dtype))
        if library == "numpy":
            return values.astype(dtype)
        jax = sys.modules["jax"]
        return jax.numpy.asarray(values.astype(jax.dtypes.canonicalize_dtype(dtype)))


def constructor_of(cls):
    """A function with the signature and the annotations of the constructor."""
    function = cls.__new__ if issubclass(cls, tuple) else cls.__init__
    if not (issubclass(cls, tuple) or dataclasses.is_dataclass(cls)):
        return function

    def stand_in():
        pass

    stand_in.__signature__, stand_in.__annotations__ = inspect.signature(function), hints_of(function)
    for name, annotation in getattr(function, "__annotations__", {}).items():
        try:  # a generated constructor has the strings of the fields, and not their module
            stand_in.__annotations__.setdefault(name, resolve(annotation, vars(sys.modules[cls.__module__])))
        except Exception:
            continue
    return stand_in


def _library_of(cls):
    for library, name in (("torch", "Tensor"), ("jax", "Array"), ("numpy", "ndarray")):
        if cls is getattr(sys.modules.get(library), name, library):
            return library
    return None
