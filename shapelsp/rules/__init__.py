"""The rules. To add one, write `rules/its_name.py` with a `RULE`, and put its name in `RULE_NAMES`."""

from functools import cache
from importlib import import_module

from shapelsp.rules.base import Rule

# In the order of the documentation.
RULE_NAMES: tuple[str, ...] = (
    "shape-mismatch",
    "argument-shape",
    "return-shape",
    "variable-shape",
    "dtype-mismatch",
    "invalid-axis",
    "invalid-pattern",
    "invalid-annotation",
    "invalid-kernel",
    "silent-broadcast",
    "scrambled-reshape",
    "non-contiguous-view",
    "device-mismatch",
    "runtime-check-in-compile",
    "ineffective-check-disable",
    "private-api-patch",
    "tensor-subclass-in-compile",
    "stance-in-compile",
    "compile-control-misuse",
    "graph-break",
    "data-dependent-branch",
    "host-sync",
    "dynamic-shape",
    "recompile",
    "runtime-check-on-pytree",
    "tracer-in-static-field",
    "tracer-leak",
    "array-mutation",
    "bad-static-arg",
    "side-effect-in-trace",
    "use-after-donate",
    "key-reuse",
    "invalid-sharding",
    "unused-ignore",
    "syntax-error",
    "internal-error",
)


@cache
def load_rule(name: str) -> Rule:
    """Rules load on demand, because a run that is answered from the cache needs only their names."""
    rule: Rule = import_module(f"{__name__}.{name.replace('-', '_')}").RULE
    return rule
