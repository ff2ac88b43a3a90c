"""Calls functions on drawn arguments under real jaxtyping, to find proofs that are false.

    python -m support.calling PACKAGE REPORT.json    does so for a package of the project in the current folder

A proof covers the function's result, and what it passes to annotated functions. So those are checked, and nothing
further down. Annotations without a shape are left out, and any other exception only means that the call did not count.
"""

import ast
import dataclasses
import functools
import importlib
import inspect
import json
import os
import random
import sys
import warnings
from contextlib import contextmanager, redirect_stdout
from importlib.machinery import PathFinder, SourceFileLoader
from types import ModuleType
from typing import NamedTuple

from beartype import beartype
from jaxtyping import AnnotationError, TypeCheckError, jaxtyped
from support.arguments import Drawing, constructor_of, has_shape, hints_of

from shapelsp.analysis import Analysis
from shapelsp.project.settings import load_settings
from shapelsp.runtime.trees import describe

_CHECKERS = ("jaxtyped", "beartype", "typechecked")


class Trial(NamedTuple):
    name: str
    outcome: str  # "held", "refused" or "not called"
    returned: int  # calls that ran to the end and passed
    detail: str


class _Refused(BaseException):
    """Not an `Exception`, which the code under test may catch."""


def proofs_in(root, paths=None):
    analysis = Analysis(load_settings(str(root)), cache=False)
    return analysis.verdicts(analysis.check(paths or analysis.files(), regions=False).proofs)


def _checked(body, like, *, result):
    """`body` under jaxtyping, with those annotations of `like` that have a shape."""
    hints = {name: hint for name, hint in hints_of(like).items() if has_shape(hint)}
    signature = inspect.signature(like)
    body.__signature__ = signature.replace(
        parameters=[
            each.replace(annotation=hints.get(name, each.empty)) for name, each in signature.parameters.items()
        ],
        return_annotation=hints.get("return", signature.empty) if result else signature.empty,
    )
    return jaxtyped(typechecker=beartype)(body)


class Caller:
    """Loads code with its annotated functions watched, and calls them."""

    def __init__(self, proofs):
        self._annotated = {(proof.span.path, proof.span.line) for proof in proofs}
        self._functions = {}
        self._is_direct = False  # whether a call would be one that the function under test makes
        self._awaited = None  # the constructor under test, while its class is being called

    def load(self, path, name):
        sys.modules[name] = module = ModuleType(name)
        self.execute(module, str(path))
        return module

    def execute(self, module, path):
        with open(path, encoding="utf-8") as file:
            tree = ast.parse(file.read())
        for node in ast.walk(tree):
            if isinstance(node, ast.ClassDef):
                node.decorator_list.insert(0, _expression("__caller__.watch_fields", node))
            elif isinstance(node, ast.FunctionDef) and (path, node.lineno) in self._annotated:
                kept = [each for each in node.decorator_list if not ast.unparse(each).startswith(_CHECKERS)]
                node.decorator_list = [*kept, _expression(f"__caller__.watch({path!r}, {node.lineno})", node)]
        module.__caller__ = self
        exec(compile(tree, path, "exec", dont_inherit=True), vars(module))

    def watch(self, *place):
        def decorate(function):
            self._functions[place] = function
            return self._watched(function, lambda: function)

        return decorate

    def watch_fields(self, cls):
        is_generated = "__init__" in vars(cls) and inspect.unwrap(cls.__init__).__code__.co_filename == "<string>"
        if is_generated and dataclasses.is_dataclass(cls):
            cls.__init__ = self._watched(cls.__init__, lambda: constructor_of(cls))
        return cls

    def _watched(self, function, like):
        def nothing(*args, **kwargs):
            pass

        check = functools.cache(lambda: _checked(nothing, like(), result=False))

        @functools.wraps(function)
        def watched(*args, **kwargs):
            if is_under_test := self._awaited is function:
                self._awaited = None
            elif self._is_direct:
                try:
                    check()(*args, **kwargs)
                except (TypeCheckError, AnnotationError) as error:
                    raise _Refused(f"in its call of `{function.__qualname__}`: {error}") from None
            with self._calling(directly=is_under_test):
                return function(*args, **kwargs)

        return watched

    @contextmanager
    def _calling(self, directly):
        before, self._is_direct = self._is_direct, directly
        try:
            yield
        finally:
            self._is_direct = before

    def trial(self, proof, seed=0, wanted=12, attempts=60):
        """Calls the function until `wanted` calls have returned."""
        name = f"{os.path.relpath(proof.span.path)}:{proof.span.line} {proof.name}"
        function = self._functions.get((proof.span.path, proof.span.line))
        if function is None or "<locals>" in function.__qualname__:
            return Trial(name, "not called", 0, "it is local, or its module could not be imported")
        results, words = [], [each for each in function.__code__.co_consts if isinstance(each, str) and len(each) < 20]

        def body(*args, **kwargs):
            if function.__name__ == "__init__":  # frameworks prepare the instance when the class is called
                self._awaited = function
                args[0](*args[1:], **kwargs)
                return None
            with self._calling(directly=True):
                results.append(function(*args, **kwargs))
            return results[0]

        def call(drawing):
            results.clear()
            self._awaited = None
            bound = drawing.arguments(function, _receivers(function, drawing))
            shown = ", ".join(f"{key}={_shown(value)}" for key, value in bound.arguments.items())
            try:
                checked(*bound.args, **bound.kwargs)
            except (TypeCheckError, AnnotationError) as error:
                if results and not _asks_for_nothing(bound.arguments.values(), results[0]):
                    raise _Refused(f"({shown}) gives {_shown(results[0])}: {error}") from None
                raise
            except _Refused as error:
                raise _Refused(f"({shown}) {error}") from None

        checked, returned, detail = _checked(body, function, result=True), 0, ""
        for attempt in range(attempts):
            try:
                with warnings.catch_warnings(action="ignore"), redirect_stdout(None):
                    _cheaply(
                        lambda at=attempt: call(Drawing(random.Random(f"{seed} {proof.name} {at}"), words)), function
                    )
                returned += 1
            except _Refused as error:
                return Trial(name, "refused", returned, " ".join(str(error).partition("\n---")[0].split())[:500])
            except Exception as error:
                detail = f"{type(error).__name__}: {' '.join(str(error).split())[:150]}"
            if returned == wanted:
                break
        return Trial(name, "held", returned, "") if returned else Trial(name, "not called", 0, detail)


