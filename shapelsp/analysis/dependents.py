"""What a change to some files has broken in the others."""

from collections.abc import Callable, Sequence

from shapelsp.analysis.api import Analysis
from shapelsp.analysis.fixing import file_text
from shapelsp.rules.base import Finding
from shapelsp.syntax.errors import SourceError


def findings_caused(
    analysis: Analysis,
    changed: Sequence[str],
    earlier_bytes: Callable[[Sequence[str]], dict[str, bytes]],
    progress: Callable[[int, int], None],
) -> list[Finding]:
    """The findings in the project's other files that are absent when `changed`, which have no overlays, are as before.

    The whole project is checked, since a change also reaches what it imports: by compiling it.
    """
    own = set(changed)
    now = [item for item in analysis.check(analysis.files(), progress=progress).findings if item.span.path not in own]
    if not now:
        return []
    earlier = earlier_bytes(changed)
    try:
        for path in changed:
            try:
                analysis.set_overlay(path, file_text(path, earlier.get(path, b"")))
            except SourceError:
                analysis.set_overlay(path, "")
        before = analysis.check([*{finding.span.path for finding in now}, *changed]).findings
    finally:
        for path in changed:
            analysis.set_overlay(path, None)
    old = {(finding.span, finding.code) for finding in before}
    return [finding for finding in now if (finding.span, finding.code) not in old]
