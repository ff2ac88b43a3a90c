"""What passes between the checks and the code that runs a kernel in its library."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple, Protocol

import numpy as np

from shapelsp.runtime.declared import Function, Size

LARGE, NEGATIVE, TINY = "large values", "large negative values", "tiny values"
SEVERAL, REMAINDER = "several blocks", "a remainder"
TRANSPOSED, PADDED = "transposed inputs", "inputs with padded rows"


class Variation(NamedTuple):
    """How a case that `thorough` adds differs from the ordinary ones."""

    name: str = ""
    dtype: str = ""  # for each array whose annotation allows it
    refusals: tuple[type[Exception], ...] = ()  # by raising one of these, the kernel declines the case


class Case(NamedTuple):
    """One set of inputs."""

    label: str  # the sizes and the seed
    arguments: dict[str, Any]
    positional: tuple[str, ...]
    gradients: bool
    sizes: dict[str, Size]
    variation: Variation = Variation()

    def call(self, function: Function, arguments: dict[str, Any]) -> Any:
        by_name = {name: value for name, value in arguments.items() if name not in self.positional}
        return function(*(arguments[name] for name in self.positional), **by_name)


class KernelResult(NamedTuple):
    output: Any
    arguments: dict[str, Any]  # as the call left them
    gradients: dict[str, Any]  # by the key path of the argument


class Launch(NamedTuple):
    """How one Pallas call or Triton launch divides its work."""

    grid: tuple[int, ...] | None  # None if it is not known
    tiles: tuple[tuple[int, int], ...] = ()  # Pallas: the length of each axis of each operand, and of its block
    blocks: tuple[int, ...] = ()  # Triton: the constants that can be block sizes
    lengths: tuple[int, ...] = ()  # Triton: the other integer arguments
    loops: bool = False  # Triton: a program may go through several blocks


class Execution(NamedTuple):
    results: list[KernelResult | None]  # one for each case, None if it did not run to its end
    on_device: bool
    how: str
    checked: tuple[str, ...] = ()  # beyond what every kernel gets
    launches: Sequence[tuple[Case, Launch]] = ()
    lacks_bfloat16: bool = False  # what ran the kernel cannot compute in it
    product_dtype: str = ""  # the narrowest that the operands of a matrix product are rounded to


class Discrepancy(Exception):
    """Becomes a `KernelError` once the kernel and the target are added."""

    def __init__(self, text: str, label: str = "", kind: str = "") -> None:
        super().__init__(text, label, kind)
        self.text, self.label = text, label
        self.kind = kind or re.sub(r"b?float|[\d, ]", "", text.partition("\n")[0])  # the same at any size and dtype


class Refusal(Discrepancy):
    """The kernel declined a case that `thorough` added, which is no fault."""


class Findings:
    """The faults of one verification, one of each kind, and the cases that the kernel declined."""

    def __init__(self) -> None:
        self.faults: dict[str, Discrepancy] = {}
        self.declined: dict[str, str] = {}  # the name of the variation, by the label of the case

    def add(self, fault: Discrepancy) -> None:
        self.faults.setdefault(fault.kind, fault)

    @contextmanager
    def collecting(self, case: Case) -> Iterator[None]:
        """Ends the block at a fault, and lets the verification go on."""
        try:
            yield
        except Refusal:
            self.declined[case.label] = case.variation.name
        except Discrepancy as fault:
            fault.label = fault.label or case.label
            self.add(fault)


class Backend(Protocol):
    """A module that runs the kernels of one array library."""

    def from_numpy(self, values: Any, dtype: str) -> Any: ...
    def cast(self, array: Any, dtype: str) -> Any: ...
    def can_hold(self, variation: Variation, target: str) -> bool: ...
    def device(self, target: str) -> Any | None: ...
    def default_target(self, function: Function, case: Case) -> str: ...
    def survey(self, function: Function, case: Case, target: str) -> list[Launch]: ...
    def execute(
        self, function: Function, cases: list[Case], target: str, findings: Findings, thorough: bool
    ) -> Execution: ...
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
        kind = Refusal if isinstance(error, case.variation.refusals) else Discrepancy
        # An error in one of JAX's callbacks comes wrapped in the text of its traceback.
        text = re.sub(r"INTERNAL: .*Traceback .*\n(?:  .*\n)+", "", str(error))
        raise kind(f"{action} raised {type(error).__name__}: {text}".rstrip(": "), case.label) from error


def cotangent(shape: tuple[int, ...], position: int) -> Any:
    """Weights for one output. With all ones, the gradient of a softmax would be zero whatever its formula."""
    return np.asarray(np.random.default_rng(position).standard_normal(shape))


def transposed(array: Any) -> Any:
    """The same values in a NumPy array or a tensor, with the last two axes swapped in memory."""
    swapped = array.swapaxes(-1, -2)
    return (swapped.copy() if isinstance(array, np.ndarray) else swapped.contiguous()).swapaxes(-1, -2)


def map_nested(change: Callable[[Any], Any], value: Any) -> Any:
    if isinstance(value, dict):
        return {key: map_nested(change, item) for key, item in value.items()}
    if isinstance(value, tuple | list):
        return getattr(value, "_make", type(value))([map_nested(change, item) for item in value])
    return change(value)
