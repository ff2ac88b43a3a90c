"""What the interpreter knows about a Python value."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

from shapelsp.infer import reading
from shapelsp.infer.values.conditions import Condition, Undecided
from shapelsp.infer.values.storage import Place as Place
from shapelsp.infer.values.storage import Table as Table
from shapelsp.infer.values.traits import NO_TRAITS, Traits
from shapelsp.shapes.causes import Cause, Why
from shapelsp.shapes.dtypes import DType
from shapelsp.shapes.facts import Facts
from shapelsp.shapes.shape import Run, Shape
from shapelsp.shapes.sizes import Kind, Selected, Size, Symbol, fresh
from shapelsp.syntax.bindings import Change, instance_changes
from shapelsp.syntax.entries import FunctionNode, flattened

if TYPE_CHECKING:
    from shapelsp.infer.operations.context import Call
    from shapelsp.infer.values.frames import Frame
    from shapelsp.infer.values.namespaces import Namespace


class Value:
    """Values compare and hash by identity."""

    __slots__ = ()


class GenericTree(NamedTuple):
    """What is known of a pytree that comes from an annotation."""

    leaf: Value  # stands for each
    structure: Symbol  # the same for trees whose structure is; as a size, the number of leaves


class Unknown(Value):
    """Anything. One with a name is given from outside: a parameter without a usable annotation, or a field of one."""

    __slots__ = (
        "_shape",
        "_size",
        "attributes",
        "cause",
        "holds",
        "inputs",
        "name",
        "owner",
        "parts",
        "place",
        "traced",
        "tree",
    )

    def __init__(
        self,
        cause: Cause,
        place: Place | None = None,
        *,
        traced: bool = False,
        name: str | None = None,
        owner: object = None,
        size: Size | None = None,
    ) -> None:
        self.cause = cause
        self.place = place
        self.traced = traced  # a tracer, or a pytree of them
        self.name = name
        self.owner = owner
        self.inputs: tuple[Value, ...] = ()  # in a compiled region: what the unknown call that gave this was passed
        self.tree: GenericTree | None = None
        self.holds: Condition | None = None  # when it is true, if it is a comparison that gave a bool
        self.parts: dict[object, Value] | None = None  # attributes and items read so far
        self.attributes: Table[str, Value] | None = Table() if name else None  # attributes written
        self._size = size
        self._shape: Shape | None = None

    @property
    def size(self) -> Size:
        """What it is if it is an int."""
        if self._size is None:
            kind = given_kind(self.name) if self.name and self.owner else Kind.FREE
            cause = None if self.name else self.cause
            self._size = Symbol(self.name or "_", kind, origin=self.place, owner=self.owner, cause=cause)
        return self._size

    @property
    def shape(self) -> Shape:
        """What it has if it is an array."""
        if self._shape is None:
            kind = Kind.VARYING if "[]" in (self.name or "") else Kind.FREE
            self._shape = (Run(kind=kind, cause=self.cause, origin=self.place),)
        return self._shape

    def has_axes(self, facts: Facts) -> bool:
        """Whether something is known of its shape on this path."""
        return self._shape is not None and self._shape[0] in facts.runs


class EnumMember(Unknown):
    """Only which member it is, and its value if that is a constant, are known."""

    __slots__ = ("constant", "is_number")

    def __init__(self, cls: Class, name: str, constant: object, *, is_number: bool) -> None:
        super().__init__(Why.NOT_CONSTANT("an enum member"), name=f"{cls.name}.{name}", owner=cls)
        self.constant, self.is_number = constant, is_number


@dataclass(eq=False, slots=True)
class Array(Value):
    shape: Shape
    dtype: DType
    library: str  # "torch", "jax" or "numpy"; "other" for an array class of which only `.shape` is known
    traced: bool = False
    cls: Class | None = None  # a project's subclass of the library's array
    traits: Traits = NO_TRAITS
    _selected: Size | None = None

    def like(
        self,
        shape: Shape | None = None,
        dtype: DType | None = None,
        *,
        library: str | None = None,
        traced: bool | None = None,
        cls: Class | None = None,
    ) -> Array:
        """The one way to copy an array. What is not given is kept, but for the subclass."""
        return Array(
            self.shape if shape is None else shape,
            dtype or self.dtype,
            library or self.library,
            self.traced if traced is None else traced,
            cls,
            self.traits,
        )

    def restated(self, shape: Shape) -> Array:
        """This very array, with its shape written in other sizes that are equal."""
        return replace(self, shape=shape, _selected=self.selected)

    def holding(self, number: int | None) -> Array:
        """A scalar whose value is this whole number."""
        return self if number is None else replace(self, _selected=number)

    @property
    def whole(self) -> int | None:
        return self._selected if isinstance(self._selected, int) else None

    def with_traits(self, traits: Traits) -> Array:
        return replace(self, traits=traits)

    def joined(self, other: Array, shape: Shape, *, traced: bool) -> Array:
        """The one place where two arrays become one, after a branch or in a loop."""
        joined = self.like(shape, self.dtype | other.dtype, traced=traced)
        joined.traits = self.traits.joined(other.traits)
        return joined

    @property
    def kind(self) -> tuple[object, ...]:
        """All that tells two arrays of one shape apart, but for their traits."""
        return self.dtype, self.library, self.traced

    @property
    def selected(self) -> Size:
        """How many of its elements are true: one size for every use of this mask."""
        if self._selected is None:
            self._selected = Selected(minimum=0) if self.shape else fresh()
        return self._selected


@dataclass(eq=False, slots=True)
class Int(Value):
    size: Size


@dataclass(eq=False, slots=True)
class Number(Value):
    """A Python float or complex number whose value is not known."""

    kind: str = "float"
    ratio: tuple[Size, Size] | None = None  # if it is the quotient of two ints


@dataclass(eq=False, slots=True)
class Const(Value):
    """None, Ellipsis, a bool, a float, a complex number, bytes or a string."""

    value: Any
    place: Place | None = None  # of a string literal


@dataclass(eq=False, slots=True)
class Truth(Value):
    """A Python bool that is not decided."""

    condition: Undecided


@dataclass(eq=False, slots=True)
class Either(Value):
    condition: Undecided
    yes: Value
    no: Value


@dataclass(eq=False, slots=True)
class Many:
    """Stands for any number of items in a tuple or list."""

    element: Value
    count: Size = field(default_factory=fresh)
    run: Run | None = None  # if the items are the sizes of a run of axes
    optional: bool = False  # only one side of a branch added them


Item: TypeAlias = Value | Many
Items: TypeAlias = tuple[Item, ...]


@dataclass(eq=False, slots=True)
class Tuple(Value):
    items: Items
    fields: tuple[str, ...] = ()  # of a library's named tuple


class List(Value):
    __slots__ = ("cell", "is_renewed")

    def __init__(self, items: Iterable[Item] = (), *, is_renewed: bool = False) -> None:
        self.is_renewed = is_renewed  # in a `Many` it stands for a new list each time
        self.cell: Table[str, Items] = Table({"items": tuple(items)})

    @property
    def items(self) -> Items:
        return self.cell["items"]


class Set(List):
    """Its order means nothing, and any of its methods makes it unknown."""

    __slots__ = ()


class Entries(NamedTuple):
    known: dict[object, Value]  # by constant key; never changed in place
    rest: Value | None = None  # the value under any other key, if there may be more


class Dict(Value):
    __slots__ = ("cell", "is_renewed")

    def __init__(
        self, known: dict[object, Value] | None = None, rest: Value | None = None, *, is_renewed: bool = False
    ) -> None:
        self.is_renewed = is_renewed
        self.cell: Table[str, Entries] = Table({"entries": Entries(known or {}, rest)})

    @property
    def entries(self) -> Entries:
        return self.cell["entries"]


@dataclass(eq=False, slots=True)
class Slice(Value):
    start: Value
    stop: Value
    step: Value


@dataclass(eq=False, slots=True)
class Range(Value):
    start: Size
    step: Size
    length: Size


@dataclass(eq=False, slots=True)
class DTypeValue(Value):
    dtype: DType
    of: Array | None = None  # the array that it was read from


@dataclass(eq=False, slots=True)
class External(Value):
    """Something in a library whose source is not read, by its dotted name: `torch.nn`, `builtins.len`."""

    name: str


@dataclass(eq=False, slots=True)
class Module(Value):
    name: str
    path: str


@dataclass(eq=False, slots=True)
class Function(Value):
    node: FunctionNode | ast.Lambda
    namespace: Namespace  # of the module
    closure: Frame | None = None
    owner: Class | None = None
    defaults: dict[str, Value] | None = None  # of a nested function, as they were when it was defined

    @property
    def name(self) -> str:
        return "lambda" if isinstance(self.node, ast.Lambda) else self.node.name

    @property
    def qualified_name(self) -> str:
        return f"{self.owner.name}.{self.name}" if self.owner else self.name


@dataclass(eq=False, slots=True)
class Partial(Value):
    """Also a bound method."""

    function: Value
    positional: Items
    named: dict[str, Value] = field(default_factory=dict)


@dataclass(eq=False, slots=True)
class Descriptor(Value):
    kind: str  # "property", "staticmethod" or "classmethod"
    function: Value


class Class(Value):
    def __init__(self, node: ast.ClassDef, outer: Namespace, closure: Frame | None = None) -> None:
        self.node = node
        self.name = node.name
        self.outer = outer
        self.closure = closure  # of a class defined in a function, whose body is run at once into `members`
        self.members: dict[str, Value] | None = None
        self.namespace = type(outer)(outer.source, node.body, outer)
        self.namespace.cls = self
        self.is_protocol = any("Protocol" in ast.unparse(base) for base in node.bases)

    @cached_property
    def changes(self) -> list[tuple[str, Change]]:
        """What each method does to the attributes of instances."""
        methods = (node for node in flattened(self.node.body) if isinstance(node, FunctionNode))
        with reading.recording():  # a module's stamp covers what its functions change outside themselves
            return [(node.name, change) for node in methods for change in instance_changes(node)]


@dataclass(eq=False, slots=True)
class Instance(Value):
    cls: Class
    attributes: Table[str, Value] = field(default_factory=Table)
    # Set if it comes from an annotation: attributes not written since are those of the class's generic instance.
    label: str | None = None
    traced: bool = False  # the arrays that it inherits from the generic instance are tracers


@dataclass(eq=False, slots=True)
class Super(Value):
    after: Class
    receiver: Value


@dataclass(slots=True)
class Arguments:
    positional: Items = ()
    named: dict[str, Value] = field(default_factory=dict)
    open_named: bool = False  # a `**mapping` with unknown keys was passed
    open_numbers: bool = False  # and it holds only numbers under those

    @property
    def values(self) -> list[Value]:
        values = [item.element if isinstance(item, Many) else item for item in self.positional]
        return [*values, *self.named.values()] if self.named else values


class WrittenSize(NamedTuple):
    size: int
    argument: Place
    call: ast.Call


class Native(Value):
    """An object that a library file models, such as a layer. A method answers None for what it does not know."""

    family: str = ""  # operations registered as `family.name` are its methods, and `isinstance` accepts the name
    written: tuple[WrittenSize | None, ...] = ()  # of a layer: its input and output sizes, where they are constants
    is_unique: bool = False  # it equals nothing else
    binds: bool = False  # in a class body it becomes a method, as a function does
    state: Dict | None = None  # attributes that code which is not followed may change

    def call(self, call: Call, arguments: Arguments) -> Value | None:
        return None

    def attribute(self, call: Call, name: str) -> Value | None:
        return None

    def store(self, call: Call, name: str, value: Value) -> None:
        """An attribute is assigned."""

    def item(self, call: Call, key: Value) -> Value | None:
        return None

    def contents(self) -> List | Dict | None:
        """The container that it behaves as, for iteration, `len`, indexing and methods such as `append`."""
        return None

    def around(self, call: Call, body: Callable[[], bool]) -> bool:
        """Runs the body of a `with` statement, and passes on whether that reached its end."""
        return body()


@dataclass(eq=False)
class FieldSpec(Native):
    """What `dataclasses.field` and its kin return."""

    default: Value | None = None
    factory: Value | None = None
    converter: Value | None = None
    init: bool = True
    kw_only: bool = False
    static: bool = False  # JAX keeps it out of the leaves


NONE = Const(None)
TRUE, FALSE = Const(True), Const(False)


def given_kind(name: str) -> Kind:
    """`[]` in a name marks any one item of a container, or an instance of which only the class is known."""
    return Kind.VARYING if "[]" in name else Kind.GIVEN


def is_none(value: Value) -> bool:
    return isinstance(value, Const) and value.value is None


def boolean(condition: Condition) -> Value:
    return (TRUE if condition else FALSE) if isinstance(condition, bool) else Truth(condition)


def run_items(run: Run) -> Many:
    return Many(Int(Symbol(kind=Kind.VARYING, cause=run.count.cause, minimum=0)), run.length, run)


def shape_value(shape: Shape) -> Tuple:
    return Tuple(tuple(run_items(axis) if isinstance(axis, Run) else Int(axis) for axis in shape))


def exact(items: Items) -> tuple[Value, ...] | None:
    """The items, if their number is known."""
    values = tuple(item for item in items if not isinstance(item, Many))
    return values if len(values) == len(items) else None


def leaves(value: Value) -> list[Value]:
    return [*leaves(value.yes), *leaves(value.no)] if isinstance(value, Either) else [value]


def key_of(value: Value) -> object:
    """A constant as a dict key, or Ellipsis if the value is not one."""
    if isinstance(value, Const):
        return value.value
    return value.size if isinstance(value, Int) and isinstance(value.size, int) else ...


def constant(value: object) -> Value:
    return Int(value) if type(value) is int else Const(value)


def element_of(item: Item) -> Value:
    return item.element if isinstance(item, Many) else item


def number_kind(value: Value) -> str | None:
    """For a Python number: "bool", "int", "float", "complex", or "real" for one of the first three."""
    if isinstance(value, Const):
        return name if (name := type(value.value).__name__) in ("bool", "int", "float", "complex") else None
    if isinstance(value, Number):
        return value.kind
    return "int" if isinstance(value, Int) else "bool" if isinstance(value, Truth) else None
