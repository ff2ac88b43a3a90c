"""What is left with no use once checkers are gone: imports, the project's names for checkers, and empty blocks."""

import ast
import os
import re
from collections.abc import Iterable, Iterator

from shapelsp.strip.names import CHECKER_LIBRARIES, Module
from shapelsp.strip.recognising import Recogniser
from shapelsp.strip.scopes import File, Scope

_Variable = tuple[Scope, str]
_OPTIONS = "beartype.BeartypeConf"


class Removal:
    """The nodes that go from one file."""

    def __init__(self, file: File) -> None:
        self.file = file
        self.nodes: set[ast.AST] = set()  # statements, decorators, items of `with`, and aliases of imports
        self.calls: set[ast.Call] = set()  # each gives way to its argument
        self.dead: set[ast.AST] = set()  # all of those, with what they hold

    def remove(self, *nodes: ast.AST) -> None:
        self.nodes.update(nodes)
        self.dead.update(part for node in nodes for part in ast.walk(node))

    def unwrap(self, call: ast.Call) -> None:
        """A statement that would then do nothing goes whole."""
        match self.file.parents[call], call.args[0]:
            case ast.Expr() as statement, ast.Name():
                self.remove(statement)
            case ast.Assign([ast.Name(name)]) as statement, ast.Name(checked) if (
                name == checked and len(self.file.scopes[call].bindings.get(name, ())) > 1
            ):
                self.remove(statement)
            case _:
                self.calls.add(call)
                self.dead.update(part for node in (call.func, *call.keywords) for part in ast.walk(node))


