"""Files as they were before the change that is being checked."""

import io
import os
import subprocess
from collections.abc import Sequence

# A hook is given these for the folder that it starts in, and they would mislead in any other.
_LOCATING_VARIABLES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE")


def before_change(folder: str, paths: Sequence[str]) -> dict[str, bytes]:
    """Without those that are new, which is all of them where there is no git, no repository or no commit."""
    paths = [path for path in paths if "\n" not in path]
    names = (os.path.relpath(path, folder).replace(os.sep, "/") for path in paths)
    base = _base(folder)
    questions = b"".join(os.fsencode(f"{base}:./{name}\n") for name in names)
    answers, contents = io.BytesIO(_git(folder, "cat-file", "--batch", given=questions)), {}
    for path in paths:
        size = answers.readline().rstrip().rpartition(b" ")[2]  # `OBJECT TYPE SIZE`, or `NAME missing`
        if size.isdigit():
            contents[path] = answers.read(int(size) + 1)[:-1]
    return contents


def _base(folder: str) -> str:
    """For a push or a pull request, pre-commit names a range of commits, and the change is already in HEAD."""
    start, end = os.environ.get("PRE_COMMIT_FROM_REF"), os.environ.get("PRE_COMMIT_TO_REF")
    if not start or not end:
        return "HEAD"
    return _git(folder, "merge-base", "--", start, end).decode().strip() or start  # a shallow clone has no such base


def _git(folder: str, *arguments: str, given: bytes = b"") -> bytes:
    environment = {name: value for name, value in os.environ.items() if name not in _LOCATING_VARIABLES}
    try:
        return subprocess.run(["git", *arguments], input=given, cwd=folder, env=environment, capture_output=True).stdout
    except OSError:
        return b""
