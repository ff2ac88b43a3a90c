"""pytest's options that install an import hook, in the files that configure it."""

import re
import tomllib
from collections.abc import Iterator
from typing import Any, NamedTuple

from shapelsp.syntax.edits import EditError

CONFIG_FILES = ("pyproject.toml", "pytest.toml", ".pytest.toml", "pytest.ini", ".pytest.ini", "tox.ini", "setup.cfg")

_FLAG = r"--(?:jaxtyping|typeguard|beartype)-packages"
# One word of a shell, whose quotes may be escaped for TOML, and whose brackets may hold a checker's own options.
_VALUE = r"""(?:\\"[^"\r\n]*\\"|"[^"\r\n]*"|'[^'\r\n]*'|[^\s"'\\])+"""
_OPTION = re.compile(rf"""(?<![^\s=])(?:(["']){_FLAG}=.*?\1|{_FLAG}(?:=|[ \t]+){_VALUE})""")
_TOML_TOKEN = re.compile(r'''#[^\n]*|("""|\'\'\'|")((?:\\.|.)*?)\1|(')(.*?)\3''', re.DOTALL)
_INI_LINE = re.compile(r"^[ \t]*[^#;\s].*", re.MULTILINE)


class Option(NamedTuple):
    line: int
    flag: str
    packages: tuple[str, ...]
    start: int  # of the text that goes with it
    end: int


def options_in(name: str, text: str) -> list[Option]:
    if not re.search(_FLAG, text):
        return []
    found = []
    for start, end in _toml_options(text) if name.endswith(".toml") else _ini_options(text):
        flag, *words = re.findall(r"[\w.-]+", text[start:end].partition("(")[0])
        packages = words[:-1] if flag == "--jaxtyping-packages" else words  # its last word is the checker
        found.append(Option(text.count("\n", 0, start) + 1, flag, tuple(packages), start, end))
    return found


def without(name: str, text: str, options: list[Option]) -> str:
    """Raises `EditError` if anything else in a TOML file would read differently."""
    result = text
    for option in reversed(options):
        result = _cut(result, option.start, option.end)
    if name.endswith(".toml") and options:
        try:
            before, after = (_others(tomllib.loads(each.removeprefix("\ufeff"))) for each in (text, result))
        except tomllib.TOMLDecodeError as error:
            raise EditError(f"it would not be valid TOML: {error}") from None
        if repr(before) != repr(after):  # by which a `nan` equals itself
            raise EditError(f"`{options[0].flag}` cannot be told from the text around it")
    return result


def _ini_options(text: str) -> Iterator[tuple[int, int]]:
    for line in _INI_LINE.finditer(text):
        yield from (option.span() for option in _OPTION.finditer(text, *line.span()))


def _toml_options(text: str) -> Iterator[tuple[int, int]]:
    """An option is a part of a string, or one or two items of an array."""
    strings = (token for token in _TOML_TOKEN.finditer(text) if token.lastindex)
    for string in strings:
        start, end = string.span(string.lastindex or 0)
        is_item = not text[: string.start()].rstrip().endswith("=")
        if is_item and re.match(rf"{_FLAG}(?:=|$)", text[start:end]):
            last = string if "=" in text[start:end] else next(strings, string)
            comma = re.compile(r"[ \t]*,|").match(text, last.end())
            yield string.start(), comma.end() if comma else last.end()
        else:
            yield from ((start + each.start(), start + each.end()) for each in _OPTION.finditer(text[start:end]))


def _cut(text: str, start: int, end: int) -> str:
    """With the space on one side, or with its line if nothing else is on that."""
    before, after = text[:start], text[end:]
    rest = re.match(r"[ \t]*\\?\r?\n" if before.rstrip(" \t").endswith("\\\n") else r"[ \t]*\r?\n", after)
    if rest and before.rstrip(" \t").endswith("\n"):
        return before.rstrip(" \t") + after[rest.end() :]
    if after[:1] in (" ", "\t") and after.lstrip(" \t")[:1] not in ("\r", "\n"):
        return before + after.lstrip(" \t")
    return before.rstrip(" \t").removesuffix("," if after.startswith("]") else "") + after


def _others(value: Any) -> Any:
    """A TOML value without the options, and without the layout of its strings."""
    if isinstance(value, dict):
        return {key: _others(item) for key, item in value.items()}
    if isinstance(value, list):
        pairs = ((str(previous), item) for previous, item in zip(["", *value], value))
        return [
            _others(item)
            for previous, item in pairs
            if not re.fullmatch(_FLAG, previous) and not re.match(rf"{_FLAG}(?:=|$)", str(item))
        ]
    return _OPTION.sub("", value).split() if isinstance(value, str) else value
