"""`torch.func`, whose transforms give the shapes that JAX's do."""

from __future__ import annotations

from shapelsp.infer.operations.context import Call
from shapelsp.infer.operations.registry import alias, op
from shapelsp.infer.values import NONE, Arguments, Dict, Tuple, Unknown, Value, is_none
from shapelsp.libraries.jax import derivatives
from shapelsp.libraries.jax.batching import Mapped
from shapelsp.libraries.jax.transformed import wrap

alias("functorch", "torch.func")
alias("torch.functional", "torch")
op("torch.func.{grad,grad_and_value}")(derivatives.grad)
op("torch.func.{jacrev,jacfwd,hessian}")(derivatives.jacobian)
op("torch.func.jvp")(derivatives.jvp)
op("torch.func.{vjp,linearize}")(derivatives.vjp)


@op("torch.{vmap,func.vmap}")
def vmap(call: Call, arguments: Arguments) -> Value:
    return wrap(call, arguments, Mapped, "in_dims", "out_dims")


@op("torch.func.functional_call")
def functional_call(
    call: Call,
    module: Value,
    parameter_and_buffer_dicts: object,
    args: Value = NONE,
    kwargs: Value = NONE,
    **options: object,
) -> Value:
    """The parameters are taken to have the shapes of those that they stand in for."""
    if isinstance(args, Unknown) or not (is_none(kwargs) or isinstance(kwargs, Dict)):
        return call.unknown()
    known, rest = kwargs.entries if isinstance(kwargs, Dict) else ({}, None)
    positional = args.items if isinstance(args, Tuple) else () if is_none(args) else (args,)
    named = {str(name): value for name, value in known.items()}
    return call.invoke_with(module, Arguments(positional, named, rest is not None))
