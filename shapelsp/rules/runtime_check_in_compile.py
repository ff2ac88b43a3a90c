from collections.abc import Iterator

from shapelsp.libraries.checking.hazards import CheckInRegion
from shapelsp.rules import decorator_edits
from shapelsp.rules.base import Context, Fix
from shapelsp.rules.hazards import hazard_rule


def _fixes(hazard: CheckInRegion, context: Context) -> Iterator[Fix]:
    function, above, below = hazard.function, hazard.belongs_above, hazard.belongs_below
    if not (function or below) or (source := context.source(hazard.span.path)) is None:
        return
    # Past another decorator, the checker would see that one's signature, which may have other shapes or none.
    passes_others = above is not None and decorator_edits.any_between(source, above, hazard.span)
    if above and (edits := decorator_edits.moved(source, hazard.span, above, above=True)):
        yield Fix("move the checker above the compile decorator", edits, safe=not passes_others)
    if below and (edits := decorator_edits.moved(source, hazard.span, below, above=False)):
        yield Fix("move the checker below the transform", edits, safe=True)
    if function and (edits := decorator_edits.removed(source, hazard.span)):
        yield Fix("remove the checker", edits, safe=not passes_others and context.is_proven(function))


RULE = hazard_rule(
    "runtime-check-in-compile",
    CheckInRegion,
    """\
A runtime type checker runs inside compiled code, or is stacked on a compiler in an order that fails.

`torch.compile` traces into `jaxtyped`, beartype and typeguard. A shape check then rejects valid input, or fails to
compile under `fullgraph=True`. The finding is on the checker, wherever it is: a decorator, a project's own wrapper, a
checked class, or an import hook. Also reported: `isinstance` against a jaxtyping type, which is silently false there;
jaxtyping types under `torch.jit.script`; and, in JAX, `jaxtyped` above `jit` and a checked `float` that arrives as a
tracer. Annotations with no checker are harmless, and so is beartype with plain `Tensor` hints.

Put the checker above `@torch.compile` (beartype only) or below `@jax.jit`; `--fix` does both. Or take it off: that fix
is safe where shapelsp has proven the function, and otherwise needs `--unsafe-fixes`. So do both fixes where another
decorator stands between `@torch.compile` and the checker. If the code runs with `JAXTYPING_DISABLE=1` set in the shell,
say so with the setting `jaxtyping-disabled = true`. A checker or a hook that the project applies only under a flag of
its own is not reported.

## Bad

```python
import torch
from beartype import beartype
from jaxtyping import Float, jaxtyped


@torch.compile(backend="eager")
@jaxtyped(typechecker=beartype)
def centre(x: Float[torch.Tensor, "batch d"]) -> Float[torch.Tensor, "batch d"]:
    return x - x.mean(0)


centre(torch.ones(2, 3))
```

## Good

```python
import torch
from beartype import beartype
from jaxtyping import Float, jaxtyped


@jaxtyped(typechecker=beartype)
@torch.compile(backend="eager")
def centre(x: Float[torch.Tensor, "batch d"]) -> Float[torch.Tensor, "batch d"]:
    return x - x.mean(0)


centre(torch.ones(2, 3))
```
""",
    _fixes,
)
