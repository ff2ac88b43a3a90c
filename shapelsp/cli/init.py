"""`shapelsp init`."""

import os
import sys
from argparse import Namespace
from dataclasses import replace
from itertools import groupby

from shapelsp.analysis import Analysis
from shapelsp.cli.places import shown_path
from shapelsp.cli.projects import named_path, open_analysis, roots_below
from shapelsp.cli.terminal import counted, harmless, palette, progress_bar
from shapelsp.project import first_settings
from shapelsp.project.baseline import Baseline, read_baseline
from shapelsp.project.manifests import Manifest
from shapelsp.project.paths import is_shared, read_bytes
from shapelsp.project.settings import Settings, SettingsError, load_settings
from shapelsp.project.workspace import Workspace
from shapelsp.project.writing import write_atomically
from shapelsp.syntax.limits import MAX_SOURCE_BYTES

_BASELINE = "shapelsp-baseline.json"
_NEXT_STEPS = {
    "For pre-commit, under `repos` in .pre-commit-config.yaml:": """\
  - repo: local
    hooks:
      - id: shapelsp
        name: shapelsp
        entry: shapelsp check --dependents
        language: system
        types_or: [python, pyi, jupyter]
        require_serial: true""",
    "For mypy, in pyproject.toml:": """\
  [tool.mypy]
  plugins = ["shapelsp.mypy_plugin"]""",
    "For GitHub Actions, after the project and shapelsp are installed:": """\
  - run: shapelsp check --format github""",
}


def run(options: Namespace) -> int:
    if not os.path.isdir(options.folder):
        raise SettingsError(f"{options.folder}: no such folder")
    settings = load_settings(named_path(options.folder))
    path = os.path.join(settings.root, "pyproject.toml")
    if Manifest(settings.root).has_table("shapelsp"):
        print(f"{harmless(shown_path(path))} has a [tool.shapelsp] already, so nothing was changed.")
    elif is_shared(settings.root):
        raise SettingsError(f"{settings.root} is no project, and its settings would apply to all that is below it")
    else:
        _set_up(settings, path, options)
    for title, lines in _NEXT_STEPS.items():
        print(f"\n{palette(sys.stdout)('bold', title)}\n{lines}")
    return 0


def _set_up(settings: Settings, path: str, options: Namespace) -> None:
    original = _contents(path)
    python = named_path(options.python) if options.python and os.path.exists(options.python) else options.python
    files = roots_below(settings.root, settings).get(settings.root, [])
    settings = replace(settings, python=python, exclude=first_settings.vendored_folders(settings.root, files))
    files = roots_below(settings.root, settings).get(settings.root, [])
    settings = replace(settings, source_roots=first_settings.source_roots(Workspace(settings), files))
    analysis = open_analysis(settings, options)
    try:
        first_settings.with_table(original or b"", ["[tool.shapelsp]"])  # before a baseline is written for it
        baseline, accepted = _baseline(analysis, files)
        lines = list(first_settings.table(Workspace(replace(settings, baseline=baseline))))
        if _contents(path) != original:
            raise SettingsError("it changed during the run")
        write_atomically(path, first_settings.with_table(original or b"", lines))
    except OSError as error:
        raise SettingsError(f"{shown_path(path)}: not changed: {error.strerror}") from None
    print(f"{'Created' if original is None else 'Added to'} {harmless(shown_path(path))}:")
    print(*(f"  {harmless(line)}" for line in lines), sep="\n")
    versions = first_settings.installed_versions(analysis.workspace).items()
    found = ", ".join(map(" ".join, versions)) or "no array library"
    folder = next(iter(analysis.workspace.environment.site_packages), None)
    print(harmless(f"Found {found} in {shown_path(folder)}.") if folder else "Found no environment.")
    print(f"Checked {counted(len(files), 'file')}: {harmless(accepted)}.")


def _contents(path: str) -> bytes | None:
    return read_bytes(path, MAX_SOURCE_BYTES) if os.path.isfile(path) else None


def _baseline(analysis: Analysis, files: list[str]) -> tuple[str | None, str]:
    """The baseline to name, and what was found, in words. One that is there already is not added to."""
    path = os.path.join(analysis.settings.root, _BASELINE)
    is_there = os.path.lexists(path)
    baseline = read_baseline(path) if is_there else Baseline(path)
    with progress_bar(sys.stderr) as progress:
        findings = [each for each in analysis.check(files, progress=progress).findings if each.code != "internal-error"]
    new = 0
    for file, group in groupby(findings, key=lambda finding: finding.span.path):
        text, own = analysis.workspace.text(file) or "", list(group)
        new += len(baseline.subtract(file, text, own)[0])
        baseline.replace(file, text, own, ())
    if is_there:
        return path, f"kept {shown_path(path)} as it is, which leaves {counted(new, 'finding')}"
    if not findings:
        return None, "no findings"
    return path, f"accepted {counted(baseline.write(), 'finding')} in {shown_path(path)}; commit it too"
