"""`shapelsp mypy`: mypy, with the plugin added to whatever its own configuration says."""

import os
import sys
from collections.abc import Sequence
from importlib.util import find_spec

from shapelsp.cli.terminal import complain

from . import plugin

_NAME = "shapelsp.mypy_plugin"
_FAILED = 2


def run(arguments: Sequence[str]) -> int:
    """mypy's exit code. After a finished check, mypy ends the process itself, to spare freeing its memory."""
    if find_spec("mypy") is None:
        complain("error: mypy is not installed in the environment that shapelsp runs in; install it there")
        return _FAILED
    from mypy.__main__ import console_entry
    from mypy.main import process_options
    from mypy.version import __version__

    from .internals import plugin_added

    plugin(__version__)  # registers the error codes, which mypy 1.15 validates before it loads any plugin
    with plugin_added(_NAME, blank_config=os.devnull):
        if _NAME not in process_options(["--config-file=", "-c", "pass"])[1].plugins:
            complain(f'error: cannot add a plugin to mypy {__version__}; list "{_NAME}" in its `plugins` setting')
            return _FAILED
        sys.argv = ["mypy", *arguments]
        try:
            console_entry()
        except SystemExit as stop:
            if isinstance(stop.code, str):
                raise
            return stop.code or 0
    return 0
