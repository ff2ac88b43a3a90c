"""Functions of which only the overloads are known, as in a stub."""

from __future__ import annotations

from shapelsp.infer.operations.context import Call
from shapelsp.infer.python import conformance, functions
from shapelsp.infer.python.axis_scopes import AxisScope
from shapelsp.infer.values import Arguments, Function, Native, Value
from shapelsp.syntax import signatures


class Overloads(Native):
    binds = True

    def __init__(self, options: list[Function]) -> None:
        self.options = options

    def call(self, call: Call, arguments: Arguments) -> Value | None:
        """Only shapes and the number of arguments tell overloads apart here, so the result needs a single fit."""
        fitting = [option for option in self.options if _fits(call, option, arguments)]
        return call.invoke_with(fitting[0], arguments) if len(fitting) == 1 else None


def _fits(call: Call, function: Function, arguments: Arguments) -> bool:
    m, declared = call._machine, function.node.args
    names = [parameter.arg for parameter in declared.posonlyargs + declared.args]
    if len(arguments.positional) > len(names) and declared.vararg is None:
        return False
    given = {*names[: len(arguments.positional)], *arguments.named, *signatures.default_nodes(function.node)}
    if not given.issuperset(names):
        return False
    mark, check = m.trail.mark(), conformance.Check(m, AxisScope(), call.node)
    values = functions.bind(m, function, arguments, call.node)
    with m.ledger.silence():
        for name, hint in functions.signature(m, function).hints.items():
            check.conform(values[name], hint)
    m.trail.rewind(mark)
    return check.problem is None
