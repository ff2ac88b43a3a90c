"""The stance is set in eager code, around the call."""

import torch


@torch.compile(backend="eager")
def is_compiled(x):
    return x + torch.compiler.is_compiling()


def stance_outside(x):
    with torch.compiler.set_stance("force_eager"):
        return is_compiled(x)
