"""Applies fixes round after round, in memory, until none is left. Writing the files is up to the caller."""

import json
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from shapelsp.analysis.api import Analysis
from shapelsp.analysis.modules import Overlay
from shapelsp.project.paths import read_bytes
from shapelsp.rules.base import Finding
from shapelsp.syntax.decoding import decode_source, decode_utf8, normalise, source_encoding
from shapelsp.syntax.edits import EditError, apply_edits, overlap
from shapelsp.syntax.errors import SourceError
from shapelsp.syntax.limits import MAX_NOTEBOOK_BYTES
from shapelsp.syntax.notebooks import Notebook, is_notebook
from shapelsp.syntax.spans import Edit, Fix

_MAX_ROUNDS = 100

_Target = tuple[str, int, int]  # a rule, and the line and column at which its fix starts


class FixedFile(NamedTuple):
    original: bytes
    fixed: bytes
    fixes: int


def best_fix(finding: Finding, unsafe: bool) -> Fix | None:
    return next((fix for fix in finding.fixes if fix.edits and (fix.safe or unsafe)), None)


def file_text(path: str, data: bytes) -> str:
    """As an overlay wants it. Raises `SourceError`."""
    return decode_utf8(data) if is_notebook(path) else decode_source(data)


def fix_files(
    analysis: Analysis, paths: Sequence[str], unsafe: bool, unsaved: Mapping[str, bytes] | None = None
) -> dict[str, FixedFile]:
    """The files that fixes change, which `analysis` then has as overlays. `unsaved` gives the bytes of its overlays."""
    histories: dict[str, _History] = {}
    for _ in range(_MAX_ROUNDS):
        offers: dict[str, list[tuple[str, Fix]]] = {}
        for finding in analysis.check(paths).findings:
            if fix := best_fix(finding, unsafe):
                offers.setdefault(finding.span.path, []).append((finding.code, fix))
        for path in offers.keys() - histories.keys():
            if (original := (unsaved or {}).get(path) or analysed_bytes(analysis, path)) is not None:
                histories[path] = _History(original)
        edited = [path for path in offers if path in histories and histories[path].advance(offers[path])]
        if not edited:
            break
        for path in edited:
            analysis.set_overlay(path, file_text(path, histories[path].versions[-1]))
    return {
        path: FixedFile(history.versions[0], history.versions[-1], sum(map(len, history.rounds)))
        for path, history in sorted(histories.items())
        if history.rounds
    }


def fixed_overlay(analysis: Analysis, path: str, overlay: Overlay) -> Overlay:
    """What the safe fixes make of an overlay of `analysis`, which is left as it was."""
    return rewritten_overlay(analysis, path, overlay, lambda unsaved: fix_files(analysis, [path], False, unsaved))


def rewritten_overlay(
    analysis: Analysis, path: str, overlay: Overlay, rewrite: Callable[[dict[str, bytes]], Mapping[str, FixedFile]]
) -> Overlay:
    """The same for anything that works on the bytes of files."""
    try:
        fixed = rewrite({path: _as_file(overlay)}).get(path)
    except (SourceError, UnicodeError):  # it could not be saved in the encoding that it declares
        return overlay
    finally:
        analysis.set_overlay(path, overlay)
    if fixed is None:
        return overlay
    text = file_text(path, fixed.fixed)
    return (
        text if isinstance(overlay, str) else list(map(Notebook.from_json(text).cells.get, range(1, len(overlay) + 1)))
    )


def _as_file(overlay: Overlay) -> bytes:
    if isinstance(overlay, str):
        text = normalise(overlay)
        return text.encode(source_encoding(text.encode()))
    cells = [{"cell_type": "raw" if text is None else "code", "source": normalise(text or "")} for text in overlay]
    return json.dumps({"cells": cells}).encode()


def analysed_bytes(analysis: Analysis, path: str) -> bytes | None:
    """None if the file has changed since it was analysed, so that the edits would land in the wrong places."""
    try:
        data = read_bytes(path, MAX_NOTEBOOK_BYTES)
        text = file_text(path, data)
        code = Notebook.from_json(text).text if is_notebook(path) else text
    except SourceError:
        return None
    return data if code == analysis.workspace.text(path) else None


class _History:
    """The versions of one file, and the fixes that led from each to the next."""

    def __init__(self, original: bytes) -> None:
        self.versions = [original]
        self.rounds: list[list[_Target]] = []
        self._banned: set[_Target] = set()

    def advance(self, offers: list[tuple[str, Fix]]) -> bool:
        """Applies those that go together. False if none does anything."""
        targets = {fix: (code, *min(edit.span[1:3] for edit in fix.edits)) for code, fix in offers}
        fixed, applied = _apply(self.versions[-1], [fix for fix in targets if targets[fix] not in self._banned])
        if fixed == self.versions[-1]:
            return False
        self.rounds.append([targets[fix] for fix in applied])
        if fixed in self.versions:
            # Fixes that undo each other, as two returns that each want the annotation their way, mend nothing.
            self._banned.update(target for fixes in self.rounds[self.versions.index(fixed) :] for target in fixes)
            del self.versions[1:], self.rounds[:]
        else:
            self.versions.append(fixed)
        return True


def _apply(data: bytes, fixes: list[Fix]) -> tuple[bytes, list[Fix]]:
    try:
        return _apply_each(data, fixes, verify=False)
    except EditError:
        return _apply_each(data, fixes, verify=True)


def _apply_each(data: bytes, fixes: list[Fix], verify: bool) -> tuple[bytes, list[Fix]]:
    """A fix that overlaps an earlier one waits for the next round. `verify` drops one that breaks the file."""
    edits: list[Edit] = []
    applied = []
    for fix in fixes:
        if any(overlap(new, old) for new in fix.edits for old in edits):
            continue
        if verify:
            try:
                apply_edits(data, [*edits, *fix.edits])
            except EditError:
                continue
        edits += fix.edits
        applied.append(fix)
    return apply_edits(data, edits), applied
