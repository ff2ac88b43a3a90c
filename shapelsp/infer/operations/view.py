"""What library rules and lint rules can both ask of the interpreter."""

from __future__ import annotations

import ast
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

from shapelsp.infer.operations import containers
from shapelsp.infer.state.machine import Machine
from shapelsp.infer.values import (
    Arguments,
    Class,
    Dict,
    Function,
    Instance,
    Items,
    List,
    Native,
    Place,
    Range,
    Tuple,
    Value,
)
from shapelsp.infer.values.conditions import Condition
from shapelsp.infer.values.declarations import Ancestry, Field, Signature
from shapelsp.infer.values.frames import Frame
from shapelsp.infer.values.namespaces import Namespace
from shapelsp.infer.values.regions import Region
from shapelsp.project.settings import Settings
from shapelsp.shapes import certainty
from shapelsp.shapes.bounds import usual_range
from shapelsp.shapes.compare import Answer, compare
from shapelsp.shapes.facts import Facts
from shapelsp.shapes.matching import Matcher
from shapelsp.shapes.shape import Shape
from shapelsp.shapes.sizes import Kind, Size, symbols_of
from shapelsp.syntax.signatures import argument_nodes
from shapelsp.syntax.source import Located, Source
from shapelsp.syntax.spans import Span

if TYPE_CHECKING:
    from shapelsp.infer.python.interpreter import Interpreter

T = TypeVar("T")
V = TypeVar("V", bound=Value)


