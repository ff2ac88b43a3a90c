"""`shapelsp regions`."""

import json
import sys
from argparse import Namespace
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from shapelsp.analysis.regions import Site
from shapelsp.cli.layout import report_unchecked
from shapelsp.cli.places import ShownFinding, place_of
from shapelsp.cli.projects import find_projects, open_analysis
from shapelsp.cli.terminal import counted, harmless, palette, progress_bar
from shapelsp.project.workspace import Workspace

_STYLES = {"followed": "good", "partly followed": "warning", "not followed": "error"}


def run(options: Namespace) -> int:
    sites: list[tuple[Site, Workspace]] = []
    findings: list[ShownFinding] = []
    for settings, files in find_projects(options.paths):
        analysis = open_analysis(replace(settings, baseline=None), options)
        with progress_bar(sys.stderr) as progress:
            report = analysis.check(files, progress=progress)
        sites += [(site, analysis.workspace) for site in report.sites]
        findings += [ShownFinding(finding, analysis.workspace) for finding in report.findings]
    if options.format == "json":
        print(json.dumps([_to_json(*each) for each in sites], indent=2))
    else:
        for line in (line for each in sites for line in _listing(*each)):
            print(line)
        counts = Counter[str](site.status for site, _ in sites)
        parts = ", ".join(f"{counts[status]} {status}" for status in _STYLES if counts[status])
        print(f"Found {counted(len(sites), 'compile site')}{': ' if parts else ''}{parts}.")
    return report_unchecked(findings)


def _to_json(site: Site, workspace: Workspace) -> object:
    return {
        **place_of(site.span, workspace).to_json(),
        "compiler": site.compiler,
        "options": dict(option.split("=", 1) for option in site.options),
        "status": site.status,
        "functions": [{**place_of(span, workspace).to_json(), "name": name} for span, name in site.functions],
        "stops": [{**place_of(span, workspace).to_json(), "reason": reason} for span, reason in site.stops],
    }


def _listing(site: Site, workspace: Workspace) -> Iterator[str]:
    paint = palette(sys.stdout)
    title = harmless(f"{site.compiler}({', '.join(site.options)})" if site.options else site.compiler)
    place = paint("bold", place_of(site.span, workspace).to_column())
    yield f"{place}: {title}: {paint(_STYLES[site.status], site.status)}"
    for verb, labels in (("reaches", site.functions), ("stops at", site.stops)):
        yield from (f"    {verb} {place_of(span, workspace).to_line()}: {harmless(text)}" for span, text in labels)
    yield ""
