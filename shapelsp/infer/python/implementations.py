"""An abstract method that is called in a region stands for each of the project's implementations of it."""

from __future__ import annotations

import ast
from dataclasses import replace
from functools import partial

from shapelsp.infer.outcome import Hazard
from shapelsp.infer.python import attributes, calls, classes
from shapelsp.infer.state.machine import Machine
from shapelsp.infer.values import Arguments, Class, Function, Instance
from shapelsp.syntax import signatures
from shapelsp.syntax.entries import flattened
from shapelsp.syntax.source import Located
from shapelsp.syntax.uses import words_of

_MAX_IMPLEMENTATIONS = 6  # with more it is an interface for plug-ins, and every site would pay for all of them
_MAX_DESCENDANTS = 40


def trace(m: Machine, method: Function, arguments: Arguments, node: Located) -> bool:
    """Runs them for their hazards, and undoes that. Whether there are some, and all of them were run."""
    receiver, *rest = arguments.positional or (None,)
    if m.isolated or not (isinstance(receiver, Instance) and receiver.label and signatures.is_abstract(method.node)):
        return False
    if (key := (method.node, "implementations", m.regions[0].site)) in m.marks:
        return bool(m.marks[key])
    members = {classes.find_member(m, cls, method.name): cls for cls in reversed(_descendants(m, receiver.cls))}
    found = [
        cls
        for member, cls in reversed(members.items())
        if not (isinstance(member, Function) and signatures.is_abstract(member.node))
    ]
    m.trail.set(m.marks, key, is_whole := 0 < len(found) <= _MAX_IMPLEMENTATIONS)
    if not is_whole:
        return False
    start, recorder, m.recorder = len(m.ledger.events), m.recorder, None
    try:
        for cls in found:
            mark, instance = m.trail.mark(), Instance(cls, label=f"{cls.name}[]", traced=receiver.traced)
            with m.ledger.silence(), m.ledger.aside():
                bound = attributes.load(m, instance, method.name, node)
                calls.call(m, bound, replace(arguments, positional=tuple(rest)), node)
            m.trail.rewind(mark)
    finally:
        m.recorder = recorder
    if len(found) > 1:  # one of them may be meant for eager code alone
        events = m.ledger.events
        events[start:] = [replace(each, fails=False) if isinstance(each, Hazard) else each for each in events[start:]]
    return True


def _descendants(m: Machine, cls: Class) -> list[Class]:
    """Those at the top of the project's modules. Test doubles are left out."""
    none: list[Class] = []
    found = [cls]
    for base in found:
        if base.closure is None and len(found) < _MAX_DESCENDANTS:
            children = m.program.remember(m, (base, "children"), base.outer, partial(_children, base), none)
            found += [child for child in children if child not in found]
    return found[1:]


def _children(base: Class, m: Machine) -> list[Class]:
    if not m.program.is_first_party(base.outer.source.path):
        return []
    return [
        cls
        for module in m.program.modules_extending(base.name)
        for node in flattened(module.body)
        if isinstance(node, ast.ClassDef) and any(base.name in words_of(each) for each in node.bases)
        if base in classes.ancestry(m, cls := classes.class_for(module, node)).classes[1:]
    ]
