"""`einsum`, with a pattern or with lists of axis numbers."""

from __future__ import annotations

from typing import NamedTuple

from shapelsp.infer.operations.coercion import NotUnderstood, to_array, to_int, to_values
from shapelsp.infer.operations.context import Call, FaultKind
from shapelsp.infer.operations.registry import op
from shapelsp.infer.values import Array, Const, Item, List, Tuple, Value, exact
from shapelsp.libraries.arrays.outputs import accumulated
from shapelsp.libraries.arrays.permuting import with_rank
from shapelsp.libraries.arrays.positions import common_dtype, give_up
from shapelsp.shapes.causes import Why
from shapelsp.shapes.dtypes import DType
from shapelsp.shapes.shape import Shape, fixed_rank, is_ranked
from shapelsp.shapes.sizes import Size, fresh
from shapelsp.syntax.spans import Span

REST = "..."


class Letter(NamedTuple):
    name: str
    start: int = 0
    end: int = 0


class Pattern(NamedTuple):
    inputs: list[list[Letter]]
    output: list[Letter]


class EquationError(Exception):
    def __init__(self, message: str, start: int, end: int) -> None:
        self.message, self.start, self.end = message, start, end


def parse_pattern(text: str, *, lenient: bool = False) -> Pattern:
    """JAX is lenient: any character names an axis, not only a to z, and spaces may break up `...` and `->`."""
    inputs: list[list[Letter]] = [[]]
    output: list[Letter] | None = None
    marks = [(at, character) for at, character in enumerate(text) if character != " "]
    compact = "".join(character for _, character in marks)
    index = 0
    while index < len(marks):
        source, at = (compact, index) if lenient else (text, marks[index][0])
        token = next((each for each in (REST, "->") if source.startswith(each, at)), compact[index])
        label = Letter(token, marks[index][0], marks[index + len(token) - 1][0] + 1)
        index += len(token)
        if token in (",", "->") and output is not None:
            raise EquationError(f"`{token}` cannot come after `->`", label.start, label.end)
        if token == ",":
            inputs.append([])
        elif token == "->":
            output = []
        elif token == REST or (token not in ".->" if lenient else token.isascii() and token.isalpha()):
            (inputs[-1] if output is None else output).append(label)
        elif token in ".->":
            raise EquationError(f"`{token}` is not part of `{REST if token == '.' else '->'}`", label.start, label.end)
        else:
            raise EquationError(f"`{token}` cannot name an axis; each axis is one letter", label.start, label.end)
    return _completed(inputs, output)


def _completed(inputs: list[list[Letter]], output: list[Letter] | None) -> Pattern:
    for term in inputs:
        if again := [label for label in term if label.name == REST][1:]:
            raise EquationError("`...` comes twice in one operand", again[0].start, again[0].end)
    names = [label.name for term in inputs for label in term]
    if output is None:
        once = [name for name in names if name != REST and names.count(name) == 1]
        return Pattern(inputs, [Letter(name) for name in (REST, *sorted(once, key=lambda name: (len(name), name)))])
    for at, label in enumerate(output):
        if any(label.name == earlier.name for earlier in output[:at]):
            raise EquationError(f"`{label.name}` comes twice in the output", label.start, label.end)
        if label.name not in (REST, *names):
            raise EquationError(f"`{label.name}` is in the output but in no input", label.start, label.end)
    return Pattern(inputs, output)


@op("{torch,numpy,jax.numpy}.einsum")
def einsum(
    call: Call,
    first: Value,
    *rest: Item,
    dtype: DType | None = None,
    preferred_element_type: DType | None = None,
    **options: object,
) -> Array:
    text = first if isinstance(first, Const) and isinstance(first.value, str) else None
    try:
        if text is None:
            pattern, operands = _from_sublists(call, (first, *rest))
        else:
            pattern = parse_pattern(text.value, lenient=call.library == "jax")
            if call.library == "torch" and len(rest) == 1 and isinstance(rest[0], Tuple | List):
                rest = call.items(rest[0])
            operands = exact(rest) or tuple(
                call.unknown(Why.CONTAINER("the length of a list is not known")) for _ in pattern.inputs
            )
    except EquationError as error:
        call.fail(error.message, kind=FaultKind.PATTERN, span=_span(call, text, error.start, error.end))
    if len(operands) != len(pattern.inputs):
        call.fail(
            f"the pattern has {len(pattern.inputs)} operand{'s' * (len(pattern.inputs) > 1)}, but "
            f"{len(operands)} {'is' if len(operands) == 1 else 'are'} given",
            kind=FaultKind.PATTERN,
            span=text.place.span if text and text.place else None,
        )
    arrays = [to_array(call, operand) for operand in operands]
    common = common_dtype(call, *arrays)
    if call.library == "torch":  # it widens integers where it sums without a product
        common |= accumulated(call, common)
    return call.array(_contracted(call, pattern, arrays), dtype or preferred_element_type or common)


