"""`shapelsp check`."""

import os
import sys
from argparse import Namespace
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import TextIO

from shapelsp.analysis import Analysis
from shapelsp.analysis.api import Cost
from shapelsp.analysis.fixing import best_fix, file_text, fix_files
from shapelsp.analysis.results import COSTLIEST
from shapelsp.analysis.selection import UNCHECKED, enabled_rules, validate_rules
from shapelsp.cli import formats, layout
from shapelsp.cli.places import ShownFinding, shown_path
from shapelsp.cli.projects import find_projects, named_path, open_analysis
from shapelsp.cli.terminal import counted, harmless, palette, progress_bar
from shapelsp.project.baseline import Baseline, read_baseline
from shapelsp.project.paths import respelled
from shapelsp.project.settings import SEVERITIES, Settings, SettingsError, load_settings
from shapelsp.rules.base import Finding
from shapelsp.syntax.errors import SourceError

_MACHINE_FORMATS = {"json": formats.as_json, "github": formats.as_github, "sarif": formats.as_sarif}


@dataclass
class _Tally:
    """What a run found, over all its projects."""

    findings: list[ShownFinding] = field(default_factory=list)
    files: int = 0
    annotated: int = 0
    proven: int = 0
    fixed: int = 0
    baselined: int = 0
    stale: int = 0
    sites: int = 0
    unfollowed: int = 0
    costs: list[Cost] = field(default_factory=list)


def run(options: Namespace) -> int:
    _validate(options)
    piped = sys.stdin.buffer.read() if "-" in options.paths else None
    if piped is None:
        projects = find_projects(options.paths)
    else:
        path = named_path(options.stdin_filename or "<stdin>")
        projects = [(load_settings(path), [path])]
    root = projects[0][0].root
    baseline = _baseline_to_write(_in_project(options.write_baseline, root)) if options.write_baseline else None
    tally = _Tally()
    _check_projects(projects, piped, baseline, options, tally)
    shown = SEVERITIES[: SEVERITIES.index(options.min_severity) + 1]
    tally.findings = [located for located in tally.findings if located.finding.severity in shown]
    tally.findings.sort(key=lambda located: (located.finding.span, located.finding.code))

    failed = any(finding.severity != "info" for finding, _ in tally.findings)
    if options.diff:
        left = counted(len(tally.findings), "finding")
        print(f"Would fix {counted(tally.fixed, 'finding')}, and leave {left}.", file=sys.stderr)
        return int(failed or tally.fixed > 0)
    written = (
        f"Wrote {counted(baseline.write(), 'finding')} to {harmless(shown_path(baseline.path))}." if baseline else ""
    )
    # With `--fix -`, standard output is the fixed source.
    _print(tally, written, options, sys.stderr if piped is not None and options.fix else sys.stdout)
    return int(failed)


def _check_projects(
    projects: list[tuple[Settings, list[str]]],
    piped: bytes | None,
    baseline: Baseline | None,
    options: Namespace,
    tally: _Tally,
) -> None:
    def open_project(settings: Settings) -> Analysis:
        return open_analysis(_overridden(settings, options), options)

    change = None
    if options.dependents and not options.diff:
        from shapelsp.cli.changes import NamedChange

        change = NamedChange(projects, options)
        projects = [(replace(settings, untracked=change.untracked), files) for settings, files in projects]
    # Every project's settings are read before any file is fixed.
    pending = [(open_project(settings), files) for settings, files in projects]
    while pending:
        analysis, files = pending.pop(0)
        findings = list(_check(analysis, files, piped, options, tally))
        if baseline:
            findings = _accept(baseline, analysis, files, findings)
        tally.findings += [ShownFinding(finding, analysis.workspace) for finding in findings]
        if change:
            tally.findings += change.caused_in(analysis, open_project)
    if change:
        tally.findings += change.caused_elsewhere(open_project)


def _validate(options: Namespace) -> None:
    validate_rules(options.select, "--select")
    validate_rules(options.ignore, "--ignore")
    piped = "-" in options.paths
    conflicts = {
        "`-` cannot be given with other paths": piped and len(options.paths) > 1,
        "--stdin-filename needs `-` as the path": options.stdin_filename and not piped,
        "--dependents cannot be used with `-`": options.dependents and piped,
        "--diff prints a diff, so it takes no --format": options.diff and options.format in _MACHINE_FORMATS,
        "--write-baseline cannot be used with `-`, --diff or --dependents": (
            options.write_baseline and (piped or options.diff or options.dependents)
        ),
    }
    for message, holds in conflicts.items():
        if holds:
            raise SettingsError(message)


def _overridden(settings: Settings, options: Namespace) -> Settings:
    baseline = _in_project(options.baseline, settings.root) if options.baseline else settings.baseline
    return replace(
        settings,
        select=tuple(options.select) or settings.select,
        ignore=(*(name for name in settings.ignore if name not in options.select), *options.ignore),
        baseline=None if options.write_baseline else baseline,
    )


def _in_project(baseline: str, root: str) -> str:
    """Its entries are paths from its folder, so that must be written as the project's files are."""
    folder, name = os.path.split(os.path.abspath(baseline))
    return os.path.join(respelled(folder, root), name)


