"""A tree for a file that is being typed in: it loses a statement that does not parse, or else a function's body."""

import ast
import re
from collections.abc import Iterator

from shapelsp.syntax.errors import LimitError, SourceError
from shapelsp.syntax.parse import parse, parses
from shapelsp.syntax.scanner import tokens
from shapelsp.syntax.targets import assigned_names

_MAX_BROKEN_FUNCTIONS = 8
_MAX_SUSPECTS = 12  # lines tried as the start of a broken statement
_UNKNOWN = "_unfinished_"  # a name that nothing binds
_CONTINUATION = re.compile(r"\s*(?:[)\]}]|(?:elif|else|except|finally)\b)")
_DEF = re.compile(r"([ \t\f]*)(?:async[ \t]+)?def\b[ \t]*([^\W\d]\w*)?")
_DEFINITION = re.compile(r"[ \t\f]*(?:(?:async[ \t]+)?def \w+[(\[]|class \w+[(\[:]|@\w)")


def recover(text: str, error: SourceError) -> tuple[str, ast.Module] | None:
    """The text with the same lines but a stand-in for what is broken, and its tree; None if none is found."""
    lines = text.split("\n")
    for _ in range(_MAX_BROKEN_FUNCTIONS):
        if isinstance(error, LimitError) or not _blank_culprit(lines, error.line):
            return None
        text = "\n".join(lines)
        try:
            return text, parse(text)
        except SourceError as next_error:
            error = next_error
    return None


def _blank_culprit(lines: list[str], error_line: int) -> bool:
    # An unclosed quote or bracket is noticed in a later function than its own.
    for start, end in reversed(list(_functions(lines, error_line))):
        if not _parses(lines[start:end]):
            function = lines[start:end]
            lines[start:end] = _mended(function, error_line - 1 - start, _indent(function[0])) or _blanked(function)
            return True
    mended = _mended(lines, error_line - 1, -1)
    lines[:] = mended or lines
    return mended is not None


def _functions(lines: list[str], last_line: int) -> Iterator[tuple[int, int]]:
    """The line ranges of the outermost functions that start no later than a line."""
    index = 0
    while index < min(last_line, len(lines)):
        start, index = index, index + 1
        if _DEF.match(lines[start]):
            index = _function_end(lines, start)
            yield start, index


def _function_end(lines: list[str], start: int) -> int:
    indent = _indent(lines[start])
    outdented = []
    for index in range(start + 1, len(lines)):
        if _indent(lines[index]) <= indent and lines[index].lstrip()[:1] not in ("", "#", ")", "]", "}"):
            outdented.append(index)
            if _DEFINITION.match(lines[index]):
                break
    else:
        outdented.append(len(lines))
    if len(outdented) == 1:
        return outdented[0]
    # The lines of a long string may be outdented too: prefer one that starts a statement.
    text = "\n".join(lines[start : outdented[-1]]) + "\n"
    candidates, line, offset = set(outdented), start, 0
    for token in tokens(text):
        if token.kind == "newline":
            line, offset = line + text.count("\n", offset, token.end), token.end
            if line in candidates:
                return line
    return outdented[0]


def _mended(lines: list[str], error_index: int, outer_indent: int) -> list[str] | None:
    """Without the one statement that is broken. The rest counts: other methods need what `__init__` assigns."""
    code = [index for index, line in enumerate(lines) if line.lstrip()[:1] not in ("", "#")]
    starts = [index for index in reversed(code) if index <= error_index and _indent(lines[index]) > outer_indent]
    for start in starts[:_MAX_SUSPECTS]:
        after = (index for index in code if index > start and _indent(lines[index]) <= _indent(lines[start]))
        end = next((index for index in after if not _CONTINUATION.match(lines[index])), code[-1] + 1)
        mended = [*lines[:start], _stand_in(lines[start:end]), *[""] * (end - start - 1), *lines[end:]]
        if _parses(mended):
            return mended
    return None


def _stand_in(statement: list[str]) -> str:
    """Makes unknown what the statement seems to assign or return. It cannot be read as a part of an expression."""
    first = statement[0]
    if leaving := re.match(r"\s*(return|raise)\b", first):
        action = f"{leaving[1]} {_UNKNOWN}"
    else:
        action = " = ".join([*assigned_names("\n".join(statement)), _UNKNOWN])
    return f"{first[: len(first) - len(first.lstrip())]}pass; {action}"


def _blanked(function: list[str]) -> list[str]:
    text = "\n".join(function)
    depth = 0
    header = [""]
    for token in tokens(text):
        depth += (token.kind == "open") - (token.kind == "close")
        if depth == 0 and text[token.start : token.end] == ":":
            header = (text[: token.end] + " ...").split("\n")
            break
    if not header[0] or not _parses(header):
        match = _DEF.match(function[0])
        assert match
        header = [f"{match[1]}def {match[2] or '_'}(*args, **kwargs): ..."]
        if not _parses(header):  # the name is a keyword
            header = [f"{match[1]}def _(*args, **kwargs): ..."]
    return header + [""] * (len(function) - len(header))


def _parses(function: list[str]) -> bool:
    return parses("\n".join(["if 1:", *function] if _indent(function[0]) else function))


def _indent(line: str) -> int:
    return len(line[: len(line) - len(line.lstrip())].rpartition("\f")[2].expandtabs())
