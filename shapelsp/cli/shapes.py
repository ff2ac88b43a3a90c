"""`shapelsp shapes`."""

import json
import os
import sys
from argparse import Namespace
from dataclasses import replace

from shapelsp.cli.layout import report_unchecked
from shapelsp.cli.places import ShownFinding, place_of
from shapelsp.cli.projects import named_path, open_analysis
from shapelsp.cli.terminal import displayed, harmless, palette, width
from shapelsp.infer.outcome import ShapeNote
from shapelsp.project.settings import SettingsError, load_settings
from shapelsp.project.workspace import Workspace
from shapelsp.syntax.spans import Span

_WIDEST_ALIGNED = 72  # shapes line up beside lines no wider than this


def run(options: Namespace) -> int:
    path = named_path(options.file)
    if not os.path.isfile(path):
        raise SettingsError(f"{options.file}: {'is a folder, not a file' if os.path.isdir(path) else 'no such file'}")
    analysis = open_analysis(replace(load_settings(path), baseline=None, exclude=()), options)
    workspace = analysis.workspace
    source = workspace.source(path)
    kinds = ("variable", "parameter", "return")
    notes = [(source.segment(note.span), note) for note in analysis.notes(path) if source and note.kind in kinds]
    if options.format == "json":
        print(json.dumps([_to_json(name, note, workspace) for name, note in notes], indent=2))
    elif source:
        _print_listing(path, notes, workspace)
    return report_unchecked(
        [ShownFinding(finding, workspace) for finding in analysis.check([path], regions=False).findings]
    )


def _to_json(name: str, note: ShapeNote, workspace: Workspace) -> object:
    axes = [axis.text for axis in note.axes] if note.dims is not None or note.axes else None
    place = place_of(note.span, workspace).to_json()
    return {**place, "name": name, "kind": note.kind, "shape": note.text, "dtype": note.dtype, "axes": axes}


def _print_listing(path: str, notes: list[tuple[str, ShapeNote]], workspace: Workspace) -> None:
    lines = [displayed(line).rstrip() for line in (workspace.text(path) or "").removesuffix("\n").split("\n")]
    beside: dict[int, list[str]] = {}
    for name, note in notes:
        if note.kind == "variable":
            beside.setdefault(note.span.line, []).append(f"{name}: {note.text}")
        elif note.kind == "return":
            beside.setdefault(note.span.line, []).append(f"-> {note.text}")
    widths = (width(lines[number - 1]) for number in beside)
    column = max((size for size in widths if size <= _WIDEST_ALIGNED), default=0)
    paint, margin = palette(sys.stdout), len(str(len(lines)))
    for number, line in enumerate(lines, 1):
        place = place_of(Span(path, number, 1, number, 1), workspace)
        if place.cell is not None and place.line == 1:
            print(paint("frame", f"{'':{margin}} | # cell {place.cell}"))
        if number in beside:
            line += " " * (column - width(line)) + paint("hint", harmless(f"  # {', '.join(beside[number])}"))
        print(f"{paint('frame', f'{place.line:{margin}} |')} {line}".rstrip())
