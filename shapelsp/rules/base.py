"""What a rule is, and what it reports."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Literal, NamedTuple, Protocol

from shapelsp.infer.outcome import Event
from shapelsp.syntax.source import Source
from shapelsp.syntax.spans import Edit, Label, Span

Severity = Literal["error", "warning", "info"]


class Fix(NamedTuple):
    title: str
    edits: tuple[Edit, ...]  # all in the finding's file
    safe: bool  # False if it may change what correct code does


class Finding(NamedTuple):
    span: Span
    code: str
    severity: Severity
    message: str
    labels: tuple[Label, ...] = ()  # shown under the source line
    related: tuple[Label, ...] = ()
    help: str | None = None
    fixes: tuple[Fix, ...] = ()  # alternatives, the best first


class Context(Protocol):
    """What a rule may ask. Whatever it reads becomes a dependency of the cached result."""

    @property
    def jaxtyping_disabled(self) -> bool:
        """Whether the settings declare that `JAXTYPING_DISABLE=1` is set outside the code."""

    def version(self, library: str) -> tuple[int, ...] | None:
        """The version of "torch", "jax" or "jaxtyping" in the settings or the target environment."""

    def source(self, path: str) -> Source | None: ...

    def is_proven(self, function: Span) -> bool:
        """Whether the function whose name is at this span was proven."""


def _no_check(event: Event, context: Context) -> Iterable[Finding]:
    return ()


@dataclass(frozen=True)
class Rule:
    name: str
    # Markdown: a one-line summary, a blank line, the explanation, then "## Bad" and "## Good", each with a
    # program in a `python` fence that the tests check.
    documentation: str
    check: Callable[[Event, Context], Iterable[Finding]] = _no_check
