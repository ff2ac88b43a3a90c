"""`shapelsp coverage`."""

import json
import sys
from argparse import Namespace
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby
from typing import NamedTuple

from shapelsp.cli.layout import report_unchecked
from shapelsp.cli.places import ShownFinding, ShownPlace, place_of
from shapelsp.cli.projects import find_projects, open_analysis
from shapelsp.cli.terminal import complain, counted, harmless, palette, progress_bar, width
from shapelsp.infer.outcome import Proof

_TOP_CAUSES = 10


class _Function(NamedTuple):
    proof: Proof
    place: ShownPlace
    lost_at: ShownPlace | None


def run(options: Namespace) -> int:
    functions: list[_Function] = []
    findings: list[ShownFinding] = []
    for settings, files in find_projects(options.paths):
        analysis = open_analysis(replace(settings, baseline=None), options)
        workspace = analysis.workspace
        with progress_bar(sys.stderr) as progress:
            report = analysis.check(files, regions=False, progress=progress)
        findings += [ShownFinding(finding, workspace) for finding in report.findings]
        for proof in analysis.verdicts(report.proofs):
            lost_at = proof.lost_at and place_of(proof.lost_at, workspace)
            functions.append(_Function(proof, place_of(proof.span, workspace), lost_at))
    proven = sum(function.proof.proven for function in functions)
    outright = sum(function.proof.verdict == "proven" for function in functions)
    counts = Counter(proof.cause for proof, _, _ in functions if not proof.proven and proof.cause)
    causes = sorted(counts.items(), key=lambda item: (-item[1], item[0]))
    if options.format == "json":
        totals = {
            "proven": proven,
            "outright": outright,
            "total": len(functions),
            "percent": _percent(proven, functions),
        }
        ranked = [{"cause": cause, "count": count} for cause, count in causes]
        print(json.dumps({**totals, "functions": list(map(_to_json, functions)), "causes": ranked}, indent=2))
    else:
        for line in _listing(functions, causes[:_TOP_CAUSES]):
            print(line)
        share = f"{counted(len(functions), 'annotated function')} ({_percent(proven, functions):g}%)"
        print(f"Proved {proven} of {share}: {outright} outright, {proven - outright} on conditions.")
    too_few = False
    for count, least, what in (
        (proven, options.fail_under, "proven"),
        (outright, options.fail_under_outright, "proven outright"),
    ):
        if 100 * count < least * max(len(functions), 1):
            complain(f"{_percent(count, functions):g}% are {what}, which is under {least:g}%")
            too_few = True
    return report_unchecked(findings) or int(too_few)


def _percent(count: int, functions: list[_Function]) -> float:
    """Rounded down, so that 100% means all. With nothing annotated nothing is proven, and a threshold fails."""
    return 1000 * count // len(functions) / 10 if functions else 0.0


def _to_json(function: _Function) -> object:
    proof, place, lost_at = function
    details = {"lost_at": lost_at and lost_at.to_json(), "cause": proof.cause, "assumptions": proof.assumptions}
    return {
        **place.to_json(),
        "name": proof.name,
        "proven": proof.proven,
        "verdict": proof.verdict,
        **details,
        "help": proof.help,
    }


def _listing(functions: list[_Function], causes: list[tuple[str, int]]) -> Iterator[str]:
    paint = palette(sys.stdout)
    for path, group in groupby(functions, key=lambda function: function.place.path):
        members = [(f"{_line(item.place):>5}  {harmless(item.proof.name)}", item) for item in group]
        column = max(width(title) for title, _ in members)
        yield paint("bold", harmless(path))
        for title, (proof, _, lost_at) in members:
            if proof.verdict == "proven":
                verdict = paint("good", "proven")
            elif proof.verdict == "conditional":
                verdict = paint("good", "conditional") + harmless(f", assuming {'; '.join(proof.assumptions)}")
            else:
                where = f" at {lost_at.to_line()}" if lost_at else ""
                verdict = paint("warning", "not proven") + harmless(f"{where}: {proof.cause}; {proof.help}")
            yield f"{title}{' ' * (column - width(title))}  {verdict}"
        yield ""
    if causes:
        yield paint("bold", "Top causes")
        yield from (f"{count:5}  {harmless(cause)}" for cause, count in causes)
        yield ""


def _line(place: ShownPlace) -> str:
    return str(place.line) if place.cell is None else f"  cell {place.cell}:{place.line}"
