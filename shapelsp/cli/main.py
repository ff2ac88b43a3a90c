"""Arguments and exit codes. Each command is a module with a `run`, imported only when it is asked for."""

import argparse
import gc
import io
import os
import sys
from collections.abc import Sequence
from importlib import import_module

from shapelsp.cli.terminal import complain
from shapelsp.project import garbage
from shapelsp.project.settings import SEVERITIES, SettingsError

_BAD_USAGE, _INTERRUPTED, _PIPE_CLOSED = 2, 130, 141


def main(argv: Sequence[str] | None = None) -> int:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    try:
        code = _run(list(sys.argv[1:] if argv is None else argv), is_whole_process=argv is None)
        sys.stdout.flush()
    except SettingsError as error:
        complain(f"error: {error}")
        return _BAD_USAGE
    except KeyboardInterrupt:
        return _INTERRUPTED
    except OSError as error:
        # Python would try the same output again as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if isinstance(error, BrokenPipeError):
            return _PIPE_CLOSED
        complain(f"error: {error}")
        return _BAD_USAGE
    if argv is None:
        gc.freeze()  # the process is about to end, and a last collection would only walk all that it has built
    return code


def version() -> str:
    from importlib.metadata import PackageNotFoundError, version

    try:
        return version("shapelsp")
    except PackageNotFoundError:  # run from a checkout
        return "unknown"


def _run(argv: list[str], *, is_whole_process: bool) -> int:
    if argv[:1] == ["mypy"]:  # all that follows is mypy's, `--help` included
        return int(import_module("shapelsp.mypy_plugin.launch").run(argv[1:]))
    parser = _parser()
    # Paths may stand on both sides of an option, which argparse does not allow in a subcommand.
    options, others = parser.parse_known_args(argv)
    if others and (not hasattr(options, "paths") or any(word.startswith("-") and word != "-" for word in others)):
        parser.error(f"unrecognized arguments: {' '.join(others)}")
    if others:
        options.paths = [*options.paths, *others]
    if options.version:
        print("shapelsp", version())
        return 0
    if options.command is None:
        parser.print_help(sys.stderr)
        return _BAD_USAGE
    if options.command == "server":
        return int(import_module("shapelsp.server.main").serve(version()) or 0)
    if is_whole_process:
        garbage.own_process()
    return int(import_module(f"shapelsp.cli.{options.command.replace('-', '_')}").run(options))


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="shapelsp",
        description="Checks jaxtyping shape annotations and compile-hostile code without running it.",
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="store_true", help="print the version")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND")

    def command(name: str, summary: str, *formats: str) -> argparse.ArgumentParser:
        added = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        if formats:
            added.add_argument("--format", choices=formats, default="text", help="(default: text)")
            added.add_argument("--python", metavar="PATH", help="the environment, or interpreter, that the code uses")
            added.add_argument("--no-cache", action="store_true", help="neither read nor write the cache")
            added.add_argument("--jobs", type=_count, metavar="N", help="use at most this many processes")
        return added

    check = command("check", "report shape bugs and compile-hostile code", "text", "concise", "json", "github", "sarif")
    _add_check_options(check)
    shapes = command("shapes", "print a file with the inferred shape of each variable", "text", "json")
    shapes.add_argument("file", metavar="FILE")
    coverage = command("coverage", "list which annotated functions are proven, and why others are not", "text", "json")
    coverage.add_argument("paths", nargs="*", metavar="PATH", help="files and folders (default: the current folder)")
    coverage.add_argument(
        "--fail-under", type=_percent, default=0, metavar="PERCENT", help="exit 1 if fewer are proven"
    )
    coverage.add_argument(
        "--fail-under-outright",
        type=_percent,
        default=0,
        metavar="PERCENT",
        help="the same, without conditional proofs",
    )
    regions = command("regions", "list each compile site, what it reaches, and where following stopped", "text", "json")
    regions.add_argument("paths", nargs="*", metavar="PATH", help="files and folders (default: the current folder)")
    summary = command("summary", "print a model's layers with their shapes and parameter counts", "text", "json")
    summary.add_argument("file", metavar="FILE")
    summary.add_argument("expression", metavar="EXPRESSION", help="builds the model, with the names of FILE")
    summary.add_argument(
        "--input",
        action="append",
        default=[],
        metavar="[NAME=]SHAPE",
        help="an argument of the model, such as 'Float[b 3 64 64]' or 'mask=Bool[b t]'; may be repeated",
    )
    annotate = command("annotate", "write jaxtyping annotations on parameters and returns, from their calls")
    annotate.add_argument("paths", nargs="+", metavar="PATH", help="files and folders")
    annotate.add_argument("--diff", action="store_true", help="print the changes as a diff, and change no file")
    annotate.add_argument(
        "--from-comments", action="store_true", help="also take shapes from comments, docstrings and suffixes"
    )
    annotate.add_argument("--python", metavar="PATH", help="the environment, or interpreter, that the code uses")
    annotate.set_defaults(no_cache=True, jobs=1)
    _add_init_options(command("init", "add the settings, accept today's findings, and print the lines for CI"))
    _add_strip_options(command("strip-checkers", "remove the runtime checkers that can never fail, or all of them"))
    explain = command("explain", "print the documentation of a rule, or list the rules")
    explain.add_argument("rule", nargs="?", metavar="RULE")
    server = command("server", "run the language server")
    server.add_argument("--stdio", action="store_true", help="speak over standard input and output, as it always does")
    command("mypy", "run mypy with the shapelsp plugin; takes mypy's arguments")
    return parser


