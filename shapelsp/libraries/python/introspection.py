"""`inspect.signature`, as decorators use it to reach arguments by name."""

from __future__ import annotations

from shapelsp.infer.operations.coercion import NotUnderstood
from shapelsp.infer.operations.context import Call
from shapelsp.infer.operations.registry import op
from shapelsp.infer.values import Arguments, Dict, External, Function, Native, Partial, Tuple, Value, exact


class _Signature(Native):
    def __init__(self, function: Function) -> None:
        self.function = function

    def attribute(self, call: Call, name: str) -> Value | None:
        return Partial(External("inspect.Signature.bind"), (self,)) if name in ("bind", "bind_partial") else None


class _Bound(Native):
    """All the arguments stand as keywords, which binds them to the same parameters."""

    family = "inspect.BoundArguments"

    def __init__(self, arguments: Dict) -> None:
        self.arguments = arguments

    def attribute(self, call: Call, name: str) -> Value | None:
        return {"arguments": self.arguments, "kwargs": self.arguments, "args": Tuple(())}.get(name)


@op("inspect.signature")
def signature(call: Call, callable: Value) -> Value:
    declared = callable.node.args if isinstance(callable, Function) else None
    if not isinstance(callable, Function) or not declared or declared.vararg or declared.kwarg or declared.posonlyargs:
        raise NotUnderstood
    return _Signature(callable)


@op("inspect.Signature.bind")
def bind(call: Call, arguments: Arguments) -> Value:
    owner, *given = exact(arguments.positional) or [None]
    if not isinstance(owner, _Signature) or arguments.open_named:
        raise NotUnderstood
    names = [parameter.arg for parameter in owner.function.node.args.args]
    return _Bound(Dict({name: value for name, value in (*zip(names, given), *arguments.named.items()) if value}))


@op("inspect.BoundArguments.apply_defaults")
def apply_defaults(call: Call, self: Value) -> None:
    """The call that follows fills them in anyway."""
