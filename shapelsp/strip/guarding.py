"""What a checker guards, and whether it could ever fail."""

import ast
from collections.abc import Iterator, Sequence
from functools import cache

from shapelsp.analysis import Analysis
from shapelsp.strip.names import Names
from shapelsp.strip.scopes import Definition, File
from shapelsp.syntax.entries import FunctionNode

_ARRAYS = ("jaxtyping.", "torch.Tensor", "jax.Array", "jax.numpy.ndarray", "numpy.ndarray", "numpy.typing.NDArray")
_SHAPELESS = ("jaxtyping.Array", "jaxtyping.ArrayLike")
_ANYTHING = ("typing.Any", "beartype.typing.Any", "builtins.object")
# These hand on the arguments and the result as they are.
_TRANSPARENT = ("jax.jit", "equinox.filter_jit", "torch.compile", "torch.no_grad", "torch.inference_mode")


class Guards:
    def __init__(self, analysis: Analysis, names: Names) -> None:
        self._analysis = analysis
        self._names = names
        self._proofs = cache(analysis.proofs)
        self._verifier = cache(analysis.verifier)  # which loads the interpreter
        self.in_packages = cache(self._in_packages)
        self.risk_in_packages = cache(self._risk_in_packages)

    def risk(self, file: File, node: Definition, decorators: Sequence[ast.expr] = ()) -> str | None:
        """Why a checker on it, among these other decorators, might fail; None if it never could."""
        if isinstance(node, ast.ClassDef):
            return "it is a class, whose instances can be made and called anywhere"
        span = file.source.name_span(node)
        proof = next((proof for proof in self._proofs(file.path) if proof.span == span), None)
        if isinstance(file.scopes[node].node, FunctionNode):
            return "it is defined inside another function"
        if proof is None:
            return "it has no shape annotation to prove"
        if not proof.proven:
            return f"it is not proven: {proof.cause}"
        if file.scopes[node] is not file.top:
            return "it is a method, which can be called through its instance"
        if proof.verdict != "proven":
            return f"its proof assumes {'; '.join(proof.assumptions) or 'that no member is replaced'}"
        if not all(self._is_transparent(file, decorator) for decorator in decorators):
            return "another decorator may change its arguments or its result"
        return "not every use of it is a call whose arguments surely fit" if self._verifier()(span) else None

    def other_types(self, file: File, node: Definition) -> list[str]:
        """What is annotated with a type that is no array, in words."""
        return list(dict.fromkeys(label for label, hint in _annotations(node) if self._is_other(file, hint)))

    def tests_shapes(self, file: File, node: Definition) -> bool:
        """Whether it has an `isinstance` with a dim string, whose names `jaxtyped` binds."""
        return any(
            self._has_shape(file, call.args[1])
            for call in ast.walk(node)
            if isinstance(call, ast.Call) and len(call.args) == 2 and getattr(call.func, "id", "") == "isinstance"
        )

    def _in_packages(self, packages: tuple[str, ...]) -> list[tuple[File, Definition]]:
        """The functions and classes that a hook on these packages checks."""
        found: list[tuple[File, Definition]] = []
        for path in self._analysis.files():
            module = f"{self._analysis.workspace.module_name(path)}."
            if module.startswith(tuple(f"{each}." for each in packages)) and (file := self._names.file(path)):
                found += [(file, node) for node in file.scopes if isinstance(node, Definition)]
        return found

    def _risk_in_packages(self, packages: tuple[str, ...]) -> str | None:
        for package in packages:
            if not self.in_packages((package,)):
                return f"no function of `{package}` is in the project"
        shaped = [
            (file, node)
            for file, node in self.in_packages(packages)
            if any(self._has_shape(file, hint) for _, hint in _annotations(node, methods=False))
        ]
        for file, node in shaped:
            if risk := self.risk(file, node, node.decorator_list):
                return f"it checks `{file.qualified_name(node)}`, and {risk}"
        return None if shaped else "what it checks has no shape annotation to prove"

    def _has_shape(self, file: File, hint: ast.expr) -> bool:
        mentioned = self._names.mentioned(file, hint)
        return any(name.startswith("jaxtyping.") and name not in _SHAPELESS for name in mentioned)

    def _is_other(self, file: File, hint: ast.expr) -> bool:
        if isinstance(hint, ast.Constant) and hint.value is None:
            return False
        is_array = any(name.startswith(_ARRAYS) for name in self._names.mentioned(file, hint))
        return not is_array and self._names.external(file, hint) not in _ANYTHING

    def _is_transparent(self, file: File, decorator: ast.expr) -> bool:
        if isinstance(decorator, ast.Call):
            is_partial = self._names.external(file, decorator.func) == "functools.partial" and decorator.args
            decorator = decorator.args[0] if is_partial else decorator.func
        return self._names.external(file, decorator) in _TRANSPARENT


def _annotations(node: Definition, methods: bool = True) -> Iterator[tuple[str, ast.expr]]:
    if isinstance(node, ast.ClassDef):
        for member in node.body:
            if isinstance(member, ast.AnnAssign) and isinstance(member.target, ast.Name):
                yield f"`{member.target.id}`", member.annotation
            elif methods and isinstance(member, FunctionNode):
                yield from ((f"{label} of `{member.name}`", hint) for label, hint in _annotations(member))
        return
    for parameter in ast.iter_child_nodes(node.args):
        if isinstance(parameter, ast.arg) and parameter.annotation:
            yield f"`{parameter.arg}`", parameter.annotation
    if node.returns:
        yield "the result", node.returns
