"""`argparse` and the namespaces that hold a program's options.

An option stands for any value. Only in a script's second run does it have its default: see `Call.default_command`.
"""

from __future__ import annotations

from shapelsp.infer.operations.coercion import NotUnderstood, to_str
from shapelsp.infer.operations.context import Call
from shapelsp.infer.operations.registry import on_operation, op
from shapelsp.infer.values import (
    FALSE,
    NONE,
    TRUE,
    Arguments,
    Const,
    Dict,
    Entries,
    External,
    Int,
    List,
    Native,
    Tuple,
    Unknown,
    Value,
    element_of,
    is_none,
    key_of,
)
from shapelsp.libraries.attributes import WithAttributes
from shapelsp.shapes.causes import Why

PARSER = "argparse.ArgumentParser"
_OPTION = Why.NOT_CONSTANT("a value comes from the command line")
_SET_ELSEWHERE = Why.CHANGED("an attribute is set by a name that is not known")
_FLAG_DEFAULTS: dict[object, Value] = {"store_true": FALSE, "store_false": TRUE}


class Namespace(WithAttributes):
    def __init__(self, state: Dict, others: Unknown | None = None) -> None:
        self.state = state
        self.others = others  # whose parts are the options that have no value here

    def attribute(self, call: Call, name: str) -> Value | None:
        known, rest = self.state.entries
        if name == "__dict__":
            if self.others is not None and rest is None:  # code that was not seen may have added options
                call.write(self.state.cell, "entries", Entries(known, call.unknown(_OPTION)))
            return self.state
        if name in known or rest is not None or self.others is None:
            return known.get(name)
        return call.part(self.others, name, f".{name}")


@op("argparse.Namespace", "types.SimpleNamespace")
def namespace(call: Call, arguments: Arguments) -> Value:
    state = call.invoke_with(External("builtins.dict"), arguments)
    return Namespace(state) if isinstance(state, Dict) else call.unknown()


@on_operation
def _forget_overridden(call: Call, arguments: Arguments) -> None:
    """As when the entries of a file are copied over the options."""
    if call.name == "builtins.setattr" and len(values := arguments.values) == 3:
        target = call.narrowed(values[0])
        if isinstance(target, WithAttributes) and key_of(call.narrowed(values[1])) is ...:
            call.forget(target.state, _SET_ELSEWHERE)


class Parser(Native):
    """Also a group of its options. `state` has for each option its default, and whether it is one number."""

    family = PARSER
    state: Dict

    def __init__(self, state: Dict, commands: List, *, needs_one: bool = False) -> None:
        self.state, self.commands = state, commands
        self.needs_one = needs_one  # one of the options must be given, so their defaults never hold together


class _Commands(Native):
    family = "argparse._SubParsersAction"

    def __init__(self, parser: Parser, dest: Value) -> None:
        self.parser, self.dest = parser, dest


def _parser(value: Value) -> Parser:
    if not isinstance(value, Parser):
        raise NotUnderstood
    return value


def _declare(call: Call, parser: Parser, dest: str, default: Value, *, is_number: bool = False) -> None:
    call.store_entry(parser.state, Const(dest), Tuple((default, Const(is_number))))


@op(PARSER)
def make_parser(call: Call, *others: object, parents: list[Value] | None = None, **options: object) -> Parser:
    if "argument_default" in options:
        raise NotUnderstood
    made = Parser(Dict(), List())
    for parent in parents or ():
        call.update(made.state, _parser(parent).state)
    return made


@op(f"{PARSER}.{{add_argument_group,add_mutually_exclusive_group}}")
def group(call: Call, self: Value, *others: object, required: bool = False, **options: object) -> Value:
    return Parser(_parser(self).state, _parser(self).commands, needs_one=required)


