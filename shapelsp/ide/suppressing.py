"""The edit that suppresses one finding."""

from shapelsp.analysis.selection import UNCHECKED
from shapelsp.rules.base import Finding
from shapelsp.syntax.scanner import tokens
from shapelsp.syntax.spans import Edit, Span
from shapelsp.syntax.suppressions import suppressions


def suppression_edit(text: str, finding: Finding) -> Edit | None:
    """None if neither its first nor its last line can take a comment, or if hiding it would be no answer."""
    if finding.code in (*UNCHECKED, "unused-ignore"):
        return None
    path, numbers = finding.span.path, (finding.span.line, finding.span.end_line)
    for comment in suppressions(text, path):
        if comment.span.line in numbers and comment.rules and not comment.whole_file and not comment.malformed:
            last = comment.rules[-1].span
            return Edit(last._replace(column=last.end_column), f", {finding.code}")
    lines = text.split("\n")
    for number in numbers:
        line = lines[number - 1]
        if _takes_comment(text, len("\n".join(lines[:number]))):
            span = Span(path, number, len(line.rstrip()) + 1, number, len(line) + 1)
            return Edit(span, f"  # shapelsp: ignore[{finding.code}]")
    return None


def _takes_comment(text: str, line_end: int) -> bool:
    for token in tokens(text):
        if token.start > line_end:
            break
        if token.kind == "comment" and token.end == line_end:
            return True
        if token.kind == "string" and token.end > line_end:
            return False
    return not text.endswith("\\", 0, line_end)
