"""`torch.cond`, whose branches are compiled whole, even in eager code."""

from __future__ import annotations

import ast

from shapelsp.infer.operations.context import Call
from shapelsp.infer.operations.registry import op
from shapelsp.infer.state.joins import one_of
from shapelsp.infer.values import Array, Function, Tuple, Value, number_kind
from shapelsp.libraries.torch.compiler.events import ControlMisuse
from shapelsp.libraries.torch.compiler.regions import Mode, entering
from shapelsp.libraries.tracing.chain import report
from shapelsp.syntax import signatures

_VIEWS = frozenset("view view_as t transpose permute squeeze unsqueeze expand expand_as detach".split())


@op("torch.cond")
def cond(call: Call, pred: Value, true_fn: Value, false_fn: Value, operands: Value | None = None) -> Value:
    given = call.items(operands) if operands else ()
    if number_kind(pred):  # only one branch is run, as plain Python
        return call.invoke(true_fn if call.decide(call.truth(pred)) else false_fn, *given)
    with entering(call.machine, call.name, Mode("compile", call.place, fullgraph=True)):
        results = [call.machine.narrow(call.invoke(branch, *given)) for branch in (true_fn, false_fn)]
    for branch in (true_fn, false_fn):
        if isinstance(branch, Function) and (name := _returned_input(branch)) is not None:
            message = f"the branch `{branch.name}` returns its input `{name}` or a view of it, which `cond` refuses"
            report(call, ControlMisuse, message, "return a copy, with `.clone()`")
    for yes, no in zip(*(each.items if isinstance(each, Tuple) else (each,) for each in results)):
        if isinstance(yes, Array) and isinstance(no, Array) and yes.dtype.outside(no.dtype):
            message = f"the branches of `cond` must give one dtype, not {yes.dtype} and {no.dtype}"
            report(call, ControlMisuse, message, "convert one of them with `.to(dtype)`")
    return one_of(call.machine, results)


def _returned_input(branch: Function) -> str | None:
    node = branch.node
    rebound = {each.id for each in ast.walk(node) if isinstance(each, ast.Name) and isinstance(each.ctx, ast.Store)}
    inputs = {parameter.arg for parameter in signatures.parameters(node)} - rebound
    returned = node.body if isinstance(node, ast.Lambda) else getattr(node.body[-1], "value", None)
    for each in returned.elts if isinstance(returned, ast.Tuple) else [returned]:
        while isinstance(each, ast.Call) and isinstance(each.func, ast.Attribute) and each.func.attr in _VIEWS:
            each = each.func.value
        if isinstance(each, ast.Name) and each.id in inputs:
            return each.id
    return None
