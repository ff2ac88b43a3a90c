"""Three attempts to run a compiled function eagerly. Two raise, and one is compiled all the same."""

import torch


@torch.compile(backend="eager")
def is_compiled(x):
    return x + torch.compiler.is_compiling()


def disable_as_block(x):
    with torch.compiler.disable():
        return is_compiled(x)


@torch.compiler.disable
def disable_around_call(x):
    return is_compiled(x)


@torch.compile(backend="eager")
def stance_inside(x):
    with torch.compiler.set_stance("force_eager"):
        return is_compiled(x)
