"""Which project a folder belongs to. Every front end asks here, and the answer depends on the folder alone."""

import os

from shapelsp.project.ignores import inherited_ignores
from shapelsp.project.managers import own_site_packages
from shapelsp.project.manifests import Manifest, has_manifest
from shapelsp.project.paths import SITE_FOLDERS, ancestors, is_package, is_shared, is_within
from shapelsp.project.repositories import is_repository, up_to_repository


def find_root(folder: str) -> str | None:
    """None if nothing at or above the folder marks a project."""
    folders: list[str] = []
    for above in ancestors(folder):
        # An installed package is no part of the project whose environment it is in.
        if folders and os.path.basename(above) in SITE_FOLDERS:
            return folders[-1]
        if os.path.isfile(os.path.join(above, "pyproject.toml")):
            return _widened(above)
        folders.append(above)
    home = os.path.expanduser("~")  # which may be a repository of dotfiles
    marked = (above for above in folders if above != home and (is_repository(above) or has_manifest(above)))
    return next(map(_widened, marked), None)


def loose_root(folder: str) -> str:
    """For a folder in no project: the outermost package around it, or else itself."""
    root = folder
    for above in ancestors(folder):
        if not is_package(above):
            break
        root = above
    return root


def own_name(folder: str) -> str:
    """A folder as its project knows it, if a link leads into the midst of that project."""
    real = os.path.realpath(folder)
    if real == folder or (real_root := find_root(real)) is None:
        return folder
    root = find_root(folder)
    if root and os.path.realpath(root) == real_root:
        return os.path.normpath(os.path.join(root, os.path.relpath(real, real_root)))
    return real if root is None or is_within(os.path.realpath(root), real_root) else folder


def _widened(nearest: str) -> str:
    """The packages of one repository are one project, since each may import and compile the others."""
    folders = up_to_repository(nearest)
    manifests = list(map(Manifest, folders))
    if configured := next((each.folder for each in manifests if each.has_table("shapelsp")), None):
        return configured
    root = nearest
    for outer in manifests[1:]:
        if is_shared(outer.folder):
            break
        # A damaged workspace is still the root, so that it is reported and no member is quietly checked alone.
        is_sound = has_manifest(outer.folder) and (not outer.is_damaged or outer.has_table("uv.workspace"))
        if is_sound or is_repository(outer.folder):
            if _stands_apart(root, outer):
                break
            root = outer.folder
    return root


def _stands_apart(folder: str, outer: Manifest) -> bool:
    """It is disowned, has an environment of its own, or is not among the outer project's files."""
    is_hidden = os.sep + "." in folder[len(outer.folder) :] or inherited_ignores(folder) is None
    is_separate = is_hidden or bool(own_site_packages(folder))
    return outer.excludes(folder) or (is_separate and folder not in outer.workspace_members())
