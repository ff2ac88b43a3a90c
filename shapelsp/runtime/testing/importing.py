"""An import hook that compiles chosen modules from a changed tree. It reads and writes no bytecode cache."""

import ast
import sys
from collections.abc import Callable, Sequence
from importlib.abc import MetaPathFinder
from importlib.machinery import ModuleSpec, SourceFileLoader
from importlib.util import decode_source
from types import CodeType, ModuleType

import pytest

from shapelsp.runtime.testing import probes
from shapelsp.syntax.source import Source

PROBES = "__shapelsp__"


class Finder(MetaPathFinder):
    def __init__(
        self, is_chosen: Callable[[str, str], bool], change: Callable[[str, Source], None], config: pytest.Config
    ) -> None:
        """`is_chosen` gets a module's name and path, and `change` its name and source."""
        self._is_chosen, self._change, self._config = is_chosen, change, config

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        others = (finder for finder in sys.meta_path[sys.meta_path.index(self) + 1 :] if hasattr(finder, "find_spec"))
        spec = next(filter(None, (finder.find_spec(name, path, target) for finder in others)), None)
        if spec and spec.origin and self._is_chosen(name, spec.origin):
            is_test = hasattr(spec.loader, "mark_rewrite")  # pytest's loader
            if is_test or type(spec.loader) is SourceFileLoader:  # another tool's loader is left alone
                spec.loader = _Loader(name, spec.origin, self._change, self._config if is_test else None)
        return spec


class _Loader(SourceFileLoader):
    def __init__(
        self, name: str, path: str, change: Callable[[str, Source], None], rewriting: pytest.Config | None
    ) -> None:
        super().__init__(name, path)
        self._change, self._rewriting = change, rewriting

    def exec_module(self, module: ModuleType) -> None:
        setattr(module, PROBES, probes)
        exec(self._changed_code(), vars(module))  # `get_code`, which `runpy` uses, still gives the plain module

    def _changed_code(self) -> CodeType:
        data = self.get_data(self.path)
        tree = ast.parse(data, self.path)
        self._change(self.name, Source(self.path, decode_source(data), tree))
        ast.fix_missing_locations(tree)
        if self._rewriting:
            from _pytest.assertion.rewrite import rewrite_asserts  # pytest has no public way to share a module

            rewrite_asserts(tree, data, self.path, self._rewriting)
        return compile(tree, self.path, "exec", dont_inherit=True)
