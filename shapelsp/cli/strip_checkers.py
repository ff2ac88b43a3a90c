"""`shapelsp strip-checkers`."""

import os
from argparse import Namespace
from collections.abc import Iterator
from dataclasses import replace

from shapelsp.analysis import Analysis
from shapelsp.cli.places import ShownPlace, place_of
from shapelsp.cli.projects import find_projects, named_path, open_analysis
from shapelsp.cli.rewriting import Rewriter
from shapelsp.cli.terminal import counted, harmless, palette
from shapelsp.project.files import is_excluded, manifest_folders
from shapelsp.project.paths import is_within, read_bytes
from shapelsp.strip import pytest_options
from shapelsp.strip.planning import Plan, Planner, Verdict
from shapelsp.syntax.edits import EditError
from shapelsp.syntax.errors import SourceError
from shapelsp.syntax.limits import MAX_SOURCE_BYTES
from shapelsp.syntax.source import Source
from shapelsp.syntax.spans import Edit, Span


def run(options: Namespace) -> int:
    # Every project's settings are read before any file is changed.
    projects = [
        (open_analysis(replace(each, baseline=None), options), files) for each, files in find_projects(options.paths)
    ]
    given = list(map(named_path, options.paths))
    rewriter = Rewriter(options.diff)
    verdicts: list[tuple[ShownPlace, Verdict]] = []
    expected: list[ShownPlace] = []
    for analysis, files in projects:
        sources = [path for path in files if os.path.basename(path) not in pytest_options.CONFIG_FILES]
        planner = Planner(analysis, sources, options.all)
        found = [verdict for path in planner.order() for verdict in _strip(analysis, path, planner, rewriter)]
        for path in _config_files(analysis, given):
            found += _strip_options(path, planner, rewriter, any(is_within(path, each) for each in given))
        verdicts += [(place_of(verdict.span, analysis.workspace), verdict) for verdict in sorted(found, key=_span)]
        if any(verdict.kept_because is None for verdict in found):
            expected += [place_of(span, analysis.workspace) for span in planner.expected_errors()]
    for line in _listing(verdicts, expected, options.diff):
        print(line, file=rewriter.stream)
    summary = _summary([verdict for _, verdict in verdicts], rewriter)
    print(palette(rewriter.stream)("bold", " ".join(summary)), file=rewriter.stream)
    return rewriter.exit_code


def _span(verdict: Verdict) -> Span:
    return verdict.span


def _strip(analysis: Analysis, path: str, planner: Planner, rewriter: Rewriter) -> list[Verdict]:
    plans: list[Plan] = []

    def edits_for(source: Source) -> list[Edit]:
        plans.append(planner.plan(source))
        return plans[0].edits

    if rewriter.rewrite(analysis, path, edits_for):
        planner.commit(plans[0])
        return plans[0].verdicts
    return [verdict for plan in plans for verdict in plan.verdicts if verdict.kept_because]


def _config_files(analysis: Analysis, given: list[str]) -> list[str]:
    settings = analysis.settings
    folders = [settings.root, *manifest_folders(settings), *(each for each in given if os.path.isdir(each))]
    paths = {os.path.join(folder, name) for folder in folders for name in pytest_options.CONFIG_FILES}
    paths.update(each for each in given if os.path.basename(each) in pytest_options.CONFIG_FILES)
    own = (path for path in paths if is_within(path, settings.root) and not is_excluded(path, settings))
    return sorted(filter(os.path.isfile, own))


def _strip_options(path: str, planner: Planner, rewriter: Rewriter, is_given: bool) -> list[Verdict]:
    try:
        original = read_bytes(path, MAX_SOURCE_BYTES)
        text = original.decode(errors="surrogateescape")
        verdicts = {}
        for option in pytest_options.options_in(path, text):
            span, subject = Span(path, option.line, 1, option.line, 1), f"`{option.flag}`"
            outside = Verdict(span, subject, "its file is not among the given paths")
            verdicts[option] = planner.judge_packages(span, subject, option.packages) if is_given else outside
        doomed = [option for option, verdict in verdicts.items() if verdict.kept_because is None]
        new = pytest_options.without(path, text, doomed).encode(errors="surrogateescape")
    except (SourceError, EditError) as error:
        if is_given:
            rewriter.refuse(path, str(error))
        return []
    is_done = rewriter.replace(path, original, new)
    return [verdict for verdict in verdicts.values() if is_done or verdict.kept_because]


def _listing(verdicts: list[tuple[ShownPlace, Verdict]], expected: list[ShownPlace], diff: bool) -> Iterator[str]:
    for place, verdict in verdicts:
        if verdict.kept_because:
            yield f"{place.to_line()}: " + harmless(f"kept {verdict.subject}: {verdict.kept_because}")
        elif verdict.also:
            done = f"{'would remove' if diff else 'removed'} {verdict.subject}"
            yield f"{place.to_line()}: " + harmless(
                f"{done}, which also guarded other types than arrays: {verdict.also}"
            )
    for place in expected:
        yield f"{place.to_line()}: this expects the error of a checker, which may no longer be raised"


def _summary(verdicts: list[Verdict], rewriter: Rewriter) -> Iterator[str]:
    kept = [verdict for verdict in verdicts if verdict.kept_because]
    if not verdicts and not rewriter.changed:
        yield "Removed no checker." if rewriter.failed else "Found no runtime checker."
    else:
        removed, files = counted(len(verdicts) - len(kept), "checker"), counted(rewriter.changed, "file")
        if rewriter.diff:
            yield f"Would remove {removed} from {files}, and keep {len(kept)}."
        else:
            yield f"Removed {removed} from {files}, and kept {len(kept)}."
    if risky := sum(verdict.needs_all for verdict in kept):
        yield f"{risky} can be removed with --all."
    if rewriter.failed:
        yield f"Could not rewrite {counted(rewriter.failed, 'file')}."
