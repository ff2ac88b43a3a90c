"""Decides, file by file, which checkers go and which stay."""

import ast
from collections.abc import Iterator
from contextlib import suppress
from graphlib import CycleError, TopologicalSorter
from typing import NamedTuple

from shapelsp.analysis import Analysis
from shapelsp.strip.guarding import Guards
from shapelsp.strip.leftovers import Leftovers, Removal
from shapelsp.strip.names import Names
from shapelsp.strip.recognising import DECORATORS, Recogniser
from shapelsp.strip.scopes import File
from shapelsp.strip.sites import Applied, Decorated, Hook, Site, sites_in
from shapelsp.syntax.removing import removal_edits
from shapelsp.syntax.source import Source
from shapelsp.syntax.spans import Edit, Span

_ERRORS = ("jaxtyping.TypeCheckError", "typeguard.TypeCheckError", "beartype.roar.BeartypeCall")
_MOST_LABELS = 4


class Verdict(NamedTuple):
    span: Span
    subject: str
    kept_because: str | None  # None if it goes
    also: str = ""  # what it checked besides arrays
    needs_all: bool = False  # it is kept only because it could fail


class Plan(NamedTuple):
    edits: list[Edit]
    verdicts: list[Verdict]
    removal: Removal


class Planner:
    """`everything` also takes off the checkers that could fail."""

    def __init__(self, analysis: Analysis, paths: list[str], everything: bool) -> None:
        self._paths = paths
        self._everything = everything
        self._names = Names(analysis.workspace)
        self._recogniser = Recogniser(self._names)
        self._guards = Guards(analysis, self._names)
        self._leftovers = Leftovers(self._recogniser, sorted({*analysis.files(), *paths}), everything)

    def order(self) -> list[str]:
        """A file that imports a checker comes before the one that it has it from, which may then lose it too."""
        files = [file for path in self._paths if (file := self._names.file(path))]
        checkers: set[str] = set()
        for file in files:
            with suppress(RecursionError):  # which `plan` meets again
                list(sites_in(file, self._recogniser))
                names = file.top.bindings.items()
                checkers.update(name for name, bindings in names if self._recogniser.binds_checker(file, bindings))
        importers: dict[str, set[str]] = {path: set() for path in self._paths}
        for (importer, name), providers in self._names.providers.items():
            for provider in providers - {importer} if name in checkers and importer in importers else ():
                importers.get(provider, set()).add(importer)
        try:
            return list(TopologicalSorter({path: sorted(each) for path, each in importers.items()}).static_order())
        except CycleError:
            return self._paths

    def plan(self, source: Source) -> Plan:
        """Raises `EditError`."""
        file = self._names.file(source.path) or File(source)
        removal = Removal(file)
        sites = list(sites_in(file, self._recogniser))
        verdicts = [self._judge(file, site) for site in sites]
        for site, verdict in zip(sites, verdicts):
            if verdict.kept_because is None:
                _take_off(site, removal)
        self._leftovers.sweep(removal)
        if self._everything:
            verdicts += self._remaining(removal, sites)
        written = self._names.workspace.notebook(source.path)
        return Plan(removal_edits(source, written, removal.nodes, removal.calls), verdicts, removal)

    def commit(self, plan: Plan) -> None:
        """Its edits were made."""
        self._leftovers.commit(plan.removal)

    def judge_packages(self, span: Span, subject: str, packages: tuple[str, ...]) -> Verdict:
        """For a hook on these packages, or on unknown ones if there are none."""
        if not self._everything:
            risk = self._guards.risk_in_packages(packages) if packages else "it does not name its packages"
            if risk:
                return Verdict(span, subject, risk, needs_all=True)
        count = sum(
            not isinstance(node, ast.ClassDef) and bool(self._guards.other_types(file, node))
            for file, node in self._guards.in_packages(packages)
        )
        also = f"those of {count} function{'s' * (count > 1)}" if count else "" if packages else "any in its packages"
        return Verdict(span, subject, None, also)

    def expected_errors(self) -> Iterator[Span]:
        """The first place in each file that catches, or tests for, the error of a checker."""
        for file in filter(None, map(self._names.file, self._paths)):
            if "TypeCheckError" in file.source.text or "BeartypeCall" in file.source.text:
                names = (node for node in file.scopes if isinstance(node, ast.Name | ast.Attribute))
                errors = [node for node in names if self._names.external(file, node).startswith(_ERRORS)]
                yield from map(file.source.span, errors[:1])

    def _judge(self, file: File, site: Site) -> Verdict:
        if isinstance(site, Decorated):
            return self._judge_decorators(file, site)
        span = file.source.span(site.call)
        if isinstance(site, Applied):
            risk = None if self._everything else "it is applied by a call, to something that is not proven"
            return Verdict(span, "the checker", risk, needs_all=True)
        if site.parts is None:
            return Verdict(span, "the import hook", "other code uses its result")
        return self.judge_packages(span, "the import hook", site.packages)

    def _judge_decorators(self, file: File, site: Decorated) -> Verdict:
        definition, checkers = site
        span, subject = file.source.span(checkers[0]), f"the checker of `{file.qualified_name(definition)}`"
        if self._guards.tests_shapes(file, definition):
            return Verdict(span, subject, "an `isinstance` in it needs the sizes that the checker binds")
        others = [each for each in definition.decorator_list if each not in checkers]
        if not self._everything and (risk := self._guards.risk(file, definition, others)):
            return Verdict(span, subject, risk, needs_all=True)
        labels = self._guards.other_types(file, definition)
        more = f" and {len(labels) - _MOST_LABELS} more" if len(labels) > _MOST_LABELS else ""
        return Verdict(span, subject, None, ", ".join(labels[:_MOST_LABELS]) + more)

    def _remaining(self, removal: Removal, sites: list[Site]) -> Iterator[Verdict]:
        """The statements that still name a checker, though they put it on nothing that can be seen."""
        file = removal.file
        judged = {node for site in sites for node in (site.checkers if isinstance(site, Decorated) else [site.call])}
        seen: set[ast.AST] = set()
        for node in file.scopes:
            if isinstance(node, ast.Name | ast.Attribute) and isinstance(node.ctx, ast.Load):
                if node in removal.dead or DECORATORS.isdisjoint(self._names.meanings(file, node)):
                    continue
                holders = list(file.ancestors(node))
                statement = next(each for each in holders if isinstance(each, ast.stmt))
                if judged.isdisjoint(holders) and statement not in seen:
                    seen.add(statement)
                    reason = "it is no decorator here, but is exported or used by other code"
                    yield Verdict(file.source.span(node), f"`{ast.unparse(node)}`", reason)


def _take_off(site: Site, removal: Removal) -> None:
    match site:
        case Decorated(_, checkers):
            removal.remove(*checkers)
        case Applied(call):
            removal.unwrap(call)
        case Hook(_, _, parts):
            removal.remove(*parts or ())
