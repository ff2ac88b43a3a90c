"""What a rule is, and what it reports."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

from shapelsp.syntax.spans import Fix, Label, Span

Severity = Literal["error", "warning", "info"]


class Finding(NamedTuple):
    span: Span
    code: str
    severity: Severity
    message: str
    labels: tuple[Label, ...] = ()  # shown under the source line
    related: tuple[Label, ...] = ()
    help: str | None = None
    fixes: tuple[Fix, ...] = ()  # alternatives, the best first


@dataclass(frozen=True)
class Rule:
    name: str
    # Markdown: a one-line summary, a blank line, the explanation, then "## Bad" and "## Good", each with a
    # program in a `python` fence that the tests check.
    documentation: str
