"""The edits that put a draft into its function's signature."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from typing import NamedTuple

from shapelsp.annotate.drafting import KEY, Draft
from shapelsp.annotate.samples import LIST, NONE, OTHER, PLAIN, RETURN, Path, item_paths, tuple_kind
from shapelsp.annotate.writing import Names, Refused, Writer
from shapelsp.syntax import signatures
from shapelsp.syntax.entries import FunctionNode, flattened
from shapelsp.syntax.source import Source
from shapelsp.syntax.spans import Edit

_TYPE_COMMENT = re.compile(r"#\s*type:(?!\s*ignore)")
_FORMULA = re.compile(r"\w[*+]")


class Change(NamedTuple):
    edits: list[Edit]
    imports: set[tuple[str, str | None]]
    slots: set[str]  # the parameters that it annotates, and `RETURN`


def functions_of(source: Source) -> list[tuple[ast.AST, ...]]:
    """Each function after the definitions around it, in an order that annotating does not change."""
    found: list[tuple[ast.AST, ...]] = [(source.tree,)]
    for ancestry in found:
        inner = flattened(getattr(ancestry[-1], "body", []))
        found += [(*ancestry, node) for node in inner if isinstance(node, FunctionNode | ast.ClassDef)]
    return [ancestry for ancestry in found if isinstance(ancestry[-1], FunctionNode)]


def annotations_of(function: FunctionNode) -> dict[str, ast.expr | None]:
    return {each.arg: each.annotation for each in signatures.parameters(function)} | {RETURN: function.returns}


def change(source: Source, names: Names, ancestry: tuple[ast.AST, ...], draft: Draft) -> Change | None:
    """Raises `EditError`."""
    node = draft.node
    if any(map(_TYPE_COMMENT.search, source.lines[node.lineno - 1 : node.body[0].lineno])):
        return None
    visible = names.visible(node.lineno, ancestry)
    texts: dict[str, str] = {}
    insertions: list[Edit] = []
    found = Change([], set(), set())
    for slot, written in annotations_of(node).items():
        writer = Writer(visible)
        if not any(path[0] == slot for path in draft.arrays) or (slot == RETURN and _gives_parameter(node, writer)):
            continue
        if slot == RETURN:
            _drop_unbound_formulas(draft, found.slots)
        try:
            if written is None:
                texts[slot] = _text(draft, (slot,), writer, visible)
            elif refined := list(_refinements(source, draft, (slot,), written, writer)):
                insertions += refined
            else:
                continue
        except Refused:
            continue
        found.imports.update(writer.imports)
        found.slots.add(slot)
    if not found.slots:
        return None
    from shapelsp.syntax.signature_codemod import annotate_signature  # libcst is slow to load

    return found._replace(edits=annotate_signature(source, node, texts, insertions))


def _drop_unbound_formulas(draft: Draft, written: set[str]) -> None:
    """jaxtyping raises for a name in a formula that no parameter has bound, as one that keeps its `Any` has not."""
    kept = (each.annotation for each in signatures.parameters(draft.node) if each.annotation)
    texts = [*map(ast.unparse, kept), *(array.dims for path, array in draft.arrays.items() if path[0] in written)]
    bound = {word for text in texts for word in re.split(r"[\s'\"]", text)}
    for path, array in draft.arrays.items():
        words = [
            "_" if _FORMULA.search(word) and not bound.issuperset(re.findall(r"[^\W\d]\w*", word)) else word
            for word in array.dims.split()
        ]
        draft.arrays[path] = array._replace(dims=" ".join(words))


def _gives_parameter(function: FunctionNode, writer: Writer) -> bool:
    values = [node.value for node in flattened(function.body) if isinstance(node, ast.Return) and node.value]
    return any(writer.is_nnx_parameter(each) for value in values for each in getattr(value, "elts", [value]))


def _text(draft: Draft, path: Path, writer: Writer, visible: dict[str, str | None]) -> str:
    members = []
    for array in draft.arrays_at(path):
        members.append(writer.spell("jaxtyping.PRNGKeyArray") if array == KEY else writer.annotation(*array))
    for kind in sorted(draft.kinds.get(path, ()), key=lambda kind: kind == NONE):
        builtin = kind.partition(" ")[0]
        if kind == OTHER or builtin in visible:
            raise Refused("it may also be something that has no name here")
        items = [_text(draft, each, writer, visible) for each in item_paths(path, kind)]
        members.append(kind if kind in PLAIN else f"{builtin}[{', '.join(items)}]")
    if not members:
        raise Refused("a part of it is not known")
    return " | ".join(members)


def _refinements(source: Source, draft: Draft, path: Path, node: ast.expr, writer: Writer) -> Iterator[Edit]:
    """Each bare array class keeps its spelling, and gets a dtype before it and the axes after it."""
    match node:
        case ast.Name() | ast.Attribute():
            arrays, span = draft.arrays_at(path), source.span(node)
            if arrays and KEY not in arrays and all(each.library == writer.array_library(node) for each in arrays):
                first, others = arrays[0], "".join(f" | {writer.annotation(*each)}" for each in arrays[1:])
                opening = writer.spell(f"jaxtyping.{first.dtype}")
                yield Edit(span._replace(end_line=span.line, end_column=span.column), f"{opening}[")
                yield Edit(span._replace(line=span.end_line, column=span.end_column), f', "{first.dims}"]{others}')
        case ast.BinOp(left, ast.BitOr(), right):
            for member in (left, right):
                yield from _refinements(source, draft, path, member, writer)
        case ast.Subscript(ast.Name(generic) | ast.Attribute(_, generic), inner):
            items = inner.elts if isinstance(inner, ast.Tuple) else [inner]
            if generic in ("Optional", "Union"):
                paths = [path] * len(items)
            elif generic.lower() == "tuple" and not any(getattr(each, "value", None) is ... for each in items):
                paths = item_paths(path, tuple_kind(len(items)))
            else:
                paths = item_paths(path, LIST) * (generic.lower() == "list")
            for each, item in zip(paths, items):
                yield from _refinements(source, draft, each, item, writer)
