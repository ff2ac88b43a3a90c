"""What passes between the checks and the code that runs a kernel in its library."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple, Protocol

import numpy as np

from shapelsp.runtime.declared import Function


class Case(NamedTuple):
    """One set of inputs."""

    label: str  # the sizes and the seed
    arguments: dict[str, Any]
    positional: tuple[str, ...]
    gradients: bool

    def call(self, function: Function, arguments: dict[str, Any]) -> Any:
        by_name = {name: value for name, value in arguments.items() if name not in self.positional}
        return function(*(arguments[name] for name in self.positional), **by_name)


class KernelResult(NamedTuple):
    output: Any
    arguments: dict[str, Any]  # as the call left them
    gradients: dict[str, Any]  # by the key path of the argument


class Execution(NamedTuple):
    results: list[KernelResult]  # one for each case
    on_device: bool
    how: str
    checked: tuple[str, ...] = ()  # beyond what every kernel gets
    caveat: str = ""  # added to a report of wrong values


class Discrepancy(Exception):
    """Becomes a `KernelError` once the kernel and the target are added."""

    def __init__(self, text: str, label: str = "") -> None:
        super().__init__(text, label)
        self.text, self.label = text, label


class Backend(Protocol):
    """A module that runs the kernels of one array library."""

    def from_numpy(self, values: Any, dtype: str) -> Any: ...
    def device(self, target: str) -> Any | None: ...
    def default_target(self, function: Function, case: Case) -> str: ...
    def execute(self, function: Function, cases: list[Case], target: str) -> Execution: ...
    def run_reference(self, function: Function, case: Case, target: str) -> KernelResult: ...


@contextmanager
def blaming(case: Case, action: str) -> Iterator[None]:
    """Ties whatever goes wrong to the case."""
    try:
        yield
    except Discrepancy as problem:
        problem.label = problem.label or case.label
        raise
    except Exception as error:
        raise Discrepancy(f"{action} raised {type(error).__name__}: {error}".rstrip(": "), case.label) from error


def cotangent(shape: tuple[int, ...], position: int) -> Any:
    """Weights for one output. With all ones, the gradient of a softmax would be zero whatever its formula."""
    return np.asarray(np.random.default_rng(position).standard_normal(shape))


def map_nested(change: Callable[[Any], Any], value: Any) -> Any:
    if isinstance(value, dict):
        return {key: map_nested(change, item) for key, item in value.items()}
    if isinstance(value, tuple | list):
        return getattr(value, "_make", type(value))([map_nested(change, item) for item in value])
    return change(value)
