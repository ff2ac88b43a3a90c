from __future__ import annotations

import ast

from shapelsp.infer.scene import OPERATIONS, Scene, on_enter, on_operation, watch
from shapelsp.infer.values import (
    Arguments,
    Array,
    Class,
    Dict,
    Function,
    List,
    Tuple,
    Value,
    element_of,
    is_none,
    leaves,
)
from shapelsp.infer.values.declarations import UNKNOWN_BASE
from shapelsp.libraries.releases import Since
from shapelsp.libraries.torch.compiler.modes import CompileMode, compiling
from shapelsp.libraries.torch.compiler.subclasses import with_subclass
from shapelsp.rules.base import Rule
from shapelsp.rules.evidence.torch import break_wording, report_compiled
from shapelsp.syntax.entries import FunctionNode, flattened
from shapelsp.syntax.spans import Span

RULE = Rule(
    "tensor-subclass-in-compile",
    """\
An instance of a `torch.Tensor` subclass that Dynamo mishandles reaches compiled code.

Dynamo compares and hashes the class of each tensor. A metaclass whose `__eq__` reads an attribute of the other class
without testing its kind, or that has `__eq__` but no `__hash__`, crashes it with an `InternalTorchDynamoError`. A
method that overrides one of `Tensor` and changes what `super()` gives is applied twice. A `__torch_dispatch__` wrapper
without `__tensor_flatten__` breaks the graph. Other subclasses are fine, and so are these until an instance gets there.

The finding is on the method to change, and the related locations show how the instance arrives.

## Bad

```python
import torch


class Named(type(torch.Tensor)):
    def __eq__(cls, other):
        return cls.axes == other.axes

    __hash__ = type.__hash__


class Image(torch.Tensor, metaclass=Named):
    axes = ("height", "width")


brighten = torch.compile(lambda image: image * 2, backend="eager")
brighten(torch.ones(2, 2).as_subclass(Image))
```

## Good

```python
import torch


class Named(type(torch.Tensor)):
    def __eq__(cls, other):
        if not isinstance(other, Named):
            return NotImplemented
        return cls.axes == other.axes

    __hash__ = type.__hash__


class Image(torch.Tensor, metaclass=Named):
    axes = ("height", "width")


brighten = torch.compile(lambda image: image * 2, backend="eager")
brighten(torch.ones(2, 2).as_subclass(Image))
```
""",
)

_OF_EVERY_CLASS = frozenset(dir(type))


class _Checked(set[tuple[Class, CompileMode]]):
    pass


@watch(RULE, on_enter, traced="torch")
def _check_parameters(scene: Scene, function: Function) -> None:
    if compiling(scene):
        _check_all(scene, list(scene.frame.variables.values()))
        if function.owner is not None and scene.array_library(function.owner) == "torch":
            _check_override(scene, function)


@watch(RULE, on_operation, traced="torch")
def _check_operands(scene: Scene, arguments: Arguments) -> None:
    if compiling(scene):
        _check_all(scene, arguments.values)


def _check_all(scene: Scene, values: list[Value], depth: int = 2) -> None:
    for value in (with_subclass(scene, leaf) for each in values for leaf in leaves(each)):
        if isinstance(value, Array) and value.cls is not None and value.library == "torch":
            _check(scene, value.cls)
        elif isinstance(value, Tuple | List) and depth:
            _check_all(scene, [element_of(item) for item in value.items], depth - 1)
        elif isinstance(value, Dict) and depth:
            _check_all(scene, list(value.entries.known.values()), depth - 1)


def _check(scene: Scene, cls: Class) -> None:
    mode = compiling(scene)
    if mode is None or (cls, mode) in scene.state(_Checked):
        return
    scene.state(_Checked).add((cls, mode))
    if (metaclass := scene.metaclass(cls)) is not None:
        _check_metaclass(scene, cls, metaclass)
    if (found := _method(scene, cls, "__torch_dispatch__")) and not scene.member(cls, "__tensor_flatten__"):
        what = f"`{cls.name}`, which has `__torch_dispatch__` but no `__tensor_flatten__`,"
        cure = "add `__tensor_flatten__` and `__tensor_unflatten__`"
        if UNKNOWN_BASE not in scene.ancestry(cls).external:
            report_compiled(
                scene, scene.hazard(**break_wording(scene, mode, what), help=cure, at=_header(scene, *found))
            )
    elif (found := _method(scene, cls, "__torch_function__")) and not Since.SUBCLASSES_ARE_TRACED.holds(scene):
        what = f"before torch 2.8, the `__torch_function__` of `{cls.name}`"
        cure = "upgrade torch, or pass a plain tensor: `x.as_subclass(torch.Tensor)`"
        report_compiled(scene, scene.hazard(**break_wording(scene, mode, what), help=cure, at=_header(scene, *found)))


