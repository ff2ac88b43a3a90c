"""Every guess that is made from a name that the checked program chose. Each yields to evidence.

`docs/shapes.md` lists them, under "Guesses from names".
"""

import re
from collections.abc import Callable
from functools import lru_cache


def _named(pattern: str) -> Callable[[str], bool]:
    compiled = re.compile(pattern)
    return lru_cache(maxsize=4096)(lambda name: compiled.fullmatch(name) is not None)


# Of a value with no annotation.
is_number = _named(
    r"(.*\.)?((n|d)_[a-z_]+|num_(heads|layers|classes|\w+_heads)|\w+_dim|(in|out)_(channels|features)"
    r"|(\w+_)?((hidden|vocab|embed|embedding|batch|intermediate|head)_size|eps|epsilon|dropout))"
)
is_config = _named("cfg|config")
is_argument_parser = _named("parser")
is_patching_fixture = _named(r".*(monkeypatch\.setattr|mocker\.patch)")

# In compiled code.
is_tensor = _named("x|logits|hidden|hidden_states|input_ids")
is_mask = _named(r"\w*mask")
is_reference = _named(r"(\w*_)?refs?")
is_logger = _named(r"(?i)_*(\w+_)?log(ger)?")
is_debugging_flag = _named("(?is).*(debug|verbose).*")
tells_progress = _named("(?s).*(training|(?<!time)step|iter|epoch|batch_idx|calls|count).*")
counts_traces = _named("(?i).*(trac|compil|jit).*")

# Of a function or class that cannot be read, or that is the project's own.
tests_for_tracers = _named(r"\w*Tracer|_?(is|not)_\w*(concrete|tracer|traced)")
is_transform = _named("(?s).*(jit|[vp]map|grad|checkpoint|remat|scan).*")
strips_axes = _named("(?s).*(vectorize|vmap).*")
keeps_its_arguments = _named(r"(?!ShapeDtypeStruct$)[A-Z]\w*|named")
expects_failure = _named(r"(raises|assertRaises|suppress)\w*")
is_test = _named(r"test\w*")
is_test_file = _named(r"(?s).*([/\\]test_\w*|_test)\.py")
