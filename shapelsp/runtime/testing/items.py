"""Kernels as pytest items."""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest

from shapelsp.runtime.declared import Function, innermost, kernels, name_of, options_of
from shapelsp.runtime.verification import KernelError, targets_of, verify


class Kernels(pytest.Collector):
    """Every kernel that has been imported."""

    def collect(self) -> Iterator["KernelItem"]:
        for function in sorted(kernels(), key=location):
            path, _ = location(function)
            inside = path.is_relative_to(self.config.rootpath)
            file = path.relative_to(self.config.rootpath).as_posix() if inside else path.name
            for target in targets_of(options_of(function)):
                name = name_of(function) + (f"[{target}]" if target else "")
                yield KernelItem.from_parent(
                    self, name=name, nodeid=f"{file}::{name}", path=path, function=function, target=target
                )


class KernelItem(pytest.Item):
    def __init__(self, *, function: Function, target: str | None, **node: Any) -> None:
        super().__init__(**node)
        self._function, self._target = function, target
        self.add_marker("shapelsp_kernel")

    def runtest(self) -> None:
        verify(self._function, targets=[self._target] if self._target else [])

    def repr_failure(self, excinfo: pytest.ExceptionInfo[BaseException], style: Any = None) -> Any:
        if isinstance(excinfo.value, KernelError) and not self.config.getoption("fulltrace"):
            return str(excinfo.value)
        return super().repr_failure(excinfo, style)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, location(self._function)[1] - 1, f"kernel {self.name}"


def location(function: Function) -> tuple[Path, int]:
    inner = innermost(function)
    if code := getattr(inner, "__code__", None):
        return Path(code.co_filename).absolute(), code.co_firstlineno
    return Path(getattr(sys.modules.get(inner.__module__), "__file__", None) or "unknown").absolute(), 1
