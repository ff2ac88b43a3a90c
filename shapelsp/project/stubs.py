"""Whether a module's stub or its source says more about shapes. It reads text, since a cached run parses nothing."""

import re

STUBS_SUFFIX = "-stubs"

_SHAPES = re.compile(r"""\bjaxtyping\b|\b(?!Annotated)\w+\[[\w.]+,\s*["']""")
_ARRAY_IMPORT = re.compile(r"^\s*(?:import|from) (?:torch|jax|numpy|einops|flax|equinox)\b", re.MULTILINE)
_DEFINITION = re.compile(r"^(?:async def|def|class) ([^\W_]\w*)", re.MULTILINE)
_ANY_DEFINITION = re.compile(r"\b(?:def|class) (\w+)")
_RELATIVE_IMPORT = re.compile(r"^from \.([\w.]*) import (\([^)]*|[^#\n]*)", re.MULTILINE)


def stub_says_more(stub: str, source: str, *, first_party: bool) -> bool:
    if not _SHAPES.search(stub):
        # The stub of a package that loads its modules lazily tells where the definitions are.
        exported = {word for parts in _RELATIVE_IMPORT.findall(stub) for word in re.findall(r"\w+", " ".join(parts))}
        return not _DEFINITION.search(source) and not exported <= {"as", *re.findall(r"\w+", source)}
    if not set(_DEFINITION.findall(stub)) <= set(_ANY_DEFINITION.findall(source)):
        return True
    # The project's own array code is followed even without annotations: compiled regions reach into it.
    return not (_SHAPES.search(source) or (first_party and _ARRAY_IMPORT.search(source)))
