"""The edit that puts a tensor or a layer that was left on the CPU with the others."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from shapelsp.infer.scene import FixContext
from shapelsp.infer.values.traits import Spot
from shapelsp.libraries.traits import families
from shapelsp.libraries.traits.devices import MADE
from shapelsp.libraries.traits.moving import BUILT, LEFT
from shapelsp.rules.fix_edits import after, before, node_at
from shapelsp.syntax.source import Source
from shapelsp.syntax.spans import Edit, Fix, Span


def advice(cpu: Spot, other: str | None) -> str:
    """`other` is how the operand on the other device is written, if that is a name."""
    device = f"{other}.device" if other else "device"
    if cpu.how == LEFT["tensor"]:
        return "register it with `self.register_buffer`, so that it moves with the module"
    if cpu.how == LEFT["layer"]:
        return "hold the layers in an `nn.ModuleList` or `nn.ModuleDict`, so that they move with the module"
    if cpu.how == BUILT:
        return f"move the model with `.to({device})`"
    return (
        f"make it with `device={device}`, or move it with `.to({device})`"
        if cpu.how == MADE
        else "keep both on one device"
    )


def fixes(context: FixContext, at: Span, cpu: Spot, other: str | None) -> Iterator[Fix]:
    """None is safe: each changes what a state dict holds, or which generator draws."""
    found = node_at(context, cpu.place.span, ast.Call) if cpu.place.span.path == at.path else None
    if found is None:
        return
    source, made = found
    statement = next(
        (each for each in ast.walk(source.tree) if isinstance(each, ast.Assign) and made in ast.walk(each)), None
    )
    if cpu.how == LEFT["tensor"] and statement:
        yield from _as_buffer(source, statement)
    elif cpu.how == LEFT["layer"] and statement:
        yield from _as_module_list(source, statement, made)
    elif cpu.how == MADE and other and _is_within(source.span(made), at) and (given := [*made.args, *made.keywords]):
        takes_device = getattr(made.func, "attr", None) in families.FACTORIES | {"tensor", "as_tensor"}
        last = max(given, key=lambda each: (each.lineno, each.col_offset))
        end = source.span(made)
        closing = end._replace(line=end.end_line, column=end.end_column - 1)
        tail = source.segment(source.span(last)._replace(end_line=closing.line, end_column=closing.column))
        if takes_device and all(each.arg != "device" for each in made.keywords) and last.end_lineno == end.end_line:
            text = f"{'' if tail.rstrip().endswith(',') else ', '}device={other}.device"
            yield Fix(f"make it on `{other}.device`", (before(closing, text),), safe=False)


def _is_within(inner: Span, outer: Span) -> bool:
    return outer.contains(inner.line, inner.column)


def _as_buffer(source: Source, statement: ast.Assign) -> Iterator[Fix]:
    match statement.targets:
        case [ast.Attribute(ast.Name("self"), name)]:
            whole, value = source.span(statement), source.span(statement.value)
            if (whole.line, whole.end_line, whole.end_column) == (value.line, value.end_line, value.end_column):
                head = Edit(
                    whole._replace(end_line=value.line, end_column=value.column), f'self.register_buffer("{name}", '
                )
                yield Fix("register it as a buffer", (head, after(value, ", persistent=False)")), safe=False)


def _as_module_list(source: Source, statement: ast.Assign, layer: ast.Call) -> Iterator[Fix]:
    namespace = ast.unparse(layer.func.value) if isinstance(layer.func, ast.Attribute) else None
    kind = {ast.List: "List", ast.ListComp: "List", ast.Dict: "Dict", ast.DictComp: "Dict"}.get(type(statement.value))
    if namespace and kind:
        value, container = source.span(statement.value), f"{namespace}.Module{kind}"
        yield Fix(f"hold the layers in `{container}`", (before(value, f"{container}("), after(value, ")")), safe=False)
