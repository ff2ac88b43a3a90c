"""Runs a function, a method or a module's body by itself, and judges whether it was proven."""

from __future__ import annotations

import ast
import re
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from shapelsp.infer import effort, sites
from shapelsp.infer.operations.context import Call
from shapelsp.infer.operations.registry import FOREIGN_BODIES, OPERATIONS
from shapelsp.infer.outcome import Fault, Outcome
from shapelsp.infer.python import classes, definitions, functions, resolution, statements
from shapelsp.infer.python.axis_scopes import AxisScope
from shapelsp.infer.python.notes import Recorder
from shapelsp.infer.state import budgets, provisos
from shapelsp.infer.state.budgets import Exhausted
from shapelsp.infer.state.machine import Machine
from shapelsp.infer.values import Arguments, Const, Function, Instance, Place, Unknown, Value, guesses
from shapelsp.infer.values.frames import Frame
from shapelsp.infer.values.namespaces import Namespace
from shapelsp.shapes.causes import Why
from shapelsp.shapes.sizes import Kind
from shapelsp.syntax import signatures
from shapelsp.syntax.entries import Entry, FunctionNode, can_both_run
from shapelsp.syntax.source import Located
from shapelsp.syntax.uses import uses_of, words_of

if TYPE_CHECKING:
    from shapelsp.infer.program import Program

_RANKS = (2, 1, 3, 4)
_ADDED_RANKS = (0, 1, 2, 3, 4)
_MAX_CALLERS = 2
_MAX_COMMANDS = 3
_MAX_DEFERRED = 2_000
_RESHAPING = re.compile(r"map|grad|jac|hessian|scan|vectorize|contextmanager")
# The bodies of these are not ordinary Python.
_FOREIGN = re.compile(r"(triton(\.\w+)*|numba\.cuda)\.jit|(warp|taichi)\.(kernel|func)")


class _Ending:
    returned = False  # some path through the entry point returns


def run(program: Program, namespace: Namespace, entry: Entry, notes: bool, verifying: bool = False) -> Outcome:
    """With `verifying`, the calls of code that has no annotation are judged as strictly as a proof is."""
    m = Machine(program)
    m.ledger.is_open = verifying
    m.recorder = Recorder() if notes else None
    _execute(m, namespace, entry)
    ledger, names = m.ledger, [run.name for run in m.ranks.entered_runs if run.name is not None]
    open_ranks: list[str | Located] = [
        *names[:2],
        *list(m.ranks.entered_broadcasts)[: m.annotated and m.meter.steps < budgets.RETRY_STEPS],
    ]
    for subject in open_ranks:
        if not ledger.faults:
            ledger.events += _fault_at_every_rank(program, namespace, entry, subject)
    commands = min(m.script.commands, _MAX_COMMANDS) if m.meter.budget is budgets.SCRIPT else 0
    for command in range(max(commands, m.script.has_default_sizes)):
        ledger.events += _faults_with_defaults(program, namespace, entry, command, ledger.faults)
    proofs = []
    if m.annotated and isinstance(entry.node, FunctionNode) and not signatures.is_abstract(entry.node):
        proofs.append(ledger.proof(namespace.source.name_span(entry.node), entry.key.partition("#")[0]))
    outcome = Outcome(
        ledger.events, m.recorder.notes() if m.recorder else [], proofs, list(dict.fromkeys(ledger.sightings))
    )
    outcome.steps = m.meter.steps + m.pooled
    outcome.trusted = {each.text: each.callee for each in ledger.conditions if each.callee}
    if ledger.is_proving and not (ledger.faults or ledger.conditions or ledger.checked_members):
        outcome.verified_calls = ledger.checked_calls
    return outcome


