"""`torch.cond`, whose branches are compiled whole, even in eager code."""

from __future__ import annotations

from shapelsp.infer.operations.context import Call
from shapelsp.infer.operations.registry import Hook, site
from shapelsp.infer.values import Value, number_kind
from shapelsp.libraries.torch.compiler.modes import CompileMode, entering

on_cond: Hook[[list[Value], list[Value]]] = Hook()  # the branches, and what each gave


@site("torch.cond")
def cond(call: Call, pred: Value, true_fn: Value, false_fn: Value, operands: Value | None = None) -> Value:
    given = call.items(operands) if operands else ()
    if number_kind(pred):  # only one branch is run, as plain Python
        return call.invoke(true_fn if call.decide(call.truth(pred)) else false_fn, *given)
    with entering(call, call.name, CompileMode("compile", call.place, fullgraph=True)):
        results = [call.narrowed(call.invoke(branch, *given)) for branch in (true_fn, false_fn)]
    on_cond.fire(call, [true_fn, false_fn], results)
    return call.one_of(results)
