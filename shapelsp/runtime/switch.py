"""Turns checkers and the compiler off for a while."""

import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any


@contextmanager
def checks_disabled() -> Iterator[None]:
    """Turns off `@jaxtyped` and the checks of `pytest --shapelsp`, in every thread, until the block ends."""
    from jaxtyping import config

    before = config.jaxtyping_disable
    config.update("jaxtyping_disable", True)
    try:
        yield
    finally:
        config.update("jaxtyping_disable", before)


def compiler_stance(stance: str) -> AbstractContextManager[Any]:
    """`torch.compiler.set_stance`, if torch is in use and has it."""
    compiler = getattr(sys.modules.get("torch"), "compiler", None)
    set_stance = getattr(compiler, "set_stance", None)
    return set_stance(stance) if set_stance else nullcontext()
