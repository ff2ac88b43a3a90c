"""Runs the interpreter on one entry, and the rules on what it saw. Importing this loads both."""

import ast
from collections.abc import Callable, Iterator

import shapelsp.libraries  # noqa: F401  (registers the operations)
from shapelsp.analysis.failures import describe, internal_error
from shapelsp.analysis.results import EntryResult, spans_in
from shapelsp.analysis.stamps import Layout, Stamps
from shapelsp.infer.outcome import Crash, Dependency, Event, Fault, Hazard, Outcome
from shapelsp.infer.program import Program
from shapelsp.project.workspace import Workspace
from shapelsp.rules import RULE_NAMES, load_rule
from shapelsp.rules.base import Finding, Severity
from shapelsp.syntax.entries import Entry, FunctionNode
from shapelsp.syntax.source import Source
from shapelsp.syntax.spans import Edit, Fix, Span


class Runner:
    def __init__(self, workspace: Workspace, stamps: Stamps) -> None:
        self.workspace = workspace
        self.stamps = stamps
        self._program = Program(workspace)
        for name in RULE_NAMES:
            load_rule(name)  # which sets it to watch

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
        findings = tuple(finding for event in outcome.events for finding in _findings(event, context))
        shapes = tuple(outcome.notes) if notes else None
        contents = (findings, tuple(outcome.proofs), tuple(outcome.sightings), outcome.steps, shapes)
        needs, anchors = self.stamps.record(context.consulted, context.read, spans_in(contents))
        return EntryResult(needs, anchors, *contents, failed=context.failed)

    def find_site(self, source: Source) -> tuple[bool, EntryResult] | None:
        try:
            is_site, consulted = self._program.may_start_regions(source)
        except Exception:  # the file is then analysed, which reports it
            self._program = Program(self.workspace)
            return None
        return is_site, EntryResult(*self.stamps.record(consulted, (), ()), ())

    def verifier(self) -> Callable[[Span], str | None]:
        return _Context(self, set()).unverified

    def interpret(self, source: Source, entry: Entry, notes: bool = False, verifying: bool = False) -> Outcome:
        try:
            return _run_with_room(self._program, source, entry, notes, verifying)
        except BaseException:
            self._program = Program(self.workspace)  # what it remembers may be half made
            raise


def _findings(event: Event, context: "_Context") -> Iterator[Finding]:
    fixes: tuple[Fix, ...] = ()
    if isinstance(event, Fault):
        if event.rewrite:
            fixes = (Fix("rewrite the return annotation", (Edit(*event.rewrite),), safe=False),)
        elif event.resize and event.resize.span.path == event.span.path:
            fixes = (Fix(f"build the layer for `{event.resize.text}`", (Edit(*event.resize),), safe=False),)
        severity: Severity = "error" if event.certain else "warning"
        yield Finding(
            event.span, str(event.rule), severity, event.message, event.labels, event.related, event.help, fixes
        )
    elif isinstance(event, Hazard):
        try:
            fixes = tuple(event.fixes(context)) if event.fixes else ()
        except Exception as error:
            yield from _findings(Crash(span=event.span, rule=event.rule, error=error), context)
        severity = "error" if event.fails else "warning"
        yield Finding(event.span, event.rule, severity, event.message, (), event.related, event.help, fixes)
    elif isinstance(event, Crash):
        context.failed = True
        yield internal_error(event.span, f"shapelsp failed in the rule `{event.rule}`: {describe(event.error)}")


class _Context:
    """Answers the fixes, and notes what they asked."""

    def __init__(self, runner: Runner, consulted: set[Dependency]) -> None:
        self._runner = runner
        self._outcomes: dict[ast.AST, Outcome] = {}
        self.consulted = set(consulted)
        self.read: set[str] = set()
        self.failed = False

    def source(self, path: str) -> Source | None:
        self.read.add(path)
        return self._runner.workspace.source(path)

    def unverified(self, function: Span) -> str | None:
        layout = self._runner.stamps.layout(function.path)
        if layout is None or not isinstance((entry := _holder(layout, function.line)).node, FunctionNode):
            return "its arguments and its result"
        proofs = self._run(layout.source, entry).proofs
        if not any(proof.verdict == "proven" and proof.span == function for proof in proofs):
            return "its arguments and its result"
        # A method is also called through its instance, which no search for its name would show.
        return None if not entry.classes and self._are_calls_verified(entry.node.name) else "its arguments"

    def _are_calls_verified(self, name: str) -> bool:
        """Whether each use of the name in the project is a call whose arguments surely fit."""
        self.consulted.add(Dependency("mentions", self._runner.workspace.settings.root, name))
        for path in self._runner.stamps.files_mentioning(name):
            if (layout := self._runner.stamps.layout(path)) is None:
                return False
            nodes = list(ast.walk(layout.source.tree))
            calls = {node.func: node for node in nodes if isinstance(node, ast.Call)}
            for node in nodes:
                if isinstance(node, ast.alias) and node.name == name and node.asname:
                    return False
                if isinstance(node, ast.Name | ast.Attribute) and name == getattr(
                    node, "id", getattr(node, "attr", "")
                ):
                    verified = self._run(layout.source, _holder(layout, node.lineno)).verified_calls
                    if node not in calls or layout.source.span(calls[node]) not in verified:
                        return False
        return True

    def _run(self, source: Source, entry: Entry) -> Outcome:
        if entry.node not in self._outcomes:
            self._outcomes[entry.node] = self._runner.interpret(source, entry, verifying=True)
            self.consulted |= self._outcomes[entry.node].consulted
        return self._outcomes[entry.node]


def _holder(layout: Layout, line: int) -> Entry:
    functions = ((entry, entry.node) for entry in layout.entries.values() if not isinstance(entry.node, ast.Module))
    return next(
        (entry for entry, node in functions if node.lineno <= line <= (node.end_lineno or 0)), layout.entries[""]
    )


def _run_with_room(program: Program, source: Source, entry: Entry, notes: bool, verifying: bool) -> Outcome:
    return program.run(source, entry, notes, verifying)


# CPython keeps frames in 16 KiB chunks, and maps and unmaps one whenever a recursion crosses its edge, which took a
# sixth of a cold run. A frame of over 1 MiB gets a chunk of 2, and the frames below it live in the rest.
_run_with_room.__code__ = _run_with_room.__code__.replace(co_stacksize=2**17)
