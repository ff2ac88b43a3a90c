"""Which expressions are a checker and nothing more, so that leaving them out loses only the check."""

import ast
from collections.abc import Iterable
from enum import IntEnum

from shapelsp.strip.names import Meaning, Names, Written
from shapelsp.strip.scopes import File
from shapelsp.syntax.entries import flattened
from shapelsp.syntax.magics import CHECKER_MAGIC

DECORATORS = {
    "jaxtyping.jaxtyped",
    "jaxtyping._decorator.jaxtyped",
    "beartype.beartype",
    "typeguard.typechecked",
    "typeguard._decorators.typechecked",
}
HOOKS = {
    "jaxtyping.install_import_hook",
    "typeguard.install_import_hook",
    "typeguard.importhook.install_import_hook",
    *(f"beartype.claw.beartype_{each}" for each in ("all", "package", "packages", "this_package")),
    "beartype.claw.beartyping",
    f"builtins.{CHECKER_MAGIC}",
}
_QUESTIONS = {"os.getenv", "os.environ.get", "builtins.isinstance", "builtins.bool", "builtins.int", "inspect.isclass"}
_STRING_METHODS = ("lower", "upper", "strip")


class Role(IntEnum):
    """What a decorator does. Of several that it may be, the greatest counts."""

    NOTHING = 0
    CHECKS = 1
    OTHER = 2


class Recogniser:
    def __init__(self, names: Names) -> None:
        self.names = names
        self._roles: dict[ast.AST, Role] = {}

    def is_checker(self, file: File, node: ast.AST) -> bool:
        return self._role(file, node) is Role.CHECKS

    def binds_checker(self, file: File, bindings: list[ast.AST]) -> bool:
        return self._of_meanings(self.names.of_bindings(file, bindings)) is Role.CHECKS

    def checked_by(self, file: File, call: ast.Call) -> ast.expr | None:
        """The `f` of `checker(f)`."""
        return _target(call) if _target(call) and self.is_checker(file, call.func) else None

    def is_question(self, file: File, test: ast.expr) -> bool:
        """Whether evaluating it changes nothing."""
        return not any(
            isinstance(node, ast.NamedExpr | ast.Await | ast.Yield | ast.YieldFrom)
            or (
                isinstance(node, ast.Call)
                and self.names.external(file, node.func) not in _QUESTIONS
                and getattr(node.func, "attr", None) not in _STRING_METHODS
            )
            for node in ast.walk(test)
        )

    def _role(self, file: File, node: ast.AST) -> Role:
        return self._of_meanings(self.names.meanings(file, node))

    def _of_meanings(self, meanings: Iterable[Meaning]) -> Role:
        return max(map(self._of_meaning, meanings), default=Role.OTHER)

    def _of_meaning(self, meaning: Meaning) -> Role:
        if not isinstance(meaning, Written):
            return Role.CHECKS if meaning in DECORATORS else Role.OTHER
        file, node = meaning
        if node not in self._roles:
            self._roles[node] = Role.OTHER  # in a cycle
            if isinstance(node, ast.Call):
                self._roles[node] = self._of_call(file, node)
            elif isinstance(node, ast.FunctionDef | ast.Lambda):
                self._roles[node] = self._of_function(file, node)
        return self._roles[node]

    def _of_call(self, file: File, call: ast.Call) -> Role:
        """A checker that is given its options, or a function that makes one."""
        if self.names.external(file, call.func) == "functools.partial" and len(call.args) == 1:
            return self._role(file, call.args[0])
        roles = []
        for callee in self.names.meanings(file, call.func):
            if isinstance(callee, Written) and isinstance(callee.node, ast.FunctionDef | ast.Lambda):
                results = self._results(callee.file, callee.node)
                roles += [self._role(callee.file, result) for result in results] or [Role.OTHER]
            else:
                roles.append(Role.OTHER if call.args else self._of_meaning(callee))
        return max(roles)

    def _of_function(self, file: File, function: ast.FunctionDef | ast.Lambda) -> Role:
        """A decorator of the project's own."""
        parameters = function.args.posonlyargs + function.args.args
        if not parameters:
            return Role.OTHER
        seen: set[ast.AST] = {parameters[0]}

        def applied(node: ast.expr) -> Role:
            roles = [Role.NOTHING]
            for meaning in self.names.meanings(file, node):
                if not isinstance(meaning, Written):
                    return Role.OTHER
                if meaning.node not in seen:
                    seen.add(call := meaning.node)
                    if meaning.file is not file or not isinstance(call, ast.Call) or not (target := _target(call)):
                        return Role.OTHER
                    roles += self._role(file, call.func), applied(target)
            return max(roles)

        return max(map(applied, self._results(file, function)), default=Role.OTHER)

    def _results(self, file: File, function: ast.FunctionDef | ast.Lambda) -> list[ast.expr]:
        """What it returns; nothing if it does more than choose that."""
        if isinstance(function, ast.Lambda):
            return [function.body]
        results = []
        for statement in flattened(function.body):
            match statement:
                case ast.Return(ast.expr() as value):
                    results.append(value)
                case ast.If(test) if self.is_question(file, test):
                    pass
                case ast.Assign([ast.Name()], value) if self._is_harmless(file, value):
                    pass
                case ast.Import() | ast.ImportFrom() | ast.Expr(ast.Constant()) | ast.FunctionDef(decorator_list=[]):
                    pass
                case _:
                    return []
        return [] if function.decorator_list else results

    def _is_harmless(self, file: File, value: ast.expr) -> bool:
        if isinstance(value, ast.Call) and (target := self.checked_by(file, value)):
            return self._is_harmless(file, target)
        return self.is_question(file, value) or self.is_checker(file, value)


def _target(call: ast.Call) -> ast.expr | None:
    """A constant is none: `jaxtyped("context")` checks no function."""
    return call.args[0] if len(call.args) == 1 and not isinstance(call.args[0], ast.Constant | ast.Starred) else None
