"""`shapelsp summary`."""

import json
import os
import sys
from argparse import Namespace
from collections.abc import Iterator
from dataclasses import replace

from shapelsp.cli.places import place_of
from shapelsp.cli.projects import named_path
from shapelsp.cli.terminal import harmless, palette, width
from shapelsp.project.settings import SettingsError, load_settings
from shapelsp.project.workspace import Workspace
from shapelsp.shapes.sizes import Size
from shapelsp.summary.api import Summary, summarise
from shapelsp.summary.request import BadRequest, read_expression, read_inputs
from shapelsp.summary.tree import Row
from shapelsp.syntax.spans import Span

_HEADINGS = ("Layer", "Input", "Output", "Parameters", "")
_MOST_AT_ONE_PLACE = 2


def run(options: Namespace) -> int:
    path = named_path(options.file)
    if not os.path.isfile(path):
        raise SettingsError(f"{options.file}: {'is a folder, not a file' if os.path.isdir(path) else 'no such file'}")
    settings = load_settings(path)
    workspace = Workspace(replace(settings, python=options.python or settings.python))
    try:
        expression, inputs = read_expression(options.expression), read_inputs(options.input)
        if problem := workspace.problem(path):
            raise BadRequest(f"{place_of(problem.span, workspace).to_line()}: {problem.text}")
        if (source := workspace.source(path)) is None:
            raise BadRequest(f"{options.file}: cannot be read as Python")
        summary = summarise(workspace, source, expression, inputs)
    except BadRequest as error:
        raise SettingsError(str(error).replace("\n", "\\n")) from None
    if options.format == "json":
        print(json.dumps(_to_json(summary, workspace), indent=2))
    else:
        _print(summary, workspace, is_called=bool(inputs))
    return int(bool(summary.faults))


def _rows(row: Row | None, branches: tuple[bool, ...] = ()) -> Iterator[tuple[Row, tuple[bool, ...]]]:
    """Each with whether it, and each row above it, is the last of its parent's."""
    if row is not None:
        yield row, branches
        for child in row.children:
            yield from _rows(child, (*branches, child is row.children[-1]))


def _to_json(summary: Summary, workspace: Workspace) -> object:
    def count(size: Size | None) -> int | str | None:
        return size if size is None or isinstance(size, int) else str(size)

    def remark(span: Span | None, message: str) -> object:
        return {**(place_of(span, workspace).to_json() if span else {}), "message": message}

    layers = [
        {
            "name": row.name,
            "type": row.kind,
            "depth": len(branches),
            "input": row.uses[0].input if row.uses else None,
            "output": row.uses[0].output if row.uses else None,
            "calls": [use._asdict() for use in row.uses],
            "parameters": count(row.parameters),
            "shares": row.shares,
        }
        for row, branches in _rows(summary.root)
    ]
    return {
        "output": summary.output,
        "parameters": count(summary.parameters),
        "layers": layers,
        "conditions": summary.conditions,
        "lost": [remark(*each) for each in summary.losses],
        "errors": [remark(fault.span, fault.message) for fault in summary.faults],
    }


def _print(summary: Summary, workspace: Workspace, *, is_called: bool) -> None:
    paint = palette(sys.stdout)
    table = [tuple(map(harmless, cells)) for cells in (_HEADINGS, *_cells(summary.root, is_called=is_called))]
    widths = [max(map(width, column)) for column in zip(*table)]
    for cells in table if summary.root else ():
        pads = [" " * (most - width(cell)) for cell, most in zip(cells, widths)]
        line = "  ".join(pad + cell if at == 3 else cell + pad for at, (cell, pad) in enumerate(zip(cells, pads)))
        print(paint("bold", line.rstrip()) if cells is table[0] else line.rstrip())
    lines = [""] if summary.root else []
    lines += [f"Output: {summary.output or 'not known'}"] if is_called else []
    lines.append(f"Parameters: {'not known' if summary.parameters is None else _count(summary.parameters)}")
    lines += [f"Needs: {', '.join(summary.conditions)}"] if summary.conditions else []

    def where(span: Span | None) -> str:
        return f" at {place_of(span, workspace).to_line()}" if span else ""

    lines += [f"{'Fails' if each.certain else 'May fail'}{where(each.span)}: {each.message}" for each in summary.faults]
    by_place: dict[Span | None, list[str]] = {}
    for span, reason in summary.losses:
        by_place.setdefault(span, []).append(reason)
    for span, reasons in by_place.items():
        if span is not None and len(reasons) > _MOST_AT_ONE_PLACE:  # as for each layer of a stack
            reasons = [f"{reasons[0]}, and {len(reasons) - 1} more there"]
        lines += [f"Lost track{where(span)}: {reason}" for reason in reasons]
    print("\n".join(map(harmless, lines)))


def _cells(root: Row | None, *, is_called: bool) -> Iterator[tuple[str, ...]]:
    parents: list[str] = []
    for row, branches in _rows(root):
        parents[len(branches) :] = [row.name]
        stem = "".join("   " if is_last else "|  " for is_last in branches[:-1])
        name = row.name.removeprefix(f"{parents[-2]}.") if branches else ""
        title = f"{stem}{'`' if branches[-1] else '|'}- {name} ({row.kind})" if branches else row.kind
        notes = [f"shares with {row.shares or 'the model'}"] if row.shares is not None else []
        notes += [f"{len(row.uses)} calls"] if len(row.uses) > 1 else []
        notes += ["not called"] if is_called and not (row.uses or row.children or row.kind == "?") else []
        first, *others = [(use.input or "?", use.output or "?") for use in dict.fromkeys(row.uses)] or [("", "")]
        yield title, *first, _count(row.parameters), ", ".join(notes)
        below = stem + ("   " if branches[-1] else "|") if branches else ""
        yield from ((below, *shapes, "", "") for shapes in others)


def _count(size: Size | None) -> str:
    return "?" if size is None else f"{size:,}" if isinstance(size, int) else str(size)
