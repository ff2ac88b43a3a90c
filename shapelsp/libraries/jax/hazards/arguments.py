"""Static arguments of `jit` that do not exist or cannot be hashed, and dynamic ones that are no arrays."""

from __future__ import annotations

import ast
import difflib

from shapelsp.infer.operations.context import Call
from shapelsp.infer.python import classes
from shapelsp.infer.state.machine import Machine
from shapelsp.infer.values import (
    Arguments,
    Array,
    Const,
    Dict,
    Function,
    Instance,
    List,
    Tuple,
    Value,
    element_of,
    exact,
)
from shapelsp.libraries.jax import pytrees
from shapelsp.libraries.jax.hazards.events import BadStatic
from shapelsp.libraries.jax.hazards.evidence import argument_node, is_handled
from shapelsp.libraries.jax.staging import Jitted
from shapelsp.libraries.jax.traces import is_tracer
from shapelsp.libraries.jax.transformed import Transformed, on_transformed_call, on_wrap
from shapelsp.libraries.tracing.chain import report
from shapelsp.libraries.tracing.probing import is_probed
from shapelsp.libraries.tracing.wrappers import target_of
from shapelsp.shapes.shape import fixed_rank
from shapelsp.syntax import signatures


@on_wrap
def _wrapped(call: Call, jitted: Transformed) -> None:
    target = target_of(call.machine, jitted.function) if jitted.name == "jax.jit" else None
    if target is None or target.wrappers:
        return
    function, declared = target.function, target.function.node.args
    names = [parameter.arg for parameter in signatures.parameters(function.node)]
    for prefix in ("static", "donate"):
        for name in () if declared.kwarg else jitted.constants(call, f"{prefix}_argnames") or ():
            if isinstance(name, str) and name not in names:
                nearest = difflib.get_close_matches(name, names, 1, 0.4)
                message = f"`{prefix}_argnames` names `{name}`, which is not a parameter of `{function.name}`"
                report(call, BadStatic, message, f"did you mean `{nearest[0]}`?" if nearest else None)
        for at in () if declared.vararg else jitted.constants(call, f"{prefix}_argnums") or ():
            if isinstance(at, int) and target.name_of(at) is None:
                count = len(target.positional)
                message = f"`{prefix}_argnums` has {at}, but `{function.name}` takes {count} by position"
                report(call, BadStatic, message, "positions count from 0")


@on_transformed_call
def _called(call: Call, jitted: Transformed, arguments: Arguments) -> None:
    m = call.machine
    if not isinstance(jitted, Jitted) or jitted.filtered or is_probed(m, jitted) or is_handled(call):
        return
    static, positional = jitted.selected(call, "static"), exact(arguments.positional)
    if static is None or positional is None:
        return
    target = target_of(m, jitted.function)
    given: list[tuple[int | str, Value]] = [*enumerate(positional), *arguments.named.items()]
    for key, value in given:
        name = f"`{parameter}`" if target and (parameter := target.name_of(key)) else f"argument {key}"
        node = argument_node(call, value)
        if key in static and (kind := _unhashable(m, value, node)):
            cure = (
                "make the argument dynamic"
                if "array" in kind or "tracer" in kind
                else "pass a tuple or a frozen dataclass"
            )
            report(
                call,
                BadStatic,
                f"{name} is static, but {kind} cannot be hashed, so this raises `ValueError`",
                cure,
                at=node,
                of_arguments=True,
            )
        elif key not in static and (kind := _not_traceable(m, value)):
            message = f"`{jitted.opening.name}` cannot trace {kind}, so passing one as {name} raises `TypeError`"
            cure = "list it in `static_argnames`, or use `eqx.filter_jit`"
            report(call, BadStatic, message, cure, at=node, of_arguments=True)


def _unhashable(m: Machine, value: Value, node: ast.expr | None) -> str | None:
    """A list or dict that is known only from an annotation may be any sequence or mapping."""
    value = m.narrow(value)
    if isinstance(node, ast.Set | ast.SetComp):
        return "a set"
    if isinstance(value, List) and (isinstance(node, ast.List | ast.ListComp) or (value.items and exact(value.items))):
        return "a list" if not isinstance(node, ast.Call) or ast.unparse(node.func) in ("list", "sorted") else None
    if isinstance(value, Dict) and (isinstance(node, ast.Dict | ast.DictComp) or value.entries.known):
        return "a dict"
    if is_tracer(value) and (isinstance(value, Array) or getattr(value, "name", None)):
        return "a tracer"
    if isinstance(value, Array) and (value.library == "jax" or (value.library == "numpy" and fixed_rank(value.shape))):
        return "an array"  # NumPy's scalars can be hashed
    if isinstance(value, Tuple):
        return next(filter(None, (_unhashable(m, item, None) for item in exact(value.items) or ())), None)
    return (
        f"a `{value.cls.name}`, which is not frozen," if isinstance(value, Instance) and _is_mutable(m, value) else None
    )


def _is_mutable(m: Machine, instance: Instance) -> bool:
    cls = instance.cls
    plain = [ast.unparse(each) for each in cls.node.decorator_list] in (["dataclass"], ["dataclasses.dataclass"])
    return (
        plain
        and bool(classes.own_trait(m, cls, "record"))
        and classes.own_member(m, cls, "__hash__") is None
        and (pytrees.layout_of(m, cls) is None)
    )


def _not_traceable(m: Machine, value: Value) -> str | None:
    value = m.narrow(value)
    if isinstance(value, Const) and isinstance(value.value, str):
        return "a string"
    if isinstance(value, Function):
        return "a function"
    children = None if isinstance(value, Instance) else pytrees.children_of(m, value)
    leaves = [each for child in (children or {}).values() if isinstance(each := element_of(child), Const)]
    return next(filter(None, (_not_traceable(m, leaf) for leaf in leaves)), None)
