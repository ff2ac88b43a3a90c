"""jaxtyping's dim strings."""

from __future__ import annotations

import re
from functools import lru_cache
from typing import Literal, NamedTuple


class Token(NamedTuple):
    kind: Literal["name", "fixed", "symbolic", "anonymous"]
    text: str  # without prefixes or label
    start: int  # offsets of the whole token in the string
    end: int
    variadic: bool = False
    broadcasts: bool = False
    per_leaf: bool = False


class GrammarError(ValueError):
    """A dim string that jaxtyping refuses."""

    def __init__(self, message: str, start: int, end: int) -> None:
        super().__init__(message)
        self.start, self.end = start, end


@lru_cache(maxsize=4096)
def parse_dims(text: str) -> tuple[Token, ...]:
    tokens = tuple(_token(match[0], *match.span()) for match in re.finditer(r"\S+", text))
    for second in [token for token in tokens if token.variadic][1:]:
        raise GrammarError("a shape can have only one `*name` or `...`", second.start, second.end)
    return tokens


def _token(text: str, start: int, end: int) -> Token:
    def refuse(message: str) -> GrammarError:
        return GrammarError(message, start, end)

    if "," in text and "(" not in text:
        raise refuse("axes are separated by spaces, not commas")
    if text.endswith("#"):
        raise refuse("`#` goes before the name of an axis")
    if "..." in text:
        if text != "...":
            raise refuse("`...` stands alone; name a run of axes with `*name`")
        return Token("anonymous", "", start, end, variadic=True)
    prefixes = ""
    while text:
        if text[0] in "#*_?":
            if text[0] in prefixes:
                raise refuse(f"`{text[0]}` is given twice")
            prefixes, text = prefixes + text[0], text[1:]
        elif text.count("=") == 1:
            text = text.partition("=")[2]
        else:
            break
    kind: Literal["name", "fixed", "symbolic", "anonymous"]
    if not text or text.isidentifier():
        kind = "anonymous" if "_" in prefixes else "name"
        if kind == "anonymous" and "#" in prefixes:
            raise refuse("an anonymous axis cannot take `#`")
    else:
        kind = "fixed" if _is_integer(text) else "symbolic"
        if misplaced := prefixes.replace("#", ""):
            raise refuse(f"`{misplaced[0]}` cannot go before {'a number' if kind == 'fixed' else 'a formula'}")
    return Token(kind, text, start, end, "*" in prefixes, "#" in prefixes, "?" in prefixes)


def _is_integer(text: str) -> bool:
    try:
        int(text)
    except ValueError:
        return False
    return True
