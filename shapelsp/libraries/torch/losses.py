"""Losses and distances."""

from __future__ import annotations

from shapelsp.infer.operations.coercion import to_array, to_shape
from shapelsp.infer.operations.context import Call
from shapelsp.infer.operations.registry import op
from shapelsp.infer.values import Array, Const, Tuple, Value, is_none
from shapelsp.libraries.arrays.outputs import on_loss
from shapelsp.libraries.arrays.promotion import promote, to_inexact
from shapelsp.libraries.torch.layers import (
    TWINS,
    F,
    LayerSettings,
    axes,
    floats,
    last_axes,
    layer_class,
    require_rank,
)
from shapelsp.libraries.torch.linear import linear_layer
from shapelsp.shapes import dtypes
from shapelsp.shapes.causes import Why
from shapelsp.shapes.shape import Shape, element_count, fixed_rank, is_ranked, lost, runs_of
from shapelsp.shapes.sizes import Kind, fresh

_LABELS = dtypes.INT64 | dtypes.UINT8


def _reduced(call: Call, shape: Shape, like: Array, reduce: Value | None, reduction: Value | None) -> Array:
    dtype = dtypes.FLOAT if like.dtype.outside(dtypes.FLOAT) or like.dtype.weak else like.dtype & dtypes.FLOAT
    if reduce is not None and call.truth(reduce) is False:
        return call.array(shape, dtype)
    if reduction is None or isinstance(reduction, Const):
        return call.array(shape if reduction is not None and reduction.value == "none" else (), dtype)
    return call.array(lost(Why.NOT_CONSTANT("`reduction` is not known"), call.place), dtype)


def _paired(call: Call, input: Array, target: Array) -> Shape:
    on_loss.fire(call, input, target)
    return call.broadcast(input.shape, target.shape)


def _pointwise_loss(name: str, function: str, parameters: str, *, broadcasts: bool = True) -> None:
    """A loss of each element of its input against that of its target. Its function and class take the same options."""
    order = parameters.split()

    def forward(
        call: Call,
        input: Array,
        target: Array,
        weight: Value | None = None,
        pos_weight: Value | None = None,
        reduce: Value | None = None,
        reduction: Value | None = None,
    ) -> Array:
        if name == "SoftMarginLoss":
            shape = call.broadcast_to(target.shape, input.shape)
        else:
            shape = _paired(call, input, target) if broadcasts else call.same_shape(target.shape, input.shape)
        if not broadcasts:
            floats(call, target, "its target")
        for each in (weight, pos_weight):
            if isinstance(each, Array):
                shape = call.broadcast(shape, each.shape) if broadcasts else call.broadcast_to(each.shape, shape)
        return _reduced(call, shape[:-1] if name.startswith("MultiLabel") else shape, input, reduce, reduction)

    def functional(call: Call, input: Array, target: Array, *others: Value, **options: Value) -> Array:
        given = {key: each for key, each in (dict(zip(order, others)) | options).items() if not is_none(each)}
        return forward(call, input, target, *map(given.get, ("weight", "pos_weight", "reduce", "reduction")))

    op(f"{F}.{function}")(functional)
    layer_class(name, forward, parameters)


_LEGACY = "size_average reduce reduction"
_pointwise_loss("MSELoss", "mse_loss", f"{_LEGACY} weight")
_pointwise_loss("L1Loss", "l1_loss", f"{_LEGACY} weight")
_pointwise_loss("SmoothL1Loss", "smooth_l1_loss", f"{_LEGACY} beta")
_pointwise_loss("HuberLoss", "huber_loss", "reduction delta weight")
_pointwise_loss("KLDivLoss", "kl_div", f"{_LEGACY} log_target")
_pointwise_loss("SoftMarginLoss", "soft_margin_loss", _LEGACY)
_pointwise_loss("HingeEmbeddingLoss", "hinge_embedding_loss", f"margin {_LEGACY}")
_pointwise_loss("PoissonNLLLoss", "poisson_nll_loss", "log_input full size_average eps reduce reduction")
_pointwise_loss("MultiLabelSoftMarginLoss", "multilabel_soft_margin_loss", f"weight {_LEGACY}")
_pointwise_loss("BCELoss", "binary_cross_entropy", f"weight {_LEGACY}", broadcasts=False)
_pointwise_loss(
    "BCEWithLogitsLoss", "binary_cross_entropy_with_logits", f"weight {_LEGACY} pos_weight", broadcasts=False
)


