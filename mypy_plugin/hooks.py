"""The plugin's hooks. A module's fingerprint in mypy's cache is a digest of its messages, so none can go stale."""

import os
from collections.abc import Callable
from functools import cached_property

from mypy.nodes import MypyFile
from mypy.options import Options
from mypy.plugin import AnalyzeTypeContext, Plugin, ReportConfigContext
from mypy.types import Type

from shapelsp.project.paths import SITE_FOLDERS, is_within
from shapelsp.project.settings import SettingsError
from shapelsp.rules import RULE_NAMES

from .daemon import Daemon
from .head_start import HeadStart
from .internals import MypyModule, error_codes, import_folders, search_path, stop, stop_unsupported
from .messages import EVERY_RULE, Message, fingerprint
from .projects import MypyTarget, PluginProjects

_CODES = error_codes(EVERY_RULE, RULE_NAMES)


class ShapePlugin(Plugin):
    def __init__(self, options: Options) -> None:
        super().__init__(options)
        target = MypyTarget(options.shadow_file or [], options.python_executable, search_path(options))
        self._projects = PluginProjects(target)
        self._head_start = HeadStart(target)
        self._daemon = Daemon(self._projects) if options.fine_grained_incremental else None
        self._started: set[str] = set()
        self._reported: set[str] = set()
        self._analysing_str = False

    def get_type_analyze_hook(self, fullname: str) -> Callable[[AnalyzeTypeContext], Type] | None:
        return self._on_str if fullname == "builtins.str" and not self._analysing_str else None

    def report_config_data(self, ctx: ReportConfigContext) -> str | None:
        if not ctx.is_check and _is_source(ctx.path):
            self._require_started(ctx.id)
        # A wrong guess at what is reported leaves a fingerprint that never matches, which costs only time.
        if ctx.id in self._reported or self._is_likely_reported(ctx.id, ctx.path):
            return fingerprint(self._messages(ctx.id, os.path.abspath(ctx.path)))
        return None

    def get_additional_deps(self, file: MypyFile) -> list[tuple[int, str, int]]:
        """mypy calls this for each file that it parses: first those that it was given, then what they import."""
        path = os.path.abspath(file.path)
        if self._daemon:
            self._daemon.parsed(path)
        if not self._started:  # or this is an update in dmypy
            if not self._is_likely_reported(file.fullname, path):
                self._head_start.begin()
            elif not self._projects.has_messages(path):
                self._head_start.add(path)
        return []

    def get_additional_indirect_deps(self, file: MypyFile) -> set[str]:
        """Unlike `report_config_data`, this is also called where there is no cache."""
        if _is_source(file.path):
            self._require_started(file.fullname)
        return set()

    def _on_str(self, context: AnalyzeTypeContext) -> Type:
        self._analysing_str = True
        try:
            analysed = context.api.analyze_type(context.type)
        finally:
            self._analysing_str = False
        try:
            if module := MypyModule.starting(context):
                self._start(module)
        except (AttributeError, TypeError) as error:
            stop_unsupported(str(error))
        return analysed

    def _start(self, module: MypyModule) -> None:
        self._started.add(module.name)
        path = os.path.abspath(module.path)
        installed = self.options.no_silence_site_packages and _is_installed(path)
        wanted = _is_source(path) and not installed and not module.is_silenced()
        if self._daemon:
            self._daemon.start(module, path)
        if wanted:
            self._reported.add(module.name)
            for message in self._messages(module.name, path):
                module.report(message.span[1:], message.severity, message.text, _CODES[message.code])
            if self._daemon:
                self._daemon.link_compile_sites(module, path)

    def _messages(self, name: str, path: str) -> list[Message]:
        self._head_start.wait_for_regions()
        is_worker = bool(getattr(self.options, "num_workers", 0) and self._started)  # mypy 1.15 has none
        alone = is_worker or self._head_start.is_running()
        if self._daemon:
            return self._daemon.shown(name, path, alone)
        try:
            return self._projects.messages(path, alone=alone)
        except SettingsError as error:
            stop(str(error))

    def _require_started(self, name: str) -> None:
        if name not in self._started:
            stop_unsupported(f"it was not called for `{name}` (if another plugin handles `str`, list shapelsp first)")

    def _is_likely_reported(self, name: str, path: str) -> bool:
        return (
            not _is_installed(path)
            and _is_source(path)
            and not any(is_within(os.path.abspath(path), folder) for folder in self._foreign_folders)
            and not self.options.clone_for_module(name).ignore_errors
        )

    @cached_property
    def _foreign_folders(self) -> list[str]:
        """Those of other projects that are installed as editable."""
        here = os.getcwd()
        folders = import_folders(self.options)
        return [folder for folder in folders if not is_within(folder, here) and not is_within(here, folder)]


def _is_source(path: str) -> bool:
    """Not a stub, a namespace package or the text of `mypy -c`."""
    return not path.endswith(".pyi") and os.path.isfile(path)


def _is_installed(path: str) -> bool:
    return not set(SITE_FOLDERS).isdisjoint(path.split(os.sep))
