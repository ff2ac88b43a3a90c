"""Which files may start a compiled region, and so put findings in other files."""

from typing import NamedTuple

from shapelsp.analysis.modules import Modules
from shapelsp.analysis.results import EntryResult, Memo, memo_from_data, memo_to_data
from shapelsp.project.cache import encode


class _Answer(NamedTuple):
    is_site: bool
    memo: Memo  # with one entry, whose needs are what the answer rests on


class CompileSites:
    """Each answer is cached as a result is, so that a run with nothing changed parses nothing."""

    def __init__(self, modules: Modules) -> None:
        self._modules = modules
        self._answers: dict[str, _Answer] = {}

    def __contains__(self, path: str) -> bool:
        """True also for a file that cannot be read, parsed or resolved."""
        known = self._answers.get(path) or self._stored(path)
        stamps = self._modules.stamps
        entry = known and known.memo.entries[""]
        changed = stamps.changed_files(known.memo.files) if known else set()
        if known and entry and stamps.renewed(entry, changed):
            self._answers[path] = self._noted(path, known.is_site, entry) if changed else known
        elif found := self._modules.find_site(path):
            self._answers[path] = self._noted(path, *found)
        else:
            return True
        return self._answers[path].is_site

    def _stored(self, path: str) -> _Answer | None:
        data = self._modules.cache and self._modules.cache.load(f"site {path}")
        return _Answer(data[0], memo_from_data(data[1])) if data else None

    def _noted(self, path: str, is_site: bool, entry: EntryResult) -> _Answer:
        memo = Memo(self._modules.stamps.files_of(path, [entry]), (), {"": entry})
        if self._modules.cache and not self._modules.uses_overlay(memo.files):
            self._modules.cache.store(f"site {path}", encode([is_site, memo_to_data(memo)]))
        return _Answer(is_site, memo)