@op(f"{F}.{{cross_entropy,nll_loss}}")
def cross_entropy(
    call: Call,
    input: Array,
    target: Array,
    weight: Value | None = None,
    size_average: object = None,
    ignore_index: object = None,
    reduce: Value | None = None,
    reduction: Value | None = None,
    label_smoothing: object = None,
) -> Array:
    floats(call, input)
    if input.shape == ():
        call.trailing(input.shape, 1)
    at = 0 if len(input.shape) == 1 and is_ranked(input.shape) else 1
    takes_probabilities = "nll" not in call.name.lower()
    if not takes_probabilities or target.dtype.outside(dtypes.FLOAT):
        call.require_dtype(target, _LABELS, "its class indices")
        are_probabilities: bool | None = False
    elif is_ranked(input.shape) and is_ranked(target.shape) and not target.dtype.within(dtypes.FLOAT):
        are_probabilities = len(input.shape) == len(target.shape) and at == 1
    else:
        are_probabilities = True if target.dtype.within(dtypes.FLOAT) else None
    if are_probabilities:
        call.same_shape(target.shape, input.shape)
    if runs_of(input.shape[: at + 1]):
        if fixed_rank(input.shape) > 1 and target.shape and is_ranked(rows := (target.shape[0], input.shape[0])):
            call.equal(*rows)
        if is_ranked(target.shape) and are_probabilities is False and target.shape:
            _classes_second(call, input, target)
        return _reduced(
            call, target.shape if are_probabilities is False else call.lost_shape(), input, reduce, reduction
        )
    shape = (*input.shape[:at], *input.shape[at + 1 :])
    if isinstance(weight, Array):
        call.same_shape(weight.shape, input.shape[at : at + 1])
    if are_probabilities is False and not (at == 0 and target.shape == (1,)):
        if fixed_rank(input.shape) > 2 and call.spell(input.shape[:-1]) == call.spell(target.shape):
            call.help = "the classes must be axis 1: flatten the other axes into one, or use `.transpose(1, -1)`"
        shape = call.same_shape(target.shape, shape)
    return _reduced(call, shape, input, reduce, reduction)


def _classes_second(call: Call, input: Array, target: Array) -> None:
    """The labels tell the rank of an input that has lost it."""
    if all(run.kind is not Kind.DECLARED for run in runs_of(input.shape)) and target.shape != (1,):
        call.same_shape(input.shape, (target.shape[0], fresh(), *target.shape[1:]))


layer_class("CrossEntropyLoss", cross_entropy, "weight size_average ignore_index reduce reduction label_smoothing")
layer_class("NLLLoss", cross_entropy, "weight size_average ignore_index reduce reduction")


@op(f"{F}.linear_cross_entropy")
def linear_cross_entropy(
    call: Call,
    input: Array,
    linear_weight: Array,
    target: Array,
    *,
    linear_bias: Value | None = None,
    weight: Value | None = None,
    reduction: Value | None = None,
    **options: object,
) -> Array:
    require_rank(call, input.shape, 1, 2)
    (batch, features), (outputs, inputs) = last_axes(call, input.shape, 1), last_axes(call, linear_weight.shape, 1)
    call.same_shape(features, inputs)
    if isinstance(linear_bias, Array):
        call.same_shape(linear_bias.shape, outputs)
    return cross_entropy(call, input.like((*batch, *outputs)), target, weight, reduction=reduction)


def _project_and_score(
    call: Call,
    input: Array,
    target: Array,
    *,
    table: Array,
    weight: Value | None = None,
    reduction: Value | None = None,
) -> Array:
    return linear_cross_entropy(call, input, table, target, weight=weight, reduction=reduction)


