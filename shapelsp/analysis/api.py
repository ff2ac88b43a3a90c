"""`Analysis`: what the command line, the server and the plugins ask about one project."""

from collections import defaultdict
from collections.abc import Callable, Generator, Iterable, Sequence
from contextlib import closing
from functools import partial
from typing import NamedTuple

from shapelsp.analysis.failures import Cancelled
from shapelsp.analysis.gaps import Gaps
from shapelsp.analysis.modules import Analysed, AnalysisOptions, Modules, Overlay, failed, start_worker
from shapelsp.analysis.reach import Reach
from shapelsp.analysis.regions import Site, sites_in
from shapelsp.analysis.replacements import Replacements
from shapelsp.analysis.results import ModuleResult, summarise
from shapelsp.analysis.selection import enabled_rules, reported, validate_settings
from shapelsp.analysis.sites import CompileSites
from shapelsp.infer.outcome import Proof, ShapeNote
from shapelsp.project.baseline import Baseline, read_baseline
from shapelsp.project.files import is_excluded, project_files
from shapelsp.project.paths import ancestors
from shapelsp.project.settings import Settings
from shapelsp.rules.base import Finding
from shapelsp.syntax.spans import Label, Span

_FILES_PER_WORKER = 4  # with fewer, starting a process costs more than it saves


class Cost(NamedTuple):
    steps: int
    path: str
    name: str  # of a function, or "" for the top level of the file


class Report(NamedTuple):
    findings: list[Finding]  # sorted
    proofs: list[Proof]  # sorted
    baselined: int = 0  # findings that the baseline hides
    stale: int = 0  # entries of the baseline, for these files or for deleted ones, that match nothing
    costs: tuple[Cost, ...] = ()  # of each file's costliest entry points, in the files that had to be analysed too
    sites: tuple[Site, ...] = ()


class Draft(NamedTuple):
    """What is known of a file while some of its functions have yet to be checked again."""

    findings: list[Finding]
    notes: list[ShapeNote]
    proofs: list[Proof]
    lines: range  # of the functions that were edited


def _never() -> bool:
    return False


def _no_progress(done: int, total: int) -> None:
    pass


