"""What the plumbing of the transformers package does to parameters, which its rules leave out."""

from __future__ import annotations

from functools import reduce

from shapelsp.infer.operations.context import Call
from shapelsp.infer.values import Array, Const, Dict, Instance, Value, is_none, key_of
from shapelsp.libraries.transformers import MODEL

_TYING = tuple(f"{MODEL}.{method}" for method in ("post_init", "init_weights", "tie_weights"))
_ACTIVATIONS = ("transformers.activations.ACT2FN.__getitem__", "transformers.activations.get_activation")
_LEARNT = ("prelu", "xielu", ...)  # the last for a name that is not known


def follow(call: Call, name: str, values: list[Value]) -> str | None:
    """After a library call. Gives what is not known, if anything."""
    if name in _ACTIVATIONS and values and key_of(values[0]) in _LEARNT:
        return "this activation may have parameters"
    if name in _TYING and values and isinstance(values[0], Instance) and not _tie(call, values[0]):
        return "which weights are tied is not known"
    return None


def _tie(call: Call, model: Instance) -> bool:
    pairs = call.stored(model, "_tied_weights_keys") or call.member(model.cls, "_tied_weights_keys")
    if pairs is None or is_none(pairs):
        return call.member(model.cls, "get_output_embeddings") is None  # by which older releases tie
    is_tied = call.decided(call.truth(call.attribute(call.attribute(model, "config"), "tie_word_embeddings")))
    if is_tied is False:
        return True
    if not is_tied or not isinstance(pairs, Dict):
        return False
    for target, source in pairs.entries.known.items():
        *path, last = str(target).split(".")
        start: Value = model
        owner = reduce(call.attribute, path, start)
        weight = reduce(call.attribute, str(source.value).split("."), start) if isinstance(source, Const) else None
        if not isinstance(weight, Array) or not isinstance(call.attribute(owner, last), Array):
            return False
        call.store_attribute(owner, last, weight)
    return True
