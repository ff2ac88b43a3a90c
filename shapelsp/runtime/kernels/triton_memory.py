"""Watches each load and store in Triton's interpreter, which runs one program after another and checks no address."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, NamedTuple
from unittest import mock

import numpy as np

from shapelsp.runtime.kernels.races import Ledger, race


class Region(NamedTuple):
    """The storage of an argument."""

    name: str
    address: int
    contents: Any  # its bytes, as a NumPy view
    margin: int  # the bytes on each side that belong to nothing else


@contextmanager
def watched(kernel: str, regions: list[Region], reads: bool, report: Callable[[str], None]) -> Iterator[None]:
    """`reads` makes it a fault to read out of bounds, whatever becomes of the values."""
    from triton.runtime.interpreter import interpreter_builder as builder

    watch = _Watch(kernel, regions, reads, report, builder)

    def noticing(original: Any, notice: Callable[..., None]) -> Any:
        def method(*args: Any, **kwargs: Any) -> Any:
            notice(*args)
            return original(*args, **kwargs)

        return method

    notices: dict[str, Callable[..., None]] = {
        "create_masked_load": lambda pointers, mask, *_: watch.access("read", pointers, mask.data),
        "create_masked_store": lambda pointers, value, mask, *_: watch.access("write", pointers, mask.data, value.data),
        "create_atomic_rmw": lambda _, pointers, value, mask, *rest: watch.atomic(pointers, mask.data),
        "create_atomic_cas": lambda pointers, *_: watch.synchronise(),
        "create_atomic_load": lambda *_: watch.synchronise(),
        "create_atomic_store": lambda *_: watch.synchronise(),
        "create_atomic_poll": lambda *_: watch.synchronise(),
    }
    with ExitStack() as stack:
        for name, notice in notices.items():
            if hasattr(builder, name):
                stack.enter_context(mock.patch.object(builder, name, noticing(getattr(builder, name), notice)))
        yield


class _Watch:
    def __init__(
        self, kernel: str, regions: list[Region], reads: bool, report: Callable[[str], None], builder: Any
    ) -> None:
        self._kernel, self._regions, self._reads, self._report = kernel, regions, reads, report
        self._builder = builder
        self._ledgers: dict[tuple[int, int], Ledger] = {}
        self._synchronised: set[int] = set()  # programs that a lock or a counter may have put after others

    def _program(self) -> int:
        return int(np.ravel_multi_index(self._builder.grid_idx, self._builder.grid_dim))

    def synchronise(self) -> None:
        self._synchronised.add(self._program())

    def atomic(self, pointers: Any, mask: Any) -> None:
        if pointers.get_element_ty().is_int():
            self.synchronise()
        self.access("update", pointers, mask)

    def access(self, kind: str, pointers: Any, mask: Any, values: Any = None) -> None:
        size = max(pointers.get_element_ty().primitive_bitwidth // 8, 1)
        active = np.broadcast_to(mask, pointers.data.shape).astype(bool)
        addresses = pointers.data[active].astype(np.int64)
        program = self._program()
        for region in self._regions:
            offsets, length = addresses - region.address, len(region.contents)
            if not (near := (offsets >= -region.margin) & (offsets < length + region.margin)).any():
                continue
            inside = (offsets >= 0) & (offsets + size <= length)
            if kind == "read" and self._reads and (outside := offsets[near & ~inside]).size:
                side = "before the start" if outside[0] < 0 else "past the end"
                self._report(
                    f"`{self._kernel}` read {outside.size} elements {side} of `{region.name}`; is a `mask` missing?"
                )
            if program in self._synchronised:
                continue
            if (region.address, size) not in self._ledgers:
                self._ledgers[region.address, size] = Ledger(length // size)
            ledger, where = self._ledgers[region.address, size], offsets[inside] // size
            if kind == "write":
                stored = np.broadcast_to(values, active.shape)[active][inside].view(f"u{size}")
                present = region.contents[: length // size * size].view(f"u{size}")[where]
                conflict = ledger.write(program, where, stored != present)
            else:
                conflict = getattr(ledger, kind)(program, where)
            if conflict:
                self._report(race(self._kernel, region.name, conflict))