class Analysis:
    """Paths are absolute. Files are read once: tell it of changes through `set_overlay` and `changed`.

    Make a new one when the settings or the installed packages change. Use it from one thread at a time.
    A notebook's spans count the lines of all its code cells; `workspace.notebook(path).locate` gives the cell.
    """

    def __init__(self, settings: Settings, *, cache: bool = True, jobs: int = 1, editor: bool = False) -> None:
        """Raises `SettingsError` for an unknown rule, a missing environment or a bad baseline.

        `jobs` is the most worker processes to use. With `editor`, an overlay survives a syntax error inside a function,
        and its notes are computed along with its findings.
        """
        validate_settings(settings)
        self.settings = settings
        self._jobs = jobs
        self._baseline = self._read_baseline()
        self._modules = Modules(AnalysisOptions(settings, cache, editor))
        self.workspace = self._modules.workspace  # for reading only
        self._sites = CompileSites(self._modules)
        self._replacements = Replacements(self.workspace)
        self._reach = Reach(self.workspace)
        self._files: list[str] | None = None
        self._notes: dict[str, list[ShapeNote]] = {}

    def set_overlay(self, path: str, text: Overlay | None) -> None:
        """Unsaved text, or a notebook's cells (None for one without Python), stand in for a file; None ends that."""
        self._notes.clear()
        if text is None or path not in self._modules.overlays:
            self._reach = Reach(self.workspace)
        self._reach.forget_text(path)
        self._modules.set_overlay(path, text)

    def changed(self, path: str) -> None:
        """A file or folder was changed, created or deleted on disk. Raises `SettingsError` for a bad baseline."""
        self._notes.clear()
        self._reach = Reach(self.workspace)
        self._files = None
        self._modules.changed(path)
        if path == self.settings.baseline:
            self._baseline = self._read_baseline()

    def files(self) -> list[str]:
        """The project's files, overlays included."""
        if self._files is None:
            self._files = project_files(self.settings)
            if foreign := self.settings.untracked | self.settings.absent:
                self._files = [path for path in self._files if foreign.isdisjoint(ancestors(path))]
        overlays = (path for path in self._modules.overlays if not is_excluded(path, self.settings))
        return sorted({*self._files, *overlays})

    def check(
        self,
        paths: Iterable[str],
        *,
        regions: bool = True,
        cancelled: Callable[[], bool] = _never,
        progress: Callable[[int, int], None] = _no_progress,
    ) -> Report:
        """The findings and proofs in these files, of which the excluded have none.

        Without `regions` no other file is analysed, which is quick but leaves out what compiled regions and calls
        elsewhere find here, and so also the comments that are unused. `progress` gets files done and files in all.
        """
        wanted = sorted({path for path in paths if not is_excluded(path, self.settings)})
        results = (self._with_others if regions else self._results)(wanted, cancelled, progress)
        found: defaultdict[str, list[Finding]] = defaultdict(list)
        for result in results.values():
            for finding in result.findings:
                found[finding.span.path].append(finding)
        gaps = self._gaps(results) if regions else None
        findings: list[Finding] = []
        baselined, stale = 0, self._baseline.count_for_deleted_files(wanted) if self._baseline else 0
        for path in wanted:
            text = self.workspace.text(path) or ""
            new = shown = reported(path, text, found[path], self.settings, gaps)
            if self._baseline:
                new, unmatched = self._baseline.subtract(path, text, shown)
                baselined += len(shown) - len(new)
                idle = sum(code in enabled_rules(path, self.settings) for code in unmatched)
                stale += idle if idle and gaps and not gaps.affect(path) else 0
            findings += new
        proofs = sorted((proof for path in wanted for proof in results[path].proofs), key=lambda proof: proof.span)
        costs = tuple(
            Cost(steps, path, key.partition("#")[0])
            for path in sorted(results)
            for steps, key in results[path].costs
            if steps
        )
        return Report(findings, proofs, baselined, stale, costs, tuple(_sites_of(set(wanted), results.values())))

    def incomplete(self, paths: Sequence[str]) -> set[str]:
        """Those whose findings depend on something that could not be read, parsed or analysed."""
        return set(filter(self._gaps(self._with_others(paths, _never)).affect, paths))

    def draft(self, path: str, edited: range, *, cancelled: Callable[[], bool] = _never) -> Draft | None:
        """Checks the functions on these lines of an overlay, and not yet those that depend on them.

        None if there is no such function, or if nothing is left over: then `check` has no more to wait for.
        """
        found = self._modules.draft(path, edited, partial(_stop_if, cancelled))
        if found is None or all(found[0].entries.values()) or is_excluded(path, self.settings):
            return None
        memo, lines = found
        result, text = summarise(memo), self.workspace.text(path) or ""
        own = (finding for finding in result.findings if finding.span.path == path)
        findings = reported(path, text, own, self.settings, None)
        if self._baseline:
            findings, _ = self._baseline.subtract(path, text, findings)
        return Draft(findings, [note for note in memo.notes() if note.span.path == path], list(result.proofs), lines)

    def notes(self, path: str, *, cancelled: Callable[[], bool] = _never) -> list[ShapeNote]:
        """What is known of the values in a file, sorted by span."""
        if path not in self._notes:
            notes = dict.fromkeys(self._modules.notes(path, partial(_stop_if, cancelled)))
            self._notes[path] = sorted((note for note in notes if note.span.path == path), key=lambda note: note.span)
        return self._notes[path]

    def proofs(self, path: str, *, cancelled: Callable[[], bool] = _never) -> list[Proof]:
        return sorted(self._results([path], cancelled)[path].proofs, key=lambda proof: proof.span)

    def verdicts(self, proofs: Iterable[Proof]) -> list[Proof]:
        """The proofs with all their conditions. Before this, one that rests on members counts as conditional."""
        proofs = list(proofs)
        paths = {*self.files(), *(proof.span.path for proof in proofs)}
        return self._replacements.judged(proofs, sorted(paths)) if any(proof.members for proof in proofs) else proofs

    def verifier(self) -> Callable[[Span], str | None]:
        """Says what a runtime checker could still refuse of the function whose name is at a span; None if nothing.

        It remembers the callers that it has run, so ask for a new one after a change.
        """
        return self._modules.runner().verifier()

    def regions(self, path: str, *, cancelled: Callable[[], bool] = _never) -> list[tuple[Span, Label]]:
        """The name of each function of a file that a compiled region enters, with the start of that region; sorted."""
        results = self._reaching(path, cancelled)
        entered = (each for result in results for each in result.sightings if each.kind == "function")
        return sorted({(each.span, each.site) for each in entered if each.span.path == path})

    def sites(self, path: str, *, cancelled: Callable[[], bool] = _never) -> list[Site]:
        """The compile sites of a file, with what was followed from each."""
        return _sites_of({path}, self._reaching(path, cancelled))

    def dependencies(self, path: str, *, regions: bool = True, cancelled: Callable[[], bool] = _never) -> set[str]:
        """The files that a file's findings were computed from, itself and installed ones included.

        With `regions`, also those behind each compile site that now reaches it; a new site shows on the next call.
        """
        results = self._reaching(path, cancelled) if regions else self._results([path], cancelled).values()
        asked = (need.path for result in results for need in result.questions if need.kind == "readable")
        return {*asked, *(file for result in results for file in result.files)}

    def _read_baseline(self) -> Baseline | None:
        return read_baseline(self.settings.baseline) if self.settings.baseline else None

    def _gaps(self, results: dict[str, ModuleResult]) -> Gaps:
        return Gaps(self.workspace, self._reach, results, self.files, self._sites.__contains__)

    def _reaching(self, path: str, cancelled: Callable[[], bool]) -> list[ModuleResult]:
        results = self._with_others([path], cancelled)
        return [result for result in results.values() if path in result.files]

    def _with_others(
        self, paths: Sequence[str], cancelled: Callable[[], bool], progress: Callable[[int, int], None] = _no_progress
    ) -> dict[str, ModuleResult]:
        """Also the results of the files that can put a finding in these.

        A compile site can, and so can the caller of a function that is not proven outright, by breaking its return.
        """
        others = sorted(set(self.files()).difference(paths))
        sites = []
        for path in self._reach.importers(others, paths):
            _stop_if(cancelled)
            sites += [path] * (path in self._sites)
        results = self._results([*paths, *sites], cancelled, progress)
        unproven = [
            path for path in paths if any(proof.assumptions or not proof.proven for proof in results[path].proofs)
        ]
        callers = self._reach.importers([path for path in others if path not in results], unproven)
        return results | self._results(callers, cancelled)

    def _results(
        self, paths: Sequence[str], cancelled: Callable[[], bool], progress: Callable[[int, int], None] = _no_progress
    ) -> dict[str, ModuleResult]:
        results = {path: result for path in paths if (result := self._modules.remembered(path))}
        stale = [path for path in paths if path not in results]
        tick = partial(_stop_if, cancelled)
        with closing(self._in_workers(list(filter(self._modules.is_cold, stale)), tick)) as done:
            for path, analysed in done:
                results[path] = self._modules.accept(path, analysed)
                progress(len(results), len(paths))
        for path in stale:
            if path not in results:
                tick()
                results[path] = self._modules.accept(path, self._modules.analyse(path, tick))
                progress(len(results), len(paths))
        return results

    def _in_workers(self, paths: list[str], tick: Callable[[], None]) -> Generator[tuple[str, Analysed], None, None]:
        """Yields nothing if the files are too few."""
        count = min(self._jobs, len(paths) // _FILES_PER_WORKER)
        if count < 2:
            return
        from shapelsp.analysis.workers import Death, run_in_workers

        self._modules.runner()  # so that forked workers start with the interpreter loaded
        start = partial(start_worker, self._modules.options, self._modules.overlays)
        with closing(run_in_workers(start, sorted(paths), count, tick)) as answers:
            for path, answer in answers:
                if isinstance(answer, Death):
                    answer = failed(path, f"the process that was checking this file {answer.cause}")
                yield path, answer


def _stop_if(cancelled: Callable[[], bool]) -> None:
    if cancelled():
        raise Cancelled


def _sites_of(paths: set[str], results: Iterable[ModuleResult]) -> list[Site]:
    return sites_in(each for result in results for each in result.sightings if each.site.span.path in paths)
