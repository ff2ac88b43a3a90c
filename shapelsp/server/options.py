"""The editor's own settings. What is checked, and how, is in `pyproject.toml`."""

import logging
from dataclasses import dataclass, field, replace
from typing import Any

from shapelsp.project.paths import ancestors

_KEYS = {"python": ("python", str), "inlayHints": ("inlay_hints", bool), "syntaxErrors": ("syntax_errors", bool)}
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class EditorOptions:
    python: str = ""  # for a project whose settings name no environment
    inlay_hints: bool = True
    syntax_errors: bool = True

    def updated(self, section: object) -> "EditorOptions":
        """Other keys are the client's own."""
        values: dict[str, Any] = {}
        for key, (name, kind) in _KEYS.items():
            value = section.get(key) if isinstance(section, dict) else None
            if isinstance(value, kind):
                values[name] = value
            elif value is not None:
                _log.warning("the option `%s` must be %s, not %r", key, "a path" if kind is str else "a boolean", value)
        return replace(self, **values)


@dataclass(frozen=True)
class FolderOptions:
    default: EditorOptions = EditorOptions()
    folders: dict[str, EditorOptions] = field(default_factory=dict)

    def of(self, path: str) -> EditorOptions:
        return next((self.folders[folder] for folder in ancestors(path) if folder in self.folders), self.default)
