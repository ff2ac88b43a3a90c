"""All that the plugin uses of mypy beyond its documented interface.

mypy has no hook that runs once for each module and can report errors. But it starts each module by analysing the type
of the implicit `__name__`, and that passes through the hook for `builtins.str`.
"""

import argparse
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from typing import Any, NoReturn

from mypy import errorcodes
from mypy.errorcodes import ErrorCode
from mypy.errors import CompileError
from mypy.modulefinder import get_search_dirs, mypy_path
from mypy.nodes import GDEF, Block, SymbolTableNode, Var
from mypy.options import Options
from mypy.plugin import AnalyzeTypeContext
from mypy.types import LiteralType
from mypy.version import __version__

_MARKER = "__shapelsp__"


class MypyModule:
    """A module at the start of its semantic analysis."""

    def __init__(self, analyser: Any) -> None:
        self._analyser = analyser
        self._tree = analyser.modules[analyser.cur_mod_id]
        self.name: str = analyser.cur_mod_id
        self.path: str = self._tree.path
        self.build: Collection[str] = analyser.modules  # the names of all modules

    @classmethod
    def starting(cls, context: AnalyzeTypeContext) -> "MypyModule | None":
        """None for every other use of `str`."""
        if context.type.name != "__builtins__.str" or context.type.line >= 0:
            return None
        module = cls(context.api.api)  # type: ignore[attr-defined]
        return None if "__name__" in module._tree.names else module

    def is_silenced(self) -> bool:
        """A `# type: ignore` at the top of the file leaves only unreachable code, or none."""
        unreachable = (isinstance(node, Block) and node.is_unreachable for node in self._tree.defs)
        return self.path in self._analyser.errors.ignored_files or all(unreachable)

    def report(self, place: tuple[int, int, int, int], severity: str, text: str, code: ErrorCode) -> None:
        """The place is as in a `Span`. As with shapelsp's own comment, `# type: ignore` may stand at either end."""
        line, column, end_line, end_column = place
        ends = {"end_line": end_line, "end_column": end_column - 1, "origin_span": [line, end_line]}
        self._analyser.errors.report(line, column - 1, text, code, severity=severity, **ends)

    def set_marker(self, value: int) -> None:
        """dmypy sees a change to a module only in the types of its symbols, so this defines a hidden one."""
        marker = Var(_MARKER, LiteralType(value, self._analyser.named_type("builtins.int")))
        marker._fullname = f"{self.name}.{_MARKER}"
        marker.is_ready = True
        self._tree.names[_MARKER] = SymbolTableNode(GDEF, marker, module_public=False, module_hidden=True)

    def link(self, marked: str, dependent: str) -> None:
        """dmypy starts `dependent` again whenever the marker of `marked` changes or goes."""
        self._analyser.add_plugin_dependency(f"<{marked}.{_MARKER}>", dependent)


def error_codes(parent: str, names: Iterable[str]) -> dict[str, ErrorCode]:
    """Registers them. mypy keeps its own code of the same name, such as `unused-ignore`, and the two compare equal."""
    own = dict(errorcodes.error_codes)
    codes = {parent: ErrorCode(parent, "Every rule of shapelsp", parent)}
    codes |= {name: ErrorCode(name, f"See `shapelsp explain {name}`", parent, True, codes[parent]) for name in names}
    errorcodes.error_codes.update(own)
    return codes


def import_folders(options: Options) -> list[str]:
    """The target Python's `sys.path`. mypy reports nothing in what it merely imports from there."""
    return [folder for folders in get_search_dirs(options.python_executable) for folder in folders]


def search_path(options: Options) -> list[str]:
    """What MYPYPATH and `mypy_path` name, with their variables expanded."""
    return list(filter(None, (*mypy_path(), *options.mypy_path)))


@contextmanager
def plugin_added(name: str, blank_config: str) -> Iterator[None]:
    """Adds a plugin to the options that mypy parses. mypy is compiled, so argparse is the only place to step in."""
    parse = argparse.ArgumentParser.parse_args

    def parse_and_add(*arguments: Any, **keywords: Any) -> Any:
        options = parse(*arguments, **keywords)
        if hasattr(options, "plugins") and name not in (entry.partition(":")[0] for entry in options.plugins):
            options.plugins = [name, *options.plugins]
            options.config_file = options.config_file or blank_config  # without one, mypy loads no plugin
        return options

    argparse.ArgumentParser.parse_args = parse_and_add  # type: ignore[method-assign]
    try:
        yield
    finally:
        argparse.ArgumentParser.parse_args = parse  # type: ignore[method-assign]


def stop(message: str) -> NoReturn:
    """Ends mypy's run with exit code 2."""
    raise CompileError([f"shapelsp: error: {message}"])


def stop_unsupported(cause: str) -> NoReturn:
    stop(f"the plugin does not work with this mypy ({__version__}): {cause}; upgrade shapelsp, or run `shapelsp check`")
