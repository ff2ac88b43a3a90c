"""`shapelsp annotate`."""

from argparse import Namespace
from collections.abc import Iterator
from difflib import SequenceMatcher

from shapelsp.analysis import Analysis
from shapelsp.analysis.failures import describe
from shapelsp.annotate.api import Annotated, annotate
from shapelsp.cli.places import place_of, shown_path
from shapelsp.cli.projects import find_projects, open_analysis
from shapelsp.cli.rewriting import Rewriter
from shapelsp.cli.terminal import complain, counted, harmless
from shapelsp.syntax.spans import Label

_LINTERS = """\
ruff and flake8 read dim strings as forward references. If you use one, ignore F722 and F821:
  pyproject.toml, under [tool.ruff.lint]:  extend-ignore = ["F722", "F821"]
  .flake8, under [flake8]:                 extend-ignore = F722, F821"""
_NO_CALL = "No call with known arrays was found. Add a smoke test, or annotate the outermost `forward`."


def run(options: Namespace) -> int:
    rewriter = Rewriter(options.diff)
    written = reached = left = 0
    for settings, paths in find_projects(options.paths):
        analysis = open_analysis(settings, options)
        for path in paths:
            rewriter.rewrite(analysis, path, lambda source: ())  # names those that cannot be read
        try:
            result = annotate(analysis, paths, comments=options.from_comments)
        except Exception as error:  # one project must not cost the others
            rewriter.refuse(settings.root, f"shapelsp failed: {describe(error)}")
            continue
        for path, cause in result.refused.items():
            rewriter.refuse(path, cause)
        for path, cause in result.failures.items():
            complain(f"{shown_path(path)}: some of its calls were not followed, because shapelsp failed: {cause}")
        changed = [path for path, file in result.files.items() if rewriter.replace(path, file.original, file.fixed)]
        written += sum(result.files[path].fixes for path in changed)
        reached, left = reached + result.reached, left + result.left
        for line in _remarks(analysis, result, on_disk=[] if options.diff else changed):
            print(harmless(line), file=rewriter.stream)
    print(_total(written, left, rewriter), file=rewriter.stream)
    if written or not (reached or rewriter.failed):
        print(_LINTERS if written else _NO_CALL, file=rewriter.stream)
    return rewriter.exit_code


def _remarks(analysis: Analysis, result: Annotated, on_disk: list[str]) -> Iterator[str]:
    """With the lines of each file as it is now."""
    labels = [
        *(Label(span, f"stale comment: {text}") for span, text in result.stale),
        *result.withheld,
        *(Label(each.span, f"`check` now finds `{each.code}`: {each.message}") for each in result.findings),
    ]
    workspace, moves = analysis.workspace, {}
    for path in {label.span.path for label in labels}.intersection(result.files).difference(on_disk):
        new = (workspace.text(path) or "").split("\n")
        analysis.set_overlay(path, None)
        changes = SequenceMatcher(None, (workspace.text(path) or "").split("\n"), new).get_opcodes()
        moves[path] = {at + 1: min(a + at - c, b) + 1 for _, a, b, c, d in changes for at in range(c, d)}
    for span, text in sorted(labels):
        line = moves.get(span.path, {}).get(span.line, span.line)
        yield f"{place_of(span._replace(line=line, end_line=line), workspace).to_line()}: {text}"


def _total(written: int, left: int, rewriter: Rewriter) -> str:
    rest = f" {counted(left, 'array parameter or return', 'array parameters and returns')} left without a shape."
    if not written:
        return "Nothing to annotate." + rest * bool(left)
    verb = "Would write" if rewriter.diff else "Wrote"
    return f"{verb} {counted(written, 'annotation')} in {counted(rewriter.changed, 'file')}." + rest * bool(left)
