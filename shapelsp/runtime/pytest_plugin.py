"""The pytest entry point. It adds four flags, and loads nothing more unless one of them is given.

Every version of pytest imports this, so it may use only what they all have until it has checked the version.
"""

from __future__ import annotations

import re
from importlib import import_module

import pytest

_OLDEST = {"pytest": (7, 0), "pluggy": (1, 2)}  # that the flags work with


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("shapelsp")
    for flag, text in {
        "--shapelsp": "verify every imported @kernel, and check the annotations that shapelsp could not prove",
        "--shapelsp-require-device": "fail a kernel whose target has no device here, instead of interpreting it",
        "--shapelsp-thorough": "also verify kernels at sizes from their blocks, extreme values, other dtypes, strides",
        "--shapelsp-audit": "compare the shapes that shapelsp infers with the real ones, and list disagreements",
    }.items():
        group.addoption(flag, action="store_true", help=text)


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    """Starts before `conftest.py`, which may import the project."""
    _start(early_config, early_config.known_args_namespace)


def pytest_configure(config: pytest.Config) -> None:
    _start(config, config.option)  # for when a `conftest.py` names this plugin in `pytest_plugins`


def _start(config: pytest.Config, flags: object) -> None:
    names = ("shapelsp", "shapelsp_require_device", "shapelsp_audit", "shapelsp_thorough")
    asked = [getattr(flags, name, False) for name in names]
    if any(asked) and not config.pluginmanager.has_plugin("shapelsp-run"):
        _require_recent_pytest()
        from shapelsp.runtime.testing.run import PytestRun

        config.pluginmanager.register(PytestRun(config, *asked), "shapelsp-run")


def _require_recent_pytest() -> None:
    for name, oldest in _OLDEST.items():
        installed = getattr(import_module(name), "__version__", "")
        numbers = tuple(map(int, re.findall(r"\d+", installed)))
        if numbers and numbers < oldest:  # a build from a checkout may have no number
            needed = ".".join(map(str, oldest))
            raise pytest.UsageError(
                f"shapelsp: its flags need {name} {needed} or newer, and this is {installed}; "
                f"run `pip install --upgrade {name}`"
            )
