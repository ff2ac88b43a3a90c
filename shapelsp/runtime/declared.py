"""`@kernel`: all of the shim that runs in production."""

import weakref
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, TypedDict, TypeVar, Unpack, overload

Function = Callable[..., Any]
F = TypeVar("F", bound=Function)
Size = int | tuple[int, ...]  # a tuple is the value of a `*name` axis


class VerifyOptions(TypedDict, total=False):
    reference: Function
    targets: Sequence[str]
    sizes: Mapping[str, Size | Sequence[Size]]
    inputs: Callable[[dict[str, Any], Any], Mapping[str, Any]]
    gradients: bool
    rtol: float
    atol: float
    seed: int
    thorough: bool


_records: dict[int, tuple[Callable[[], Function | None], VerifyOptions]] = {}


@overload
def kernel(function: F, /, **options: Unpack[VerifyOptions]) -> F: ...
@overload
def kernel(**options: Unpack[VerifyOptions]) -> Callable[[F], F]: ...
def kernel(function: Function | None = None, /, **options: Unpack[VerifyOptions]) -> Function:
    """Records a function for `verify` and `pytest --shapelsp`, and returns that very object."""

    def record(function: F) -> F:
        key = id(function)
        if "<locals>" in getattr(function, "__qualname__", ""):  # made anew on each call, so it must stay collectable
            _records[key] = (weakref.ref(function, lambda _: _records.pop(key, None)), options)
        else:
            _records[key] = (lambda: function, options)
        return function

    return record if function is None else record(function)


def kernels() -> list[Function]:
    return [function for get, _ in list(_records.values()) if (function := get()) is not None]


def options_of(function: Function) -> VerifyOptions:
    return next((_records[id(layer)][1] for layer in layers(function) if id(layer) in _records), VerifyOptions())


def layers(function: Function | None) -> Iterator[Function]:
    """The function and everything that it wraps, outermost first."""
    while function is not None:
        yield function
        # `_init_fn` is the body of a `torch.library` operator, which sets no `__wrapped__`.
        inner = (getattr(function, name, None) for name in ("__func__", "__wrapped__", "_init_fn", "func"))
        function = next((each for each in inner if callable(each)), None)


def innermost(function: Function) -> Function:
    return list(layers(function))[-1]


def name_of(function: Function) -> str:
    inner = innermost(function)
    return getattr(inner, "__qualname__", type(inner).__qualname__)