def _add_check_options(check: argparse.ArgumentParser) -> None:
    add = check.add_argument
    add("paths", nargs="*", metavar="PATH", help="files and folders, or - for standard input (default: .)")
    add("--select", action="extend", type=_names, default=[], metavar="RULES", help="only these, separated by commas")
    add("--ignore", action="extend", type=_names, default=[], metavar="RULES", help="not these")
    add("--min-severity", choices=SEVERITIES, default="info", help="hide what is less severe")
    add("--fix", action="store_true", help="apply the safe fixes")
    add("--diff", action="store_true", help="print the fixes as a diff, and change no file")
    add("--unsafe-fixes", action="store_true", help="with --fix or --diff, also those that may change behaviour")
    add("--baseline", metavar="FILE", help="report only the findings that are not in this file")
    add("--write-baseline", metavar="FILE", help="accept the present findings by writing them to this file")
    add("--stdin-filename", metavar="FILE", help="the file that standard input stands in for")
    add("--dependents", action="store_true", help="also report what changes since git's HEAD broke in other files")
    add("--statistics", action="store_true", help="also print the findings by rule, and the costliest functions")


def _add_init_options(init: argparse.ArgumentParser) -> None:
    init.add_argument("folder", nargs="?", default=".", metavar="FOLDER", help="any in the project (default: .)")
    init.add_argument("--python", metavar="PATH", help="the environment, or interpreter, to name in the settings")
    init.add_argument("--no-cache", action="store_true", help="neither read nor write the cache")
    init.add_argument("--jobs", type=_count, metavar="N", help="use at most this many processes")


def _add_strip_options(strip: argparse.ArgumentParser) -> None:
    strip.add_argument("paths", nargs="+", metavar="PATH", help="files and folders")
    strip.add_argument("--all", action="store_true", help="also those that could fail")
    strip.add_argument("--diff", action="store_true", help="print the changes as a diff, and change no file")
    strip.add_argument("--python", metavar="PATH", help="the environment, or interpreter, that the code uses")
    strip.add_argument("--no-cache", action="store_true", help="neither read nor write the cache")
    strip.set_defaults(jobs=1)


def _names(text: str) -> list[str]:
    if names := text.replace(",", " ").split():
        return names
    raise argparse.ArgumentTypeError("expected one or more rule names")


def _count(text: str) -> int:
    if text.isdecimal() and int(text) > 0:
        return int(text)
    raise argparse.ArgumentTypeError(f"expected a whole number of at least 1, not {text!r}")


def _percent(text: str) -> float:
    try:
        if 0 <= (value := float(text.removesuffix("%"))) <= 100:
            return value
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"expected a number from 0 to 100, not {text!r}")