def _linear_cross_entropy(settings: LayerSettings) -> dict[str, object]:
    inputs, classes = settings.size("in_features"), settings.size("num_classes")
    outputs = to_shape(settings.call, settings.given.get("out_features", Tuple(())))
    return {
        "table": settings.parameter_of((classes, *outputs, inputs)),
        "linear": linear_layer(settings, inputs, classes * element_count(outputs)),
    }


layer_class(
    "LinearCrossEntropyLoss",
    _project_and_score,
    "in_features num_classes out_features bias reduction weight",
    _linear_cross_entropy,
)


@op(f"{F}.gaussian_nll_loss")
def gaussian_nll_loss(
    call: Call,
    input: Array,
    target: Array,
    var: Array,
    full: object = 0,
    eps: object = 0,
    reduction: Value | None = None,
) -> Array:
    if is_ranked(var.shape) and is_ranked(input.shape) and var.shape:
        call.broadcast_to((*var.shape, 1) if len(var.shape) < len(input.shape) else var.shape, input.shape)
    return _reduced(call, _paired(call, input, target), input, None, reduction)


@op(f"{F}.margin_ranking_loss")
def margin_ranking_loss(
    call: Call,
    input1: Array,
    input2: Array,
    target: Array,
    margin: object = None,
    size_average: object = None,
    reduce: Value | None = None,
    reduction: Value | None = None,
) -> Array:
    _same_rank(call, input1, input2, target)
    return _reduced(call, call.broadcast(input1.shape, input2.shape, target.shape), input1, reduce, reduction)


@op(f"{F}.cosine_embedding_loss")
def cosine_embedding_loss(
    call: Call,
    input1: Array,
    input2: Array,
    target: Array,
    margin: object = None,
    size_average: object = None,
    reduce: Value | None = None,
    reduction: Value | None = None,
) -> Array:
    require_rank(call, target.shape, 0, 1, what="its target")
    for each in (input1, input2) if is_ranked(target.shape) else ():
        require_rank(call, each.shape, len(target.shape) + 1)
    batch, _ = last_axes(call, call.broadcast(input1.shape, input2.shape), 1)
    return _reduced(call, call.broadcast(batch, target.shape), input1, reduce, reduction)


def _same_rank(call: Call, *arrays: Array) -> None:
    ranked = [array.shape for array in arrays if is_ranked(array.shape)]
    for shape in ranked[1:]:
        call.ranked(shape, len(ranked[0]), what="each of its inputs")


@op(f"{F}.multi_margin_loss")
def multi_margin_loss(
    call: Call,
    input: Array,
    target: Array,
    p: object = None,
    margin: object = None,
    weight: Value | None = None,
    size_average: object = None,
    reduce: Value | None = None,
    reduction: Value | None = None,
) -> Array:
    require_rank(call, input.shape, 0, 1, 2)
    require_rank(call, target.shape, 0, 1, what="its target")
    call.require_dtype(target, dtypes.INT64, "its target")
    if is_ranked(input.shape) and is_ranked(target.shape):
        call.equal(element_count(target.shape), element_count(input.shape[:-1]))
        if isinstance(weight, Array):
            call.same_shape(weight.shape, input.shape[-1:] or (1,))
    return _reduced(call, target.shape, input, reduce, reduction)


@op(f"{F}.multilabel_margin_loss")
def multilabel_margin_loss(
    call: Call,
    input: Array,
    target: Array,
    size_average: object = None,
    reduce: Value | None = None,
    reduction: Value | None = None,
) -> Array:
    require_rank(call, input.shape, 0, 1, 2)
    call.require_dtype(target, dtypes.INT64, "its target")
    shape = call.same_shape(target.shape or (1,), input.shape or (1,))
    return _reduced(call, last_axes(call, shape, 1)[0], input, reduce, reduction)


