"""What a change to some files has broken in the others."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace

from shapelsp.analysis.api import Analysis
from shapelsp.analysis.fixing import file_text
from shapelsp.project.settings import Settings
from shapelsp.rules.base import Finding
from shapelsp.syntax.errors import SourceError


def findings_caused(
    analysis: Analysis,
    changed: Sequence[str],
    others: Collection[str],
    earlier_bytes: Callable[[], Mapping[str, bytes]],
    reopen: Callable[[Settings], Analysis],
    progress: Callable[[int, int], None],
) -> list[Finding]:
    """The findings in `others` that were absent before the change.

    `earlier_bytes` gives the files that were changed or deleted, as they were; a changed file that it lacks is new.
    All the others are checked, since a change also reaches what it imports: by compiling it.
    """
    others = set(others).difference(changed)
    now = [item for item in analysis.check([*others, *changed], progress=progress).findings if item.span.path in others]
    if not now:
        return []
    earlier = earlier_bytes()
    before = reopen(replace(analysis.settings, absent=frozenset(changed).difference(earlier)))
    for path, data in earlier.items():
        try:
            before.set_overlay(path, file_text(path, data))
        except SourceError:
            before.set_overlay(path, "")
    old = {(item.span, item.code) for item in before.check([*(item.span.path for item in now), *earlier]).findings}
    return [finding for finding in now if (finding.span, finding.code) not in old]
