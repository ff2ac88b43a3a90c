"""The tree of a linen model, which exists only as it runs: a module belongs to the one that made it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from shapelsp.infer.values import Value

_PREPARING = ("setup", "__post_init__")


@dataclass(eq=False)
class Scope:
    """One module's variables. A compact method makes its submodules anew in each call, and they get the same scopes."""

    name: str
    modules: list[Value] = field(default_factory=list)
    children: dict[tuple[str, str], Scope] = field(default_factory=dict)
    parameters: dict[object, Value] = field(default_factory=dict)
    is_used: bool = False
    has_parent: bool = False


class Scopes:
    def __init__(self) -> None:
        self.of: dict[Value, Scope] = {}
        self._open: list[tuple[Scope, str, Counter[str]]] = []  # with the method, and how many of a kind it has made
        self._building: list[Scope] = []

    @contextmanager
    def building(self, kind: str, name: object) -> Iterator[Scope]:
        scope = Scope(name if isinstance(name, str) else kind)
        if self._open:
            parent, method, made = self._open[-1]
            if not isinstance(name, str):
                scope.name = f"{kind}_{made[kind]}"
                made[kind] += 1
            scope = parent.children.setdefault((method, scope.name), scope)
            scope.has_parent = True
        self._building.append(scope)
        try:
            yield scope
        finally:
            self._building.pop()

    def bind(self, module: Value, scope: Scope) -> None:
        if self.of.setdefault(module, scope) is scope and module not in scope.modules:
            scope.modules.append(module)

    def use(self, module: Value) -> None:
        """One that was made outside every module, and passed in, belongs to the first that uses it."""
        if (scope := self.of.get(module)) is not None:
            scope.is_used = True
            if not scope.has_parent and self._open and all(each[0] is not scope for each in self._open):
                scope.has_parent, children = True, self._open[-1][0].children
                children[str(len(children)), scope.name] = scope

    @contextmanager
    def running(self, module: Value, method: str) -> Iterator[bool]:
        """Gives whether the module is one whose construction was seen."""
        if module not in self.of and self._building:
            self.bind(module, self._building[-1])
        if (scope := self.of.get(module)) is None:
            yield False
            return
        if method not in _PREPARING:
            self.use(module)
        # A helper goes on counting where the compact method that calls it has got to.
        is_helper = bool(self._open) and self._open[-1][0] is scope and method not in _PREPARING
        self._open.append(self._open[-1] if is_helper else (scope, method, Counter()))
        try:
            yield True
        finally:
            self._open.pop()