@op(f"{F}.triplet_margin_loss")
def triplet_margin_loss(
    call: Call,
    anchor: Array,
    positive: Array,
    negative: Array,
    margin: object = None,
    p: object = None,
    eps: object = None,
    swap: object = None,
    size_average: object = None,
    reduce: Value | None = None,
    reduction: Value | None = None,
) -> Array:
    _same_rank(call, anchor, positive, negative)
    distances = [pairwise_distance(call, anchor, other).shape for other in (positive, negative)]
    return _reduced(call, call.broadcast(*distances), anchor, reduce, reduction)


@op(f"{F}.triplet_margin_with_distance_loss")
def triplet_margin_with_distance_loss(
    call: Call,
    anchor: Array,
    positive: Array,
    negative: Array,
    *,
    distance_function: Value | None = None,
    reduction: Value | None = None,
    **options: object,
) -> Array:
    if distance_function is None:
        return triplet_margin_loss(call, anchor, positive, negative, reduction=reduction)
    distances = [to_array(call, call.invoke(distance_function, anchor, other)).shape for other in (positive, negative)]
    return _reduced(call, call.broadcast(*distances), anchor, None, reduction)


@op(f"{F}.ctc_loss")
def ctc_loss(
    call: Call,
    log_probs: Array,
    targets: Array,
    input_lengths: Array,
    target_lengths: Array,
    blank: object = None,
    reduction: Value | None = None,
    zero_infinity: object = None,
) -> Array:
    require_rank(call, log_probs.shape, 2, 3)
    require_rank(call, targets.shape, 1, 2, what="its targets")
    if not is_ranked(log_probs.shape):
        return _reduced(call, call.lost_shape(), log_probs, None, reduction)
    batch = log_probs.shape[1:-1]
    for lengths in (input_lengths.shape, target_lengths.shape, targets.shape[:1] if len(targets.shape) == 2 else None):
        if lengths is not None and is_ranked(lengths) and is_ranked(targets.shape):
            call.equal(element_count(lengths), element_count(batch))
    return _reduced(call, batch, log_probs, None, reduction)


layer_class("GaussianNLLLoss", gaussian_nll_loss, "full eps reduction")
layer_class("MarginRankingLoss", margin_ranking_loss, f"margin {_LEGACY}")
layer_class("CosineEmbeddingLoss", cosine_embedding_loss, f"margin {_LEGACY}")
layer_class("MultiMarginLoss", multi_margin_loss, f"p margin weight {_LEGACY}")
layer_class("MultiLabelMarginLoss", multilabel_margin_loss, _LEGACY)
layer_class("TripletMarginLoss", triplet_margin_loss, f"margin p eps swap {_LEGACY}")
layer_class(
    "TripletMarginWithDistanceLoss", triplet_margin_with_distance_loss, "distance_function margin swap reduction"
)
layer_class("CTCLoss", ctc_loss, "blank reduction zero_infinity")


@op(f"{TWINS}.cosine_similarity")
def cosine_similarity(call: Call, x1: Array, x2: Array, dim: int = 1, eps: object = None) -> Array:
    shape = call.expose(call.broadcast(x1.shape, x2.shape) or (1,), dim)
    at = call.axis(shape, dim)
    return call.array((*shape[:at], *shape[at + 1 :]), floats(call, x1.like(dtype=promote(call, x1, x2))))


@op(f"{TWINS}.pairwise_distance")
def pairwise_distance(
    call: Call, x1: Array, x2: Array, p: object = None, eps: object = None, keepdim: bool = False
) -> Array:
    shape = call.broadcast(x1.shape, x2.shape)
    kept = (*last_axes(call, shape, 1)[0], *(1,) * keepdim) if shape else ()
    return call.array(kept, to_inexact(call, promote(call, x1, x2)))


@op(f"{TWINS}.pdist")
def pdist(call: Call, input: Array, p: object = None) -> Array:
    rows, _ = axes(call, input.shape, 2)
    return call.array((rows * (rows - 1) // 2,), floats(call, input))


layer_class("CosineSimilarity", cosine_similarity, "dim eps")
layer_class("PairwiseDistance", pairwise_distance, "p eps keepdim")
