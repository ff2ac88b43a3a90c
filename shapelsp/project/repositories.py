"""What the disk says of a repository, without running git."""

import os

from shapelsp.project.paths import SITE_FOLDERS, ancestors, read_leniently


def is_repository(folder: str) -> bool:
    return os.path.exists(os.path.join(folder, ".git")) or os.path.isdir(os.path.join(folder, ".hg"))


def up_to_repository(start: str) -> list[str]:
    """A folder and those above it, to the top of its repository if it has one, and never out of `site-packages`."""
    folders = []
    for folder in ancestors(start):
        folders.append(folder)
        if is_repository(folder) or os.path.basename(folder) in SITE_FOLDERS:
            break
    return folders


def exclude_file(top: str) -> str:
    """git's `info/exclude`. In a submodule or a worktree `.git` is a file, and worktrees share the main one's."""
    folder = os.path.join(top, ".git")
    if (pointer := read_leniently(folder)).startswith("gitdir:"):
        folder = os.path.join(top, pointer.removeprefix("gitdir:").strip())
        folder = os.path.join(folder, read_leniently(os.path.join(folder, "commondir")).strip())
    return os.path.join(folder, "info", "exclude")
