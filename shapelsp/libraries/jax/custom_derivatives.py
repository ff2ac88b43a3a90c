"""`custom_jvp` and `custom_vjp`. The function gives the shapes; its rules are checked where it is differentiated."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from shapelsp.infer.operations.context import Call
from shapelsp.infer.operations.registry import op
from shapelsp.infer.values import (
    Arguments,
    External,
    Function,
    Partial,
    Tuple,
    Unknown,
    Value,
    element_of,
    exact,
    key_of,
)
from shapelsp.libraries.jax.derivatives import require_shapes
from shapelsp.libraries.jax.traces import TraceMode, open_traces, tracers
from shapelsp.libraries.tracing.wrappers import Wrapper
from shapelsp.shapes.causes import Why


class _CustomDerivative(Wrapper):
    def __init__(self, name: str, function: Value, fixed: Value | None) -> None:
        super().__init__(function)
        self.name, self.fixed = name, fixed  # the positions of the arguments that are not differentiated

    def call(self, call: Call, arguments: Arguments) -> Value:
        if any(trace.opening.mode is TraceMode.DIFFERENTIATED for trace in open_traces(call)):
            for forward, rule in self._rules(call):
                if not (forward and self._check_cotangents(call, forward, rule, arguments)):
                    _trace_rule(call, rule, traced=1 if forward else 2)
        return call.invoke_with(self.function, arguments)

    def _check_cotangents(self, call: Call, forward: Value, backward: Function, arguments: Arguments) -> bool:
        """Whether the rules could be run on these very arguments."""
        given = exact(arguments.positional)
        fixed = [key_of(element_of(each)) for each in call.items(self.fixed)] if self.fixed else []
        if self.name != "jax.custom_vjp" or given is None or arguments.named or ... in fixed:
            return False
        pair = call.narrowed(call.invoke(forward, *given))
        if not isinstance(pair, Tuple) or len(pair.items) != 2:
            return False
        output, saved = map(element_of, pair.items)
        leading = [each for at, each in enumerate(given) if at in fixed]
        cotangents = call.narrowed(
            call.invoke(backward, *leading, saved, tracers(call.named(self.name, "jax"), output))
        )
        primals = Tuple(tuple(each for at, each in enumerate(given) if at not in fixed))
        has_defaults = isinstance(self.function, Function) and self.function.node.args.defaults

        def check(call: Call) -> None:
            if len(call.items(cotangents)) != len(primals.items):
                call.fail(f"`{backward.name}` must give {len(primals.items)} cotangents, one for each argument")
            require_shapes(call, primals, cotangents, f"a cotangent from `{backward.name}`")

        if isinstance(cotangents, Tuple) and exact(cotangents.items) is not None and not has_defaults:
            call.apply(self.name, check, Arguments())
        return True

    def attribute(self, call: Call, name: str) -> Value | None:
        return External("functools.update_wrapper") if name.startswith("def") else None  # it gives its argument back

    def _rules(self, call: Call) -> Iterator[tuple[Value | None, Function]]:
        """What the function's own module gives to `defvjp`, or with None before it to `defjvp`."""
        if not isinstance(function := self.function, Function) or function.closure is not None:
            return
        module = function.namespace
        forward: Value | None
        for statement in module.body:
            match statement:
                case ast.Expr(ast.Call(ast.Attribute(ast.Name(owner), "defvjp"), [first, ast.Name(name)])):
                    forward, rule = (
                        call.global_in(module, getattr(first, "id", "")) or call.unknown(),
                        call.global_in(module, name),
                    )
                case ast.Expr(ast.Call(ast.Attribute(ast.Name(owner), "defjvp"), [ast.Name(name)])):
                    forward, rule = None, call.global_in(module, name)
                case ast.FunctionDef(decorator_list=[ast.Attribute(ast.Name(owner), "defjvp")]):
                    forward, rule = None, Function(statement, module)
                case _:
                    continue
            if owner == function.name and isinstance(rule, Function):
                yield forward, rule


def _trace_rule(call: Call, rule: Function, *, traced: int) -> None:
    """For its hazards. The primals, tangents and cotangent come last, and what is before them may be anything."""
    count = len(rule.node.args.posonlyargs + rule.node.args.args)
    cause = Why.ARGUMENTS("an argument of a derivative's rule")
    with call.without_faults():
        call.invoke(rule, *(Unknown(cause, traced=at >= count - traced) for at in range(count)))


@op("jax.{custom_jvp,custom_vjp}", "equinox.{filter_custom_jvp,filter_custom_vjp}", "flax.nnx.custom_vjp")
def custom_derivative(call: Call, arguments: Arguments) -> Value:
    if not arguments.positional:
        return Partial(External(call.name), (), arguments.named)
    function, *others = map(element_of, arguments.positional)
    fixed = next(iter(others), None) or arguments.named.get("nondiff_argnums")
    return _CustomDerivative(call.name, function, call.unknown() if "nondiff_argnames" in arguments.named else fixed)
