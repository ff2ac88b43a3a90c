"""A finding for a person to read: its source line, a label under each operand, then notes and help."""

import sys
from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import NamedTuple

from shapelsp.analysis.selection import UNCHECKED
from shapelsp.cli.places import ShownFinding, note_for, place_of
from shapelsp.cli.terminal import Palette, displayed, harmless, palette, width
from shapelsp.syntax.spans import Label

_LONGEST_LINE = 200  # characters; of a longer one, only the part around the finding is shown
_CUT = "..."


class _Mark(NamedTuple):
    start: int  # columns of the terminal, from 0
    end: int
    text: str


def concise(located: ShownFinding, paint: Palette) -> str:
    finding, workspace = located
    title = paint(finding.severity, f"{finding.severity}[{finding.code}]")
    return f"{place_of(finding.span, workspace).to_column()}: {title}: {harmless(finding.message)}"


def report_unchecked(findings: Iterable[ShownFinding]) -> int:
    """For a command that prints no findings: says what it could not analyse, and returns the exit code."""
    unchecked = [located for located in findings if located.finding.code in UNCHECKED]
    for located in unchecked:
        print(concise(located, palette(sys.stderr)), file=sys.stderr)
    return int(bool(unchecked))


def full(located: ShownFinding, paint: Palette) -> str:
    finding, workspace = located
    span = finding.span
    lines = (workspace.text(span.path) or "").split("\n")
    labels = [label for label in finding.labels if label.span.path == span.path and label.span.line <= len(lines)]
    notes = [label for label in finding.labels if label not in labels] + list(finding.related)
    if all(label.span.line != span.line for label in labels) and span.line <= len(lines) and lines != [""]:
        labels.append(Label(span, ""))
    numbers = {label.span.line: str(place_of(label.span, workspace).line) for label in labels}
    margin = " " * max(map(len, numbers.values()), default=1)
    bar = paint("frame", f"{margin} |")

    title = paint(finding.severity, f"{finding.severity}[{finding.code}]")
    rows = [
        f"{title}: {paint('bold', harmless(finding.message))}",
        f"{margin}{paint('frame', '-->')} {place_of(span, workspace).to_column()}",
        *([bar] if labels else []),
    ]
    previous = None
    for line, group in groupby(sorted(set(labels)), key=lambda label: label.span.line):
        if previous is not None and line > previous + 1:
            rows.append(paint("frame", _CUT))
        previous = line
        code, marks = _marked(lines[line - 1], list(group))
        rows.append(f"{paint('frame', f'{numbers[line]:>{len(margin)}} |')} {code}".rstrip())
        rows += [f"{bar} {paint(finding.severity, row)}" for row in _under(marks)]

    remarks = [("note", note_for(label, workspace)) for label in notes]
    remarks += [("help", finding.help)] if finding.help else []
    remarks += [("fix", f"{fix.title} (--fix{'' if fix.safe else ' --unsafe-fixes'})") for fix in finding.fixes[:1]]
    for kind, text in remarks:
        indented = f"\n{margin}{' ' * (len(kind) + 5)}".join(map(harmless, text.split("\n")))
        rows.append(f"{margin} {paint('frame', '=')} {paint('bold', kind)}: {indented}")
    return "\n".join(rows) + "\n"


def _marked(line: str, labels: list[Label]) -> tuple[str, list[_Mark]]:
    """The line as it is printed, and where its labels lie in that. A span that goes on is marked to the line's end."""
    skipped = max(labels[0].span.column - _LONGEST_LINE // 4, 0) if len(line) > _LONGEST_LINE else 0
    kept = line[skipped : skipped + _LONGEST_LINE]
    opening, closing = _CUT * bool(skipped), _CUT * (skipped + len(kept) < len(line))

    def column(offset: int) -> int:
        return width(displayed(opening + kept[: max(offset - skipped, 0)]))

    marks = []
    for span, text in labels:
        start = column(span.column - 1)
        end = column(span.end_column - 1 if span.end_line == span.line else len(line.rstrip()))
        marks.append(_Mark(start, max(end, start + 1), harmless(text)))
    return displayed(opening + kept) + closing, marks


def _under(marks: list[_Mark]) -> Iterator[str]:
    """The carets, with the text of the last mark beside them; then each other text, hanging from its own start."""
    end = max(mark.end for mark in marks)
    carets = "".join("^" if any(mark.start <= at < mark.end for mark in marks) else " " for at in range(end))
    hanging = [mark for mark in marks if mark.text]
    yield f"{carets} {hanging.pop().text}" if hanging and hanging[-1].end == end else carets
    while hanging:
        mark = hanging.pop()
        starts = {other.start for other in hanging}
        yield "".join("|" if at in starts else " " for at in range(mark.start)) + mark.text
