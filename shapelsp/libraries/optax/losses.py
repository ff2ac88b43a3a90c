"""The losses of Optax. None of them reduces over the batch."""

from __future__ import annotations

from shapelsp.infer.operations.coercion import NotUnderstood, to_array
from shapelsp.infer.operations.context import Call
from shapelsp.infer.operations.registry import alias, op
from shapelsp.infer.values import Array, Value, is_none
from shapelsp.libraries.arrays.outputs import LAST, on_loss, reduced
from shapelsp.libraries.arrays.permuting import with_rank
from shapelsp.libraries.arrays.promotion import promote, to_inexact
from shapelsp.shapes import dtypes
from shapelsp.shapes.shape import is_ranked

_EXPORTED = (
    "convex_kl_divergence cosine_distance cosine_similarity ctc_loss generalized_kl_divergence hinge_loss huber_loss "
    "kl_divergence l2_loss log_cosh ntxent safe_softmax_cross_entropy sigmoid_binary_cross_entropy sigmoid_focal_loss "
    "smooth_labels softmax_cross_entropy softmax_cross_entropy_with_integer_labels squared_error"
)
for _name in _EXPORTED.split():
    alias(f"optax.{_name}", f"optax.losses.{_name}")

_PREDICTIONS = ("logits", "predictions", "log_predictions", "predictor_outputs", "scores")
_TARGETS = ("labels", "targets", "log_targets")


def _pair(call: Call, given: tuple[Value, ...], named: dict[str, Value]) -> tuple[Array, Array, Value]:
    """The predictions, the targets and the class axis, under whichever names a loss has for them."""
    values = [*given[:2], *(named[name] for name in (*_PREDICTIONS, *_TARGETS) if name in named)]
    if not values:
        raise NotUnderstood
    predictions = to_array(call, values[0])
    if call.short_name not in ("hinge_loss", "perceptron_loss", "sparsemax_loss") and "multiclass" not in call.name:
        call.require_dtype(predictions, dtypes.FLOAT, "its predictions")
    targets = predictions if is_none(values[-1]) else to_array(call, values[-1])
    return predictions, targets, named.get("axis", given[2] if len(given) > 2 else LAST)


def _per_element(call: Call, predictions: Array, targets: Array) -> Array:
    exact = call.short_name in ("l2_loss", "squared_error", "perceptron_loss")
    shape = (call.same_shape if exact else call.broadcast)(predictions.shape, targets.shape)
    on_loss.fire(call, predictions, targets)
    dtype = predictions.dtype & dtypes.FLOAT
    return call.array(shape, dtypes.FLOAT if dtype.names else promote(call, predictions, targets) | dtypes.FLOAT)


@op(
    "optax.losses.{l2_loss,squared_error,huber_loss,log_cosh,hinge_loss,perceptron_loss,sparsemax_loss}",
    "optax.losses.{sigmoid_binary_cross_entropy,sigmoid_focal_loss}",
)
def elementwise(call: Call, *given: Value, **named: Value) -> Array:
    return _per_element(call, *_pair(call, given, named)[:2])


@op(
    "optax.losses.{softmax_cross_entropy,safe_softmax_cross_entropy,poly_loss_cross_entropy,cosine_distance}",
    "optax.losses.{cosine_similarity,kl_divergence,kl_divergence_with_log_targets,generalized_kl_divergence}",
    "optax.losses.convex_kl_divergence",
)
def over_classes(call: Call, *given: Value, **named: Value) -> Array:
    predictions, targets, axis = _pair(call, given, named)
    each = _per_element(call, predictions, targets)
    return each.like(reduced(call, each.shape, axis))


@op("optax.losses.{softmax_cross_entropy_with_integer_labels,multiclass_hinge_loss,multiclass_perceptron_loss}")
def with_integer_labels(call: Call, *given: Value, **named: Value) -> Array:
    logits, labels, axis = _pair(call, given, named)
    batch = reduced(call, logits.shape, axis)
    if "multiclass" not in call.name:
        call.require_dtype(labels, dtypes.INTEGER, "its labels")
        if is_ranked(batch) and is_ranked(labels.shape):
            with_rank(call, labels.shape, len(batch), "its labels")
    return call.array(call.broadcast(batch, labels.shape), dtypes.FLOAT)


@op("optax.losses.smooth_labels")
def smooth_labels(call: Call, labels: Array, alpha: object, **options: object) -> Array:
    return labels.like(dtype=to_inexact(call, labels.dtype))


@op("optax.losses.ntxent")
def ntxent(call: Call, embeddings: Array, labels: Array, temperature: object = None) -> Array:
    call.equal(call.size(embeddings.shape, 0), call.size(labels.shape, 0))
    return call.array((), dtypes.FLOAT)


@op("optax.losses.triplet_margin_loss")
def triplet_margin_loss(
    call: Call, anchors: Array, positives: Array, negatives: Array, axis: Value = LAST, *others: object, **_: object
) -> Array:
    return call.array(
        reduced(call, call.broadcast(anchors.shape, positives.shape, negatives.shape), axis), dtypes.FLOAT
    )


@op("optax.losses.ctc_loss")
def ctc_loss(
    call: Call, logits: Array, logit_paddings: Array, labels: Array, label_paddings: Array, **options: object
) -> Array:
    batch, _ = call.same_shape(with_rank(call, logits.shape, 3, "its logits")[:2], logit_paddings.shape)
    label_batch, _ = call.same_shape(with_rank(call, labels.shape, 2, "its labels"), label_paddings.shape)
    return call.array(call.same_shape((batch,), (label_batch,)), dtypes.FLOAT)
