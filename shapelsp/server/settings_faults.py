"""Faulty settings, as a short message on the line to change."""

import os
import re
from typing import NamedTuple

from shapelsp.project.manifests import Manifest
from shapelsp.project.paths import ancestors, read_leniently
from shapelsp.project.settings import SettingsError
from shapelsp.syntax.spans import Span


class SettingsFault(NamedTuple):
    span: Span
    message: str


def settings_fault(error: SettingsError, source_path: str) -> SettingsFault:
    """Without the paths, which a terminal needs and an editor shows by itself."""
    message = str(error)
    files = [os.path.join(folder, "pyproject.toml") for folder in ancestors(os.path.dirname(source_path))]
    present = [file for file in files if os.path.isfile(file)] or files
    named = (file for file in present if message.startswith(file))
    configured = (file for file in present if Manifest(os.path.dirname(file)).has_table("shapelsp"))
    path = next(named, None) or next(configured, present[0])
    root = os.path.dirname(path)
    message = message.removeprefix(f"{path}: ").replace(f" of [tool.shapelsp] for {root}", "")
    message = message.replace(root + os.sep, "").partition("; expected one of")[0]
    line = _line_of(message, read_leniently(path).split("\n"))
    return SettingsFault(Span(path, line, 1, line, 1), message)


def _line_of(message: str, lines: list[str]) -> int:
    """The one that the message gives, or else the first in the table with something that it names."""
    if given := re.search(r"\((?:at )?line (\d+)", message):
        return min(int(given[1]), len(lines))
    start = next((index for index, line in enumerate(lines) if "tool.shapelsp" in line), 0)
    subject = message.partition("; ")[0]
    for word in [*reversed(re.findall(r"`([^`]+)`", subject)), subject.partition(": ")[0]]:
        for index in range(start, len(lines)):
            if word in lines[index].partition("#")[0]:
                return index + 1
    return start + 1
