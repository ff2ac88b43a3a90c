"""Which findings are reported, and how severely: the settings and the suppression comments."""

from collections.abc import Iterable, Iterator
from typing import cast

from shapelsp.analysis.gaps import Gaps
from shapelsp.project.files import ignored_rules
from shapelsp.project.settings import SEVERITIES, Settings, SettingsError, nearest_name, unknown_name
from shapelsp.rules import RULE_NAMES
from shapelsp.rules.base import Finding, Severity
from shapelsp.syntax.spans import Edit, Fix, Label, Span
from shapelsp.syntax.suppressions import Suppression, suppressions

# These say that code went unchecked, so they are switched off only by name.
UNCHECKED = ("syntax-error", "internal-error")
_UNUSED = "unused-ignore"


def validate_rules(names: Iterable[str], where: str) -> None:
    for name in names:
        if name not in RULE_NAMES:
            raise SettingsError(f"in {where}, {unknown_name('rule', name, RULE_NAMES)}")


def validate_settings(settings: Settings) -> None:
    named = {
        "select": settings.select,
        "ignore": settings.ignore,
        "severities": settings.severities,
        "per-file-ignores": [name for names in settings.per_file_ignores.values() for name in names],
    }
    for key, names in named.items():
        validate_rules(names, f"`{key}` of [tool.shapelsp] for {settings.root}")


def enabled_rules(path: str, settings: Settings) -> set[str]:
    return {*(settings.select or RULE_NAMES), *UNCHECKED} - {*settings.ignore, *ignored_rules(path, settings)}


def reported(path: str, text: str, found: Iterable[Finding], settings: Settings, gaps: Gaps | None) -> list[Finding]:
    """Of all that was found in one file, what its user sees, sorted. Without `gaps`, no comment is judged unused."""
    findings = _one_per_place(found)
    comments = suppressions(text, path)
    if not findings and not comments:
        return []
    enabled = enabled_rules(path, settings)
    if gaps and not any(finding.code in UNCHECKED for finding in findings):
        lines = text.split("\n")
        unused = [item for comment in comments for item in _unused(comment, findings, enabled, lines)]
        if unused and _UNUSED in enabled and not gaps.affect(path):
            missing = gaps.missing_module(path)
            findings += [_unless_installed(finding, missing) for finding in unused] if missing else unused
    findings += [item for comment in comments for item in _faulty(comment)]
    return sorted(
        finding._replace(severity=cast(Severity, settings.severities.get(finding.code, finding.severity)))
        for finding in findings
        if finding.code in enabled and not any(_suppresses(comment, finding) for comment in comments)
    )


def _one_per_place(findings: Iterable[Finding]) -> list[Finding]:
    """The same fault is met from every entry that reaches it. The surest wins, then the one with the shortest chain."""
    groups: dict[tuple[Span, str], set[Finding]] = {}
    for finding in findings:
        groups.setdefault((finding.span, finding.code), set()).add(finding)
    return [
        min(group, key=lambda finding: (SEVERITIES.index(finding.severity), len(finding.related), repr(finding)))
        for group in groups.values()
    ]


def _suppresses(comment: Suppression, finding: Finding) -> bool:
    # A formatter that splits a long line leaves its comment on the last piece.
    if comment.malformed or not (comment.whole_file or comment.span.line in (finding.span.line, finding.span.end_line)):
        return False
    if comment.rules:
        return any(rule.text == finding.code for rule in comment.rules)
    return finding.code not in (*UNCHECKED, _UNUSED)


def _faulty(comment: Suppression) -> Iterator[Finding]:
    if comment.malformed:
        yield Finding(comment.span, _UNUSED, "error", f"this comment suppresses nothing: {comment.malformed}")
        return
    for span, name in comment.rules:
        if name not in RULE_NAMES:
            nearest = nearest_name(name, RULE_NAMES)
            advice = f"; did you mean `{nearest}`?" if nearest else ""
            yield Finding(span, _UNUSED, "error", f"unknown rule `{name}`{advice}")


def _unused(comment: Suppression, findings: list[Finding], enabled: set[str], lines: list[str]) -> Iterator[Finding]:
    used = {finding.code for finding in findings if _suppresses(comment, finding)}
    idle = [rule for rule in comment.rules if rule.text in enabled and rule.text not in (*used, _UNUSED)]
    place = "in this file" if comment.whole_file else "on this line"
    if comment.malformed or (not idle and (used or comment.rules)):
        return
    if len(idle) == len(comment.rules):
        names = " or ".join(f"`{rule.text}`" for rule in idle) or "finding"
        fix = Fix("remove the unused comment", (_removal(comment.span, lines[comment.span.line - 1]),), safe=True)
        yield Finding(comment.span, _UNUSED, "warning", f"there is no {names} {place} to ignore", fixes=(fix,))
        return
    for rule in idle:
        fix = Fix(f"remove `{rule.text}` from the comment", (_name_removal(rule, comment.rules),), safe=True)
        yield Finding(rule.span, _UNUSED, "warning", f"there is no `{rule.text}` {place} to ignore", fixes=(fix,))


def _unless_installed(finding: Finding, module: str) -> Finding:
    advice = f"`{module}` was not found; where it is installed, the comment may be needed"
    return finding._replace(help=advice, fixes=tuple(fix._replace(safe=False) for fix in finding.fixes))


def _removal(directive: Span, line: str) -> Edit:
    """Takes the reason that follows a directive with it, but not another tool's comment."""
    following = line.find("#", directive.end_column - 1)
    if following >= 0:
        return Edit(directive._replace(end_column=following + 1), "")
    if code := line[: directive.column - 1].rstrip():
        return Edit(directive._replace(column=len(code) + 1, end_column=len(line) + 1), "")
    return Edit(Span(directive.path, directive.line, 1, directive.line + 1, 1), "")


def _name_removal(rule: Label, rules: tuple[Label, ...]) -> Edit:
    index = rules.index(rule)
    if index:
        return Edit(rule.span._replace(column=rules[index - 1].span.end_column), "")
    return Edit(rule.span._replace(end_column=rules[1].span.column), "")
