"""Real mypy and dmypy on a scratch project, with tiny stubs in place of the array libraries."""

import json
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

from shapelsp.rules import RULE_NAMES

OLDEST = "1.15.0"
_STUBS = {
    "jaxtyping": "from typing import Annotated as Float, Annotated as Int\n__all__ = ['Float', 'Int']\n",
    "torch": "from typing import Any\nclass Tensor(Any): ...\ndef __getattr__(name: str) -> Any: ...\n",
}
_CONFIG = """\
[mypy]
plugins = shapelsp.mypy_plugin
mypy_path = .typings
no_site_packages = True
ignore_missing_imports = True
show_error_end = True
"""
_MESSAGE = re.compile(r"(.+?):(\d+)(?::(\d+):(\d+):(\d+))?: (error|note): (.*?)(?:  \[([\w-]+)\])?")


class Output(NamedTuple):
    code: int
    text: str

    def _coded(self):
        return [match for line in self.text.splitlines() if (match := _MESSAGE.fullmatch(line)) and match[8]]

    @property
    def found(self):
        """The path, line and code of each message that has one, mypy's own included."""
        return sorted((match[1], int(match[2]), match[8]) for match in self._coded())

    @property
    def findings(self):
        """shapelsp's, in the form of `findings_of`."""
        return sorted(
            (match[1], int(match[2]), int(match[3]), int(match[4]), int(match[5]) + 1, match[8], match[7])
            for match in self._coded()
            if match[8] in RULE_NAMES and match[3]
        )


class Mypy:
    """For the `project` fixture. `packages` is a folder with packages to use instead of the installed ones."""

    def __init__(self, project, packages=None):
        self._project = project
        self._environment = {**os.environ, "PYTHONPATH": str(packages)} if packages else dict(os.environ)
        self._environment.pop("MYPY_CACHE_DIR", None)
        self.configure("")
        for name, text in _STUBS.items():
            project.write(f".typings/{name}.pyi", text)

    def configure(self, lines):
        self._project.write("mypy.ini", _CONFIG + lines)

    def __call__(self, *arguments):
        # On a busy machine, mypy's workers can miss the three seconds that it gives them to start.
        for _ in range(5):
            output = self.python("-m", "mypy", *arguments)
            if "Failed to establish connection with worker" not in output.text:
                break
        return output

    def launched(self, *arguments):
        return self.python("-m", "shapelsp", "mypy", *arguments)

    def daemon(self, *arguments):
        return self.python("-m", "mypy.dmypy", *arguments)

    def python(self, *arguments):
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "encoding": "utf-8", "timeout": 600}
        done = subprocess.run([sys.executable, *arguments], env=self._environment, **options)
        return Output(done.returncode, done.stdout)


def findings_of(project, *arguments):
    """The place, code and message of each finding of `shapelsp check`."""
    fields = ("path", "line", "column", "end_line", "end_column", "code", "message")
    rows = json.loads(project.run("check", "--format", "json", *arguments).out)
    return sorted(tuple(row[field] for field in fields) for row in rows)


def oldest_mypy():
    """The folder that holds it. pip installs it there the first time."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "shapelsp-dev"
    folder = cache / f"mypy-{OLDEST}-{sys.implementation.cache_tag}"
    if not folder.is_dir():
        cache.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=cache) as scratch:
            target = Path(scratch, "packages")
            options = ["--quiet", "--no-compile", "--target", target]
            subprocess.run([sys.executable, "-m", "pip", "install", *options, f"mypy=={OLDEST}"], check=True)
            try:
                target.rename(folder)
            except OSError:
                if not folder.is_dir():  # or else another worker came first
                    raise
    return folder
