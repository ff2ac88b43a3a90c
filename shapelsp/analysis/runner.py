"""Runs the interpreter on one entry, and the rules on what it saw. Importing this loads both."""

import ast
from collections.abc import Iterator

import shapelsp.libraries  # noqa: F401  (registers the operations)
from shapelsp.analysis.failures import describe, internal_error
from shapelsp.analysis.results import EntryResult, spans_in
from shapelsp.analysis.stamps import Stamps
from shapelsp.infer.outcome import Dependency, Event, Outcome
from shapelsp.infer.program import Program
from shapelsp.project.workspace import Workspace
from shapelsp.rules import RULE_NAMES, load_rule
from shapelsp.rules.base import Finding
from shapelsp.syntax.entries import Entry
from shapelsp.syntax.source import Source
from shapelsp.syntax.spans import Span


class Runner:
    def __init__(self, workspace: Workspace, stamps: Stamps) -> None:
        self.workspace = workspace
        self.stamps = stamps
        self._program = Program(workspace)
        self._rules = [load_rule(name) for name in RULE_NAMES]

    def forget(self, path: str) -> None:
        self._program.forget(path)

    def run(self, source: Source, entry: Entry, notes: bool) -> EntryResult:
        try:
            outcome = self.interpret(source, entry, notes)
        except Exception as error:
            subject = f"`{entry.key.partition('#')[0]}`" if entry.key else "the top level of this file"
            span = Span(source.path, 1, 1, 1, 1) if isinstance(entry.node, ast.Module) else source.name_span(entry.node)
            failure = internal_error(span, f"shapelsp failed on {subject}: {describe(error)}")
            return EntryResult((), (), (failure,), notes=(), failed=True)
        context = _Context(self, outcome.consulted)
        findings = tuple(finding for event in outcome.events for finding in self._judge(event, context))
        contents = (findings, tuple(outcome.proofs), tuple(outcome.reached), tuple(outcome.notes) if notes else None)
        needs, anchors = self.stamps.record(context.consulted, context.read, spans_in(contents))
        return EntryResult(needs, anchors, *contents, failed=context.failed)

    def interpret(self, source: Source, entry: Entry, notes: bool = False) -> Outcome:
        try:
            return _run_with_room(self._program, source, entry, notes)
        except BaseException:
            self._program = Program(self.workspace)  # what it remembers may be half made
            raise

    def _judge(self, event: Event, context: "_Context") -> Iterator[Finding]:
        for rule in self._rules:
            try:
                yield from rule.check(event, context)
            except Exception as error:
                context.failed = True
                yield internal_error(event.span, f"shapelsp failed in the rule `{rule.name}`: {describe(error)}")


class _Context:
    """Answers the rules, and notes what they asked. Settings and versions are in the key of the whole cache."""

    def __init__(self, runner: Runner, consulted: set[Dependency]) -> None:
        self._runner = runner
        self._proven: dict[Span, bool] = {}
        self.consulted = set(consulted)
        self.read: set[str] = set()
        self.failed = False

    @property
    def jaxtyping_disabled(self) -> bool:
        return self._runner.workspace.settings.jaxtyping_disabled

    def version(self, library: str) -> tuple[int, ...] | None:
        return self._runner.workspace.version(library)

    def source(self, path: str) -> Source | None:
        self.read.add(path)
        return self._runner.workspace.source(path)

    def is_proven(self, function: Span) -> bool:
        if function not in self._proven:
            self._proven[function] = self._prove(function)
        return self._proven[function]

    def _prove(self, function: Span) -> bool:
        layout = self._runner.stamps.layout(function.path)
        if layout is None:
            return False
        holder = layout.entries[""]
        for entry in layout.entries.values():
            node = entry.node
            if not isinstance(node, ast.Module) and node.lineno <= function.line <= (node.end_lineno or 0):
                holder = entry
        outcome = self._runner.interpret(layout.source, holder)
        self.consulted |= outcome.consulted
        return any(proof.proven and proof.span.line == function.line for proof in outcome.proofs)


def _run_with_room(program: Program, source: Source, entry: Entry, notes: bool) -> Outcome:
    return program.run(source, entry, notes=notes)


# CPython keeps frames in 16 KiB chunks, and maps and unmaps one whenever a recursion crosses its edge, which took a
# sixth of a cold run. A frame of over 1 MiB gets a chunk of 2, and the frames below it live in the rest.
_run_with_room.__code__ = _run_with_room.__code__.replace(co_stacksize=2**17)
