"""Lightning's `Trainer`, which hands the batches of a loader to a module's steps."""

from __future__ import annotations

from collections.abc import Iterable

from shapelsp.infer.operations.coercion import NotUnderstood
from shapelsp.infer.operations.context import Call
from shapelsp.infer.operations.registry import alias, op
from shapelsp.infer.values import NONE, Arguments, Const, Function, Instance, Native, Value, element_of, is_none
from shapelsp.libraries.torch.compiler.compiling import Compiled
from shapelsp.libraries.torch.data.datasets import any_index
from shapelsp.libraries.torch.data.loaders import Loader
from shapelsp.libraries.tracing.probing import probe_later
from shapelsp.syntax import signatures

TRAINER = "lightning.Trainer"
alias("{lightning.pytorch,pytorch_lightning}.Trainer", TRAINER)

# With any of these the last batch is cut off, or shared between processes.
_LIMITS = ("limit_", "max_steps", "fast_dev_run", "overfit_batches", "devices", "gpus", "num_nodes", "strategy")
_REWRITING_HOOKS = ("on_before_batch_transfer", "transfer_batch_to_device", "on_after_batch_transfer")
_STEPS = {"train": "training_step", "val": "validation_step", "test": "test_step", "predict": "predict_step"}


class _Trainer(Native):
    family = TRAINER

    def __init__(self, *, sees_all: bool) -> None:
        self.sees_all = sees_all


@op(TRAINER)
def trainer(call: Call, arguments: Arguments) -> Value:
    return _Trainer(sees_all=not (arguments.open_named or any(name.startswith(_LIMITS) for name in arguments.named)))


@op(f"{TRAINER}.fit")
def fit(
    call: Call,
    self: Value,
    model: Value,
    train_dataloaders: Value = NONE,
    val_dataloaders: Value = NONE,
    datamodule: Value = NONE,
    *others: object,
    **options: object,
) -> None:
    _run(call, self, model, datamodule, {"train": train_dataloaders, "val": val_dataloaders})


@op(f"{TRAINER}.{{validate,test,predict}}")
def evaluate(
    call: Call, self: Value, model: Value, dataloaders: Value = NONE, datamodule: Value = NONE, **options: object
) -> Value:
    _run(call, self, model, datamodule, {"val" if call.short_name == "validate" else call.short_name: dataloaders})
    return call.unknown()


def _run(call: Call, trainer: Value, model: Value, data: Value, loaders: dict[str, Value]) -> None:
    if isinstance(model, Compiled) and isinstance(model.function, Instance):
        model = _with_compiled_steps(call, model, model.function, loaders)
    if not (isinstance(trainer, _Trainer) and isinstance(model, Instance)):
        raise NotUnderstood
    first = next(iter(loaders.values()))
    if isinstance(first, Instance) and call.member(first.cls, "__iter__") is None:  # a data module may come first
        data, loaders = first, dict.fromkeys(loaders, NONE)
    owners = [each for each in (data, model) if isinstance(each, Instance)]
    if any(call.member(each.cls, hook) for each in owners for hook in _REWRITING_HOOKS):
        raise NotUnderstood
    for owner in owners:
        _hook(call, owner, "prepare_data")
        _hook(call, owner, "setup", Const(call.short_name))
    _hook(call, model, "configure_model")
    for stage, loader in loaders.items():
        if is_none(loader):
            loader = _hook(call, model if is_none(data) else data, f"{stage}_dataloader")
        if isinstance(loader := call.narrowed(loader), Loader) and call.member(model.cls, _STEPS[stage]):
            _hook(call, model, f"on_{_STEPS[stage].removesuffix('ing_step').removesuffix('_step')}_start")
            for batch in call.items(loader)[: None if trainer.sees_all else 1]:
                _hook(call, model, _STEPS[stage], call.refreshed(element_of(batch)), any_index())


def _with_compiled_steps(call: Call, compiled: Compiled, module: Instance, stages: Iterable[str]) -> Instance:
    """Lightning takes the module out again, and compiles its steps as well as its `forward`."""
    for name in (_STEPS[stage] for stage in stages if call.member(module.cls, _STEPS[stage])):
        step = Compiled(compiled.name, call.attribute(module, name), compiled.mode)
        call.write(module.attributes, name, step)
        probe_later(call, step)
    return module


def _hook(call: Call, owner: Value, name: str, *given: Value) -> Value:
    """Calls a method of the project's own, with as many of the arguments as it takes."""
    method = call.member(owner.cls, name) if isinstance(owner, Instance) else None
    if method is None:
        return call.unknown()
    if isinstance(method, Function) and method.node.args.vararg is None:
        given = given[: len(signatures.parameters(method.node)) - 1]
    return call.invoke(call.attribute(owner, name), *given)
