"""An annotation is of a variable, not of one value: it has to hold for what is assigned later too."""

import ast
from collections.abc import Iterator
from typing import NamedTuple

from shapelsp.infer.outcome import ShapeNote
from shapelsp.shapes.dtypes import JAXTYPING
from shapelsp.syntax.bindings import changes
from shapelsp.syntax.entries import FunctionNode, flattened

_Scope = ast.Module | ast.ClassDef | FunctionNode


class Reassignment(NamedTuple):
    statement: ast.stmt
    target: ast.Name | ast.Attribute | None  # None for a call such as `setattr`
    is_local: bool  # in the same function, where an axis name means the same


def other_stores(ancestry: tuple[ast.AST, ...]) -> Iterator[Reassignment]:
    """For a name, those up to its next annotation. For an attribute, all in the file that may be to the same class."""
    *outer, statement, target = ancestry
    scopes = [node for node in outer if isinstance(node, _Scope)]
    if isinstance(target, ast.Name):
        yield from _of_name(scopes[-1], target)
    elif isinstance(target, ast.Attribute):
        yield from (store for store in _of_attribute(scopes, target) if store.statement is not statement)


def widened(note: ShapeNote, other: ShapeNote, same_names: bool) -> ShapeNote:
    """What two arrays of one library have in common."""
    own, others = (note.dims or "").split(), (other.dims or "").split()

    def common(pair: tuple[str, str]) -> str:
        return pair[0] if pair[0] == pair[1] and (same_names or _is_plain(pair[0])) else "_"

    runs = [[at for at, word in enumerate(words) if _is_run(word)] for words in (own, others)]
    if len(own) == len(others) and runs[0] == runs[1]:
        words = ["..." if _is_run(pair[0]) and common(pair) == "_" else common(pair) for pair in zip(own, others)]
    else:
        tails = [words[at[0] + 1 :] if at else words for words, at in zip((own, others), runs)]
        words = ["...", *reversed(list(map(common, zip(tails[0][::-1], tails[1][::-1]))))]
    dtype = JAXTYPING[note.dtype or "Shaped"] | JAXTYPING[other.dtype or "Shaped"]
    return note._replace(dims=" ".join(words), dtype=str(dtype))


def resized(note: ShapeNote) -> ShapeNote:
    """For an array that is remade from itself. A name that stands once is only a label, and claims no size."""
    words = (note.dims or "").split()
    if words == ["_"]:  # an empty vector joins an array of any rank
        return note._replace(dims="...")
    kept = [word if _is_run(word) or (word.isidentifier() and words.count(word) == 1) else "_" for word in words]
    return note._replace(dims=" ".join(kept))


def reads_itself(store: Reassignment) -> bool:
    if isinstance(store.statement, ast.AugAssign):
        return True
    parts = (node for node in ast.walk(store.statement) if isinstance(node, ast.Attribute) and node is not store.target)
    return isinstance(store.target, ast.Attribute) and any(node.attr == store.target.attr for node in parts)


def _of_name(scope: _Scope, target: ast.Name) -> Iterator[Reassignment]:
    for statement in flattened(scope.body):
        for node in _targets(statement):
            if isinstance(node, ast.Name) and node.id == target.id and _start(node) > _start(target):
                if isinstance(statement, ast.AnnAssign):
                    return
                yield Reassignment(statement, node, True)
    declaration = ast.Global if isinstance(scope, ast.Module) else ast.Nonlocal
    for inner in ast.walk(scope):
        if isinstance(inner, ast.Global | ast.Nonlocal) and type(inner) is declaration and target.id in inner.names:
            yield Reassignment(inner, None, False)


def _of_attribute(scopes: list[_Scope], target: ast.Attribute) -> Iterator[Reassignment]:
    family = _family(scopes)
    pending: list[tuple[_Scope, ast.ClassDef | None]] = [(scopes[0], None)]
    for scope, owner in pending:
        receiver = [each.arg for each in scope.args.args[:1]] if owner and isinstance(scope, FunctionNode) else []
        for statement in flattened(scope.body):
            if isinstance(statement, ast.ClassDef | FunctionNode):
                pending.append((statement, statement if isinstance(statement, ast.ClassDef) else owner))
                continue
            is_simple = not hasattr(statement, "body")
            found = [c for c in changes([statement]) if c.attribute == target.attr] if is_simple else []
            if any(c.kind != "mutate" and (c.name not in receiver or not family or owner in family) for c in found):
                stored = (n for n in _targets(statement) if isinstance(n, ast.Attribute) and n.attr == target.attr)
                yield Reassignment(statement, next(stored, None), scope is scopes[-1])


def _family(scopes: list[_Scope]) -> set[ast.ClassDef]:
    """The class around the scopes, with its bases and subclasses in the file."""
    classes = [node for node in ast.walk(scopes[0]) if isinstance(node, ast.ClassDef)]
    bases = {
        cls: [
            other
            for other in classes
            if any(getattr(n, "id", "") == other.name for b in cls.bases for n in ast.walk(b))
        ]
        for cls in classes
    }
    own = [scope for scope in scopes if isinstance(scope, ast.ClassDef)][-1:]
    above, below = list(own), list(own)
    for cls in above:
        above += [base for base in bases[cls] if base not in above]
    for cls in below:
        below += [other for other in classes if cls in bases[other] and other not in below]
    return {*above, *below}


def _targets(statement: ast.stmt) -> Iterator[ast.Name | ast.Attribute]:
    """Of the statement itself, not of those inside it. A comprehension's variables are its own."""
    pending = [node for node in ast.iter_child_nodes(statement) if isinstance(node, ast.expr | ast.withitem)]
    for node in pending:
        if isinstance(node, ast.Name | ast.Attribute) and isinstance(node.ctx, ast.Store):
            yield node
        pending += (child for child in ast.iter_child_nodes(node) if isinstance(child, ast.expr))


def _start(node: ast.expr) -> tuple[int, int]:
    return node.lineno, node.col_offset


def _is_run(word: str) -> bool:
    return word == "..." or word.startswith("*")


def _is_plain(word: str) -> bool:
    return word.isidentifier() or word.isdigit()
