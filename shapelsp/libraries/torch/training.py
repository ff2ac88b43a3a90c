"""What surrounds a model: initialisers, weight wrappers, autograd, checkpointing, custom operators and grad modes."""

from __future__ import annotations

import ast
import re

from shapelsp.infer.operations.coercion import NotUnderstood
from shapelsp.infer.operations.context import Call
from shapelsp.infer.operations.registry import alias, op
from shapelsp.infer.operations.view import View
from shapelsp.infer.values import (
    NONE,
    Arguments,
    Array,
    Class,
    Function,
    Instance,
    Item,
    List,
    Many,
    Native,
    Partial,
    Tuple,
    Value,
    element_of,
)
from shapelsp.libraries.torch.compiler.modes import compiling
from shapelsp.libraries.torch.modules import Sequential
from shapelsp.shapes import dtypes
from shapelsp.shapes.causes import Why
from shapelsp.shapes.shape import Run

_NO_GRADIENTS = re.compile(r"no_grad|inference_mode|set_grad_enabled")
_CHECKPOINT_OPTIONS = ("use_reentrant", "preserve_rng_state", "context_fn", "determinism_check", "debug", "early_stop")


@op(
    "torch.nn.init.{uniform,normal,trunc_normal,constant,ones,zeros,eye,dirac,orthogonal,sparse}_",
    "torch.nn.init.{xavier,kaiming}_{uniform,normal}_",
)
def initialise(call: Call, tensor: Array, *others: object, **options: object) -> Array:
    return tensor


@op(
    "torch.nn.utils.{weight_norm,spectral_norm,remove_weight_norm,remove_spectral_norm}",
    "torch.nn.utils.parametrizations.{weight_norm,spectral_norm,orthogonal}",
    "torch.nn.SyncBatchNorm.convert_sync_batchnorm",
)
def same_module(call: Call, module: Value, *others: object, **options: object) -> Value:
    return module


@op("torch.nn.utils.skip_init")
def skip_init(call: Call, module_cls: Value, *others: Item, **options: Item) -> Value:
    return call.invoke(module_cls, *others, **{key: element_of(each) for key, each in options.items()})


@op("torch.nn.utils.clip_grad_norm_")
def clip_grad_norm(call: Call, *others: object, **options: object) -> Array:
    return call.array((), dtypes.FLOAT)


@op("torch.jit.annotate")
def annotated(call: Call, the_type: object, the_value: Item) -> Value:
    return element_of(the_value)


@op("torch.autograd.Variable")
def variable(call: Call, data: Array, *others: object, **options: object) -> Array:
    return data.like()


class _Reevaluating(Native):
    """An optimizer whose `step` runs the model itself."""

    def call(self, call: Call, arguments: Arguments) -> Value | None:
        return call.invoke(arguments.values[0]) if arguments.values else None

    def attribute(self, call: Call, name: str) -> Value | None:
        return self if name == "step" else None


@op("torch.optim.LBFGS")
def lbfgs(call: Call, *others: object, **options: object) -> Value:
    return _Reevaluating()


class GradMode(Native):
    """A context manager that also decorates, and changes no shape."""

    def call(self, call: Call, arguments: Arguments) -> Value | None:
        return element_of(arguments.positional[0]) if arguments.positional else None


@op(
    "torch.{no_grad,enable_grad,inference_mode,set_grad_enabled}",
    "torch.{amp,cuda.amp}.{custom_fwd,custom_bwd}",
    "torch.autograd.function.once_differentiable",
    "torch.{autograd.profiler,profiler}.record_function",
)
def grad_mode(call: Call, arguments: Arguments) -> Value:
    first = arguments.values[:1] if arguments.positional else []
    return first[0] if first and isinstance(first[0], Function | Native | Partial) else GradMode()


@op("torch.utils.checkpoint.checkpoint")
def checkpoint(call: Call, arguments: Arguments) -> Value:
    if not arguments.positional:
        raise NotUnderstood
    named = {key: each for key, each in arguments.named.items() if key not in _CHECKPOINT_OPTIONS}
    function, *rest = arguments.positional
    return call.invoke_with(element_of(function), Arguments(tuple(rest), named, arguments.open_named))


@op("torch.utils.checkpoint.checkpoint_sequential")
def checkpoint_sequential(call: Call, functions: Value, segments: object, input: Value, **options: object) -> Value:
    return Sequential(call.name, List(call.items(functions))).call(call, Arguments((input,))) or call.unknown()


@op("torch.autograd.grad")
def grad(
    call: Call, outputs: Value, inputs: Value, grad_outputs: Value | None = None, *others: object, **options: Value
) -> Value:
    if "is_grads_batched" in options or len(others) > 4:
        raise NotUnderstood
    if isinstance(outputs, Array) and isinstance(grad_outputs, Array):
        call.same_shape(grad_outputs.shape, outputs.shape)
    elif isinstance(outputs, Array) and grad_outputs is None:
        if any(
            not isinstance(axis, Run) and call.is_less(0, axis) and not call.may_be_one(axis) for axis in outputs.shape
        ):
            call.fail(f"without `grad_outputs`, `grad` needs a scalar, not `[{call.spell(outputs.shape)}]`")
    if isinstance(inputs, Tuple | List):
        return Tuple(inputs.items)
    return Tuple(
        (inputs.like() if isinstance(inputs, Array) else Many(call.unknown(Why.ARGUMENTS("the inputs are not known"))),)
    )


class Context(Native):
    """The `ctx` of an `autograd.Function`. Nothing is read back from it."""


alias("torch.autograd.function.Function", "torch.autograd.Function")


@op("torch.autograd.Function.apply")
def apply(call: Call, arguments: Arguments) -> Value:
    cls, *rest = arguments.positional or (NONE,)
    cls = cls.cls if isinstance(cls, Instance) else cls
    if not isinstance(cls, Class):
        raise NotUnderstood
    context = () if call.member(cls, "setup_context") else (Context(),)
    forward = call.attribute(cls, "forward")
    result = call.invoke_with(forward, Arguments((*context, *rest), arguments.named, arguments.open_named))
    if _traces_backward(call):
        outputs = result.items if isinstance(result, Tuple) else (result,)
        with call.without_faults():
            call.invoke(call.attribute(cls, "backward"), Context(), *outputs)
    return result


def _traces_backward(view: View) -> bool:
    """Dynamo does when gradients are needed, which is taken to be so if the compile site's file computes some."""
    if (mode := compiling(view)) is None:
        return False
    computes = view.statements_mentioning([view.module_of(mode.site)], "backward")
    around = [
        each for frame in view.frames if frame.function for each in getattr(frame.function.node, "decorator_list", ())
    ]
    around += [item for frame in view.frames for each in frame.statements for item in getattr(each, "items", ())]
    return bool(computes) and not any(_NO_GRADIENTS.search(ast.unparse(each)) for each in around)


class CustomOp(Native):
    """Compilers do not trace into one. Its body is run outside them, and its annotations do the rest."""

    def __init__(self, function: Value | None = None) -> None:
        self.function = function

    def call(self, call: Call, arguments: Arguments) -> Value | None:
        if self.function is None:
            return CustomOp(element_of(arguments.positional[0])) if arguments.positional else None
        with call.within(None):
            return call.invoke_with(self.function, arguments)

    def attribute(self, call: Call, name: str) -> Value | None:
        return GradMode() if name == "register_fake" else None


alias("torch.library.triton_op", "torch.library.custom_op")


@op("torch.library.custom_op")
def custom_op(call: Call, name: object, fn: Value | None = None, **options: object) -> Value:
    return CustomOp(fn)
