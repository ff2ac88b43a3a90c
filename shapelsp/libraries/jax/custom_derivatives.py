"""`custom_jvp` and `custom_vjp`. The function gives the shapes; its rules are run only for their tracing hazards."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from shapelsp.infer.operations.context import Call
from shapelsp.infer.operations.registry import op
from shapelsp.infer.values import Arguments, External, Function, Partial, Unknown, Value, element_of
from shapelsp.libraries.jax.traces import TraceMode, open_traces
from shapelsp.libraries.tracing.wrappers import Wrapper
from shapelsp.shapes.causes import Why


class _CustomDerivative(Wrapper):
    def call(self, call: Call, arguments: Arguments) -> Value:
        if any(trace.opening.mode is TraceMode.DIFFERENTIATED for trace in open_traces(call)):
            for method, rule in self._rules(call):
                # The primals, tangents and cotangent come last. What is before them may be any Python value.
                count = len(rule.node.args.posonlyargs + rule.node.args.args)
                first_traced = count - (2 if method == "defjvp" else 1)
                given = [
                    Unknown(Why.ARGUMENTS("an argument of a derivative's rule"), traced=at >= first_traced)
                    for at in range(count)
                ]
                with call.without_faults():
                    call.invoke(rule, *given)
        return call.invoke_with(self.function, arguments)

    def attribute(self, call: Call, name: str) -> Value | None:
        return External("functools.update_wrapper") if name.startswith("def") else None  # it gives its argument back

    def _rules(self, call: Call) -> Iterator[tuple[str, Function]]:
        """Those that the function's own module gives to `defjvp` or, as the backward pass, to `defvjp`."""
        if not isinstance(function := self.function, Function) or function.closure is not None:
            return
        module = function.namespace
        for statement in module.body:
            match statement:
                case ast.Expr(
                    ast.Call(ast.Attribute(ast.Name(owner), "defvjp" | "defjvp" as method), [*_, ast.Name(name)])
                ):
                    rule = call.global_in(module, name)
                case ast.FunctionDef(decorator_list=[ast.Attribute(ast.Name(owner), "defjvp" as method)]):
                    rule = Function(statement, module)
                case _:
                    continue
            if owner == function.name and isinstance(rule, Function):
                yield method, rule


@op("jax.{custom_jvp,custom_vjp}", "equinox.{filter_custom_jvp,filter_custom_vjp}", "flax.nnx.custom_vjp")
def custom_derivative(call: Call, arguments: Arguments) -> Value:
    if not arguments.positional:
        return Partial(External(call.name), ())
    return _CustomDerivative(element_of(arguments.positional[0]))