@op(f"{PARSER}.add_argument")
def add_argument(call: Call, self: Value, *flags: str, **options: object) -> Value:
    parser = _parser(self)
    given = {name: call.narrowed(each) for name, each in options.items() if isinstance(each, Value)}
    if not flags:
        raise NotUnderstood
    name = next((flag for flag in flags if flag.startswith("--")), flags[0])
    is_optional, count = name.startswith("-"), key_of(given.get("nargs", NONE))
    dest = to_str(call, given["dest"]) if "dest" in given else name.lstrip("-").replace("-", "_")
    kind = given.get("type", NONE)
    is_number = isinstance(kind, External) and kind.name in ("builtins.int", "builtins.float")
    default = given.get("default") or _FLAG_DEFAULTS.get(key_of(given.get("action", NONE)), NONE)
    is_required = call.truth(given.get("required", FALSE)) is not False or not (is_optional or count == "?")
    if dest in parser.state.entries.known and "default" not in given:
        return call.unknown(_OPTION)
    if is_required or parser.needs_one or dest in parser.state.entries.known:
        default = call.unknown(_OPTION)
    is_one = count is None and "action" not in given
    _declare(call, parser, dest, _converted(call, default, kind), is_number=is_number and is_one)
    return call.unknown(_OPTION)


def _converted(call: Call, default: Value, kind: Value) -> Value:
    """A default that is a string goes through `type`, as what is typed does."""
    text, name = key_of(default), kind.name if isinstance(kind, External) else None
    if isinstance(default, External) and default.name == "argparse.SUPPRESS":
        return call.unknown(_OPTION)
    if not isinstance(text, str) or is_none(kind) or name == "builtins.str":
        return default
    return Int(int(text)) if name == "builtins.int" and text.isdecimal() and len(text) < 19 else call.unknown(_OPTION)


@op(f"{PARSER}.set_defaults")
def set_defaults(call: Call, arguments: Arguments) -> None:
    parser = _parser(call.narrow(arguments.values[0]) if arguments.positional else NONE)
    if arguments.open_named:
        call.forget(parser.state, _SET_ELSEWHERE)
    for dest, default in arguments.named.items():
        _declare(call, parser, dest, default)


@op(f"{PARSER}.add_subparsers")
def add_subparsers(call: Call, self: Value, dest: Value = NONE, **options: object) -> Value:
    return _Commands(_parser(self), dest)


@op(f"{_Commands.family}.add_parser")
def add_parser(call: Call, self: Value, name: Value, parents: list[Value] | None = None, **options: object) -> Value:
    if not isinstance(self, _Commands):
        raise NotUnderstood
    made = make_parser(call, parents=parents, **options)
    if isinstance(dest := key_of(self.dest), str):
        _declare(call, made, dest, name)
    call.write(self.parser.commands.cell, "items", (*self.parser.commands.items, made))
    return made


@op(f"{PARSER}.{{parse_args,parse_known_args,parse_intermixed_args}}")
def parse(call: Call, self: Value, args: Value = NONE, namespace: Value = NONE) -> Value:
    parser = _parser(self)
    if isinstance(namespace, WithAttributes):
        call.forget(namespace.state, _OPTION)
    if call.isolated or not is_none(namespace):
        raise NotUnderstood(_OPTION)
    commands = [each for item in parser.commands.items if isinstance(each := element_of(item), Parser)]
    is_given = isinstance(args, List | Tuple) and any(isinstance(item, Const) for item in args.items)
    chosen = None if is_given else call.default_command(len(commands) or 1)
    declared = parser.state.entries.known
    if chosen is not None and commands:
        declared = declared | commands[chosen % len(commands)].state.entries.known
    made = Namespace(Dict(), Unknown(_OPTION, call.place, name="args"))
    for dest, entry in declared.items():
        default, is_number = map(element_of, entry.items) if isinstance(entry, Tuple) else (call.unknown(), FALSE)
        value = made.attribute(call, str(dest)) or call.unknown(_OPTION)
        if chosen is not None and not isinstance(default, Unknown):
            value = default
        elif key_of(is_number) is True:
            call.mark(value)
        made.store(call, str(dest), value)
    return Tuple((made, call.unknown(_OPTION))) if call.short_name == "parse_known_args" else made
