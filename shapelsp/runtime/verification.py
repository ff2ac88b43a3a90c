"""`verify`: one verification of a kernel for each of its targets."""

import importlib.util
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple, Unpack

from shapelsp.runtime.declared import Function, VerifyOptions, name_of, options_of
from shapelsp.runtime.switch import compiler_stance

TARGETS = ("cpu", "cuda", "rocm", "tpu")


class KernelError(AssertionError):
    """A kernel is wrong, or could not be verified."""


class Verification(NamedTuple):
    """What was done for one target."""

    kernel: str
    target: str
    on_device: bool  # the kernel itself ran on the target's hardware
    how: str
    checked: tuple[str, ...]
    cases: int
    notes: tuple[str, ...] = ()  # what limits the worth of this run

    def __str__(self) -> str:
        text = f"{self.kernel}[{self.target}]: {self.how}; checked {', '.join(self.checked)} on {self.cases} case"
        missing = [] if "values" in self.checked else ["NO reference for the values"]
        return "; ".join([text + "s" * (self.cases != 1), *self.notes, *missing])


class VerifyingSession:
    """What the pytest plugin shares with every call of `verify`."""

    require_device = False
    thorough = False
    verifying = False
    log: list[tuple[Function, Verification]] | None = None


def verify(
    function: Function, /, *, require_device: bool = False, **options: Unpack[VerifyOptions]
) -> list[Verification]:
    """Verifies a kernel for each of its targets, or raises `KernelError`. VerifyOptions override those of `@kernel`."""
    __tracebackhide__ = True
    options = VerifyOptions(thorough=VerifyingSession.thorough) | options_of(function) | options
    name = name_of(function)
    if unknown := sorted(options.keys() - VerifyOptions.__annotations__.keys()):
        raise KernelError(
            f"{name}: unknown option `{unknown[0]}`; choose from {', '.join(VerifyOptions.__annotations__)}"
        )
    for package in ("jaxtyping", "numpy"):
        if importlib.util.find_spec(package) is None:
            raise KernelError(f"{name}: cannot be verified without {package}; run `pip install {package}`")
    from shapelsp.runtime.kernels.checking import verify_target

    done = []
    with _as_in_production():
        for target in targets_of(options):
            if target is not None and target not in TARGETS:
                raise KernelError(f"{name}: unknown target {target!r}; choose from {', '.join(TARGETS)}")
            done.append(verify_target(function, options, target, require_device or VerifyingSession.require_device))
            if VerifyingSession.log is not None:
                VerifyingSession.log.append((function, done[-1]))
    return done


@contextmanager
def _as_in_production() -> Iterator[None]:
    """`pytest --shapelsp` runs other tests uncompiled, and with checks inside their functions."""
    before, VerifyingSession.verifying = VerifyingSession.verifying, True
    try:
        with compiler_stance("default"):
            yield
    finally:
        VerifyingSession.verifying = before


def targets_of(options: VerifyOptions) -> Sequence[str | None]:
    """None stands for the target that suits the kernel and the machine."""
    targets = options.get("targets")
    return [targets] if isinstance(targets, str) else list(targets) if targets else [None]
