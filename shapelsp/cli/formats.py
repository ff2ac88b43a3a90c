"""Findings for other programs: JSON, GitHub's workflow commands and SARIF."""

import json
import os
import re
from collections.abc import Iterable, Sequence

from shapelsp.cli.places import Located, Place, note_for, place_of
from shapelsp.cli.terminal import harmless
from shapelsp.project.paths import is_within
from shapelsp.project.workspace import Workspace
from shapelsp.rules import RULE_NAMES, load_rule
from shapelsp.syntax.spans import Label

_SARIF_SCHEMA = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"


def as_json(findings: Sequence[Located]) -> str:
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


def as_github(findings: Sequence[Located]) -> str:
    return "".join(map(_annotation, findings))


def _annotation(located: Located) -> str:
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


def as_sarif(findings: Sequence[Located]) -> str:
    from shapelsp.cli.main import version

    driver = {"name": "shapelsp", "version": version(), "rules": list(map(_sarif_rule, RULE_NAMES))}
    run = {"tool": {"driver": driver}, "columnKind": "unicodeCodePoints", "results": list(map(_sarif_result, findings))}
    return json.dumps({"$schema": _SARIF_SCHEMA, "version": "2.1.0", "runs": [run]}, indent=2) + "\n"


def _sarif_rule(name: str) -> object:
    documentation = load_rule(name).documentation
    return {
        "id": name,
        "shortDescription": {"text": documentation.partition("\n")[0]},
        "fullDescription": {"text": " ".join(documentation.partition("\n## ")[0].split())},
        "help": {"text": documentation, "markdown": documentation},
    }


def _sarif_result(located: Located) -> object:
    finding, workspace = located
    place = place_of(finding.span, workspace)
    related = [(place_of(span, workspace), text) for span, text in (*finding.related, *finding.labels)]
    return {
        "ruleId": finding.code,
        "ruleIndex": RULE_NAMES.index(finding.code),
        "level": "note" if finding.severity == "info" else finding.severity,
        "message": _sarif_message(place, finding.message + (f"\nhelp: {finding.help}" if finding.help else "")),
        "locations": [_sarif_location(place)],
        "relatedLocations": [
            {"id": number, **_sarif_location(other), "message": _sarif_message(other, text)}
            for number, (other, text) in enumerate(related, 1)
        ],
    }


def _sarif_message(place: Place, text: str) -> object:
    # In SARIF, `{0}` is a placeholder and `[text](target)` a link.
    text = text.replace("{", "{{").replace("}", "}}")
    if "](" in text:
        text = re.sub(r"[\\\[\]]", r"\\\g<0>", text)
    return {"text": text if place.cell is None else f"cell {place.cell}, line {place.line}: {text}"}


def _sarif_location(place: Place) -> dict[str, object]:
    from pathlib import Path
    from urllib.parse import quote

    path = Path(place.path)
    uri = path.as_uri() if path.is_absolute() else quote(os.fsencode(path.as_posix()))
    region = dict(zip(("startLine", "startColumn", "endLine", "endColumn"), place[2:]))
    # A region counts lines of the file, and a cell's are not those.
    return {
        "physicalLocation": {"artifactLocation": {"uri": uri}, "region": {"startLine": 1} if place.cell else region}
    }
