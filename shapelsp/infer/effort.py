"""How much work code without shape annotations is worth, judged by what the names in it resolve to.

A function that is worth none is not run by itself. It is still entered from its callers.
"""

from __future__ import annotations

import ast
import re
from enum import Flag, auto
from functools import cache, partial
from typing import NamedTuple

from shapelsp.infer import sites
from shapelsp.infer.operations.registry import PACKAGES
from shapelsp.infer.python import classes, functions, resolution, unannotated
from shapelsp.infer.state import budgets
from shapelsp.infer.state.machine import Machine
from shapelsp.infer.values import (
    Array,
    Class,
    Const,
    Descriptor,
    External,
    Function,
    Instance,
    Int,
    Module,
    Native,
    Partial,
    Tuple,
    Value,
)
from shapelsp.infer.values.frames import Frame
from shapelsp.infer.values.hints import Hint, has_shape
from shapelsp.infer.values.namespaces import Namespace
from shapelsp.syntax import signatures
from shapelsp.syntax.entries import FunctionNode
from shapelsp.syntax.uses import Uses, uses_of

# These are matched against the dotted name of something in a known library, or against `.method`.
_COMPILES = re.compile(
    r"[._](compile|p?jit|[vp]map|shard_map)$|\.jit\.(script|trace)|\w\.(\w*(and|filter)_)?grad$|\w\.\w*(export|eval_shape|scan)$"
)
_COMPILING_KEYWORDS = frozenset(
    "dynamo_backend dynamo_plugin torch_compile torch_compile_backend torch_compile_mode".split()
)
_OTHER_TRACING = re.compile(r"torch\.(cond|_dynamo|compiler)\b|import_hook|beartype\.claw")
_MAKES_ARRAYS = re.compile(
    r"(zeros|ones|randn?|randint|arange|tensor|array|full|empty|linspace|eye|normal|uniform|loadtxt)$"
)
_GIVES_A_RANK = re.compile(r"(view|reshape|repeat)$|einsum|rearrange|\.nn\b")
_LOADS_DATA = re.compile(r"^torch\.utils\.data\.DataLoader$|^torchvision\.datasets\.[A-Z]|^lightning\.Trainer$")
_TRAINS = re.compile(r"^torch\.optim\.[A-Z]")
_HELPER_DEPTH = 3
_SWITCHES = re.compile(r"(jaxtyping|beartype|typeguard|torch\.compiler|torch\._dynamo)\b")


class _Reach(Flag):
    OWN_ARRAYS = auto()  # something that makes one, or a loss
    ARRAYS = auto()  # the same, by itself or one call deep: nearly any tool makes one further down
    OPTIONS = auto()  # a parser of the command line
    DATA = auto()  # a loader, a data set or a trainer
    TRAINING = auto()  # an optimizer


class _Mentions(NamedTuple):
    uses: Uses
    values: list[Value]
    operations: list[str]
    callees: list[Value]  # what is called, and any of the project's functions, which may be handed to a caller


def budget_for_module(m: Machine, module: Namespace) -> budgets.Budget:
    own = [each for statement in module.body for each in getattr(statement, "decorator_list", [statement])]
    mentions = _mentions(m, module, uses_of(own, binds=False))
    is_main = ("__name__",) in mentions.uses.outer and "__main__" in mentions.uses.strings
    reach = _reach(m, mentions, 0)
    if is_main or reach & (_Reach.OPTIONS | _Reach.TRAINING):
        reach = _reach(m, mentions, _HELPER_DEPTH)
    if _is_script(reach) or (is_main and _Reach.ARRAYS in reach):
        return budgets.SCRIPT
    return budgets.COMPILING if any(sites.declared(m, module)) else _budget(m, mentions)


def can_wait(m: Machine, statement: ast.stmt) -> bool:
    """Whether a statement of a module's body only defines a name, which is then worked out if someone asks for it.

    So it is with the tables and the registering decorators of a collection of models.
    """
    module = m.frame.namespace
    if m.meter.budget is not budgets.WITHOUT_ARRAYS or module.uses_jaxtyping:
        return False
    match statement:
        case ast.FunctionDef(name, decorator_list=[_, *_] as parts):
            pass
        case ast.Assign([ast.Name(name)], ast.Call() | ast.Dict() as value):
            parts = [value]
        case _:
            return False
    uses = uses_of(parts, binds=False)
    if len(module.bindings[name]) > 1 or name in module.mutated or uses.methods:
        return False
    return all(_is_inert(m, value) for value in _mentions(m, module, uses).values)


def _is_inert(m: Machine, value: Value) -> bool:
    if isinstance(value, Function):
        home = value.namespace
        return not home.uses_jaxtyping and m.program.remember(m, (home, "inert"), home, partial(_is_plain, home), False)
    return isinstance(value, Const | Int | Tuple) or (isinstance(value, External) and value.name == "builtins.dict")


def _is_plain(module: Namespace, m: Machine) -> bool:
    mentions = _mentions(m, module, uses_of(module.body, binds=True), libraries_only=True)
    return not _names(mentions, _SWITCHES) and not may_start_regions(m, module)