def _fault_at_every_rank(program: Program, namespace: Namespace, entry: Entry, subject: str | Located) -> list[Fault]:
    """For a run that an operation reaches into: a declared one, or what an unknown operand adds to a broadcast."""
    failures: dict[int, list[Fault]] = {}
    ranks = list(_RANKS if isinstance(subject, str) else _ADDED_RANKS)
    decorators = getattr(entry.node, "decorator_list", ())
    is_mapped = any(guesses.strips_axes(word) for each in decorators for word in words_of(each))
    for rank in ranks:
        m = Machine(program)
        m.ranks.expansion = subject, rank
        _execute(m, namespace, entry)
        if faults := m.ledger.faults:
            failures[rank] = faults
            if 0 not in ranks and (is_mapped or m.ranks.faulted_in_branch):
                ranks.append(0)  # the decorator may strip the run, or the branch be for when it is empty
        elif m.state(_Ending).returned:
            return []
    # Each branch may be meant for a rank of its own.
    found = [
        (fault, rank)
        for rank, (fault, *_) in failures.items()
        if all(
            any(can_both_run(entry.node, fault.span.line, other.span.line) for other in others)
            for others in failures.values()
        )
    ]
    if not found:
        return []
    # The rank that gets furthest is the one meant.
    fault, rank = max(found, key=lambda each: (each[1] > 0, each[0].span.line))
    if isinstance(subject, str):
        axes = " ".join(f"{subject}{at}" for at in range(rank))
        remark = f"taking `*{subject}` as `{axes}`; the function fails with one to four axes there"
    else:
        remark = "the function fails whatever the rank of an operand that has no shape annotation"
    return [replace(fault, certain=False, message=f"{fault.message} ({remark})")]


def _faults_with_defaults(
    program: Program, namespace: Namespace, entry: Entry, command: int, known: list[Fault]
) -> list[Fault]:
    """A default is no fact, so the first run knows none. But a script should work when it is given no option."""
    m = Machine(program)
    m.script.command = command
    _execute(m, namespace, entry)
    places = {fault.span for fault in known}
    return [
        replace(fault, certain=False, message=f"{fault.message} (with the default options)")
        for fault in m.ledger.faults
        if fault.span not in places
    ]


def _start_script(m: Machine, top: Frame) -> None:
    """From here on the globals of its module are the variables of this frame."""
    if m.meter.budget is budgets.SCRIPT and top.namespace.parent is None:
        m.script.top = top
        for name in sorted(top.namespace.rebound):
            top.variables[name] = resolution.member(m, top.namespace, name) or Unknown(
                Why.CHANGED(f"the global `{name}` is reassigned")
            )


def _execute(m: Machine, namespace: Namespace, entry: Entry) -> None:
    outer = namespace
    for node in entry.classes:
        outer = classes.class_for(outer, node).namespace
    root = Frame(outer, local=True)
    m.names_axes = namespace.uses_jaxtyping
    try:
        with m.running(root):
            try:
                if isinstance(entry.node, ast.Module):
                    run_module(m, entry.node, root)
                else:
                    root.before = entry.node.lineno
                    _function(m, Function(entry.node, namespace, None, outer.cls), entry.node)
                _deferred(m)
            except Exhausted:
                start = entry.node.body[0] if isinstance(entry.node, ast.Module) else entry.node
                m.ledger.lose(Why.BUDGET("the step budget ran out"), Place(namespace.source, start))
            if m.meter.budget not in budgets.SMALL or m.ledger.sightings or namespace.uses_jax:
                sites.note_written(m, namespace, entry.node)
    finally:
        m.trail.rewind(0)  # what is remembered between entry points must stay as it was made


def run_module(m: Machine, node: ast.Module, frame: Frame) -> None:
    m.meter.budget = effort.budget_for_module(m, frame.namespace)
    _start_script(m, frame)
    if m.script.top:
        frame.variables["__name__"] = Const("__main__")
    for statement in node.body:
        frame.before = statement.lineno
        if not effort.can_wait(m, statement):
            statements.execute(m, statement)
    frame.before = None
    sites.compile_declared(m, frame.namespace)


def _function(m: Machine, function: Function, node: FunctionNode) -> None:
    decorators = [resolution.library_name(m, getattr(each, "func", each)) for each in node.decorator_list]
    m.root = Place(function.namespace.source, node)
    if foreign := next(filter(_FOREIGN.fullmatch, decorators), None):
        if foreign in FOREIGN_BODIES:
            FOREIGN_BODIES[foreign](Call(m, node), function)
        return
    definitions.report_annotations(m, node)
    m.annotated = functions.signature(m, function).has_shapes
    m.ledger.is_open |= m.annotated
    _assume_transparent_decorators(m, node)
    budget = budgets.ANNOTATED if m.ledger.is_open else effort.budget_for_function(m, function)
    m.meter.budget = budget or budgets.WITHOUT_ARRAYS
    _start_script(m, m.frame)
    if not m.annotated and (callers := _inherited_callers(m, function, node)):
        m.deferred += [partial(_run_inherited, m, function, caller) for caller in callers]
    elif budget is None:
        if m.recorder:  # for its shapes alone, so that asking for them never changes the findings
            with m.unobserved():
                functions.run_generic(m, function, AxisScope(Kind.DECLARED), receiver_of(m, function, node), local=True)
        return
    if budget in (budgets.SCRIPT, budgets.WITH_ARRAYS) and (sizes := _default_sizes(function, node)):
        m.script.has_default_sizes = True
        if m.script.command is not None:
            m.script.sizes = sizes
    scope = AxisScope(Kind.DECLARED, owner=object())
    result = functions.run_generic(m, function, scope, receiver_of(m, function, node), local=True)
    m.state(_Ending).returned = result is not None
    if result is None and m.annotated:
        m.ledger.lose(Why.NO_RETURN("no path through it returns"), m.root)


