"""Findings for other programs: JSON, GitHub's workflow commands and SARIF."""

import json
import os
import re
from collections.abc import Iterable, Sequence

from shapelsp.cli.places import ShownFinding, note_for, place_of
from shapelsp.cli.sarif import as_sarif
from shapelsp.cli.terminal import harmless
from shapelsp.project.paths import is_within
from shapelsp.project.workspace import Workspace
from shapelsp.syntax.spans import Label

__all__ = ["as_github", "as_json", "as_sarif"]


def as_json(findings: Sequence[ShownFinding]) -> str:
    def places(labels: Iterable[Label], workspace: Workspace) -> list[object]:
        return [{**place_of(label.span, workspace).to_json(), "message": label.text} for label in labels]

    rows = [
        {
            **place_of(finding.span, workspace).to_json(),
            "code": finding.code,
            "severity": finding.severity,
            "message": finding.message,
            "labels": places(finding.labels, workspace),
            "related": places(finding.related, workspace),
            "help": finding.help,
        }
        for finding, workspace in findings
    ]
    return json.dumps(rows, indent=2) + "\n"


def as_github(findings: Sequence[ShownFinding]) -> str:
    return "".join(map(_annotation, findings))


def _annotation(located: ShownFinding) -> str:
    finding, workspace = located
    place = place_of(finding.span, workspace)
    # GitHub wants paths from the top of the checkout, whichever folder the step runs in.
    checkout = os.environ.get("GITHUB_WORKSPACE")
    path = os.path.relpath(finding.span.path, checkout) if checkout and is_within(finding.span.path, checkout) else None
    properties: dict[str, object] = {"file": (path or place.path).replace(os.sep, "/")}
    if place.cell is None:
        properties |= {"line": place.line, "endLine": place.end_line}
        if place.line == place.end_line:  # GitHub refuses columns otherwise
            properties |= {"col": place.column, "endColumn": place.end_column}
    properties["title"] = f"shapelsp ({finding.code})"
    lines = [f"{place.to_column()}: {finding.message}"]
    lines += [f"note: {note_for(label, workspace)}" for label in finding.related]
    lines += f"help: {finding.help}".split("\n") if finding.help else []
    message = "%0A".join(harmless(line).replace("%", "%25") for line in lines)
    settings = ",".join(f"{name}={_property(str(value))}" for name, value in properties.items())
    return f"::{'notice' if finding.severity == 'info' else finding.severity} {settings}::{message}\n"


def _property(value: str) -> str:
    return harmless(re.sub("[%\r\n:,]", lambda match: f"%{ord(match[0]):02X}", value))