def budget_for_function(m: Machine, function: Function) -> budgets.Budget | None:
    """None if it has no source of shapes: no operation, and nothing from a file that uses jaxtyping."""
    mentions = _mentions_of(m, function)
    budget = _budget(m, mentions)
    is_closed = function.owner is None and _needs_no_argument(function)
    reach = _reach(m, mentions, _HELPER_DEPTH if is_closed else 0)
    if function.owner is None and (_is_script(reach) if is_closed else _Reach.DATA in reach):
        return budgets.SCRIPT
    if budget is budgets.WITHOUT_ARRAYS and (_Reach.DATA in reach or (is_closed and _Reach.ARRAYS in reach)):
        return budgets.WITH_ARRAYS
    return budget if budget is not budgets.WITHOUT_ARRAYS or _has_source(m, function, mentions) else None


def _is_script(reach: _Reach) -> bool:
    return bool(reach & (_Reach.DATA | _Reach.TRAINING)) or _Reach.OPTIONS | _Reach.ARRAYS in reach


def _needs_no_argument(function: Function) -> bool:
    defaults = signatures.default_nodes(function.node)
    return all(parameter.arg in defaults for parameter in signatures.parameters(function.node))


def _reach(m: Machine, mentions: _Mentions, depth: int) -> _Reach:
    """What the code calls, by itself or through the project's functions, so many calls deep."""
    found = _Reach(0)
    for called in mentions.callees:
        callee = _code_of(called) if depth and isinstance(called, Class) else called
        if isinstance(callee, External):
            found |= _reach_of_library(callee.name)
        elif depth and isinstance(callee, Function) and m.program.is_first_party(callee.namespace.source.path):
            compute = partial(_reach_of_function, callee, depth - 1)
            found |= m.program.remember(m, (callee.node, "reach", depth), callee.namespace, compute, _Reach(0))
    return found


def _reach_of_function(function: Function, depth: int, m: Machine) -> _Reach:
    """What a caller gains by it."""
    own = _reach(m, _mentions_of(m, function, libraries_only=not depth), depth)
    return own & ~(_Reach.OWN_ARRAYS if _Reach.OWN_ARRAYS in own else _Reach.ARRAYS)


@cache
def _reach_of_library(name: str) -> _Reach:
    if _LOADS_DATA.search(name):
        return _Reach.DATA
    if name == "argparse.ArgumentParser":
        return _Reach.OPTIONS
    if _TRAINS.search(name):
        return _Reach.TRAINING
    makes_one = name.partition(".")[0] in PACKAGES and (_MAKES_ARRAYS.search(name) or name.endswith("Loss"))
    return _Reach.OWN_ARRAYS | _Reach.ARRAYS if makes_one else _Reach(0)


def may_start_regions(m: Machine, module: Namespace) -> bool:
    """Whether it names a compiler or JAX, or uses something from a module that does, which may be a wrapper."""
    if _names_a_tracer(m, module) or any(sites.declared(m, module)):
        return True
    uses = uses_of(module.body, binds=False)
    is_starred = "*" in module.bindings
    imported = uses._replace(outer=[chain for chain in uses.outer if chain[0] in uses.imports or is_starred])
    mentions = _mentions(m, module, imported)
    homes = (each.namespace.module for value in mentions.values if (each := _definition(value)))
    return (
        _names_tracing(mentions)
        or any(isinstance(value, Native | Partial) for value in mentions.values)
        or any(_names_a_tracer(m, home) for home in dict.fromkeys(homes))
    )


def _definition(value: Value) -> Function | Class | None:
    return value.cls if isinstance(value, Instance) else value if isinstance(value, Function | Class) else None


def _names_a_tracer(m: Machine, module: Namespace) -> bool:
    def compute(inner: Machine) -> bool:
        return _names_tracing(_mentions(inner, module, uses_of(module.body, binds=True), libraries_only=True))

    return m.program.remember(m, (module, "traces"), module, compute, True)


def _names_tracing(mentions: _Mentions) -> bool:
    """Nearly anything in JAX may run a function, or rebuild a pytree, from another file."""
    is_jax = any(PACKAGES.get(name.partition(".")[0]) == "jax" for name in mentions.operations)
    return (
        is_jax
        or not _COMPILING_KEYWORDS.isdisjoint(mentions.uses.keywords)
        or _names(mentions, _COMPILES)
        or _names(mentions, _OTHER_TRACING)
    )


def _budget(m: Machine, mentions: _Mentions) -> budgets.Budget:
    helpers = (value for value in mentions.callees if isinstance(value, Function | Class))
    asks = not _COMPILING_KEYWORDS.isdisjoint(mentions.uses.keywords)
    if asks or _names(mentions, _COMPILES) or any(_is_compiling_helper(m, each) for each in helpers):
        return budgets.COMPILING
    return budgets.WITH_ARRAYS if _names(mentions, _MAKES_ARRAYS) else budgets.WITHOUT_ARRAYS


