"""The baseline: findings that a team has accepted for now, known by their code and not by their line numbers."""

import json
import os
import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from typing import Any, NamedTuple, Protocol, TypeVar

from shapelsp.project.paths import read_bytes
from shapelsp.project.settings import SettingsError
from shapelsp.project.writing import write_atomically
from shapelsp.syntax.decoding import decode_utf8
from shapelsp.syntax.errors import SourceError
from shapelsp.syntax.spans import Span

_VERSION = 1
_MAX_BYTES = 2**27
_DEFINITION = re.compile(r"(?:async\s+)?(?:def|class)\s+(\w+)")


class Baselinable(Protocol):
    @property
    def span(self) -> Span: ...
    @property
    def code(self) -> str: ...
    @property
    def message(self) -> str: ...


Item = TypeVar("Item", bound=Baselinable)


class Accepted(NamedTuple):
    path: str  # from the baseline's folder, with `/`
    scope: str  # the enclosing classes and functions
    code: str
    source: str  # the finding's first line
    message: str  # for the reviewer only: it may be reworded by any release


class Baseline:
    def __init__(self, path: str, accepted: Iterable[Accepted] = ()) -> None:
        self.path = path
        self._by_file: dict[str, list[Accepted]] = {}
        for entry in accepted:
            file = os.path.normpath(os.path.join(os.path.dirname(path), entry.path))
            self._by_file.setdefault(file, []).append(entry)

    def subtract(self, path: str, text: str, findings: Sequence[Item]) -> tuple[list[Item], list[str]]:
        """The findings of one file that are new, and the rule of each of its entries that matched nothing."""
        if path not in self._by_file:
            return list(findings), []
        lines = text.split("\n")
        entries = [(_key(self._entry(finding, lines)), finding) for finding in findings]
        spare = Counter(map(_key, self._by_file[path]))
        entries = [(key, finding) for key, finding in entries if not _take(spare, key)]
        # What is left may have moved to another function, or its function was renamed.
        moved = Counter(key[:2] for key in spare.elements())
        new = [finding for key, finding in entries if not _take(moved, key[:2])]
        return new, [code for code, _ in moved.elements()]

    def count_for_deleted_files(self, checked: Collection[str]) -> int:
        others = self._by_file.keys() - set(checked)
        return sum(len(self._by_file[path]) for path in others if _is_deleted(path))

    def has_entries(self, path: str) -> bool:
        return bool(self._by_file.get(path))

    def replace(self, path: str, text: str, findings: Sequence[Baselinable], codes: Collection[str]) -> None:
        """Accepts these findings. The file's other entries go if they are for these rules, and else they stay."""
        lines = text.split("\n")
        self._by_file[path] = [entry for entry in self._by_file.get(path, ()) if entry.code not in codes]
        self._by_file[path] += [self._entry(finding, lines) for finding in self.subtract(path, text, findings)[0]]

    def write(self) -> int:
        """One entry a line, sorted, without those of deleted files; returns their number. Raises `SettingsError`."""
        entries = sorted(entry for path, entries in self._by_file.items() if not _is_deleted(path) for entry in entries)
        rows = ",".join(f"\n    {json.dumps(entry._asdict(), ensure_ascii=False)}" for entry in entries)
        document = f'{{\n  "version": {_VERSION},\n  "findings": [{rows}\n  ]\n}}\n'
        try:
            write_atomically(self.path, document.encode(errors="backslashreplace"))
        except OSError as error:
            raise SettingsError(f"{self.path}: cannot write the baseline: {error.strerror}") from None
        return len(entries)

    def _entry(self, finding: Baselinable, lines: list[str]) -> Accepted:
        path, line = finding.span[:2]
        try:
            path = os.path.relpath(path, os.path.dirname(self.path))
        except ValueError:  # on another drive
            path = finding.span.path
        source = " ".join(lines[line - 1].split()) if line <= len(lines) else ""
        return Accepted(path.replace(os.sep, "/"), _scope(lines[:line]), finding.code, source, finding.message)


def read_baseline(path: str) -> Baseline:
    """Raises `SettingsError`."""
    if not os.path.exists(path):
        raise SettingsError(f"{path}: the baseline does not exist; create it with --write-baseline")
    try:
        return Baseline(path, _entries(json.loads(decode_utf8(read_bytes(path, _MAX_BYTES)))))
    except SourceError as error:
        raise SettingsError(f"{path}: {error.message}") from None
    except SettingsError as error:
        raise SettingsError(f"{path}: {error}") from None
    except (ValueError, RecursionError) as error:
        advice = "mend it, or delete it and write it again with --write-baseline"
        raise SettingsError(f"{path}: the baseline is damaged: {error}; {advice}") from None


def _is_deleted(path: str) -> bool:
    """Not so a broken link, or a file in a folder that cannot be read."""
    try:
        os.lstat(path)
    except (OSError, ValueError) as error:
        return isinstance(error, FileNotFoundError | NotADirectoryError | ValueError)
    return False


def _entries(document: Any) -> list[Accepted]:
    version = document.get("version") if isinstance(document, dict) else None
    if type(version) is not int or version < 1:
        raise ValueError("it has no `version` number")
    if version > _VERSION:
        raise SettingsError(f"the baseline has version {version}, but this shapelsp reads {_VERSION}; upgrade shapelsp")
    rows = document.get("findings")
    if not isinstance(rows, list):
        raise ValueError("it has no list of `findings`")
    for number, row in enumerate(rows, 1):
        for field in Accepted._fields:
            if not isinstance(row, dict) or not isinstance(row.get(field), str):
                raise ValueError(f"entry {number} has no text for `{field}`")
    return [Accepted(*(row[field] for field in Accepted._fields)) for row in rows]


def _key(entry: Accepted) -> tuple[str, ...]:
    """Spacing and a trailing comment do not count."""
    return entry.code, "".join(re.split(r" # ", entry.source, maxsplit=1)[0].split()), entry.scope


def _take(counts: Counter[tuple[str, ...]], key: tuple[str, ...]) -> bool:
    if counts[key] <= 0:
        return False
    counts[key] -= 1
    return True


def _scope(lines: list[str]) -> str:
    """That of the last line, judged by indentation, so that a cached run need not parse."""
    names: list[str] = []
    limit = None
    for line in reversed(lines):
        code = line.lstrip()
        indent = len(line) - len(code)
        if code[:1] not in ("", "#", ")", "]") and (limit is None or indent < limit):
            limit = indent
            if match := _DEFINITION.match(code):
                names.append(match[1])
            if not indent:
                break
    return ".".join(reversed(names))
