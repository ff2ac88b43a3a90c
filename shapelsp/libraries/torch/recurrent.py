"""Recurrent layers and their cells."""

from __future__ import annotations

from shapelsp.infer.operations.coercion import NotUnderstood, to_array
from shapelsp.infer.operations.context import Call
from shapelsp.infer.operations.registry import op
from shapelsp.infer.values import Array, Int, Items, List, Many, Native, Tuple, Value, exact
from shapelsp.libraries.torch.attention import sequence_axes, sequence_rank
from shapelsp.libraries.torch.layers import LayerSettings, floats, last_axes, layer_class, require_rank
from shapelsp.shapes import dtypes
from shapelsp.shapes.causes import Why
from shapelsp.shapes.shape import Shape, is_ranked
from shapelsp.shapes.sizes import Size, fresh, total

_GATES = {"RNN": 1, "GRU": 3, "LSTM": 4}


class _Packed(Native):
    """Sequences without their padding. `steps` stands for one step of each."""

    family = "torch.nn.utils.rnn.PackedSequence"

    def __init__(self, steps: Array) -> None:
        self.steps = steps

    def attribute(self, call: Call, name: str) -> Value | None:
        return self.steps.like((fresh(), *self.steps.shape[1:])) if name == "data" else None


def _state(call: Call, hx: Value | None, shapes: list[Shape], like: Array) -> Array | tuple[Array, ...]:
    """The new state: one array, or the pair of an LSTM. A given one must have the same shapes."""
    given = exact(hx.items) if isinstance(hx, Tuple | List) and len(shapes) == 2 else (hx,) * (len(shapes) == 1)
    for value, shape in zip(given or (), shapes):
        if isinstance(value, Array):
            call.same_shape(to_array(call, value).shape, shape)
    state = tuple(call.array(shape, floats(call, like)) for shape in shapes)
    return state if len(state) == 2 else state[0]


def _run(
    call: Call,
    input: Value,
    hx: Value | None = None,
    *,
    input_size: Size,
    hidden_size: Size,
    proj_size: Size,
    num_layers: Size,
    bidirectional: bool = False,
    batch_first: bool = False,
) -> tuple[Value, Array | tuple[Array, ...]]:
    directions, outputs = 1 + bidirectional, hidden_size if proj_size == 0 else proj_size
    array = input.steps if isinstance(input, _Packed) else to_array(call, input)
    batch: Shape
    leading: Shape
    if isinstance(input, _Packed):
        rows, features = call.ranked(array.shape, 2)
        batch = leading = (rows,)
    elif (rank := sequence_rank(call, array)) is None:
        batch, (leading, (features,)) = call.lost_shape(), last_axes(call, array.shape, 1)
    else:
        batch, length, features = sequence_axes(call, array, rank, batch_first, "its input")
        leading = (*batch, length) if batch_first else (length, *batch)
    call.equal(features, input_size)
    widths = (outputs, hidden_size) if call.short_name == "LSTM" else (outputs,)
    state = _state(call, hx, [(directions * num_layers, *batch, width) for width in widths], array)
    output = call.array((*leading, directions * outputs), floats(call, array))
    if isinstance(input, Array | _Packed):
        return (output if isinstance(input, Array) else _Packed(output)), state
    return call.unknown(Why.ARGUMENTS("the input may be a packed sequence")), state


def _step(
    call: Call, input: Array, hx: Value | None = None, *, input_size: Size, hidden_size: Size
) -> Array | tuple[Array, ...]:
    require_rank(call, input.shape, 1, 2)
    batch, (features,) = last_axes(call, input.shape, 1)
    call.equal(features, input_size)
    return _state(call, hx, [(*batch, hidden_size)] * (2 if call.short_name == "LSTMCell" else 1), input)


def _weights(settings: LayerSettings) -> dict[str, object]:
    name = settings.call.short_name
    inputs, hidden, projected = settings.size("input_size"), settings.size("hidden_size"), settings.size("proj_size", 0)
    rows, suffix = _GATES[name.removesuffix("Cell")] * hidden, "" if name.endswith("Cell") else "_l0"
    if not isinstance(settings.given.get("proj_size", Int(0)), Int):
        projected = fresh(Why.NOT_CONSTANT("`proj_size` is not known"))
    bias = settings.when("bias", settings.parameter(rows))
    return {
        "input_size": inputs,
        "hidden_size": hidden,
        "proj_size": projected if name == "LSTM" else 0,
        "num_layers": settings.size("num_layers", 1),
        f"weight_ih{suffix}": settings.parameter(rows, inputs),
        f"weight_hh{suffix}": settings.parameter(rows, hidden if projected == 0 else projected),
        **dict.fromkeys((f"bias_ih{suffix}", f"bias_hh{suffix}"), bias),
    }


_OPTIONS = "bias batch_first dropout bidirectional"
layer_class("RNN", _run, f"input_size hidden_size num_layers nonlinearity {_OPTIONS}", _weights)
layer_class("GRU", _run, f"input_size hidden_size num_layers {_OPTIONS}", _weights)
layer_class("LSTM", _run, f"input_size hidden_size num_layers {_OPTIONS} proj_size", _weights)
layer_class("{RNN,GRU,LSTM}Cell", _step, "input_size hidden_size bias", _weights)


@op("torch.nn.utils.rnn.pad_sequence")
def pad_sequence(call: Call, sequences: Items, batch_first: bool = False, *others: object, **options: object) -> Array:
    arrays = [to_array(call, item.element if isinstance(item, Many) else item) for item in sequences]
    count = total(item.count if isinstance(item, Many) else 1 for item in sequences)
    ranked = [array.shape[1:] for array in arrays if is_ranked(array.shape)]
    rest = ranked[0] if len(set(ranked)) == 1 and len(ranked) == len(arrays) else call.lost_shape()
    longest = fresh()
    return call.array(
        (*((count, longest) if batch_first else (longest, count)), *rest), arrays[0].dtype if arrays else dtypes.ANY
    )


@op("torch.nn.utils.rnn.pack_padded_sequence")
def pack(call: Call, input: Array, lengths: Array, batch_first: bool = False, enforce_sorted: bool = True) -> Value:
    shape = call.expose(input.shape, 0, 1)
    (count,) = call.ranked(lengths.shape, 1)
    if enforce_sorted:  # otherwise the sequences that have no length are dropped
        call.equal(count, call.size(shape, 0 if batch_first else 1))
    return _Packed(call.array((count, *shape[2:]), input.dtype))


@op("torch.nn.utils.rnn.pad_packed_sequence")
def unpack(
    call: Call, sequence: Value, batch_first: bool = False, padding_value: object = 0, total_length: Size | None = None
) -> tuple[Array, Array]:
    if not isinstance(sequence, _Packed):
        raise NotUnderstood
    (count, *rest), longest = sequence.steps.shape, fresh() if total_length is None else total_length
    leading = (count, longest) if batch_first else (longest, count)
    return call.array((*leading, *rest), sequence.steps.dtype), call.array((count,), dtypes.INT64)
