"""What analysing one entry point yields. Plain data: importing this does not load the interpreter."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from enum import StrEnum
from typing import TYPE_CHECKING, Literal, NamedTuple, Protocol

from shapelsp.syntax.spans import Fix, Label, Span

if TYPE_CHECKING:
    from shapelsp.infer.values import Function
    from shapelsp.syntax.source import Source


@dataclass(frozen=True, kw_only=True)
class Event:
    """A finding, before the cache, the settings or a comment have had their say."""

    span: Span
    rule: str


class FaultKind(StrEnum):
    """The rules whose findings come out of inference itself."""

    SHAPE = "shape-mismatch"
    ARGUMENT = "argument-shape"
    RETURN = "return-shape"
    VARIABLE = "variable-shape"
    DTYPE = "dtype-mismatch"
    AXIS = "invalid-axis"
    PATTERN = "invalid-pattern"
    ANNOTATION = "invalid-annotation"
    KERNEL = "invalid-kernel"


class FixContext(Protocol):
    """What a fix may ask. Whatever it reads becomes a dependency of the cached result."""

    def source(self, path: str) -> "Source | None": ...

    def unverified(self, function: Span) -> str | None:
        """What only a runtime check covers, of the function whose name is at this span. None if there is nothing."""


@dataclass(frozen=True, kw_only=True)
class Hazard(Event):
    """What a rule reports. Unlike a `Fault`, it has no bearing on a proof."""

    message: str
    fails: bool = True  # a crash or a wrong answer, as opposed to a graph break or a retrace
    help: str | None = None
    related: tuple[Label, ...] = ()
    fixes: Callable[[FixContext], Iterable[Fix]] | None = None


@dataclass(frozen=True, kw_only=True)
class Crash(Event):
    """The rule itself raised."""

    error: Exception


@dataclass(frozen=True, kw_only=True)
class Fault(Event):
    """An operation, call, return or annotation that cannot work, or that works only by luck."""

    certain: bool
    message: str
    by_luck: bool = False  # it does work for some sizes
    is_named: bool = False  # the code itself tells the sizes apart, so no annotation is needed for that
    labels: tuple[Label, ...] = ()  # shown under the operands
    related: tuple[Label, ...] = ()
    help: str | None = None
    rewrite: Label | None = None  # a dim string, quotes included, and the one that would be true
    resize: Label | None = None  # a layer's input size, and the one that it is given


@dataclass(frozen=True, kw_only=True)
class CalleeFault(Fault):
    """It is dropped if one of these functions has a fault by itself, since that is then the place to change."""

    callees: tuple["Function", ...]
    at_return: Fault | None = None  # if the last callee broke its own return annotation: the fault as it reads there


NoteKind = Literal["variable", "parameter", "expression", "return", "layer", "ties"]
ARRAY_LIKE = "array-like"  # as a note's library: JAX's, or whatever else an `ArrayLike` parameter was given


class AxisNote(NamedTuple):
    text: str
    origin: Span | None  # where the axis is declared or given
    tied_to: tuple[str, ...]  # other names of the same size in this function
    is_free: bool = False  # it has a name from a callee's annotation, which need not mean what it does here
    unless_one: bool = False  # if it is 1, a broadcast with something unknown may have stretched it


class ShapeNote(NamedTuple):
    """What is known of the value at a place."""

    span: Span
    # "variable": an assignment's target; "return": the name of a function with no return annotation;
    # "layer": the callee of a call to a layer, with `text` as "input -> output"; "ties": the end of a path, with
    # the function's own axis names in `axes`.
    kind: NoteKind
    text: str  # `Float[batch seq d]`, or a tuple of such
    dtype: str | None  # for one array: the name of the narrowest jaxtyping dtype
    library: str | None  # "torch", "jax" or "numpy"
    axes: tuple[AxisNote, ...]  # a run reads `*name` or `...`, and an unknown size `_`
    dims: str | None  # a dim string that is valid in this function, if the value is one array
    declared: bool  # an annotation here says it already
    traits: tuple[str, ...] = ()  # in words, those that are known and are not the default


class Member(NamedTuple):
    """An attribute or a method, which a subclass or other code could replace."""

    owner: str  # the name of the class
    name: str


class Proof(NamedTuple):
    """Whether the annotations of a function were derived from its body."""

    span: Span  # the function's name
    name: str  # qualified within the module
    proven: bool  # outright, or on its assumptions
    lost_at: Span | None
    cause: str | None  # short, and the same text for the same cause, so that causes can be counted
    assumptions: tuple[str, ...]
    help: str | None = None  # the edit that would remove the cause
    members: tuple[Member, ...] = ()  # it rests on these, until `Analysis.verdicts` has looked for what replaces them

    @property
    def verdict(self) -> Literal["proven", "conditional", "unproven"]:
        return "unproven" if not self.proven else "conditional" if self.assumptions or self.members else "proven"


class Sighting(NamedTuple):
    """One thing that a run saw of a compile site.

    "site": it is written here, and `text` is its name. "option": it has this one. "entered": it was run. "function":
    tracing enters the one whose name is at `span`. "stop": a call at `span` was not followed, for this reason. "gap":
    the same of what the site compiles, which a run from one of its callers may know.
    """

    site: Label
    kind: Literal["site", "option", "entered", "function", "stop", "gap"]
    span: Span
    text: str = ""


DependencyKind = Literal["module", "body", "import", "readable", "followable", "first party", "mentions", "subclasses"]


class Dependency(NamedTuple):
    """Something that a result was computed from.

    "module": the file `name` without its function bodies. "body": the body of the function in that file whose
    `Entry.key` is `detail`. "import": how the absolute module name `detail` resolves from the file `name`.
    "readable", "followable" and "first party": what the workspace says of the file `name`.
    "mentions": the files of the project
    at `name` that hold the word `detail`. "subclasses": which of them may extend a class of that name.
    """

    kind: DependencyKind
    name: str
    detail: str = ""


@dataclass
class Outcome:
    events: list[Event] = field(default_factory=list)  # those of compiled regions may lie in other files
    notes: list[ShapeNote] = field(default_factory=list)
    proofs: list[Proof] = field(default_factory=list)  # one per function with a shape in its signature and a body
    sightings: list[Sighting] = field(default_factory=list)
    steps: int = 0  # as if no call were reused, so that it depends on the code alone
    consulted: set[Dependency] = field(default_factory=set)
    trusted: dict[str, "Function"] = field(default_factory=dict)  # the callee that each such assumption is about
    verified_calls: set[Span] = field(default_factory=set)  # of annotated functions, with arguments that surely fit
