"""What the commands that rewrite files share: each file is replaced whole or not at all, or shown as a diff."""

import os
import sys
from collections.abc import Callable, Iterable
from typing import TextIO

from shapelsp.analysis import Analysis
from shapelsp.analysis.failures import describe
from shapelsp.analysis.fixing import FixedFile, analysed_bytes
from shapelsp.cli.fixes import print_diff, write_fixed
from shapelsp.cli.places import place_of, shown_path
from shapelsp.cli.terminal import complain
from shapelsp.syntax.edits import EditError, apply_edits
from shapelsp.syntax.errors import SourceError
from shapelsp.syntax.source import Source
from shapelsp.syntax.spans import Edit


class Rewriter:
    """One run of a command. An `Analysis` is not told of the writes, so it goes on seeing the files as they were."""

    def __init__(self, diff: bool) -> None:
        self.diff = diff
        self.changed = 0  # files that were written, or would be
        self.failed = 0
        self._done: set[str] = set()  # real paths

    @property
    def stream(self) -> TextIO:
        """Where to print all that is not the diff."""
        return sys.stderr if self.diff else sys.stdout

    @property
    def exit_code(self) -> int:
        return int(self.failed > 0 or (self.diff and self.changed > 0))

    def rewrite(self, analysis: Analysis, path: str, edits_for: Callable[[Source], Iterable[Edit]]) -> bool:
        """Whether a module or a notebook was changed, or would be. `edits_for` may refuse by raising `EditError`."""
        source = analysis.workspace.source(path)
        if source is None:
            problem = analysis.workspace.problem(path)
            place = f" (line {place_of(problem.span, analysis.workspace).line})" if problem else ""
            return self.refuse(path, f"{problem.text if problem else 'it cannot be read'}{place}")
        try:
            if not (edits := list(edits_for(source))):
                return False
            if (original := analysed_bytes(analysis, path)) is None:
                return self._is_new(path) and self.refuse(path, "it changed during the run")
            return self.replace(path, original, apply_edits(original, edits))
        except (EditError, SourceError) as error:
            return self.refuse(path, str(error))
        except Exception as error:  # one file must not cost the others
            return self.refuse(path, f"shapelsp failed: {describe(error)}")

    def replace(self, path: str, original: bytes, new: bytes) -> bool:
        """As `rewrite`, for a file of any kind."""
        if new == original or not self._is_new(path):
            return False
        file = FixedFile(original, new, 1)
        if self.diff:
            print_diff(path, file)
        elif not write_fixed(path, file, "rewritten"):
            self.failed += 1
            return False
        self._done.add(os.path.realpath(path))
        self.changed += 1
        return True

    def refuse(self, path: str, cause: str) -> bool:
        """Names a file that is left as it is. Always False."""
        complain(f"{shown_path(path)}: not rewritten: {cause}")
        self.failed += 1
        return False

    def _is_new(self, path: str) -> bool:
        """False for a second name of a file that has had its turn."""
        return os.path.realpath(path) not in self._done
