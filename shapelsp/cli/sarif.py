"""Findings as a SARIF log that GitHub's code scanning accepts."""

import json
import os
import re
from collections.abc import Sequence

from shapelsp.cli.places import ShownFinding, ShownPlace, place_of, shown_path, without_links
from shapelsp.cli.terminal import complain, counted
from shapelsp.project.settings import SEVERITIES
from shapelsp.project.workspace import Workspace
from shapelsp.rules import RULE_NAMES, load_rule
from shapelsp.syntax.spans import Span

_SCHEMA = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"

# GitHub's limits. Past any of the last three, it rejects the whole log.
MAX_DESCRIPTION = 1024  # characters
MAX_RESULTS = 25_000
MAX_LOCATIONS = 1000  # of one result
MAX_GZIPPED_BYTES = 10 * 10**6


def as_sarif(findings: Sequence[ShownFinding]) -> str:
    """If there are too many findings, the least severe are left out, and both the log and standard error say so."""
    ranked = sorted(range(len(findings)), key=lambda at: SEVERITIES.index(findings[at].finding.severity))
    results = {at: _result(findings[at]) for at in ranked[:MAX_RESULTS]}
    count = len(results)
    while True:
        left_out = counted(len(findings) - count, "finding")
        notice = f"the SARIF log leaves out {left_out}, the least severe, to stay within GitHub's limits"
        log = _log([results[at] for at in sorted(ranked[:count])], notice if count < len(findings) else None)
        if not count or (excess := _excess(log)) <= 1:
            break
        count = int(0.95 * count / excess)
    if count < len(findings):
        complain(f"{notice}; --format json has them all")
    return log


def _excess(log: str) -> float:
    """An upper bound on its compressed size, as a multiple of the limit."""
    import gzip

    size = len(log) if len(log) <= MAX_GZIPPED_BYTES else len(gzip.compress(log.encode(), compresslevel=1))
    return size / MAX_GZIPPED_BYTES


def _log(results: list[object], notice: str | None) -> str:
    from shapelsp.cli.main import version

    driver = {"name": "shapelsp", "version": version(), "rules": list(map(_rule, RULE_NAMES))}
    run = {"tool": {"driver": driver}, "columnKind": "unicodeCodePoints", "results": results}
    if notice:
        notification = {"level": "warning", "message": {"text": notice}}
        run["invocations"] = [{"executionSuccessful": True, "toolExecutionNotifications": [notification]}]
    return json.dumps({"$schema": _SCHEMA, "version": "2.1.0", "runs": [run]}, indent=2) + "\n"


def _rule(name: str) -> object:
    documentation = load_rule(name).documentation
    return {
        "id": name,
        "shortDescription": _description(documentation.partition("\n")[0]),
        "fullDescription": _description(documentation.partition("\n## ")[0]),
        "help": {"text": documentation, "markdown": documentation},
    }


def _description(markdown: str) -> object:
    """As many whole sentences as fit. The rule's `help` has the rest."""
    text = " ".join(markdown.split())
    if len(text) > MAX_DESCRIPTION:
        text = text[: text.rfind(". ", 0, MAX_DESCRIPTION + 1) + 1 or MAX_DESCRIPTION]
    return {"text": text}


def _result(located: ShownFinding) -> object:
    finding, workspace = located
    place = _place(finding.span, workspace)
    labels = (*finding.related, *finding.labels)[: MAX_LOCATIONS - 1]
    related = [(_place(span, workspace), text) for span, text in labels]
    return {
        "ruleId": finding.code,
        "ruleIndex": RULE_NAMES.index(finding.code),
        "level": "note" if finding.severity == "info" else finding.severity,
        "message": _message(place, finding.message + (f"\nhelp: {finding.help}" if finding.help else "")),
        "locations": [_location(place)],
        "relatedLocations": [
            {"id": number, **_location(other), "message": _message(other, text)}
            for number, (other, text) in enumerate(related, 1)
        ],
    }


def _place(span: Span, workspace: Workspace) -> ShownPlace:
    """GitHub shows no result that lies in a link."""
    return place_of(span, workspace)._replace(path=shown_path(without_links(span.path)))


def _message(place: ShownPlace, text: str) -> object:
    # In SARIF, `{0}` is a placeholder and `[text](target)` a link.
    text = text.replace("{", "{{").replace("}", "}}")
    if "](" in text:
        text = re.sub(r"[\\\[\]]", r"\\\g<0>", text)
    return {"text": text if place.cell is None else f"cell {place.cell}, line {place.line}: {text}"}


def _location(place: ShownPlace) -> dict[str, object]:
    from pathlib import Path
    from urllib.parse import quote

    path = Path(place.path)
    uri = path.as_uri() if path.is_absolute() else quote(os.fsencode(path.as_posix()))
    # A region counts lines of the file, and a cell's are not those. GitHub requires all four of its fields.
    region = dict(zip(("startLine", "startColumn", "endLine", "endColumn"), (1, 1, 1, 1) if place.cell else place[2:]))
    return {"physicalLocation": {"artifactLocation": {"uri": uri}, "region": region}}
