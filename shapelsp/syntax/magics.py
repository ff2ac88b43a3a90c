"""IPython's additions to Python, rewritten so that the Python around them keeps its lines and columns."""

import re

from shapelsp.syntax.parse import parses
from shapelsp.syntax.scanner import tokens

UNKNOWN = "_"  # stands for a value that a magic computes

CHECKER_MAGIC = "_jaxtyping_typechecker"  # a built-in function that stands for `%jaxtyping.typechecker`
_CHECKER = re.compile(r"([ \t]*)%jaxtyping\.typechecker[ \t]+(\w+)\.\w.*")
_CELL_MAGIC = re.compile(r"(?:[ \t]*(?:#.*)?\n)*+[ \t]*%%(\w*)")
_RUN_THEIR_CELL = {"time", "timeit", "capture", "prun", "debug", "memit", "ipytest", "wandb"}
_TARGETS = r"[\w.,*()\[\] \t]+"
_TIMED = re.compile(rf"([ \t]*)({_TARGETS}=[ \t]*)?(%time[ \t]+)(\S.*)")
_ESCAPE = re.compile(rf"([ \t]*+)((?:{_TARGETS}=[ \t]*(?=[%!])|(?=[%!?/,;])))(?:.*\\\n)*.*")
_HELP = re.compile(r"([ \t]*+)()[^#\n\"']*\?[ \t]*(?:#.*)?$", re.MULTILINE)
# These work without their `%`.
_AUTOMAGIC = re.compile(
    r"([ \t]*)()(?:pip|conda|mamba|uv|cd|ls|ll|cat|cp|mv|rm|mkdir|rmdir|env|run|load|load_ext|reload_ext|autoreload"
    r"|matplotlib|time|timeit|who|whos|history|reset|config|tensorboard)[ \t]+\S.*"
)


def python_of(cell: str) -> str:
    """The cell as plain Python, line for line."""
    if magic := _CELL_MAGIC.match(cell):
        if magic[1] not in _RUN_THEIR_CELL:
            return "\n" * cell.count("\n")
        _, newline, rest = cell[magic.end() :].partition("\n")
        cell = "\n" * magic[0].count("\n") + newline + rest
    pieces = []
    offset = 0
    while offset < len(cell):
        piece, offset = _logical_line(cell, offset)
        pieces.append(piece)
    return "".join(pieces)


def _logical_line(cell: str, start: int) -> tuple[str, int]:
    """The rewritten line and the offset after it. Only here, outside strings and brackets, can a magic start."""
    if timed := _TIMED.match(cell, start):
        indent, targets, magic, _ = timed.groups()
        end = _logical_end(cell, timed.start(4))
        statement = (targets + " " * len(magic) if targets else "0;".ljust(len(magic))) + cell[timed.start(4) : end]
        if parses(statement):
            return indent + statement, end
    if checker := _CHECKER.match(cell, start):
        return f'{checker[1]}{CHECKER_MAGIC}("{checker[2]}")', checker.end()
    if escape := _ESCAPE.match(cell, start):
        return _neutral(escape)
    end = _logical_end(cell, start)
    other = _HELP.match(cell, start) or _AUTOMAGIC.match(cell, start)
    if other and not parses(cell[start:end].lstrip()):
        return _neutral(other)
    return cell[start:end], end


def _neutral(magic: re.Match[str]) -> tuple[str, int]:
    return magic[1] + magic[2] + UNKNOWN + "\n" * magic[0].count("\n"), magic.end()


def _logical_end(cell: str, start: int) -> int:
    return next((token.end for token in tokens(cell, start) if token.kind == "newline"), len(cell))
