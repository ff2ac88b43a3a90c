"""What git knows of the change that is being checked."""

import io
import os
import subprocess
from collections.abc import Sequence

from shapelsp.project.files import is_script
from shapelsp.project.paths import is_within, respelled

# A hook is given these for the folder that it starts in, and they would mislead in any other.
_LOCATING_VARIABLES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE")


def is_hook() -> bool:
    return bool(os.environ.get("PRE_COMMIT") or os.environ.get("GIT_INDEX_FILE"))


def untracked(folder: str) -> list[str]:
    """The files that git neither tracks nor ignores, and the folders of other repositories."""
    return _paths(folder, "ls-files", "-z", "--others", "--exclude-per-directory=.gitignore")


def before_change(folder: str, changed: Sequence[str]) -> dict[str, bytes]:
    """The bytes that these files had, and those of the modules that have been deleted or renamed since.

    Without those that are new, which is all of them where there is no git, no repository or no commit.
    """
    base = _base(folder)
    gone = _paths(folder, "diff", "-z", "--name-only", "--relative", "--no-renames", "--diff-filter=D", base, "--")
    code = (path for path in gone if os.path.splitext(path)[1].lower() in ("", ".py", ".pyi", ".ipynb"))
    # Of a link, git keeps only where it leads. Asked about a path outside the repository, it would stop.
    targets = {path: respelled(os.path.realpath(path), folder) for path in (*changed, *code)}
    paths = [path for path, target in targets.items() if is_within(target, folder) and "\n" not in target]
    names = (os.path.relpath(targets[path], folder).replace(os.sep, "/") for path in paths)
    questions = b"".join(os.fsencode(f"{base}:./{name}\n") for name in names)
    answers, contents = io.BytesIO(_git(folder, "cat-file", "--batch", given=questions)), {}
    for path in paths:
        size = answers.readline().rstrip().rpartition(b" ")[2]  # `OBJECT TYPE SIZE`, or `NAME missing`
        if size.isdigit():
            contents[path] = answers.read(int(size) + 1)[:-1]
    return {
        path: data
        for path, data in contents.items()
        if "." in os.path.basename(path) or is_script(data) or path in changed
    }


def _base(folder: str) -> str:
    """For a push or a pull request, pre-commit names a range of commits, and the change is already in HEAD."""
    start, end = os.environ.get("PRE_COMMIT_FROM_REF"), os.environ.get("PRE_COMMIT_TO_REF")
    if not start or not end:
        return "HEAD"
    return _git(folder, "merge-base", "--", start, end).decode().strip() or start  # a shallow clone has no such base


def _paths(folder: str, *arguments: str) -> list[str]:
    names = filter(None, _git(folder, *arguments).split(b"\0"))
    return [os.path.normpath(os.path.join(folder, os.fsdecode(name))) for name in names]


def _git(folder: str, *arguments: str, given: bytes = b"") -> bytes:
    environment = {name: value for name, value in os.environ.items() if name not in _LOCATING_VARIABLES}
    try:
        return subprocess.run(["git", *arguments], input=given, cwd=folder, env=environment, capture_output=True).stdout
    except OSError:
        return b""
