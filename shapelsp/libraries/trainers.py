"""Accelerate, Fabric and the `Trainer` of transformers, by what they do to the model that they are handed."""

from __future__ import annotations

from shapelsp.infer.operations.context import Call
from shapelsp.infer.operations.registry import GENERICS, alias, op
from shapelsp.infer.values import NONE, Arguments, Native, Tuple, Unknown, Value, is_none, key_of
from shapelsp.libraries.torch.compiler.compiling import compiled_by
from shapelsp.libraries.torch.distributed import Wrapped
from shapelsp.libraries.torch.modules import is_module
from shapelsp.shapes.causes import Why

ACCELERATOR, FABRIC, ARGUMENTS = "accelerate.Accelerator", "lightning.Fabric", "transformers.TrainingArguments"
_TRAINER = "transformers.Trainer"

alias("accelerate.accelerator.Accelerator", ACCELERATOR)
alias("{lightning.fabric,lightning_fabric}.{,fabric.}Fabric", FABRIC)
alias("transformers.{Seq2SeqTrainingArguments,training_args.TrainingArguments}", ARGUMENTS)
alias("transformers.{Seq2SeqTrainer,trainer.Trainer}", _TRAINER)


class _Driver(Native):
    def __init__(self, family: str, *, compiles: bool = False) -> None:
        self.family, self.compiles = family, compiles


def _asks_to_compile(call: Call, options: dict[str, Value], *names: str) -> bool:
    """A choice that is not known counts, as a compile site under a flag does."""
    given = [call.narrowed(options[name]) for name in names if name in options]
    return any(call.decided(call.truth(each)) is not False and str(key_of(each)).lower() != "no" for each in given)


@op(ACCELERATOR, FABRIC, ARGUMENTS)
def driver(call: Call, arguments: Arguments) -> Value:
    names = "dynamo_backend dynamo_plugin torch_compile torch_compile_backend torch_compile_mode".split()
    return _Driver(call.name, compiles=_asks_to_compile(call, arguments.named, *names))


GENERICS.update({name: lambda call, origin: _Driver(call.name) for name in (ACCELERATOR, FABRIC)})


@op(f"{ACCELERATOR}.{{prepare,prepare_model}}", f"{FABRIC}.{{setup,setup_module}}")
def prepare(call: Call, self: Value, *given: Value, **options: object) -> Value:
    """A loader is not kept, since its batches are shared between processes."""

    def prepared(value: Value) -> Value:
        if not is_module(call, value):
            return call.unknown(value.cause if isinstance(value, Unknown) else None)
        wrapped = Wrapped(value, transparent=True)
        return compiled_by(call, "Accelerator", wrapped) if getattr(self, "compiles", False) else wrapped

    results = [prepared(each) for each in (given if call.short_name in ("prepare", "setup") else given[:1])]
    return results[0] if len(results) == 1 else Tuple(tuple(results))


@op(f"{ACCELERATOR}.unwrap_model")
def unwrap(call: Call, self: object, model: Value, **options: object) -> Value:
    return model.function if isinstance(model, Wrapped) else model


@op(f"{_TRAINER}")
def trainer(call: Call, model: Value = NONE, args: Value = NONE, *others: object, **options: object) -> Value:
    if isinstance(args, _Driver) and args.compiles and not is_none(model):
        compiled_by(call, "Trainer", model)
    return call.unknown(Why.LIBRARY("the `Trainer` of transformers is not followed"))
