"""Runs the interpreter on text."""

import os
import tempfile

import shapelsp.libraries  # noqa: F401
from shapelsp.infer.program import Program
from shapelsp.project.settings import load_settings
from shapelsp.project.workspace import Workspace
from shapelsp.syntax.entries import entries

_folder = tempfile.TemporaryDirectory()
_settings = load_settings(_folder.name)


def outcomes(text):
    """The outcome of each entry point of a module, by key."""
    workspace = Workspace(_settings)
    path = os.path.join(_folder.name, "probe.py")
    workspace.set_overlay(path, text)
    source = workspace.source(path)
    assert source is not None, workspace.problem(path)
    program = Program(workspace)
    return {entry.key: program.run(source, entry, notes=True) for entry in entries(source.tree)}
