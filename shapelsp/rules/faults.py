"""What the shape rules share: the interpreter has already judged and worded the fault."""

from collections.abc import Iterator

from shapelsp.infer.outcome import Event, Fault
from shapelsp.rules.base import Context, Finding, Fix, Rule, Severity
from shapelsp.syntax.spans import Edit


def fault_rule(name: str, documentation: str) -> Rule:
    """The rule that reports every `Fault` of this name."""

    def check(event: Event, context: Context) -> Iterator[Finding]:
        if isinstance(event, Fault) and event.rule == name:
            severity: Severity = "error" if event.certain else "warning"
            fixes: tuple[Fix, ...] = ()
            if event.rewrite:
                edit = Edit(event.rewrite.span, event.rewrite.text)
                fixes = (Fix("rewrite the return annotation", (edit,), safe=False),)
            yield Finding(event.span, name, severity, event.message, event.labels, event.related, event.help, fixes)

    return Rule(name, documentation, check)
