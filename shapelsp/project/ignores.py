"""Patterns as git reads them, and the files that hold them."""

import os
import re
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple

from shapelsp.project.paths import ancestors, read_leniently
from shapelsp.project.repositories import exclude_file


class Patterns(NamedTuple):
    """The lines of one `.gitignore`, or of a setting written like one."""

    folder: str
    # The last line first, each after some text that a match must contain, so that most are never compiled.
    rules: tuple[tuple[str, str], ...]

    def verdict(self, path: str, is_folder: bool) -> bool | None:
        """For the path itself, whatever holds for the folders above it."""
        relative = path[len(self.folder) :].lstrip(os.sep).replace(os.sep, "/") + "/" * is_folder
        for literal, line in self.rules:
            if literal in relative and (regex := _regex(line)) and regex.search(relative):
                return not line.startswith("!")
        return None


def inherited_ignores(top: str) -> list[Patterns] | None:
    """From the folders above, nearest first, up to the repository's root; None if they ignore `top` itself."""
    folders = []
    for folder in ancestors(top):
        folders.append(folder)
        if os.path.exists(os.path.join(folder, ".git")):
            break
    else:
        return []
    ignores = ignore_file(folders[-1], exclude_file(folders[-1]))
    for folder, child in zip(folders[:0:-1], folders[-2::-1]):
        ignores = [*ignore_file(folder, ".gitignore"), *ignores]
        if is_ignored(child, True, ignores):
            return None
    return ignores


def ignores_everything(ignores: list[Patterns]) -> bool:
    """As the `*` that tools write into a folder of their own does."""
    return any([line for _, line in patterns.rules if line != "!.gitignore"] == ["*"] for patterns in ignores)


def is_ignored(path: str, is_folder: bool, ignores: list[Patterns]) -> bool:
    for patterns in ignores:
        if (verdict := patterns.verdict(path, is_folder)) is not None:
            return verdict
    return False


def ignore_file(folder: str, name: str) -> list[Patterns]:
    text = read_leniently(os.path.join(folder, name))
    lines = tuple(line for line in text.splitlines() if line.strip() and not line.startswith("#"))
    return [_compile(folder, lines)] if lines else []


def setting_patterns(patterns: tuple[str, ...], root: str) -> Patterns:
    return _compile(root, tuple(re.sub(r"^(!?)\./", r"\1/", pattern) for pattern in patterns))


@lru_cache(maxsize=256)
def _compile(folder: str, lines: tuple[str, ...]) -> Patterns:
    def literal(line: str) -> str:
        fixed = re.sub(r"\[.*\]|\\.?", "*", line.removeprefix("!"))
        return str(max(re.findall(r"[^*?/\s]*", fixed), key=len))

    return Patterns(folder, tuple((literal(line), line) for line in reversed(lines)))


@lru_cache(maxsize=4096)
def _regex(line: str) -> re.Pattern[str] | None:
    """Matches the paths that the line names. pathspec's own also matches all that lies below them."""
    from pathspec import GitIgnoreSpec

    line = re.sub(r"/\*\*(/?)$", r"/**/*\1", line)  # what is inside a folder, and not the folder
    with suppress(ValueError, re.error):  # git skips a malformed line too
        for pattern in GitIgnoreSpec.from_lines([line]).patterns:
            if pattern.regex is not None:
                return re.compile(f"(?:{pattern.regex.pattern})$")
    return None
