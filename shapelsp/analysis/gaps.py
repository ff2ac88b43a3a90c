"""Whether a finding may be missing only because something could not be read or analysed.

Then its absence shows neither an ignore comment to be unused nor an entry of the baseline to be stale.
"""

import sys
from collections.abc import Callable, Mapping
from functools import cached_property

from shapelsp.analysis.reach import Reach
from shapelsp.analysis.results import ModuleResult
from shapelsp.project.paths import read_leniently
from shapelsp.project.workspace import Workspace


class Gaps:
    """Nothing is read until it is asked, which a clean run never does.

    `results` are those of the files that are asked about and of the compile sites that can reach them.
    """

    def __init__(
        self,
        workspace: Workspace,
        reach: Reach,
        results: Mapping[str, ModuleResult],
        files: Callable[[], list[str]],
        is_site: Callable[[str], bool],
    ) -> None:
        self._workspace = workspace
        self._reach = reach
        self._results = results
        self._files = files
        self._is_site = is_site

    def affect(self, path: str) -> bool:
        return self._is_incomplete(path) or self._has_blank_site or path in self._behind_sites

    def missing_module(self, path: str) -> str | None:
        """One that the file's findings would depend on, and that another environment may have."""
        imports = (need for need in self._results[path].questions if need.kind == "import")
        asked = {(need.detail.partition(".")[0], need.path) for need in imports}
        missing = (top for top, importer in asked if top and not self._workspace.resolve(top, importer))
        return min(set(missing) - sys.stdlib_module_names, default=None)

    @cached_property
    def _incomplete_sites(self) -> list[str]:
        unreadable = [path for path in self._files() if self._workspace.text(path) is None]
        return unreadable + [path for path in self._results if self._is_incomplete(path) and self._is_site(path)]

    @cached_property
    def _behind_sites(self) -> set[str]:
        return self._reach.from_files(self._incomplete_sites)

    @cached_property
    def _has_blank_site(self) -> bool:
        """One that cannot even be opened may import anything."""
        return any(self._workspace.text(site) is None and not read_leniently(site) for site in self._incomplete_sites)

    def _is_incomplete(self, path: str) -> bool:
        return self._results[path].failed or any(map(self._is_broken, self._results[path].files))

    def _is_broken(self, path: str) -> bool:
        if result := self._results.get(path):  # which spares parsing it
            return any(finding.code == "syntax-error" and finding.span.path == path for finding in result.findings)
        return self._workspace.problem(path) is not None
