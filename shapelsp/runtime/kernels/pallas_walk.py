"""Follows one program of a Pallas kernel without its data, to learn which elements it touches.

Integers and masks that follow from the program's position are computed. Every other value is a `Token`, which two
programs share only if they derive it in the same way from the same elements.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

_QUICK: dict[str, Callable[..., Any]] = {  # JAX would compile each of these
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "min": np.minimum,
    "max": np.maximum,
    "lt": np.less,
    "le": np.less_equal,
    "gt": np.greater,
    "ge": np.greater_equal,
    "eq": np.equal,
    "ne": np.not_equal,
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "not": np.invert,
    "convert_element_type": np.asarray,
    "multiple_of": np.asarray,
    "max_contiguous": np.asarray,
}
_ACCESSES = {
    "get": ("read",),
    "masked_load": ("read",),
    "swap": ("write",),
    "masked_swap": ("write",),
    "addupdate": ("read", "write"),
    "atomic_rmw": ("update",),
}
_CALLS = ("jit", "pjit", "closed_call", "custom_jvp_call", "custom_vjp_call", "checkpoint", "remat2", "run_scoped")
_MOST_STEPS = 200_000


class TooLong(Exception):
    pass


@dataclass(frozen=True)
class Token:
    value: int


@dataclass(eq=False)
class Ref:
    """A block of an array, or scratch."""

    position: int  # among the kernel's parameters
    origin: Sequence[Any] = ()  # where the block starts on each axis of the array
    axes: Sequence[tuple[int, int]] = ()  # for each axis of the block, that of the array and the length
    in_array: bool = False
    state: int = 0  # stands for all that has been stored in it


class Access(NamedTuple):
    kind: str  # "read", "write" or "update"
    ref: Ref
    coordinates: list[Any]  # for each axis of the array; they broadcast with each other and the mask
    mask: Any
    value: int  # the fingerprint of what is stored


def fingerprint(*values: Any) -> int:
    return hash(tuple(map(_hashable, values)))


def _hashable(value: Any) -> Any:
    if isinstance(value, Ref):
        return value.position, value.state, fingerprint(*value.origin)
    return value if value is None or isinstance(value, Token | str) else np.asarray(value).tobytes()


def is_known(value: Any) -> bool:
    return not isinstance(value, Token | Ref)


class Walk:
    """Calls `notice` for each access that is certain to happen, and whose place is known."""

    def __init__(self, grid: Sequence[int], hidden: Sequence[int], notice: Callable[[Access], None] | None) -> None:
        self._axes = [axis for axis in range(len(grid)) if axis not in hidden]  # `vmap` adds axes unseen by the body
        self._grid, self._notice = grid, notice
        self._steps = 0
        self._doubt: list[Any] = []  # the unknown conditions that the current code runs under
        self.point: Sequence[int] = ()

    def run(self, jaxpr: Any, arguments: Sequence[Any]) -> list[Any]:
        inner = getattr(jaxpr, "jaxpr", jaxpr)
        values = dict(zip([*inner.constvars, *inner.invars], [*getattr(jaxpr, "consts", ()), *arguments]))

        def read(atom: Any) -> Any:
            return np.asarray(atom.val) if hasattr(atom, "val") else values[atom]

        self._steps += len(inner.eqns) + 1
        if self._steps > _MOST_STEPS:
            raise TooLong
        for equation in inner.eqns:
            values.update(zip(equation.outvars, self._step(equation, list(map(read, equation.invars)))))
        return list(map(read, inner.outvars))

    def _step(self, equation: Any, inputs: list[Any]) -> list[Any]:
        name, params = equation.primitive.name, equation.params
        if name in ("program_id", "num_programs"):
            return [np.int32((self.point if name == "program_id" else self._grid)[self._axes[params["axis"]]])]
        if name in _ACCESSES:
            return self._access(equation, inputs)
        if name in _CALLS:
            body = params.get("jaxpr") or params["call_jaxpr"]
            return self.run(body, [*inputs, *(Ref(-1) for _ in body.invars)])  # `run_scoped` adds refs
        if name == "cond":
            return self._cond(equation, inputs)
        if name == "scan":
            return self._scan(equation, inputs)
        if name == "while":
            return self._while(equation, inputs)
        dtypes = [getattr(each.aval, "dtype", None) for each in equation.outvars]
        if all(getattr(dtype, "kind", "?") in "iub" for dtype in dtypes) and all(map(is_known, inputs)):
            if name in _QUICK:
                return [_QUICK[name](*inputs).astype(dtypes[0])]
            if not equation.effects:
                return _evaluated(equation, inputs)
        return self._opaque(equation, inputs)

    def _opaque(self, equation: Any, inputs: list[Any]) -> list[Any]:
        value = fingerprint(equation.primitive.name, *inputs)
        for each in inputs:
            if isinstance(each, Ref):
                each.state = value
        return [Token(value + position) for position in range(len(equation.outvars))]

    def _doubtful(self, condition: Any, body: Any, arguments: list[Any]) -> list[Any]:
        self._doubt.append(condition)
        results = self.run(body, arguments)
        self._doubt.pop()
        return results

    def _cond(self, equation: Any, inputs: list[Any]) -> list[Any]:
        branches, (index, *operands) = equation.params["branches"], inputs
        if is_known(index):
            return self.run(branches[int(np.clip(index, 0, len(branches) - 1))], operands)
        results = [self._doubtful(index, branch, operands) for branch in branches]
        return [Token(fingerprint(index, *each)) for each in zip(*results)]

    def _scan(self, equation: Any, inputs: list[Any]) -> list[Any]:
        params = equation.params
        fixed, carried = params["num_consts"], params["num_carry"]
        if len(inputs) != fixed + carried or len(equation.outvars) != carried:
            return self._opaque(equation, inputs)
        carry = inputs[fixed:]
        for _ in range(params["length"]):
            carry = self.run(params["jaxpr"], [*inputs[:fixed], *carry])
        return carry

    def _while(self, equation: Any, inputs: list[Any]) -> list[Any]:
        params = equation.params
        first, second = params["cond_nconsts"], params["cond_nconsts"] + params["body_nconsts"]
        carry = inputs[second:]
        while True:
            [going] = self.run(params["cond_jaxpr"], [*inputs[:first], *carry])
            if not is_known(going):
                results = self._doubtful(going, params["body_jaxpr"], [*inputs[first:second], *carry])
                return [Token(fingerprint(going, each)) for each in results]
            if not going:
                return carry
            carry = self.run(params["body_jaxpr"], [*inputs[first:second], *carry])

    def _access(self, equation: Any, inputs: list[Any]) -> list[Any]:
        name, params, ref = equation.primitive.name, equation.params, inputs[0]
        mask = None
        if "args_tree" in params:
            _, transforms, third, fourth = params["args_tree"].unflatten(inputs)
            mask = third if name == "masked_load" else fourth
        else:
            transforms = params["tree"].unflatten(inputs[1 if name == "get" else 2 :])
        loaded = fingerprint(*inputs)
        stored = loaded if name == "addupdate" else fingerprint(*inputs[1:], *self._doubt)
        if self._notice and ref.in_array and not self._doubt and is_known(mask):
            if (coordinates := _coordinates(ref, transforms)) is not None:
                for kind in _ACCESSES[name]:
                    self._notice(Access(kind, ref, coordinates, True if mask is None else mask, stored))
        if _ACCESSES[name] != ("read",):
            whole = name == "swap" and equation.invars[0].aval.shape == equation.invars[1].aval.shape
            ref.state = stored if whole and not self._doubt else fingerprint(ref.state, stored)
        return [Token(loaded)] * len(equation.outvars)


def _evaluated(equation: Any, inputs: list[Any]) -> list[Any]:
    typed = [np.asarray(value, atom.aval.dtype) for value, atom in zip(inputs, equation.invars)]
    try:
        results = equation.primitive.bind(*typed, **equation.params)
    except NotImplementedError:  # it exists only inside a kernel
        return [Token(fingerprint(equation.primitive.name, *inputs))] * len(equation.outvars)
    return [np.asarray(each) for each in (results if equation.primitive.multiple_results else [results])]


def _coordinates(ref: Ref, transforms: Sequence[Any]) -> list[Any] | None:
    """Where in the array each element of the access lies. As on a GPU, nothing is clamped to the block."""
    starts = list(ref.origin)
    if not all(map(is_known, starts)) or not all(hasattr(each, "indices") for each in transforms):
        return None
    open_axes = [(axis, 1, length) for axis, length in ref.axes]
    for transform in transforms:
        remaining = []
        for (axis, stride, _), index in zip(open_axes, transform.indices):
            is_slice = hasattr(index, "stride")
            if not (is_known(index.start) and is_known(index.size) if is_slice else is_known(index)):
                return None
            starts[axis] = starts[axis] + stride * np.asarray(index.start if is_slice else index, np.int64)
            if is_slice:
                remaining.append((axis, stride * index.stride, int(index.size)))
        open_axes = remaining
        if open_axes and any(np.ndim(start) for start in starts):
            return None  # index arrays among slices
    for (axis, stride, _), steps in zip(open_axes, np.ix_(*(np.arange(length) for *_, length in open_axes))):
        starts[axis] = starts[axis] + stride * steps
    return starts
