import functools

import jaxtyping
from beartype import beartype

# Meant to skip the check when JAX rebuilds a dataclass. The function is gone, so this changes nothing.
jaxtyping._decorator._check_dataclass_annotations = lambda instance, typechecker: None


def typecheck(target):
    return functools.partial(jaxtyping.jaxtyped, typechecker=beartype)(target)
