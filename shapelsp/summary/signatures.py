"""Whether the user's own calls fit what they call. In checked code that is left to a type checker."""

from __future__ import annotations

from shapelsp.infer.operations.context import Call
from shapelsp.infer.values import Arguments, Class, Function, Value, exact
from shapelsp.summary.modules import LINEN, framework_of
from shapelsp.summary.request import BadRequest
from shapelsp.syntax import signatures

_RANDOM = ("key", "rngs")  # no shape depends on these, so an input need not be given


def require_fit(call: Call, callee: Value, arguments: Arguments) -> None:
    if arguments.open_named or exact(arguments.positional) is None:
        return
    if isinstance(callee, Function):
        declared = callee.node.args
        positional = [each.arg for each in declared.posonlyargs + declared.args]
        names = positional + [each.arg for each in declared.kwonlyargs]
        optional = {*signatures.default_nodes(callee.node), *_RANDOM * (callee.name in ("forward", "__call__"))}
        title, spare = callee.qualified_name.removesuffix(".__init__"), (declared.vararg, declared.kwarg)
    elif isinstance(callee, Class) and call.is_record(callee) and call.member(callee, "__init__") is None:
        fields = {name: field.spec for name, field in call.fields(callee).items() if field.spec.init}
        optional = {name for name, spec in fields.items() if spec.default or spec.factory}
        optional |= {"name", "parent"} if framework_of(call, callee) == LINEN else set()
        positional, names, title, spare = list(fields), [*fields, *optional], callee.name, (None, None)
    else:
        return
    given = {*positional[: len(arguments.positional)], *arguments.named}
    if len(arguments.positional) > len(positional) and not spare[0]:
        raise BadRequest(f"`{title}` is given too many arguments")
    if not spare[1] and (unknown := [name for name in arguments.named if name not in names]):
        raise BadRequest(f"`{title}` has no parameter `{unknown[0]}`")
    if twice := [name for name in positional[: len(arguments.positional)] if name in arguments.named]:
        raise BadRequest(f"`{title}` is given `{twice[0]}` twice")
    if missing := [name for name in names if name not in given and name not in optional]:
        raise BadRequest(f"`{title}` is given nothing for `{missing[0]}`")
