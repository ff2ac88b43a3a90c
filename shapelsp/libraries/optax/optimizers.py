"""Gradient transformations. Each gives updates that are shaped as the gradients are."""

from __future__ import annotations

from shapelsp.infer.operations.coercion import NotUnderstood
from shapelsp.infer.operations.context import Call
from shapelsp.infer.operations.registry import GENERICS, alias, op
from shapelsp.infer.values import NONE, Arguments, Array, Native, Tuple, Unknown, Value, number_kind
from shapelsp.infer.values.nodes import Node
from shapelsp.libraries.jax import pytrees, traces
from shapelsp.libraries.jax.pytrees import Tree
from shapelsp.shapes import dtypes
from shapelsp.shapes.causes import Why

_STATE = "optax.OptState"
# These keep, for each parameter, an array of its shape, with which they combine the gradient.
_WITH_MOMENTS = (
    "adam adamw adamax adamaxw nadam nadamw radam adabelief adagrad adadelta amsgrad lamb lion rmsprop yogi "
    "scale_by_adam scale_by_rms scale_by_belief scale_by_lion trace ema"
).split()
_OTHERS = (
    "sgd noisy_sgd sign_sgd adafactor lars fromage novograd clip clip_by_global_norm clip_by_block_rms "
    "adaptive_grad_clip scale scale_by_schedule scale_by_learning_rate add_decayed_weights zero_nans identity "
    "set_to_zero apply_every"
).split()
_SCHEDULES = (
    "linear_schedule polynomial_schedule exponential_decay cosine_decay_schedule join_schedules "
    "piecewise_constant_schedule warmup_cosine_decay_schedule warmup_exponential_decay_schedule "
    "cosine_onecycle_schedule linear_onecycle_schedule"
).split()
for _name in _SCHEDULES:
    alias(f"optax.schedules.{_name}", f"optax.{_name}")


class Step(Native):
    """The `init` or the `update` of a transformation."""

    def __init__(self, name: str, *, has_moments: bool) -> None:
        self.name, self.has_moments = name, has_moments

    def call(self, call: Call, arguments: Arguments) -> Value:
        return call.apply(f"optax.{self.name}", self._init if self.name == "init" else self._update, arguments)

    def _init(self, call: Call, params: Tree) -> Value:
        moments = _like(call, params, params) if self.has_moments else NONE
        return Node(_STATE, {"<moments>": moments, "<others>": _unknown(call)})

    def _update(self, call: Call, updates: Tree, state: Tree, params: Tree = NONE, **extra: object) -> Value:
        def combined(gradient: Value, moment: Value) -> Value:
            if isinstance(gradient, Array) and isinstance(moment, Array) and len(call.forks) == forks:
                call.subject = "the optimizer's update of a moment"
                return gradient.like(call.broadcast(gradient.shape, moment.shape))
            return gradient

        forks = len(call.forks)
        if self.has_moments and isinstance(known := call.narrowed(state), Node) and known.family == _STATE:
            updates = pytrees.map_leaves(call, combined, updates, known.children["<moments>"])
        return Tuple((_like(call, updates, updates), state))


def _unknown(call: Call) -> Unknown:
    return call.unknown(Why.PYTREE("the state of an optimizer is not followed"))


def _like(call: Call, tree: Value, *given: Value) -> Value:
    """The leaves are new arrays. Their dtypes may have been promoted."""

    def leaf(value: Value) -> Value:
        if isinstance(value, Array):
            return value.like(dtype=value.dtype | dtypes.FLOAT32)
        return pytrees.another(value) if isinstance(value, Unknown) or number_kind(value) else value

    call.invoked = True
    return traces.results(call, pytrees.map_leaves(call, leaf, tree), Arguments(given))


def _transformation(*, has_moments: bool) -> Tuple:
    names = ("init", "update")
    return Tuple(tuple(Step(name, has_moments=has_moments) for name in names), names)


@op(*(f"optax.{name}" for name in (*_WITH_MOMENTS, *_OTHERS)))
def transformation(call: Call, arguments: Arguments) -> Value:
    return _transformation(has_moments=call.short_name in _WITH_MOMENTS and "mask" not in arguments.named)


@op("optax.chain")
def chain(call: Call, *parts: Value) -> Value:
    steps = [part.items[0] if isinstance(part, Tuple) and part.items else None for part in parts]
    if not all(isinstance(step, Step) for step in steps):
        raise NotUnderstood(Why.LIBRARY("a part of an optimizer is not known"))
    return _transformation(has_moments=any(getattr(step, "has_moments", False) for step in steps))


GENERICS["optax.GradientTransformation"] = lambda call, origin: _transformation(has_moments=False)


@op("optax.apply_updates")
def apply_updates(call: Call, params: Tree, updates: Tree) -> Value:
    def leaf(weight: Value, update: Value) -> Value:
        if isinstance(weight, Array) and isinstance(update, Array) and len(call.forks) == forks:
            total = call.binary("add", weight, update)
            return weight.like(total.shape) if isinstance(total, Array) else total
        if isinstance(weight, Array):
            call.assume("an update has the shape of its parameter")
        return weight if isinstance(weight, Array | Native) else pytrees.another(weight)

    call.invoked, forks = True, len(call.forks)
    return traces.results(call, pytrees.map_leaves(call, leaf, params, updates), Arguments((params, updates)))


@op("optax.incremental_update")
def incremental_update(call: Call, new_tensors: Tree, old_tensors: Tree, step_size: object) -> Value:
    return _like(call, apply_updates(call, old_tensors, new_tensors), new_tensors, old_tensors)


@op("optax.{global_norm,tree.norm,tree_utils.tree_norm}")
def norm(call: Call, tree: Tree, *others: object, **options: object) -> Value:
    call.invoked = True
    return traces.results(call, Array((), dtypes.FLOAT, "jax"), Arguments((tree,)))


class _Schedule(Native):
    """Some give a Python number for a Python number."""

    def call(self, call: Call, arguments: Arguments) -> Value:
        traced = any(map(traces.is_tracer, arguments.values))
        return Unknown(Why.LIBRARY("the value of a schedule is not known"), call.place, traced=traced)


@op(*(f"optax.{name}" for name in _SCHEDULES))
def schedule(call: Call, arguments: Arguments) -> Value:
    return _Schedule()