class View:
    """One place in a run. Nothing here changes a value of the checked program, and all that is read is recorded.

    Only `infer/` itself reaches through to `_machine`.
    """

    __slots__ = ("_machine", "library", "name", "node")

    def __init__(self, machine: Machine, node: Located, name: str = "", library: str | None = None) -> None:
        self._machine = machine
        self.node = node
        self.name = name  # of an operation, as registered: "torch.Tensor.view"
        self.library = library  # "torch", "jax" or "numpy": by the name, or else by the operands

    @property
    def _python(self) -> Interpreter:
        return self._machine.program.interpreter

    # Where this is

    @property
    def short_name(self) -> str:
        return self.name.rpartition(".")[2]

    @property
    def place(self) -> Place:
        return self._machine.place(self.node)

    def span(self, node: Located) -> Span:
        """Of a node in the running file."""
        return self._machine.source.span(node)

    @property
    def frame(self) -> Frame:
        return self._machine.frame

    @property
    def frames(self) -> Sequence[Frame]:
        """The open ones, outermost first."""
        self._machine.meter.saw_callers = True
        return self._machine.frames

    @property
    def traced_frames(self) -> Sequence[Frame]:
        """Those that lie within the outermost region."""
        m = self._machine
        m.meter.saw_callers |= bool(m.regions) and m.regions[0].depth < m.meter.base
        return m.frames[m.regions[0].depth :] if m.regions else ()

    @property
    def module(self) -> Namespace:
        return self._machine.frame.namespace.module

    @property
    def statement(self) -> ast.stmt | None:
        """The innermost one that is being executed."""
        return statements[-1] if (statements := self._machine.frame.statements) else None

    @property
    def regions(self) -> Sequence[Region]:
        """The open ones, outermost first."""
        return self._machine.regions

    @property
    def forks(self) -> Sequence[tuple[Condition, bool]]:
        """The undecided tests that led here, and whether each is a branch in the source."""
        return self._machine.forks

    @property
    def layer(self) -> Native | None:
        """The library layer whose own rule this is."""
        layer = self._machine.layer
        return layer if getattr(layer, "name", None) == self.name else None

    @property
    def in_mode(self) -> bool:
        return self._machine.in_mode

    @property
    def is_following(self) -> bool:
        """Whether a layer is being built, or run, on known values."""
        return self._machine.meter.in_model

    @property
    def isolated(self) -> bool:
        """Whether this run works out a definition that many entry points share. It reports nothing."""
        return self._machine.isolated

    # Values

    def value_of(self, node: ast.AST) -> Value | None:
        """The latest value of an expression in the running function."""
        return self._machine.frame.values.get(node)

    def argument_node(self, value: Value) -> ast.expr | None:
        return next((node for node in argument_nodes(self.node) if self.value_of(node) is value), None)

    def text_of(self, value: Value) -> str | None:
        """For a message: how the operand that has this value is written, if it is a name or an attribute."""
        written = (node for node in ast.walk(self.node) if node is not self.node and self.value_of(node) is value)
        return ast.unparse(node) if isinstance(node := next(written, None), ast.Name | ast.Attribute) else None

    def library_name(self, node: ast.AST, module: Namespace | None = None) -> str:
        """The dotted name of what a name or attribute means, here or at the top of a module, if that is a library's."""
        return self._python.library_name(self._machine, node, module)

    def narrowed(self, value: Value) -> Value:
        """The value without the alternatives that this path has ruled out at its top."""
        return self._machine.narrow(value)

    def decided(self, condition: Condition) -> bool | None:
        return self._machine.decisions.decide(condition)

    def truth(self, value: Value) -> Condition:
        return self._python.truth(self._machine, value, self.node)

    def is_none(self, value: Value) -> Condition:
        return self._python.is_none(self._machine, value)

    def equality(self, left: Value, right: Value) -> Condition:
        return self._python.equal(self._machine, left, right)

    def is_number(self, value: Value) -> bool:
        return self._machine.is_number(value)

    def items(self, value: Value) -> Items:
        """What iterating over a value yields."""
        return self._python.items_of(self._machine, value, self.node)

    def length(self, value: Tuple | List | Dict | Range) -> Size:
        return containers.length(self._machine, value)

    # Sizes

    @property
    def facts(self) -> Facts:
        return self._machine.facts

    def resolve(self, size: Size) -> Size:
        """The size with all that is known applied; an `int` if it is a known constant."""
        return self.facts.resolve(size)

    def is_equal(self, left: Size, right: Size) -> bool:
        return compare(left, right, self.facts) is Answer.EQUAL

    def is_less(self, left: Size, right: Size) -> bool:
        """Whether `left < right` for certain."""
        gap = self.resolve(right - left)
        return not any(s.kind is not Kind.DECLARED for s in symbols_of(gap)) and usual_range(gap)[0] > 0

    def is_natural(self, size: Size) -> bool:
        """Whether it is at least 0 for every size that the facts allow."""
        return certainty.is_natural(size, self.facts)

    def may_be_one(self, size: Size) -> bool:
        """Whether an axis might well be 1, which a name in an annotation is not taken to be."""
        size = self.resolve(size)
        return size == 1 or any(symbol.kind in (Kind.FREE, Kind.VARYING) for symbol in symbols_of(size))

    def spell(self, shape: Shape) -> str:
        return Matcher(self.facts).spell(shape)

    # Classes and functions

    def ancestry(self, cls: Class) -> Ancestry:
        return self._python.ancestry(self._machine, cls)

    def member(self, cls: Class, name: str) -> Value | None:
        """Of the class or of a base."""
        return self._python.find_member(self._machine, cls, name)

    def own_member(self, cls: Class, name: str) -> Value | None:
        return self._python.own_member(self._machine, cls, name)

    def trait(self, cls: Class, name: str) -> object:
        """What `Call.set_trait` has said of this very class, or None."""
        return self._python.own_trait(self._machine, cls, name)

    def fields(self, cls: Class) -> dict[str, Field]:
        return self._python.fields(self._machine, cls)

    def is_record(self, cls: Class) -> bool:
        return self._python.is_record(self._machine, cls)

    def array_library(self, cls: Class) -> str | None:
        return self._python.array_library(self._machine, cls)

    def stored(self, instance: Instance, name: str) -> Value | None:
        """What an attribute holds, with no property run."""
        return instance.attributes.get(name) or self._python.generic_attribute(self._machine, instance, name)

    def lacks(self, value: Value, name: str) -> bool:
        """Whether it is an instance that surely has no such attribute."""
        return isinstance(value, Instance) and self._python.lacks(self._machine, value, name)

    def base_layer(self, instance: Instance) -> Value | None:
        return self._python.base_layer(self._machine, instance)

    def metaclass(self, cls: Class) -> Class | None:
        return self._python.metaclass(self._machine, cls)

    def class_named(self, node: ast.expr, source: Source) -> Class | None:
        """The class that an expression gives at the top of a file."""
        return self._python.class_named(self._machine, node, source)

    def installed_class(self, name: str) -> Class | None:
        """The class of this dotted name, from the source of an installed package."""
        return self._python.installed_class(self._machine, name)

    def signature(self, function: Function) -> Signature:
        return self._python.signature(self._machine, function)

    def generic_parameters(self, function: Function, receiver: Value | None) -> dict[str, Value]:
        return self._python.given_parameters(self._machine, function, receiver)

    def global_in(self, module: Namespace, name: str) -> Value | None:
        return self._python.member(self._machine, module, name)

    # The project

    @property
    def settings(self) -> Settings:
        return self._machine.program.settings

    def version(self, library: str) -> tuple[int, ...] | None:
        return self._machine.program.version(library)

    def module_name(self, module: Namespace) -> str:
        return self._machine.program.module_name(module.source.path)

    def module_of(self, place: Place) -> Namespace:
        return self._machine.program.namespace_of(place.source)

    def nearby_modules(self) -> list[Namespace]:
        return self._python.nearby(self._machine)

    def imported_names(self, module: Namespace, statement: ast.Import | ast.ImportFrom) -> list[str]:
        return self._python.imported_names(self._machine, module, statement)

    def loaded_by(self, module: Namespace, statement: ast.Import | ast.ImportFrom) -> Iterator[Namespace]:
        return self._python.loaded(self._machine, module, statement)

    def statements_mentioning(self, modules: Iterable[Namespace], *words: str) -> list[Located]:
        return self._python.statements_mentioning(self._machine, modules, *words)

    def declared(self, kind: type[V], callees: tuple[str, ...]) -> list[V]:
        """What was passed to `Call.declare`: in this run, or by one of these calls when a module around it loads."""
        return [effect for effect in self._python.declared(self._machine, callees) if isinstance(effect, kind)]

    # Notes of one's own

    def state(self, kind: type[T]) -> T:
        """The one instance of a class for this run. It is not undone with a branch, as marks are."""
        return self._machine.state(kind)

    @property
    def marks(self) -> Mapping[Hashable, Any]:
        return self._machine.marks

    def mark(self, key: Hashable, value: object = True) -> None:
        """A note that holds on this path, and after a join only if it held on both sides."""
        self._machine.trail.set(self._machine.marks, key, value)

    def later(self, action: Callable[[], object]) -> None:
        """Runs an action when the entry point has ended."""
        self._machine.deferred.append(action)

    def probe(self, module: Namespace, callee: Value, arguments: Callable[[], Arguments], *, heard: bool) -> None:
        """Makes a call that the code does not make, and undoes it. Findings are `heard`, but never shape faults."""
        self._python.probe(self._machine, module, callee, arguments, self.node, heard)
