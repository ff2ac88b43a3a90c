"""The compile sites that a run does not come to by itself: those it passed by, and those that a setting names."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from fnmatch import fnmatchcase

from shapelsp.infer.operations.context import Call
from shapelsp.infer.operations.registry import SITES, on_declared_compiled
from shapelsp.infer.outcome import Sighting
from shapelsp.infer.python import attributes, resolution
from shapelsp.infer.state.machine import Machine
from shapelsp.infer.values import Class, Instance, Value
from shapelsp.infer.values.namespaces import Namespace
from shapelsp.syntax.entries import FunctionNode, flattened
from shapelsp.syntax.spans import Label

# By these `block.compile(...)` is told from the methods of that name which other things have.
_COMPILE_OPTIONS = frozenset("fullgraph dynamic backend mode options disable".split())


def note_written(m: Machine, module: Namespace, node: ast.Module | FunctionNode) -> None:
    """Lists the sites in an entry point's text, so that one on a path that was not followed is not left out."""
    own = [each for each in node.body if not isinstance(each, FunctionNode | ast.ClassDef)]
    for part in (part for each in (own if isinstance(node, ast.Module) else node.body) for part in ast.walk(each)):
        if isinstance(part, ast.Call) and (name := _site_name(m, module, part)):
            site = Label(module.source.span(part), name)
            m.ledger.sightings.append(Sighting(site, "site", site.span, name))


def _site_name(m: Machine, module: Namespace, call: ast.Call) -> str | None:
    root = call.func
    while isinstance(root, ast.Attribute):
        root = root.value
    if isinstance(root, ast.Name) and resolution.is_library_name(module, root.id):
        name = resolution.library_name(m, call.func, module)
        return name if call.args and name in SITES else None
    is_method = getattr(call.func, "attr", None) == "compile" and not call.args and "torch" in module.imports
    keywords = {each.arg for each in call.keywords}
    return "Module.compile" if is_method and keywords and keywords <= _COMPILE_OPTIONS else None


def declared(m: Machine, module: Namespace) -> Iterator[tuple[FunctionNode | ast.ClassDef, ast.ClassDef | None]]:
    """The definitions that the setting `compiled` names, each with the class that holds it."""
    patterns = m.program.settings.compiled
    prefix = m.program.module_name(module.source.path) if patterns else ""
    for outer in flattened(module.body) if patterns else ():
        members = [(each, outer) for each in flattened(outer.body)] if isinstance(outer, ast.ClassDef) else []
        for node, owner in [(outer, None), *members]:
            if isinstance(node, FunctionNode | ast.ClassDef):
                name = ".".join([prefix, *([owner.name] if owner else []), node.name])
                if any(fnmatchcase(name, each) and name.count(".") == each.count(".") for each in patterns):
                    yield node, owner


def compile_declared(m: Machine, module: Namespace) -> None:
    for node, owner in declared(m, module):
        span = module.source.name_span(node)
        column = span.column - 1
        at = ast.Name(node.name, lineno=span.line, end_lineno=span.line, col_offset=column)
        at.end_col_offset = column + len(node.name.encode())
        value: Value | None = resolution.member(m, module, (owner or node).name)
        value = Instance(value, label="self") if isinstance(value, Class) else value
        if value is not None:
            on_declared_compiled.fire(Call(m, at), attributes.load(m, value, node.name, at) if owner else value)