def _span(call: Call, text: Const | None, start: int, end: int) -> Span | None:
    """Of a part of the pattern, if that is written in the call itself."""
    if text is None or text.place is None or text.place.source is not call.place.source:
        return None
    if not call.place.span.line <= text.place.span.line <= call.place.span.end_line:
        return None
    return text.place.span_within(text.value, start, end)


def _from_sublists(call: Call, items: tuple[Item, ...]) -> tuple[Pattern, tuple[Value, ...]]:
    values = exact(items)
    if values is None or len(values) < 2 or not isinstance(call.narrow(values[1]), Tuple | List):
        raise NotUnderstood(Why.NOT_CONSTANT("the pattern of `einsum` is not a constant"))

    def labels(sublist: Value) -> list[Letter]:
        return [
            Letter(REST if isinstance(item, Const) and item.value is ... else str(to_int(call, item)))
            for item in to_values(call, sublist)
        ]

    output = labels(values[-1]) if len(values) % 2 else None
    return _completed([labels(sublist) for sublist in values[1::2]], output), values[: len(values) // 2 * 2 : 2]


def _contracted(call: Call, pattern: Pattern, arrays: list[Array]) -> Shape:
    axes: dict[str, Shape] = {REST: ()}
    for term, array in zip(pattern.inputs, arrays):
        for name, shape in _labelled(call, [label.name for label in term], array.shape).items():
            axes[name] = call.broadcast(axes.get(name, ()), shape)
    if call.library == "numpy" and fixed_rank(axes[REST]) and all(label.name != REST for label in pattern.output):
        call.fail(f"`...` stands for `[{call.spell(axes[REST])}]`, so the output needs it too", kind=FaultKind.PATTERN)
    return call.facts.settle_shape(tuple(axis for label in pattern.output for axis in axes[label.name]))


def _labelled(call: Call, names: list[str], shape: Shape) -> dict[str, Shape]:
    """The axes that each label of one operand stands for."""
    shape = call.facts.settle_shape(shape)
    letters = [name for name in names if name != REST]
    too_few = is_ranked(shape) and len(shape) < len(letters)
    if too_few or (REST not in names and fixed_rank(shape) > len(letters)):
        count = f"{'at least ' * (REST in names)}{len(letters)} {'axis' if len(letters) == 1 else 'axes'}"
        term = (" " if "".join(letters).isdigit() else "").join(names)
        call.fail(f"`{term}` names {count}, but its operand is `[{call.spell(shape)}]`")
    found: dict[str, Shape] = {}
    if REST in names:
        sizes, found[REST] = _around_rest(call, shape, names.index(REST), len(letters) - names.index(REST))
    else:
        sizes = list(with_rank(call, shape, len(letters)))
    agree = call.broadcast if call.library == "jax" else call.same_shape  # where a letter comes twice
    for name, size in zip(letters, sizes):
        found[name] = agree((size,), found.get(name, (size,)))
    return found


def _around_rest(call: Call, shape: Shape, before: int, after: int) -> tuple[list[Size], Shape]:
    """The sizes on either side of `...`, and what it covers."""
    sizes: list[Size] = []
    for count, end in ((after, -1), (before, 0)):
        taken: list[Size] = []
        try:
            for _ in range(count):
                shape = call.expose(shape, end)
                taken.append(call.size(shape, end))
                shape = shape[:-1] if end else shape[1:]
        except NotUnderstood as gap:
            taken += [fresh(gap.cause) for _ in range(count - len(taken))]
            shape = give_up(call, gap)
        sizes = (taken[::-1] if end else taken) + sizes
    return sizes, shape
