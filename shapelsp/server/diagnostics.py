"""Findings as diagnostics."""

from lsprotocol import types

from shapelsp.rules.base import Finding
from shapelsp.server.checker import Result
from shapelsp.server.options import EditorOptions
from shapelsp.server.settings_faults import SettingsFault
from shapelsp.syntax.spans import Label

_SEVERITIES = {
    "error": types.DiagnosticSeverity.Error,
    "warning": types.DiagnosticSeverity.Warning,
    "info": types.DiagnosticSeverity.Information,
}


def diagnostics(result: Result, options: EditorOptions) -> dict[str, list[types.Diagnostic]]:
    """By the URI of each file or cell that holds Python."""
    found: dict[str, list[types.Diagnostic]] = {each.uri: [] for each in result.buffer.documents if each.is_python}
    for finding in result.view.findings if found else ():
        if options.syntax_errors or finding.code != "syntax-error":
            found[result.buffer.locate(finding.span.line)[0].uri].append(diagnostic(result, finding))
    return found


def diagnostic(result: Result, finding: Finding) -> types.Diagnostic:
    related = [
        types.DiagnosticRelatedInformation(result.others[span.path].location(span), text)
        for span, text in (*(_operand(result, label) for label in finding.labels), *finding.related)
        if span.path in result.others
    ]
    return types.Diagnostic(
        range=result.buffer.location(finding.span).range,
        message=f"{finding.message}\nhelp: {finding.help}" if finding.help else finding.message,
        severity=_SEVERITIES[finding.severity],
        code=finding.code,
        source="shapelsp",
        related_information=related or None,
        tags=[types.DiagnosticTag.Unnecessary] if finding.code == "unused-ignore" and finding.fixes else None,
    )


def settings_diagnostic(fault: SettingsFault) -> types.Diagnostic:
    """On a whole line, which is the same in every encoding."""
    line = types.Range(types.Position(fault.span.line - 1, 0), types.Position(fault.span.line, 0))
    return types.Diagnostic(line, fault.message, types.DiagnosticSeverity.Error, source="shapelsp")


def _operand(result: Result, label: Label) -> Label:
    """A terminal shows a label under its code. Here it stands in a list, and must say what it is about."""
    source = result.view.source
    code = source.segment(label.span) if source and source.path == label.span.path else ""
    return Label(label.span, f"{abridged(code)}: {label.text}") if code else label


def abridged(code: str, limit: int = 48) -> str:
    code = " ".join(code.split())
    return code if len(code) <= limit else f"{code[: limit // 2]}…{code[-limit // 2 + 1 :]}"
