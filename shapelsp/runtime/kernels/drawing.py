"""Draws seeded inputs from a kernel's annotations."""

import inspect
import itertools
import math
import re
import typing
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from shapelsp.runtime.declared import Size, VerifyOptions
from shapelsp.runtime.hint_matching import array_hints, is_array_hint, members
from shapelsp.runtime.kernels.cases import (
    LARGE,
    NEGATIVE,
    PADDED,
    TINY,
    TRANSPOSED,
    Backend,
    Case,
    Discrepancy,
    Variation,
    blaming,
    transposed,
)
from shapelsp.shapes.grammar import parse_dims

# Primes divide no block and equal no other axis. The second list starts just past the usual block sizes.
_SMALL = (3, 5, 7, 11, 13, 17, 19, 23, 29, 31)
_LARGE = (131, 37, 7, 5, 3, 11, 13, 17, 19, 23)
_PREFERRED_DTYPES = ("float32", "int32", "uint32", "complex64", "bool", "bfloat16", "float16")
_NARROWED = {"float64": "float32", "int64": "int32", "complex128": "complex64"}
_ADVICE = "annotate it with jaxtyping, give it a default, or supply it with `inputs=`"

Parameters = Mapping[str, inspect.Parameter]


def draw_cases(parameters: Parameters, hints: dict[str, Any], options: VerifyOptions, backend: Backend) -> list[Case]:
    """A case for each combination of the given sizes, and at least two where an axis is left to choose."""
    names = _size_names(parameters, hints)
    given = _given_sizes(options, names, parameters)
    combinations = [dict(zip(given, values)) for values in itertools.product(*given.values())]
    if len(combinations) == 1 and names.keys() - given.keys():
        combinations *= 2
    return [
        draw_case(parameters, hints, options, backend, _complete(chosen, names, index), index, Variation())
        for index, chosen in enumerate(combinations)
    ]


def draw_case(
    parameters: Parameters,
    hints: dict[str, Any],
    options: VerifyOptions,
    backend: Backend,
    sizes: dict[str, Size],
    index: int,
    variation: Variation,
) -> Case:
    return _Drawing(sizes, index, options.get("seed", 0), backend, variation).case(parameters, hints, options)


def _axes(hint: Any) -> Iterator[tuple[str, bool]]:
    """The name or formula of each axis, and whether it stands for a run of axes."""
    for position, token in enumerate(parse_dims(hint.dim_str)):
        if token.kind == "anonymous":  # those in the same place get the same size, which any kernel should accept
            yield "..." if token.variadic else f"_{token.text or position}", token.variadic
        else:
            yield token.text, token.variadic


def _size_names(parameters: Parameters, hints: dict[str, Any]) -> dict[str, bool]:
    """Everything that needs a size, in order of appearance, and whether it is a run."""
    names: dict[str, bool] = {}
    for name, parameter in parameters.items():
        if hints.get(name) is int and parameter.default is parameter.empty:
            names.setdefault(name, False)
        for hint in array_hints(hints.get(name)):
            for text, is_run in _axes(hint):
                found = [text] if is_run else re.findall(r"\b[^\W\d]\w*\b(?!\()", re.sub(r"\{.*?\}", "", text))
                names.update(dict.fromkeys(found, is_run))
    return names


def _given_sizes(options: VerifyOptions, names: dict[str, bool], parameters: Parameters) -> dict[str, list[Size]]:
    given = {}
    for name, values in options.get("sizes", {}).items():
        name = name.lstrip("*")
        if name not in names and name not in parameters and "inputs" not in options:
            raise Discrepancy(f"`sizes` names `{name}`, but the axes of the inputs are: {', '.join(names) or 'none'}")
        is_run = names.get(name, False)
        is_one = isinstance(values, int) or (is_run and isinstance(values, tuple) and _are_sizes(values))
        listed: Any = [values] if is_one else values
        if not isinstance(listed, list | tuple | range) or not listed:
            raise Discrepancy(f"`sizes` must give `{name}` a size or a list of sizes, not {values!r}")
        shapes = [each if is_run and isinstance(each, tuple) else (each,) for each in listed]
        if not all(map(_are_sizes, shapes)):
            raise Discrepancy(f"`sizes` must give `{name}` whole numbers that are not negative, not {values!r}")
        given[name] = [shape if is_run else shape[0] for shape in shapes]
    return given


