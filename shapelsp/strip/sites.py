"""The places in a file at which a checker is put on something."""

import ast
import re
from collections.abc import Iterator
from typing import NamedTuple

from shapelsp.strip.recognising import HOOKS, Recogniser
from shapelsp.strip.scopes import Definition, File
from shapelsp.syntax.magics import CHECKER_MAGIC

_PACKAGE_KEYWORDS = ("modules", "packages", "package_name", "package_names")
_EXTENSION = re.compile(r"\s*%(?:re)?load_ext\s+jaxtyping\s*(?:#.*)?")


class Decorated(NamedTuple):
    definition: Definition
    checkers: list[ast.expr]


class Applied(NamedTuple):
    """`checker(f)`, as an expression."""

    call: ast.Call


class Hook(NamedTuple):
    call: ast.Call
    packages: tuple[str, ...]  # none if they are not written out
    parts: list[ast.AST] | None  # the statements and the items of `with` that go; None if it cannot be taken out


Site = Decorated | Applied | Hook


def sites_in(file: File, recogniser: Recogniser) -> Iterator[Site]:
    """What a checker of the project's own applies inside itself is no site: its uses are."""
    for node in file.scopes:
        if isinstance(node, Definition):
            if checkers := [each for each in node.decorator_list if recogniser.is_checker(file, each)]:
                yield Decorated(node, checkers)
        elif isinstance(node, ast.Call):
            if (name := recogniser.names.external(file, node.func)) in HOOKS:
                yield Hook(node, _packages(file, node, name, recogniser), _parts(file, node, name, recogniser))
            elif recogniser.checked_by(file, node) and not _is_part_of_checker(file, node, recogniser):
                yield Applied(node)


def _is_part_of_checker(file: File, call: ast.Call, recogniser: Recogniser) -> bool:
    functions = (each for each in file.ancestors(call) if isinstance(each, ast.FunctionDef | ast.Lambda))
    is_decorator = call in getattr(file.parents[call], "decorator_list", ())
    return is_decorator or any(recogniser.is_checker(file, function) for function in functions)


def _packages(file: File, call: ast.Call, name: str, recogniser: Recogniser) -> tuple[str, ...]:
    own = recogniser.names.workspace.module_name(file.path)
    if name.endswith(CHECKER_MAGIC):
        return (own,)
    if name.endswith("beartype_this_package"):
        return (own if file.path.endswith("__init__.py") else own.rpartition(".")[0],)
    given = [*call.args, *(keyword.value for keyword in call.keywords if keyword.arg in _PACKAGE_KEYWORDS)][:1]
    items = given[0].elts if given and isinstance(given[0], ast.List | ast.Tuple) else given
    packages = tuple(item.value for item in items if isinstance(item, ast.Constant) and isinstance(item.value, str))
    return packages if len(packages) == len(items) else ()


def _parts(file: File, call: ast.Call, name: str, recogniser: Recogniser) -> list[ast.AST] | None:
    holder = file.parents[call]
    match holder:
        case ast.Expr() if name.endswith(CHECKER_MAGIC):
            lines = (recogniser.names.workspace.text(file.path) or "").split("\n")
            return [holder, *(each for each in file.source.tree.body if _EXTENSION.fullmatch(lines[each.lineno - 1]))]
        case ast.Expr() | ast.withitem(optional_vars=None):
            return [holder]
        case ast.Assign([ast.Name() as handle]) | ast.withitem(optional_vars=ast.Name() as handle):
            uses = _uses_of_handle(file, handle)
            return None if uses is None else [holder, *uses]
    return None


def _uses_of_handle(file: File, handle: ast.Name) -> list[ast.AST] | None:
    """None if it is used for anything but ending the hook."""
    owner = file.scopes[handle].owner(handle.id)
    parts: list[ast.AST] = []
    for node, scope in file.scopes.items():
        if isinstance(node, ast.Name) and node.id == handle.id and node is not handle:
            if scope.owner(node.id) is not owner:
                continue
            match list(file.ancestors(node))[1:]:
                case [ast.withitem(optional_vars=None) | ast.Delete([_]) as part, *_]:
                    parts.append(part)
                case [ast.Attribute(attr="uninstall"), ast.Call(args=[]), ast.Expr() as statement, *_]:
                    parts.append(statement)
                case _:
                    return None
    return parts
