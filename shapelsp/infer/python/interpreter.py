"""What the doors in `operations/` need of the language. `Program` hands it down, so that they need not import it."""

from __future__ import annotations

import ast
from collections.abc import Callable
from contextlib import nullcontext

from shapelsp.infer.operations import dispatch
from shapelsp.infer.operations.registry import PACKAGES
from shapelsp.infer.python import annotations as reader
from shapelsp.infer.python import (
    attributes,
    calls,
    classes,
    conformance,
    definitions,
    expressions,
    functions,
    installed,
    instances,
    iteration,
    operators,
    resolution,
    statements,
    subscripts,
    surroundings,
    truth,
)
from shapelsp.infer.python.axis_scopes import AxisScope
from shapelsp.infer.state.machine import Machine
from shapelsp.infer.values import Arguments, Class, External, Function, Instance, Value
from shapelsp.infer.values.frames import Frame
from shapelsp.infer.values.hints import Hint
from shapelsp.infer.values.namespaces import Namespace
from shapelsp.shapes.sizes import Kind
from shapelsp.syntax.source import Located, Source


class Interpreter:
    apply = staticmethod(dispatch.apply)
    call = staticmethod(calls.call)
    evaluate = staticmethod(expressions.evaluate)
    block = staticmethod(statements.block)
    assign = staticmethod(statements.assign)
    bind = staticmethod(functions.bind)
    run_in_place = staticmethod(functions.run_in_place)
    load_attribute = staticmethod(attributes.load)
    store_attribute = staticmethod(attributes.store)
    method = staticmethod(attributes.method)
    part = staticmethod(attributes.part)
    base_layer = staticmethod(attributes.base_layer)
    load_item = staticmethod(subscripts.load)
    items_of = staticmethod(iteration.items_of)
    unary = staticmethod(operators.unary)
    binary = staticmethod(operators.binary)
    own_callee = staticmethod(definitions.own_callee)
    is_none = staticmethod(truth.is_none)
    equal = staticmethod(truth.equal)
    truth = staticmethod(truth.truth)
    rebind = staticmethod(expressions.rebind)
    to_hint = staticmethod(reader.to_hint)
    signature = staticmethod(functions.signature)
    ancestry = staticmethod(classes.ancestry)
    metaclass = staticmethod(classes.metaclass)
    find_member = staticmethod(classes.find_member)
    own_member = staticmethod(classes.own_member)
    own_trait = staticmethod(classes.own_trait)
    fields = staticmethod(classes.fields)
    is_record = staticmethod(classes.is_record)
    array_library = staticmethod(classes.array_library)
    generic_attribute = staticmethod(instances.generic_attribute)
    member = staticmethod(resolution.member)
    library_name = staticmethod(resolution.library_name)
    import_module = staticmethod(resolution.import_module)
    nearby = staticmethod(surroundings.nearby)
    imported_names = staticmethod(surroundings.imported_names)
    loaded = staticmethod(surroundings.loaded)
    statements_mentioning = staticmethod(surroundings.statements_mentioning)
    declare = staticmethod(surroundings.declare)
    declared = staticmethod(surroundings.declared)

    def cast(self, m: Machine, value: Value, hint: Hint, node: Located) -> Value:
        return conformance.Check(m, AxisScope(), node).conform(value, hint)

    def given_parameters(self, m: Machine, function: Function, receiver: Value | None) -> dict[str, Value]:
        return functions.generic_parameters(m, function, AxisScope(Kind.GIVEN, owner=object()), receiver)

    def class_named(self, m: Machine, node: ast.expr, source: Source) -> Class | None:
        with m.running(Frame(m.program.namespace_of(source))):
            found = installed.opened(m, m.narrow(expressions.evaluate(m, node)))
        return found if isinstance(found, Class) else None

    def installed_class(self, m: Machine, name: str) -> Class | None:
        return found if isinstance(found := installed.opened(m, External(name)), Class) else None

    def lacks(self, m: Machine, instance: Instance, name: str) -> bool:
        return attributes.lacks(m, instance, name)

    def is_model(self, m: Machine, cls: Class) -> bool:
        """Whether it extends a class of a library that works with arrays."""
        return any(PACKAGES.get(base.partition(".")[0]) for base in classes.ancestry(m, cls).external)

    def probe(
        self,
        m: Machine,
        module: Namespace,
        callee: Value,
        arguments: Callable[[], Arguments],
        node: Located,
        heard: bool,
    ) -> None:
        mark, recorder, m.recorder = m.trail.mark(), m.recorder, None
        try:
            with (
                m.ledger.silence(),
                m.ledger.aside(),
                nullcontext() if heard else m.unobserved(),
                m.running(Frame(module, local=True)),
            ):
                calls.call(m, callee, arguments(), node)
        finally:
            m.recorder = recorder
            m.trail.rewind(mark)