def _default_sizes(function: Function, node: FunctionNode) -> dict[str, int]:
    """Of a function that can be called with no argument, as the `main` of a script is."""
    defaults = signatures.default_nodes(node)
    if function.owner or node.decorator_list or any(each.arg not in defaults for each in signatures.parameters(node)):
        return {}
    constants = {name: getattr(default, "value", None) for name, default in defaults.items()}
    return {name: size for name, size in constants.items() if type(size) is int and size > 1}


def _assume_transparent_decorators(m: Machine, node: FunctionNode) -> None:
    """A checker sees what the decorators below it make of the function. Any of the project's own may be a checker."""
    is_checked = False
    for decorator in node.decorator_list if m.annotated else ():
        head = getattr(decorator, "func", decorator)
        if (name := resolution.library_name(m, head)) == "functools.partial" and getattr(decorator, "args", None):
            name = resolution.library_name(m, decorator.args[0])  # type: ignore[attr-defined]
        if is_checked and (name not in OPERATIONS or _RESHAPING.search(name)):
            provisos.assume(m, f"`@{ast.unparse(head)}` passes the arguments and the result on unchanged")
        is_checked |= not name or name.partition(".")[0] in ("jaxtyping", "beartype", "typeguard")


def _inherited_callers(m: Machine, function: Function, node: FunctionNode) -> list[Function]:
    """Annotated methods of the bases that call this override, and so say what it is given and must return."""
    cls = function.owner
    if cls is None or node.name.startswith("__") or classes.find_member(m, cls, node.name, after=cls) is None:
        return []
    callers = []
    for base in classes.ancestry(m, cls).classes[1:]:
        for name in base.namespace.bindings if base.outer.module.uses_jaxtyping else ():
            caller = classes.find_member(m, cls, name)
            if isinstance(caller, Function) and caller.owner is base and functions.signature(m, caller).has_shapes:
                if node.name in uses_of([caller.node], binds=True).methods:
                    callers.append(caller)
    return callers[:_MAX_CALLERS]


def _run_inherited(m: Machine, override: Function, caller: Function) -> None:
    assert override.owner is not None
    m.meter.budget, m.names_axes, start = budgets.ANNOTATED, True, len(m.ledger.events)
    scope = AxisScope(Kind.DECLARED, owner=object())
    given = functions.generic_parameters(m, caller, scope, Instance(override.owner, label="self"))
    declared = caller.node.args
    if declared.vararg is None and declared.kwarg is None and not declared.posonlyargs and override.node.args.args:
        functions.call(m, caller, Arguments((), given), override.node.args.args[0])
    # The subclass may never have that method called on it.
    m.ledger.events[start:] = [
        replace(event, certain=False) for event in m.ledger.events[start:] if isinstance(event, Fault)
    ]


def receiver_of(m: Machine, function: Function, node: FunctionNode) -> Value | None:
    cls, decorators = function.owner, signatures.decorator_names(node)
    if cls is None or "staticmethod" in decorators:
        return None
    if "classmethod" in decorators or node.name in ("__new__", "__init_subclass__", "__class_getitem__"):
        return cls
    if not classes.has_instances(m, cls) or classes.array_library(m, cls):
        return Unknown(Why.ATTRIBUTE("`self` extends a built-in or array class"), m.root)
    return Instance(cls) if node.name == "__init__" else Instance(cls, label="self")


def _deferred(m: Machine) -> None:
    for at, action in enumerate(m.deferred):  # an action may add more
        if at < _MAX_DEFERRED:
            m.meter.callee_steps = 0
            action()
