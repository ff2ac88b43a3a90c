"""What the project does to the attributes and methods that a proof has read from a class.

Classes and attributes are matched by name, which can only add a condition. This is worked out after the cache, so that
no result has to depend on every file.
"""

import ast
import os
import re
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import NamedTuple

from shapelsp.infer.outcome import Member, Proof
from shapelsp.project.workspace import Workspace
from shapelsp.syntax.bindings import target_names
from shapelsp.syntax.entries import flattened
from shapelsp.syntax.uses import words_of

# Only spares parsing the files in which nothing can be found.
_MAY_STORE = re.compile(
    r"""(?<!\bself)\.(\w+)\s*(?:(?::[^=\n]*)?[-+*/@]*=(?!=)|,[^=\n(]*=(?!=))|setattr\([^,]*,\s*["'](\w+)"""
)


class _Subclass(NamedTuple):
    name: str
    bases: set[str]
    members: set[str]  # that it defines or assigns


class _File:
    def __init__(self, workspace: Workspace, path: str) -> None:
        self._workspace, self.path = workspace, path
        self.digest, self.text = workspace.digest(path), workspace.text(path) or ""

    @cached_property
    def _nodes(self) -> list[ast.AST]:
        source = self._workspace.source(self.path)
        return list(ast.walk(source.tree)) if source else []

    @cached_property
    def _candidates(self) -> set[str]:
        return {name or quoted for name, quoted in _MAY_STORE.findall(self.text)}

    @cached_property
    def _stored(self) -> set[str]:
        return {name for owner, name in _stores(self._nodes) if owner != "self"}

    def stores(self, name: str) -> bool:
        """Whether it assigns this attribute of anything but `self`."""
        return name in self._candidates and name in self._stored

    @cached_property
    def subclasses(self) -> list[_Subclass]:
        aliases = {each.asname: each.name for each in self._nodes if isinstance(each, ast.alias)}
        found = []
        for node in (node for node in self._nodes if isinstance(node, ast.ClassDef) and node.bases):
            words = {word for base in node.bases for word in words_of(base)}
            members = {name for owner, name in _stores(ast.walk(node)) if owner == "self"}
            members.update(name for each in flattened(node.body) for name in _defined(each))
            found.append(_Subclass(node.name, {aliases.get(word, word) for word in words}, members))
        return found


class Replacements:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._files: dict[str, _File] = {}

    def judged(self, proofs: Iterable[Proof], paths: Iterable[str]) -> list[Proof]:
        """Each proof with a condition for each of its members that one of these files replaces."""
        current = {path: file for path, file in self._files.items() if file.digest == self._workspace.digest(path)}
        self._files = {path: current.get(path) or _File(self._workspace, path) for path in paths}
        proofs = list(proofs)
        members = {member for proof in proofs for member in proof.members}
        families = {owner: self._descendants(owner) for owner in {member.owner for member in members}}
        conditions = {member: self._condition(member, families[member.owner]) for member in members}
        return [
            proof._replace(
                assumptions=(*proof.assumptions, *filter(None, map(conditions.get, proof.members))), members=()
            )
            for proof in proofs
        ]

    def _condition(self, member: Member, descendants: list[_Subclass]) -> str | None:
        owner, name = member
        if changer := next((each for each in descendants if name in each.members), None):
            return f"`{owner}.{name}` is not overridden, as `{changer.name}` does"
        if file := next((file for file in self._files.values() if file.stores(name)), None):
            return f"`{owner}.{name}` is not replaced, as `{os.path.basename(file.path)}` may do"
        return None

    def _descendants(self, name: str) -> list[_Subclass]:
        names, found = [name], list[_Subclass]()
        for base in names:
            for file in (file for file in self._files.values() if base in file.text):
                children = [each for each in file.subclasses if base in each.bases and each not in found]
                found += children
                names += [each.name for each in children if each.name not in names]
        return found


def _stores(nodes: Iterable[ast.AST]) -> Iterator[tuple[str, str]]:
    """The name of the object, if it is written as one, and of the attribute."""
    for node in nodes:
        match node:
            case ast.Attribute(owner, name, ast.Store()) | ast.Call(
                ast.Name("setattr"), [owner, ast.Constant(str(name)), _]
            ):
                yield getattr(owner, "id", ""), name
            case ast.Call(ast.Attribute(owner, method), [ast.Constant(str(name)), _, *_]) if method.startswith(
                ("register_", "add_module")
            ):
                yield getattr(owner, "id", ""), name


def _defined(statement: ast.stmt) -> list[str]:
    match statement:
        case ast.Assign(targets):
            return [name for target in targets for name in target_names(target)]
        case ast.AnnAssign(ast.Name(name), _, ast.expr()) | ast.FunctionDef(name) | ast.AsyncFunctionDef(name):
            return [name]
    return []
