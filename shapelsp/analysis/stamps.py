"""Whether what a result was computed from is still as it was, and where its lines have gone."""

import ast
from bisect import bisect_left, bisect_right
from collections.abc import Iterable
from functools import cached_property

from shapelsp.analysis.results import Anchor, EntryResult, ModuleResult, Need
from shapelsp.infer.outcome import Dependency
from shapelsp.project.files import project_files
from shapelsp.project.workspace import Workspace
from shapelsp.syntax.entries import entries, first_line
from shapelsp.syntax.fingerprints import entry_digest, module_digest
from shapelsp.syntax.source import Source
from shapelsp.syntax.spans import Span


class Layout:
    """One version of a file, as function bodies and the lines of code around them."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self.entries = {entry.key: entry for entry in entries(source.tree)}
        self._digests: dict[str, str] = {}
        self._bodies = {
            key: range(first_line(entry.node.body[0]), (entry.node.end_lineno or 0) + 1)
            for key, entry in self.entries.items()
            if not isinstance(entry.node, ast.Module)
        }
        self._keys = list(self._bodies)

    def digest(self, key: str) -> str:
        """Of an entry; empty if there is none of that key."""
        if key not in self._digests:
            if key:
                self._digests[key] = entry_digest(self.source, self.entries[key]) if key in self.entries else ""
            else:
                self._digests[key] = module_digest(self.source)
        return self._digests[key]

    def functions_on(self, lines: range) -> dict[str, range]:
        """The keys and lines of those that lie on these lines, or end just before them."""
        nodes = ((key, entry.node) for key, entry in self.entries.items() if not isinstance(entry.node, ast.Module))
        extents = ((key, range(first_line(node), (node.end_lineno or 0) + 1)) for key, node in nodes)
        return {key: extent for key, extent in extents if extent.start < lines.stop and lines.start <= extent.stop}

    def anchor(self, line: int) -> tuple[str, int] | None:
        """None for a blank line or a comment between functions."""
        before = bisect_right(self._keys, line, key=lambda key: self._bodies[key].start)
        if before and line in self._bodies[key := self._keys[before - 1]]:
            return key, line - self._bodies[key].start
        index = bisect_left(self._outer_lines, line)
        return ("", index) if self._outer_lines[index : index + 1] == [line] else None

    def line(self, part: str, offset: int) -> int | None:
        """The inverse of `anchor`."""
        lines = self._bodies.get(part, ()) if part else self._outer_lines
        return lines[offset] if offset < len(lines) else None

    @cached_property
    def _outer_lines(self) -> list[int]:
        lines, bodies = self.source.lines, self._bodies.values()
        gaps = map(range, [1, *(body.stop for body in bodies)], [*(body.start for body in bodies), len(lines) + 1])
        return [number for gap in gaps for number in gap if lines[number - 1].lstrip()[:1] not in ("", "#")]


class Stamps:
    """The present state of a workspace. Call `forget` after every change to it."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._layouts: dict[str, Layout | None] = {}
        self.parsed_size = 0  # in characters
        self._files: dict[str, str] = {}
        self._needs: dict[tuple[str, str, str], Need] = {}

    def forget(self, path: str | None = None) -> None:
        """Give the path if the text of only that file changed."""
        self._layouts = {known: layout for known, layout in self._layouts.items() if path not in (None, known)}
        self.parsed_size = sum(len(layout.source.text) for layout in self._layouts.values() if layout)
        self._files.clear()
        self._needs.clear()

    def layout(self, path: str) -> Layout | None:
        if path not in self._layouts:
            source = self._workspace.source(path)
            self._layouts[path] = Layout(source) if source else None
            self.parsed_size += len(source.text) if source else 0
        return self._layouts[path]

    def file(self, path: str) -> str:
        """Costs no parse. The module's name is part of it, since a new `__init__.py` changes what imports mean."""
        if path not in self._files:
            self._files[path] = f"{self._workspace.digest(path)} {self._workspace.module_name(path)}"
        return self._files[path]

    def files_of(self, path: str, entries: Iterable[EntryResult]) -> dict[str, str]:
        """The stamps of a file, and of those that its entries consulted."""
        consulted = {need.path for entry in entries for need in entry.needs if not need.is_question}
        return {file: self.file(file) for file in sorted({path, *consulted})}

    def files_mentioning(self, word: str) -> list[str]:
        paths = sorted({*project_files(self._workspace.settings), *self._workspace.overlaid})
        return [path for path in paths if word in (self._workspace.text(path) or word)]

    def is_current(self, result: ModuleResult) -> bool:
        unchanged = all(self.file(path) == stamp for path, stamp in result.files.items())
        return unchanged and all(map(self._holds, result.questions))

    def changed_files(self, files: dict[str, str]) -> set[str]:
        return {path for path, stamp in files.items() if self.file(path) != stamp}

    def record(
        self, consulted: Iterable[Dependency], read: Iterable[str], spans: Iterable[Span]
    ) -> tuple[tuple[Need, ...], tuple[Anchor, ...]]:
        """The needs and anchors of a result that consulted these parts, read these whole files and has these spans."""
        keys: set[tuple[str, str, str]] = {*consulted, *(("file", path, "") for path in read)}
        anchors = []
        for path, line in sorted({(span.path, line) for span in spans for line in (span.line, span.end_line)}):
            layout = self.layout(path)
            if place := layout and layout.anchor(line):
                anchors.append(Anchor(path, line, *place, moved_to=line))
                keys.add(("body" if place[0] else "module", path, place[0]))
            else:
                keys.add(("file", path, ""))
        keys |= {("module", path, "") for kind, path, _ in keys if kind == "body"}
        return tuple(map(self._need, sorted(keys))), tuple(anchors)

    def renewed(self, entry: EntryResult, changed: set[str]) -> EntryResult | None:
        """The entry with its anchors moved, or None if the changes to these files touch what it needs."""
        doubtful = (need for need in entry.needs if need.path in changed or need.is_question)
        if entry.failed or not all(map(self._holds, doubtful)):
            return None
        anchors = []
        for anchor in entry.anchors:
            if anchor.path in changed:
                layout = self.layout(anchor.path)
                line = layout.line(anchor.part, anchor.offset) if layout else None
                if line is None:
                    return None
                if line != anchor.moved_to:
                    anchor = Anchor(*anchor[:4], line)
            anchors.append(anchor)
        return entry._replace(anchors=tuple(anchors))

    def _holds(self, need: Need) -> bool:
        return self._need(need[:3]).stamp == need.stamp

    def _need(self, key: tuple[str, str, str]) -> Need:
        if key not in self._needs:
            self._needs[key] = Need._make((*key, self._stamp(*key)))
        return self._needs[key]

    def _stamp(self, kind: str, path: str, detail: str) -> str:
        if kind == "import":
            return self._workspace.resolve(detail, path) or ""
        if kind == "mentions":
            return " ".join(f"{file} {self.file(file)}" for file in self.files_mentioning(detail))
        if kind == "subclasses":
            return " ".join(self._workspace.files_extending(detail))
        if kind == "readable":
            return str(self._workspace.is_readable(path))
        if kind == "followable":
            return str(self._workspace.is_followable(path))
        if kind == "first party":
            return str(self._workspace.is_first_party(path))
        layout = None if kind == "file" else self.layout(path)
        if layout is None:
            return self.file(path)
        return layout.digest(detail) if kind == "body" else f"{layout.digest('')} {self._workspace.module_name(path)}"