class Leftovers:
    """Give it the files that import a checker before the one that defines it."""

    def __init__(self, recogniser: Recogniser, project: list[str], everything: bool) -> None:
        self._recogniser = recogniser
        self._names = recogniser.names
        self._project = project
        self._everything = everything  # also the names of checkers that had no use to begin with
        self._dead: set[ast.AST] = set()  # in the files that have been rewritten
        self._freed: set[str] = set()  # the names in that

    def sweep(self, removal: Removal) -> None:
        while unused := [*self._empty_blocks(removal), *self._unused(removal)]:
            removal.remove(*unused)

    def commit(self, removal: Removal) -> None:
        """The file was rewritten, so what it used may now go from others."""
        self._dead |= removal.dead
        self._freed.update(filter(None, map(_word, removal.dead)))

    def _empty_blocks(self, removal: Removal) -> Iterator[ast.AST]:
        file = removal.file

        def is_empty(node: ast.AST) -> bool:
            if node in removal.dead or isinstance(node, ast.Pass):
                return True
            if isinstance(node, ast.If):
                return all(map(is_empty, node.body + node.orelse)) and self._recogniser.is_question(file, node.test)
            if isinstance(node, ast.Try):
                handled = [statement for handler in node.handlers for statement in handler.body]
                return all(map(is_empty, node.body + handled + node.orelse + node.finalbody))
            return False

        for holder in {each for node in removal.nodes for each in file.ancestors(node)} - removal.dead:
            if isinstance(holder, ast.Import | ast.ImportFrom) and removal.dead.issuperset(holder.names):
                yield holder
            elif isinstance(holder, ast.If | ast.Try) and is_empty(holder):
                if not file.source.segment(file.source.span(holder)).startswith("elif"):
                    yield holder

    def _unused(self, removal: Removal) -> Iterator[ast.AST]:
        file = removal.file
        live: set[_Variable] = set()
        freed: set[_Variable] = set()
        for node, scope in file.scopes.items():
            if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load) and (owner := scope.owner(node.id)):
                (freed if node in removal.dead else live).add((owner, node.id))
                if isinstance(owner.node, ast.ClassDef):  # where a name that is not yet bound means the global
                    live.add((file.top, node.id))
        quoted = set(self._quoted_words(removal))
        for scope in dict.fromkeys(file.scopes.values()):
            for name, every in scope.bindings.items():
                bindings = [binding for binding in every if binding not in removal.dead]
                if not bindings or (scope, name) in live or name in quoted or isinstance(scope.node, ast.ClassDef):
                    continue
                is_freed = (scope, name) in freed
                if not (is_freed or self._everything or name in self._freed):
                    continue
                if self._may_go(file, name, bindings, is_freed) and not (
                    scope is file.top and self._is_imported(file, name)
                ):
                    yield from (file.parents[each] if isinstance(each, ast.Name) else each for each in bindings)

    def _may_go(self, file: File, name: str, bindings: list[ast.AST], is_freed: bool) -> bool:
        if not all(isinstance(each, ast.alias | ast.FunctionDef) or file.assigned_value(each) for each in bindings):
            return False
        aliases = [each for each in bindings if isinstance(each, ast.alias)]
        if any(alias.asname == alias.name for alias in aliases):  # which says that it is there for others
            return False
        if any(_is_tried(file, alias) for alias in aliases):
            return False
        meanings = self._names.of_bindings(file, bindings)
        is_public = os.path.basename(file.path) == "__init__.py" and not name.startswith("_")
        if is_public and file.scopes[bindings[0]] is file.top:
            if not (is_freed and aliases and all(isinstance(each, str) for each in meanings)):
                return False
        if self._recogniser.binds_checker(file, bindings):
            return True
        if not is_freed:
            return False
        if aliases:  # of `import a.b` and `import a.c`, one may be there for what it does
            is_own = len(aliases) > 1 and any("." in each.name for each in aliases) and name not in CHECKER_LIBRARIES
            return not is_own and all(each in aliases or file.is_fallback(each) for each in bindings)
        values = (file.assigned_value(each) for each in bindings)
        return all(isinstance(each, ast.Call) and self._names.external(file, each.func) == _OPTIONS for each in values)

    def _quoted_words(self, removal: Removal) -> Iterator[str]:
        """Those of `__all__`, of quoted annotations, of type comments, of magics and of cells that do not parse."""
        file = removal.file
        for node in file.scopes:
            holders: list[ast.AST | None] = [getattr(node, "annotation", None), getattr(node, "returns", None)]
            if isinstance(node, ast.Name) and node.id == "__all__":
                holders.append(next(each for each in file.ancestors(node) if isinstance(each, ast.stmt)))
            if isinstance(node, ast.Subscript):
                holders.append(node.slice)
            for part in (part for holder in holders if holder for part in ast.walk(holder)):
                if isinstance(part, ast.Constant) and isinstance(part.value, str) and part not in removal.dead:
                    yield from re.findall(r"\w+", part.value)
        gone = {node.lineno for node in removal.nodes if isinstance(node, ast.Expr)}
        written = (self._names.workspace.text(file.path) or "").split("\n")
        for number, (line, seen) in enumerate(zip(written, file.source.lines), 1):
            if line != seen and number not in gone:
                yield from re.findall(r"\w+", line)
            elif comment := re.search(r"# type:(?!\s*ignore)(.*)", line):
                yield from re.findall(r"\w+", comment[1])

    def _is_imported(self, file: File, name: str) -> bool:
        """Whether another file may still take the name from this one."""
        workspace = self._names.workspace
        for path in self._project:
            if path != file.path and name in (workspace.text(path) or name):
                other = self._names.file(path)
                if other is None or workspace.problems(path):
                    # The text is all there is, and one that cannot be decoded is taken to be no module at all.
                    if workspace.module_name(file.path).rpartition(".")[2] in (workspace.text(path) or ""):
                        return True
                if other and any(self._takes(other, node, file, name) for node in self._naming(other, name)):
                    return True
        return False

    def _naming(self, file: File, name: str) -> Iterable[ast.AST]:
        return (node for node in file.scopes if _word(node) == name and node not in self._dead)

    def _takes(self, other: File, node: ast.AST, file: File, name: str) -> bool:
        holder = other.parents[node]
        if isinstance(node, ast.Name):
            starred = (self._names.origin(other, star) for star in other.stars)
            return other.scopes[node].owner(name) is None and any(isinstance(each, Module) for each in starred)
        if isinstance(node, ast.Constant):
            return node.value == f"{self._names.workspace.module_name(file.path)}.{name}"
        if isinstance(node, ast.Attribute):
            origins = self._names.meanings(other, node.value)
        else:
            origins = [self._names.origin(other, holder)] if isinstance(holder, ast.ImportFrom) else []
        for origin in origins:
            if isinstance(origin, Module):
                through = self._names.file(origin.path)
                if through is file or (through and through.stars and name not in through.top.bindings):
                    return True
        return False


def _is_tried(file: File, alias: ast.alias) -> bool:
    """Whether other code runs only if the import succeeds, such as `HAVE_BEARTYPE = True`."""
    holder = file.parents[file.parents[alias]]
    if not isinstance(holder, ast.Try) or not holder.handlers:
        return False
    return bool(holder.orelse) or not all(isinstance(each, ast.Import | ast.ImportFrom) for each in holder.body)


def _word(node: ast.AST) -> str | None:
    match node:
        case ast.Name(word) | ast.Attribute(attr=word) | ast.alias(word):
            return word
        case ast.Constant(str(dotted)):
            return dotted.rpartition(".")[2]
    return None