def _check_metaclass(scene: Scene, cls: Class, metaclass: Class) -> None:
    if (found := _method(scene, metaclass, "__eq__")) is None:
        return
    owner, node = found
    order = scene.ancestry(metaclass).classes
    # Defining `__eq__` drops an inherited `__hash__`.
    hashes = [scene.own_member(each, "__hash__") for each in order[: order.index(owner) + 1]]
    if not any(each is not None and not is_none(each) for each in hashes):
        flaw, cure = (
            "has `__eq__` but no `__hash__`",
            "add `__hash__ = type.__hash__`, or one that agrees with `__eq__`",
        )
    elif (read := _unguarded_read(node)) is not None:
        flaw = f"reads `{ast.unparse(read)}` in `__eq__` whichever class it is compared with"
        cure = f"begin with `if not isinstance({ast.unparse(read.value)}, {owner.name}): return NotImplemented`"
    elif not Since.CLASSES_ARE_NOT_COMPARED_WITH_TYPE.holds(scene) and _calls_mro(scene, metaclass, node):
        flaw = "calls `mro()` of any class that it is compared with, which fails for `type` before torch 2.1"
        cure = "read `__mro__`, or upgrade torch or the package that the class comes from"
    else:
        return
    message = f"the metaclass of `{cls.name}` {flaw}, so Dynamo crashes on an instance (`InternalTorchDynamoError`)"
    report_compiled(scene, scene.hazard(message, cure, at=_header(scene, owner, node)))


def _calls_mro(scene: Scene, metaclass: Class, node: FunctionNode, depth: int = 1) -> bool:
    """On the other operand, by itself or in a method that it passes that to."""
    names = [each.arg for each in node.args.posonlyargs + node.args.args]
    for each in ast.walk(node) if len(names) == 2 else ():
        match each:
            case ast.Call(ast.Attribute(ast.Name(used), "mro"), []) if used == names[1]:
                return True
            case ast.Call(ast.Attribute(ast.Name(used), name), [ast.Name(passed)]) if [used, passed] == names and depth:
                if (found := _method(scene, metaclass, name)) and _calls_mro(scene, metaclass, found[1], depth - 1):
                    return True
    return False


def _unguarded_read(node: FunctionNode) -> ast.Attribute | None:
    """The first attribute of the other operand that a plain class lacks, unless a test of its kind comes before."""
    parameters = node.args.posonlyargs + node.args.args
    if len(parameters) != 2 or any(isinstance(each, ast.Try | ast.Match) for each in ast.walk(node)):
        return None
    other = parameters[1].arg
    uses = [(parent, child) for parent in ast.walk(node) for child in ast.iter_child_nodes(parent)]
    named = [(child, parent) for parent, child in uses if isinstance(child, ast.Name) and child.id == other]
    for _, parent in sorted(named, key=lambda pair: (pair[0].lineno, pair[0].col_offset)):
        match parent:
            case ast.Attribute(attr=name) if name not in _OF_EVERY_CLASS:
                is_guarded = any(isinstance(each, ast.IfExp) and parent in ast.walk(each) for each in ast.walk(node))
                return None if is_guarded else parent
            case ast.Call(ast.Name("isinstance"), [_, ast.Name("type")]) | ast.Compare(ops=[ast.Is() | ast.IsNot()]):
                continue  # true of any class, or only a shortcut
            case _ if any(parent in ast.walk(test) for test in _tests(node)):
                return None
    return None


def _tests(node: FunctionNode) -> list[ast.expr]:
    """The expressions that may keep what follows them from running."""
    tests = [each.test for each in ast.walk(node) if isinstance(each, ast.If | ast.Assert)]
    return tests + [value for each in ast.walk(node) if isinstance(each, ast.BoolOp) for value in each.values[:-1]]


def _check_override(scene: Scene, method: Function) -> None:
    """Dynamo traces the override, records `super()`'s call as the same method, and so runs the override again."""
    node, name = method.node, method.name
    if method.owner is None or isinstance(node, ast.Lambda) or f"torch.Tensor.{name}" not in OPERATIONS:
        return
    passed_on = {each.value for each in ast.walk(node) if isinstance(each, ast.Return)}
    for each in ast.walk(node):
        if isinstance(each, ast.Call) and ast.unparse(each.func) == f"super().{name}" and each not in passed_on:
            message = f"compiled code applies this override of `Tensor.{name}` twice, and gives a wrong result"
            cure = "give the method another name, or override it in `__torch_function__`"
            report_compiled(scene, scene.hazard(message, cure, at=_header(scene, method.owner, node)))


def _method(scene: Scene, cls: Class, name: str) -> tuple[Class, FunctionNode] | None:
    for each in scene.ancestry(cls).classes:
        for node in flattened(each.node.body):
            if isinstance(node, FunctionNode) and node.name == name:
                return each, node
    return None


def _header(scene: Scene, owner: Class, node: FunctionNode) -> Span:
    """Of the method, or the compile site if the method is not the project's to change."""
    return scene.regions[0].site.span if owner.outer.is_installed else owner.outer.source.name_span(node)