def _check(
    analysis: Analysis, files: list[str], piped: bytes | None, options: Namespace, tally: _Tally
) -> Iterator[Finding]:
    unsaved = {} if piped is None else {files[0]: piped}
    for path, data in unsaved.items():
        try:
            analysis.set_overlay(path, file_text(path, data))
        except SourceError as error:
            analysis.set_overlay(path, "")
            yield Finding(error.label(path).span, "syntax-error", "error", error.message)
    with progress_bar(sys.stderr) as progress:
        report = analysis.check(files, progress=progress)
    if options.fix or options.diff:
        tally.fixed += _fix(analysis, files, unsaved, options)
        report = analysis.check(files)
    tally.files += len(files)
    tally.annotated += len(report.proofs)
    tally.proven += sum(proof.proven for proof in report.proofs)
    tally.baselined += report.baselined
    tally.stale += report.stale
    tally.costs += report.costs
    tally.sites += len(report.sites)
    tally.unfollowed += sum(site.status == "not followed" for site in report.sites)
    yield from report.findings


def _fix(analysis: Analysis, files: list[str], unsaved: dict[str, bytes], options: Namespace) -> int:
    """Returns how many fixes were applied, or would be."""
    from shapelsp.cli.fixes import print_diff, write_fixed

    fixed = fix_files(analysis, files, options.unsafe_fixes, unsaved)
    if options.diff:
        fixed = {path: fixed[path] for path in {os.path.realpath(path): path for path in fixed}.values()}
        for path, file in fixed.items():
            print_diff(path, file)
    elif unsaved:
        sys.stdout.buffer.writelines(fixed[path].fixed if path in fixed else data for path, data in unsaved.items())
    else:
        for path, file in list(fixed.items()):
            if not write_fixed(path, file):
                del fixed[path]
            analysis.set_overlay(path, None)
    return sum(file.fixes for file in fixed.values())


def _baseline_to_write(path: str) -> Baseline:
    """Reading the old one keeps the entries of files not checked now, and spares a file that is no baseline."""
    return read_baseline(path) if os.path.isfile(path) and os.path.getsize(path) else Baseline(path)


def _accept(baseline: Baseline, analysis: Analysis, files: list[str], findings: list[Finding]) -> list[Finding]:
    """Returns those that no baseline takes."""
    by_file: dict[str, list[Finding]] = {path: [] for path in files}
    for finding in findings:
        if finding.code != "internal-error":
            by_file[finding.span.path].append(finding)
    incomplete = analysis.incomplete(list(filter(baseline.has_entries, files)))
    for path, accepted in by_file.items():
        judged = enabled_rules(path, analysis.settings)
        judged = judged.intersection(UNCHECKED) if path in incomplete else judged
        baseline.replace(path, analysis.workspace.text(path) or "", accepted, judged)
    return [finding for finding in findings if finding.code == "internal-error"]


def _print(tally: _Tally, written: str, options: Namespace, stream: TextIO) -> None:
    format_name = options.format
    if format_name in _MACHINE_FORMATS:
        stream.write(_MACHINE_FORMATS[format_name](tally.findings))
        stream.flush()
        stream = sys.stderr
    else:
        render, paint = layout.full if format_name == "text" else layout.concise, palette(stream)
        for located in tally.findings:
            print(render(located, paint), file=stream)
    if options.statistics:
        stream.writelines(f"{line}\n" for line in _statistics(tally))
    print(palette(stream)("bold", " ".join(_summary(tally, written))), file=stream)


def _statistics(tally: _Tally) -> Iterator[str]:
    rules = Counter(finding.code for finding, _ in tally.findings)
    costs = sorted(set(tally.costs), key=lambda cost: (-cost.steps, cost))[:COSTLIEST]
    tables = {
        "Findings by rule": [(count, rule) for rule, count in sorted(rules.items(), key=lambda each: (-each[1], each))],
        "Costliest entry points, in steps": [
            (steps, harmless(f"{shown_path(path)}  {name or '(top level)'}")) for steps, path, name in costs
        ],
    }
    for title, rows in tables.items():
        if rows:
            yield from (title, *(f"{count:9,}  {text}" for count, text in rows), "")


def _summary(tally: _Tally, written: str) -> Iterator[str]:
    findings = [finding for finding, _ in tally.findings]
    if written:
        yield written
    if tally.fixed:
        yield f"Fixed {counted(tally.fixed, 'finding')}."
    severities = Counter[str](finding.severity for finding in findings)
    found = ", ".join(counted(severities[severity], severity) for severity in SEVERITIES if severities[severity])
    nothing = "no new findings" if tally.baselined or written else "no findings"
    yield f"Checked {counted(tally.files, 'file')}: {found or nothing}."
    if tally.annotated:
        functions = counted(tally.annotated, "annotated function")
        yield f"Proved {tally.proven} of {functions}; {tally.annotated - tally.proven} could not be proven."
    elif tally.files:
        yield "No function has a shape annotation."
    if tally.unfollowed:
        sites = counted(tally.sites, "compile site")
        yield f"Could not follow {tally.unfollowed} of {sites}; see `shapelsp regions`."
    safe, at_all = (sum(best_fix(finding, unsafe) is not None for finding in findings) for unsafe in (False, True))
    if safe:
        yield f"{safe} can be fixed with --fix."
    if at_all > safe:
        yield f"{at_all - safe} can be fixed with --fix --unsafe-fixes."
    if tally.baselined or tally.stale:
        stale = f" and has {counted(tally.stale, 'stale entry', 'stale entries')}" if tally.stale else ""
        yield f"The baseline hides {counted(tally.baselined, 'finding')}{stale}."
