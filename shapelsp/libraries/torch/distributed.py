"""What spreads a module over devices or checkpoints it. Each keeps the module that it is given."""

from __future__ import annotations

from shapelsp.infer.operations.coercion import NotUnderstood
from shapelsp.infer.operations.context import Call
from shapelsp.infer.operations.registry import OPERATIONS, alias, op
from shapelsp.infer.values import Arguments, Tuple, Value
from shapelsp.libraries.torch.modules import MODULE
from shapelsp.libraries.tracing.wrappers import Wrapper

_FSDP = "torch.distributed.fsdp"
_CHECKPOINTING = "torch.distributed.algorithms._checkpoint.checkpoint_wrapper"
_HELD_AS = ("module", "_fsdp_wrapped_module", "_checkpoint_wrapped_module", "_forward_module")

alias("torch.nn.parallel.{DataParallel,data_parallel.DataParallel}", "torch.nn.DataParallel")
alias("torch.nn.parallel.{,distributed.}DistributedDataParallel", "torch.nn.DataParallel")
alias(f"{_FSDP}.fully_sharded_data_parallel.FullyShardedDataParallel", f"{_FSDP}.FullyShardedDataParallel")
alias("torch.distributed._composable.fsdp.fully_shard", f"{_FSDP}.fully_shard")
alias("torch.distributed._composable.replicate.replicate", "torch.distributed._composable.replicate")


class Wrapped(Wrapper):
    """A module around another. One that is `transparent` also has the other's attributes."""

    binds, family = False, MODULE

    def __init__(self, module: Value, *, transparent: bool) -> None:
        super().__init__(module)
        self.transparent = transparent

    def call(self, call: Call, arguments: Arguments) -> Value:
        return call.invoke_with(self.function, arguments)

    def attribute(self, call: Call, name: str) -> Value | None:
        if name in (*_HELD_AS, "forward"):
            return self.function
        return (
            call.attribute(self.function, name) if self.transparent and f"{MODULE}.{name}" not in OPERATIONS else None
        )


@op("torch.nn.DataParallel", f"{_FSDP}.FullyShardedDataParallel", f"{_CHECKPOINTING}.{{checkpoint,offload}}_wrapper")
def wrap_module(call: Call, module: Value, *others: object, **options: object) -> Value:
    return Wrapped(module, transparent=call.short_name != "DataParallel")


@op(
    f"{_FSDP}.fully_shard",
    "torch.distributed._composable.{replicate,checkpoint}",
    "torch.distributed.tensor.parallel.parallelize_module",
)
def change_in_place(call: Call, module: Value, *others: object, **options: object) -> Value:
    return module


@op(f"{_CHECKPOINTING}.apply_activation_checkpointing")
def checkpoint_members(call: Call, model: Value, *others: object, **options: object) -> None:
    return None


@op("torch.nn.parallel.data_parallel")
def data_parallel(call: Call, module: Value, inputs: Value, *others: object, **options: object) -> Value:
    if "module_kwargs" in options or len(others) > 3:
        raise NotUnderstood
    return call.invoke(module, *(inputs.items if isinstance(inputs, Tuple) else (inputs,)))
