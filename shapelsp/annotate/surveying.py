"""Runs whatever may call the functions of some files, and gathers the samples."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

import shapelsp.libraries  # noqa: F401  (registers the operations)
from shapelsp.analysis.failures import describe
from shapelsp.annotate import claims
from shapelsp.annotate.claims import ANY_AXES, Claim
from shapelsp.annotate.samples import Origin
from shapelsp.annotate.watching import Watcher
from shapelsp.infer.trials import Entries, arguments_for
from shapelsp.infer.values import Array, Function, Value, guesses
from shapelsp.infer.values.hints import ArrayHint, Hint, UnionHint
from shapelsp.project.workspace import Workspace
from shapelsp.shapes import dtypes
from shapelsp.shapes.shape import Axis, Run
from shapelsp.shapes.sizes import Kind, Symbol
from shapelsp.syntax import signatures
from shapelsp.syntax.entries import Entry, FunctionNode, entries
from shapelsp.syntax.source import Source

_LAYER_METHODS = ("forward", "__call__")
_LOOK_ALIKES = frozenset("numpy pandas polars scipy xarray tensorflow keras".split())


@dataclass
class Survey:
    watcher: Watcher
    sources: list[Source]  # all that were run
    broken: dict[ast.AST, str] = field(default_factory=dict)  # functions that fail on what their comments say
    failures: dict[str, str] = field(default_factory=dict)  # by path


def survey(workspace: Workspace, paths: Sequence[str], callers: Sequence[str], comments: bool) -> Survey:
    sources = [source for path in (*paths, *callers) if (source := workspace.source(path))]
    found = Survey(Watcher(set(paths)), sources)
    runs = Entries(workspace, found.watcher)

    def attempt(source: Source, action: Callable[[Entries, Source, Entry], None], entry: Entry) -> None:
        found.watcher.entry += 1
        try:
            action(runs, source, entry)
        except Exception as error:  # one entry point must not cost the others
            found.failures.setdefault(source.path, describe(error))

    def stated(runs: Entries, source: Source, entry: Entry) -> None:
        assert isinstance(entry.node, FunctionNode)
        unpacked = claims.unpacked(entry.node)
        written = claims.commented(source, entry.node) if comments else {}
        if written and (fault := _call_as_stated(runs, source, entry, unpacked | written)):
            found.broken[entry.node] = fault
            found.watcher.forget_entry()
        if unpacked and (not written or entry.node in found.broken):
            _call_as_stated(runs, source, entry, unpacked)

    for source in sources:
        for entry in entries(source.tree):
            attempt(source, _call_from_outside, entry)
    for source in sources:
        for entry in entries(source.tree)[:0:-1] if source.path in paths else ():  # a model comes after its layers
            if not any(_is_informative(found.watcher, entry.node)):
                attempt(source, stated, entry)
    return found


def _is_informative(watcher: Watcher, node: ast.AST) -> Iterator[bool]:
    for sample in watcher.samples.get(node, ()):
        if sample.origin is Origin.CALL:
            yield any(sample.arrays(path) for path in sample.parts if path[0] != "return")


def _call_from_outside(runs: Entries, source: Source, entry: Entry) -> None:
    """A module's body, a test, a function that needs no argument, or one that has a shape in its signature."""
    node = entry.node
    if isinstance(node, ast.Module):
        runs.run_module(source)
        return
    parameters, defaults = signatures.parameters(node), signatures.default_nodes(node)
    is_closed = not entry.classes and all(each.arg in defaults for each in parameters)
    is_start = is_closed or (guesses.is_test(node.name) and guesses.is_test_file(source.path)) or node.name == "main"
    if not (is_start or any(each.annotation for each in parameters)):
        return
    with runs.at(source, entry) as (bench, function):
        if is_closed:
            bench.call.invoke(function)
        elif is_start or bench.signature(function).has_shapes:
            bench.call.invoke_with(function, arguments_for(function, bench.generic(function)[0]))


def _call_as_stated(runs: Entries, source: Source, entry: Entry, stated: dict[str, Claim]) -> str | None:
    """Why that fails, if it does."""
    with runs.at(source, entry) as (bench, function):
        values, hints = bench.generic(function)[0], bench.signature(function).hints
        sizes: dict[str, Axis] = {}
        arrays: dict[str, Value] = {
            name: Array(tuple(_axis(word, sizes) for word in claim.words), dtypes.ANY, library)
            for name, claim in stated.items()
            if name in values and (library := _library(function, name, hints.get(name), claim))
        }
        if arrays:
            bench.call.invoke_with(function, arguments_for(function, values | arrays))
            return bench.first_error
    return None


def _axis(word: str, sizes: dict[str, Axis]) -> Axis:
    if word.isdecimal():
        return int(word)
    if word == "_":
        return Symbol(minimum=0)
    return sizes.setdefault(word, Run("batch", Kind.DECLARED) if word == ANY_AXES else Symbol(word, Kind.DECLARED))


def _library(function: Function, name: str, hint: Hint | None, claim: Claim) -> str | None:
    """None unless the parameter is sure to be an array, and of one library."""
    if hint is not None:
        arrays = [each for each in (hint.members if isinstance(hint, UnionHint) else [hint]) if type(each) is ArrayHint]
        is_bare = len(arrays) == 1 and arrays[0].tokens is None and len(arrays[0].libraries) == 1
        return arrays[0].libraries[0] if is_bare else None
    is_layer = function.owner is not None and function.name in _LAYER_METHODS
    is_used = any(getattr(each, "id", None) == name for node in ast.walk(function.node) for each in _arrays_in(node))
    if name.endswith(("shape", "size")) or not (claim.says_array or is_layer or is_used):
        return None
    module = function.namespace.module
    libraries = ["torch"] * ("torch" in module.imports) + ["jax"] * module.uses_jax
    is_sure = (is_layer and (function.name == "forward" or module.uses_jax)) or _LOOK_ALIKES.isdisjoint(
        module.imports - {"numpy"} if module.uses_jax else module.imports
    )
    return libraries[0] if len(libraries) == 1 and is_sure else None


def _arrays_in(node: ast.AST) -> list[ast.expr]:
    """The operands that can hardly be tuples."""
    match node:
        case ast.Attribute(value) | ast.Subscript(value, ast.Tuple()):
            return [value]
        case ast.BinOp(left, _, right):
            return [left, right]
        case ast.Call(ast.Attribute(ast.Name("self")), [first, *_]):
            return [first]
    return []