def _are_sizes(values: tuple[Any, ...]) -> bool:
    return all(isinstance(value, int) and value >= 0 for value in values)


def _complete(chosen: dict[str, Size], names: dict[str, bool], index: int) -> dict[str, Size]:
    """Adds a size of its own for each other name. Every second case has a long last axis and runs of two axes."""
    large = index % 2 == 1
    taken = {size for value in chosen.values() for size in (value if isinstance(value, tuple) else (value,))}
    unused = (
        size for size in itertools.chain(_LARGE if large else _SMALL, itertools.count(39, 2)) if size not in taken
    )
    sizes = dict(chosen)
    for name in sorted(reversed(names) if large else names, key=names.__getitem__):
        if name not in sizes:
            sizes[name] = tuple(itertools.islice(unused, 1 + large)) if names[name] else next(unused)
    return {name: sizes[name] for name in (*names, *chosen)}


class _Drawing:
    def __init__(self, sizes: dict[str, Size], index: int, seed: int, backend: Backend, variation: Variation) -> None:
        self.sizes, self.index, self.backend, self.variation = sizes, index, backend, variation
        self.label = ", ".join([*(f"{name}={size}" for name, size in sizes.items()), f"seed={seed}"])
        self.label += f", with {variation.name}" if variation.name else ""
        self.rng = np.random.default_rng([seed, index])
        self.scope: dict[str, Any] = {}  # what `{name}` in an axis can refer to

    def case(self, parameters: Parameters, hints: dict[str, Any], options: VerifyOptions) -> Case:
        named = {
            name: each for name, each in parameters.items() if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)
        }
        case = Case(self.label, {}, (), options.get("gradients", False), self.sizes, self.variation)
        with blaming(case, "`inputs`"):
            built = options["inputs"](dict(self.sizes), self.rng) if "inputs" in options else {}
            if not isinstance(built, Mapping) or not built.keys() <= named.keys():
                raise Discrepancy(f"`inputs` must return a dict whose keys are among: {', '.join(named)}")
        arguments = case.arguments
        self.scope = {name: each.default for name, each in named.items() if each.default is not each.empty}
        for name in sorted(named, key=lambda name: name not in built and any(array_hints(hints.get(name)))):
            parameter, hint = named[name], hints.get(name)
            with blaming(case, f"drawing `{name}`"):
                if name in built:
                    arguments[name] = self._converted(built[name], hint)
                elif name in self.sizes and not any(array_hints(hint)):
                    arguments[name] = self.sizes[name]
                elif parameter.default is parameter.empty or any(map(is_array_hint, members(hint))):
                    arguments[name] = self._value(name, hint)
                elif parameter.kind is parameter.POSITIONAL_ONLY:
                    arguments[name] = parameter.default
            self.scope |= arguments
        positional = [
            name
            for name, each in named.items()
            if each.kind is each.POSITIONAL_ONLY or (each.kind is not each.KEYWORD_ONLY and each.default is each.empty)
        ]
        return case._replace(positional=tuple(positional))

    def _converted(self, value: Any, hint: Any) -> Any:
        """A NumPy array from `inputs` moves to the annotated library and dtype."""
        wanted = next(filter(is_array_hint, members(hint)), None)
        if wanted is None or not isinstance(value, np.ndarray):
            return value
        dtype = _dtype(wanted, like=value.dtype.name)
        return self.backend.from_numpy(value, self._varied_dtype(wanted, dtype) if "float" in dtype else dtype)

    def _varied_dtype(self, hint: Any, usual: str) -> str:
        return self.variation.dtype if self.variation.dtype in allowed_dtypes(hint) else usual

    def _value(self, name: str, hint: Any) -> Any:
        alternatives = members(hint)
        hint = next((each for each in alternatives if any(array_hints(each))), alternatives[0])
        arrays = filter(is_array_hint, alternatives)
        hint = next((each for each in arrays if self.variation.dtype in allowed_dtypes(each)), hint)
        parts = typing.get_args(hint)
        if is_array_hint(hint):
            return self._array(hint)
        if typing.get_origin(hint) is tuple and parts and parts[-1] is not ...:
            return tuple(self._value(name, part) for part in parts)
        if typing.get_origin(hint) is typing.Literal:
            return parts[self.index % len(parts)]
        if hint is bool:
            return self.index % 2 == 0
        if hint is float:
            return float(self.rng.uniform(0.5, 1.5))
        raise Discrepancy(f"cannot draw a value for `{name}`: {_ADVICE}")

    def _array(self, hint: Any) -> Any:
        shape: list[int] = []
        for text, _ in _axes(hint):
            size = self.sizes[text] if text in self.sizes else eval(eval(f"f'{text}'", {**self.scope}), {**self.sizes})
            shape += size if isinstance(size, tuple) else [int(size)]
        dtype = self._varied_dtype(hint, _dtype(hint))
        if "float" in dtype:
            values = _scaled(self.rng.standard_normal(shape), dtype, self.variation.name)
        elif "complex" in dtype:
            values = self.rng.standard_normal(shape) + 1j * self.rng.standard_normal(shape)
        else:  # below every size above 1, so that integers are valid as indices
            smallest = min(
                (size for size in self.sizes.values() if isinstance(size, int) and size > 1), default=math.inf
            )
            values = self.rng.integers(0, 2 if dtype == "bool" else int(min(smallest, 100)), shape)
        # Vectors stay contiguous: launchers rightly take that for granted of a weight or a bias.
        if len(shape) > 1 and self.variation.name == PADDED:
            return self.backend.from_numpy(np.concatenate([values, values[..., ::-1]], -1), dtype)[..., : shape[-1]]
        array = self.backend.from_numpy(np.asarray(values), dtype)
        return transposed(array) if len(shape) > 1 and self.variation.name == TRANSPOSED else array


