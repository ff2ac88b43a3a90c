"""The packages that a project is made of: each folder with a manifest, and what it offers the others."""

import os
from functools import cached_property

from shapelsp.project.files import manifest_folders
from shapelsp.project.manifests import Manifest, distribution_key, has_manifest
from shapelsp.project.paths import is_package, is_within, list_folder, respelled
from shapelsp.project.repositories import up_to_repository
from shapelsp.project.settings import Settings


class Members:
    """Remembers what it saw of the disk."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self.root = Manifest(settings.root)
        self._owners: dict[str, Manifest] = {settings.root: self.root}

    def owner(self, folder: str) -> Manifest:
        """The nearest member at or above a folder; the root for a folder that is no part of the project."""
        if folder not in self._owners:
            inside, parent = is_within(folder, self.root.folder), os.path.dirname(folder)
            if has_manifest(folder) if inside else folder in self.declared:
                self._owners[folder] = Manifest(folder)
            else:
                self._owners[folder] = self.root if parent == folder else self.owner(parent)
        return self._owners[folder]

    @cached_property
    def declared(self) -> list[str]:
        """The folders that the project's workspace lists, and those that it depends on by path."""
        root = self.root.folder
        folders = [*self.root.workspace_members(), *filter(has_manifest, self.root.path_dependencies())]
        for outer in map(Manifest, up_to_repository(root)[1:]):  # a member with settings of its own is a root
            if root in (members := outer.workspace_members()):
                folders += [outer.folder, *members]
        return [folder for folder in dict.fromkeys(respelled(each, root) for each in folders) if folder != root]

    def offering(self, top: str, *, surely: bool) -> list[str]:
        """The folders from which other members would install a top-level name.

        It is sure if the member is declared or has that name. Otherwise it may be a `utils` that nobody else means.
        """
        return self._offers.get((top, surely), [])

    @cached_property
    def placed_packages(self) -> dict[str, str]:
        return {name: folder for member in (*self._all, self.root) for name, folder in member.placed_packages.items()}

    @cached_property
    def _all(self) -> list[Manifest]:
        return list(map(self.owner, dict.fromkeys([*self.declared, *manifest_folders(self._settings)])))

    @cached_property
    def _offers(self) -> dict[tuple[str, bool], list[str]]:
        offers: dict[tuple[str, bool], list[str]] = {}
        for member in self._all:
            own_name, modules = distribution_key(member.name), member.strings("tool.setuptools.py-modules")
            for root in member.import_roots:
                for top in {os.path.splitext(name)[0] for name in list_folder(root)}:
                    # Beside a manifest lie scripts and tests too. `acme-core` may hold the namespace `acme`.
                    named = top.lower() == own_name or top in modules
                    in_namespace = own_name.startswith(f"{top.lower()}_") and os.path.isdir(os.path.join(root, top))
                    if named or in_namespace or root != member.folder or is_package(os.path.join(root, top)):
                        offers.setdefault((top, named or member.folder in self.declared), []).append(root)
        return offers