def _is_compiling_helper(m: Machine, helper: Function | Class) -> bool:
    """Whether it compiles something that it is passed, as a project's `maybe_compile(model)` or trainer class does."""
    if (function := _code_of(helper)) is None:
        return False
    node, module = function.node, function.namespace
    parameters = {parameter.arg for parameter in signatures.parameters(node)}

    def compute(inner: Machine) -> bool:
        mentions = _mentions_of(inner, function, libraries_only=True) if parameters else None
        if mentions is None or not _names(mentions, _COMPILES):
            return False
        if "torch" in module.imports and not {".compile", "torch.compile"}.isdisjoint(mentions.operations):
            return True  # what it compiles is often a part of its parameter
        calls = (each for each in ast.walk(node) if isinstance(each, ast.Call))
        return isinstance(helper, Function) and any(
            _names(_mentions(inner, module, uses_of([call.func], binds=False)), _COMPILES)
            for call in calls
            if any(getattr(first, "id", None) in parameters for first in call.args[:1])
        )

    return m.program.remember(m, (node, "compiles"), module, compute, False)


def _code_of(callee: Function | Class) -> Function | None:
    """For a class, its own constructor."""
    if isinstance(callee, Function):
        return Function(callee.node, callee.namespace.module)
    nodes = (each.statement for each in callee.namespace.bindings.get("__init__", ()))
    return Function(node, callee.namespace.module) if isinstance(node := next(nodes, None), FunctionNode) else None


def _mentions_of(m: Machine, function: Function, *, libraries_only: bool = False) -> _Mentions:
    return _mentions(m, function.namespace, uses_of([function.node], binds=True), libraries_only)


def _mentions(m: Machine, module: Namespace, uses: Uses, libraries_only: bool = False) -> _Mentions:
    values: list[Value] = []
    callees: list[Value] = []
    names = [f".{method}" for method in uses.methods]
    with m.running(Frame(module)):
        for chain in uses.outer:
            root, *attributes = chain
            own = uses.imports.get(root)
            if libraries_only and not (
                resolution.is_of_library(*own) if own else resolution.is_library_name(module, root)
            ):
                continue
            if own:
                value: Value | None = resolution.imported(m, *own)
            else:
                value = resolution.member(m, module, root)
            while attributes and isinstance(value, Module | External):
                value = resolution.attribute(m, value, attributes.pop(0))
            values += filter(None, [value])
            if isinstance(value, Function) or (value and not attributes and chain in uses.called):
                callees.append(value)
            if isinstance(value, External) and value.name.partition(".")[0] in PACKAGES:
                names.append(value.name)
            names += (f".{method}" for method in attributes[-1:])
    return _Mentions(uses, values, names, callees)


def _names(mentions: _Mentions, pattern: re.Pattern[str]) -> bool:
    return any(map(pattern.search, mentions.operations))


def _has_source(m: Machine, function: Function, mentions: _Mentions) -> bool:
    attributes = mentions.uses.attributes
    if function.namespace.uses_jax or _names(mentions, _GIVES_A_RANK) or _names(mentions, _SWITCHES):
        return True
    if "torch" in function.namespace.imports and any(map(unannotated.is_tensor_method, mentions.uses.methods)):
        return True
    if mentions.uses.names_axes:
        return True
    if any(text.lower().startswith("jaxtyping") for text in mentions.uses.strings):  # a variable, or what is patched
        return True
    if function.owner is not None and _has_shapes(m, function.owner, attributes):
        return True
    return any(_is_source(m, value, attributes) for value in mentions.values)


def _is_source(m: Machine, value: Value, attributes: set[str]) -> bool:
    if isinstance(value, Function):
        return _gives_shapes(m, value)
    if isinstance(value, Class | Instance):
        return _has_shapes(m, value if isinstance(value, Class) else value.cls, {*attributes, "forward", "__call__"})
    return isinstance(value, Array | Module | Native | Partial) or (isinstance(value, Hint) and has_shape(value))


def _gives_shapes(m: Machine, function: Function) -> bool:
    module = function.namespace
    if module.uses_jax or not isinstance(function.node, FunctionNode):
        return True
    if not module.uses_jaxtyping:
        return False
    if functions.signature(m, function).has_shapes:
        return True
    mentions = _mentions_of(m, function, libraries_only=True)
    return _names(mentions, _MAKES_ARRAYS) or _names(mentions, _COMPILES)


def _has_shapes(m: Machine, cls: Class, attributes: set[str]) -> bool:
    """Whether one of these attributes may be an array, a layer or a method with shapes."""
    for each in classes.ancestry(m, cls).classes:
        module = each.outer.module
        if module.uses_jax:
            return True
        if module.uses_layers and any(change.attribute in attributes for _, change in each.changes):
            return True
        for name in sorted(attributes & each.namespace.bindings.keys()) if module.uses_jaxtyping else ():
            member = classes.own_member(m, each, name)
            function = member.function if isinstance(member, Descriptor) else member
            if not isinstance(function, Function) or _gives_shapes(m, function):
                return True
        if module.uses_jaxtyping:
            fields = classes.fields(m, each)
            if any(has_shape(fields[name].hint) for name in attributes & fields.keys()):
                return True
    return False