def _expression(text, at):
    tree = ast.parse(text, mode="eval").body
    for node in ast.walk(tree):
        ast.copy_location(node, at)
    return tree


def _asks_for_nothing(arguments, result):
    """Whether an int that is not positive has made an empty axis, which every proof rules out."""
    return 0 in getattr(result, "shape", ()) and any(type(each) is int and each < 1 for each in arguments)


def _shown(value):
    if isinstance(value, tuple | list):
        return f"[{', '.join(map(_shown, value))}]"
    return repr(value) if isinstance(value, int | float | None) else describe(value)


def _receivers(function, drawing):
    """`self` or `cls`, if it takes one."""
    *owners, name = function.__qualname__.split(".")
    if not owners:
        return []
    cls = functools.reduce(getattr, owners[1:], function.__globals__[owners[0]])
    member = vars(cls).get(name)
    if isinstance(member, staticmethod):
        return []
    return [cls if isinstance(member, classmethod) or name == "__init__" else drawing.instance(cls)]


def _cheaply(call, function):
    """JAX compiles each operation for each new shape, so its code is only traced, unless it needs real values."""
    modules = {getattr(each, "__name__", "") for each in function.__globals__.values() if inspect.ismodule(each)}
    if not any(name.partition(".")[0] in ("jax", "equinox", "flax") for name in modules):
        return call()
    jax = sys.modules["jax"]
    try:
        return jax.eval_shape(call)
    except (jax.errors.JAXTypeError, jax.errors.JAXIndexError):
        return call()


class _Finder:
    def __init__(self, package, caller):
        self._package, self._caller = package, caller

    def find_spec(self, name, path, target=None):
        spec = PathFinder.find_spec(name, path) if name.partition(".")[0] == self._package else None
        if spec and isinstance(spec.loader, SourceFileLoader):
            spec.loader.exec_module = lambda module: self._caller.execute(module, spec.origin)
        return spec


def main(package, report):
    folder = os.path.abspath(package)
    paths = [os.path.join(top, name) for top, _, names in os.walk(folder) for name in names if name.endswith(".py")]
    proofs = proofs_in(os.getcwd(), sorted(paths))
    sys.meta_path.insert(0, _Finder(package, caller := Caller(proofs)))
    outright = [proof for proof in proofs if proof.verdict == "proven"]
    for path in dict.fromkeys(proof.span.path for proof in outright):
        try:
            importlib.import_module(os.path.relpath(path)[:-3].replace(os.sep, ".").removesuffix(".__init__"))
        except ImportError as error:
            print(f"{path}: {error}")
    with open(report, "w", encoding="utf-8") as file:
        json.dump([caller.trial(proof, wanted=30, attempts=150)._asdict() for proof in outright], file)
    print(f"tried {len(outright)} functions")


if __name__ == "__main__":
    main(*sys.argv[1:])
