"""What the rules for compiled code share: the library's file has already judged and worded the hazard."""

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

from shapelsp.infer.outcome import Event
from shapelsp.libraries.tracing.events import Hazard
from shapelsp.rules.base import Context, Finding, Fix, Rule, Severity

H = TypeVar("H", bound=Hazard)


def hazard_rule(
    name: str, kind: type[H], documentation: str, fixes: Callable[[H, Context], Iterable[Fix]] = lambda *_: ()
) -> Rule:
    """The rule that reports every hazard of this kind."""

    def check(event: Event, context: Context) -> Iterator[Finding]:
        if isinstance(event, kind):
            severity: Severity = "error" if event.fails else "warning"
            found = tuple(fixes(event, context))
            yield Finding(event.span, name, severity, event.message, (), event.related, event.help, found)

    return Rule(name, documentation, check)