def _scaled(values: Any, dtype: str, variation: str) -> Any:
    """Large enough to overflow an exponential, or small enough for an epsilon to matter; a square still fits."""
    if dtype not in ("float64", "float32", "bfloat16", "float16"):
        return values
    large, tiny = (30, 1e-2) if dtype == "float16" else (100, 1e-4)
    if variation == NEGATIVE:
        return -large * (2 + np.abs(values))
    return values * {LARGE: large, TINY: tiny}.get(variation, 1)


def allowed_dtypes(hint: Any) -> tuple[Any, ...]:
    """`Shaped` says nothing of what a kernel can compute with, so it stands for the usual floats."""
    return hint.dtypes if isinstance(hint.dtypes, tuple) else ("float32", "bfloat16", "float16")


def _dtype(hint: Any, like: str = "") -> str:
    """The usual dtype among those that the annotation allows. NumPy's 64-bit defaults do not count as a choice."""
    narrowed = _NARROWED.get(like, like)
    if not isinstance(hint.dtypes, tuple):  # `Shaped`
        return narrowed or "float32"
    allowed = [dtype for dtype in hint.dtypes if isinstance(dtype, str)]
    if not allowed:
        raise Discrepancy(f"cannot choose a dtype for {hint.__name__}: supply the argument with `inputs=`")
    return next(dtype for dtype in (narrowed, *_PREFERRED_DTYPES, *allowed) if dtype in allowed)
