"""Files as they were at the last commit."""

import io
import os
import subprocess
from collections.abc import Sequence

# A hook is given these for the folder that it starts in, and they would mislead in any other.
_LOCATING_VARIABLES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE")


def at_head(folder: str, paths: Sequence[str]) -> dict[str, bytes]:
    """Without those that HEAD lacks, which is all of them where there is no git, no repository or no commit."""
    paths = [path for path in paths if "\n" not in path]
    names = (os.path.relpath(path, folder).replace(os.sep, "/") for path in paths)
    try:
        done = subprocess.run(
            ["git", "cat-file", "--batch"],
            input=b"".join(os.fsencode(f"HEAD:./{name}\n") for name in names),
            cwd=folder,
            env={name: value for name, value in os.environ.items() if name not in _LOCATING_VARIABLES},
            capture_output=True,
        )
    except OSError:
        return {}
    answers, contents = io.BytesIO(done.stdout), {}
    for path in paths:
        size = answers.readline().rstrip().rpartition(b" ")[2]  # `OBJECT TYPE SIZE`, or `NAME missing`
        if size.isdigit():
            contents[path] = answers.read(int(size) + 1)[:-1]
    return contents
