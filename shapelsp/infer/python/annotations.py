"""Reads annotations: jaxtyping's, and those of `typing` around them."""

from __future__ import annotations

import ast
import builtins
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from shapelsp.infer.operations.context import Call
from shapelsp.infer.operations.registry import ARRAY_CLASSES
from shapelsp.infer.outcome import Fault, FaultKind
from shapelsp.infer.python import classes, expressions, resolution
from shapelsp.infer.state.machine import Machine
from shapelsp.infer.values import (
    NONE,
    Arguments,
    Class,
    Const,
    Either,
    External,
    Int,
    List,
    Module,
    Native,
    Tuple,
    Unknown,
    Value,
    element_of,
    exact,
    is_none,
    key_of,
    leaves,
)
from shapelsp.infer.values.frames import Frame, frame_holding
from shapelsp.infer.values.hints import (
    ANYTHING,
    KEY_HINT,
    NONE_HINT,
    ArrayHint,
    CallableHint,
    ClassHint,
    DictHint,
    ExternalHint,
    Hint,
    PlainHint,
    SequenceHint,
    TreeHint,
    TupleHint,
    UnionHint,
    jax_hint,
    shaped_parts,
    union,
)
from shapelsp.infer.values.namespaces import Namespace
from shapelsp.project.settings import nearest_name
from shapelsp.shapes import dtypes
from shapelsp.shapes.dtypes import DType
from shapelsp.shapes.grammar import GrammarError, Token, parse_dims
from shapelsp.syntax.parse import parse_expression
from shapelsp.syntax.source import Located

_SEQUENCES = "list List Sequence MutableSequence Iterable Iterator Collection Generator deque Deque".split()
_MAPPINGS = "dict Dict Mapping MutableMapping OrderedDict defaultdict DefaultDict".split()
_TRANSPARENT = "Annotated Final ClassVar InitVar Required NotRequired ReadOnly AbstractVar AbstractClassVar".split()
_TYPING_MODULES = ("builtins", "typing", "collections", "dataclasses", "equinox")


_NAMED: dict[str, Hint] = {
    **{name: ArrayHint(dtypes.ANY, (library,)) for library, name in ARRAY_CLASSES.items()},
    **{f"builtins.{kind}": PlainHint(kind) for kind in ("int", "float", "complex", "bool", "str")},
    "jax.typing.ArrayLike": ArrayHint(dtypes.ANY, ("jax", "numpy"), takes_numbers=True),
    "numpy.typing.NDArray": ArrayHint(dtypes.ANY, ("numpy",)),
    "torch.nn.Parameter": ArrayHint(dtypes.ANY, ("torch",)),
    # People write these for a tensor of any dtype, so they say nothing about it.
    **{f"torch.{kind}Tensor": ArrayHint(dtypes.ANY, ("torch",)) for kind in ("Float", "Long", "Int", "Bool")},
    "torch.Size": SequenceHint(PlainHint("int"), is_tuple=True),
    "jaxtyping.Scalar": jax_hint(dtypes.ANY, ""),
    "jaxtyping.ScalarLike": jax_hint(dtypes.ANY, "", takes_numbers=True),
    "jaxtyping.PRNGKeyArray": KEY_HINT,
}


class _BeingUnquoted(set[str]):
    """The quoted annotations that are being read, one of which may name itself."""


def hint_of(m: Machine, node: ast.expr | None, namespace: Namespace, closure: Frame | None = None) -> Hint:
    """What an annotation means, with no report on it."""
    if node is None:
        return ANYTHING
    if isinstance(node, ast.Name) and f"builtins.{node.id}" in _NAMED and node.id not in namespace.module.bindings:
        return _NAMED[f"builtins.{node.id}"]
    if closure is not None:
        with m.ledger.silence(), m.running(Frame(namespace, parent=closure)):
            return read(m, node)

    def compute(inner: Machine) -> Hint:
        with inner.running(Frame(namespace, before=node.lineno)):
            return read(inner, node)

    return m.program.remember(m, node, namespace, compute, ANYTHING)


def read(m: Machine, node: ast.expr) -> Hint:
    """Evaluates an annotation in the current frame, and reports what jaxtyping would refuse in it."""
    with m.ledger.aside():
        return to_hint(m, expressions.evaluate(m, node))


def to_hint(m: Machine, value: Value) -> Hint:
    value = m.narrow(value)
    if isinstance(value, Hint):
        return value
    if isinstance(value, Either):
        return union([to_hint(m, leaf) for leaf in leaves(value)])
    if is_none(value):
        return NONE_HINT
    if isinstance(value, Const) and isinstance(value.value, str):
        return _quoted(m, value)
    if isinstance(value, Class):
        library = classes.array_library(m, value)
        return ArrayHint(dtypes.ANY, (library,), cls=value) if library else ClassHint(value)
    if isinstance(value, ShapeOnly):
        return value.bare
    if isinstance(value, External):
        if value.name in _NAMED:
            return _NAMED[value.name]
        return subscript(m, value, Tuple(())) or ExternalHint(value.name)
    return ANYTHING


def subscript(m: Machine, generic: External, key: Value, node: Located | None = None) -> Hint | None:
    """`generic[key]`, if that is a type. `node` is where it is written so."""
    module, _, name = generic.name.rpartition(".")
    given = (exact(key.items) or ()) if isinstance(key, Tuple) else (key,)
    if module == "jaxtyping":
        if name in dtypes.JAXTYPING:
            if node is not None:
                _check_form(m, name, key, node)
            return _jaxtyping(m, dtypes.JAXTYPING[name], given)
        structure = key_of(given[1]) if len(given) == 2 else None
        is_tree = name == "PyTree" and bool(given)
        return (
            TreeHint(to_hint(m, given[0]), structure if isinstance(structure, str) else None) if is_tree else ANYTHING
        )
    if generic.name in _NAMED:
        return _NAMED[generic.name]
    if module.partition(".")[0] not in _TYPING_MODULES:
        return None
    if name == "Literal":
        return union([NONE_HINT if is_none(each) else PlainHint(_literal_kind(each)) for each in given])
    if name == "Callable" and len(given) == 2:
        parameters = exact(given[0].items) if isinstance(given[0], List) else None
        return CallableHint(tuple(to_hint(m, each) for each in parameters or ()), to_hint(m, given[1]))
    if name in _TRANSPARENT:
        return to_hint(m, given[0]) if given else ANYTHING
    hints = [to_hint(m, each) for each in given]
    if name in ("Optional", "Union"):
        return union([*hints, NONE_HINT] if name == "Optional" and hints else hints)
    if name in ("tuple", "Tuple"):
        if given and not any(isinstance(each, Const) and each.value is ... for each in given):
            # `tuple[int]` is too often written for `tuple[int, ...]` to be taken at its word.
            return TupleHint(tuple(hints)) if len(hints) > 1 else SequenceHint(hints[0], is_tuple=True)
        return SequenceHint(hints[0] if hints else ANYTHING, is_tuple=True)
    if name in _SEQUENCES:
        element = hints[0] if len(hints) == 1 or (name == "Generator" and hints) else ANYTHING
        return SequenceHint(element, takes_arrays=name in ("Iterable", "Collection"), is_list=name.lower() == "list")
    if name in _MAPPINGS:
        return DictHint(hints[1] if len(hints) == 2 else ANYTHING)
    return ANYTHING if module.startswith("typing") or name in ("Callable", "object") else None


def own_dtype(m: Machine, cls: Class, key: Value) -> Hint | None:
    """`cls[key]` for a project's subclass of `jaxtyping.AbstractDtype`, or of one of jaxtyping's dtypes."""
    bases = [
        base.removeprefix("jaxtyping.") for base in classes.ancestry(m, cls).external if base.startswith("jaxtyping.")
    ]
    if not any(base == "AbstractDtype" or base in dtypes.JAXTYPING for base in bases) or not isinstance(key, Tuple):
        return None
    listed = classes.find_member(m, cls, "dtypes")
    names = {
        key_of(element_of(item))
        for item in (listed.items if isinstance(listed, Tuple | List) else filter(None, [listed]))
    }
    known = dtypes.dtype(*map(str, names)) if names and names <= dtypes.ANY.names else None
    known = known or (dtypes.JAXTYPING.get(bases[0]) if listed is None else None)
    hint = _jaxtyping(m, known or dtypes.ANY, exact(key.items) or ())
    for part in () if known else shaped_parts(hint):
        part.unread_dtype = cls.name
    return hint


class ShapeOnly(Native):
    """A dtype from a module in the setting `annotation-wrappers`, which needs no array type before its dim string."""

    def __init__(self, dtype: DType, library: str) -> None:
        self.bare = ArrayHint(dtype, (library,))

    def item(self, call: Call, key: Value) -> Value:
        given = exact(key.items) if isinstance(key, Tuple) else (self.bare, key)
        with call._machine.ledger.silence():  # its grammar may go beyond jaxtyping's, and what does says nothing
            return _jaxtyping(call._machine, self.bare.dtype, given or ())


class WrapperChecker(Native):
    """The `typechecked` of such a module, which leaves a function as it is."""

    def call(self, call: Call, arguments: Arguments) -> Value:
        return arguments.values[0] if arguments.positional else self


def wrapped(library: str, name: str) -> Value | None:
    """A name of a module in the setting `annotation-wrappers`."""
    dtype = dtypes.ANY if name == "Array" else dtypes.JAXTYPING.get(name)
    return ShapeOnly(dtype, library) if dtype else WrapperChecker() if name == "typechecked" else None


def _check_form(m: Machine, dtype: str, key: Value, node: Located) -> None:
    given = exact(key.items) if isinstance(key, Tuple) else (key,)
    if given is None or isinstance(last := m.narrow(given[-1]) if given else NONE, Unknown | Either):
        return
    if len(given) != 2 or not isinstance(key_of(last), str):
        message = f"`{dtype}` takes an array type and one dim string, and jaxtyping raises on anything else"
        _complain(
            m,
            Const("", m.place(node)),
            message,
            0,
            0,
            f'write it as `{dtype}[Tensor, "batch d"]`, with `"..."` for any shape',
        )


def _jaxtyping(m: Machine, dtype: DType, given: tuple[Value, ...]) -> Hint:
    if not given:
        return ArrayHint(dtype, ("other",))
    text = m.narrow(given[-1])
    inner = to_hint(m, given[0]) if len(given) > 1 else ANYTHING
    if len(given) > 2 or not isinstance(text, Const) or not isinstance(text.value, str):
        return _with_dims(m, inner, dtype, None, Const(""))
    try:
        tokens = parse_dims(text.value)
    except GrammarError as error:
        _complain(m, text, str(error), error.start, error.end)
        return _with_dims(m, inner, dtype, None, Const(""))
    for token in tokens:
        if token.kind == "symbolic" and parse_expression(re.sub(r"\{[^{}]*\}", "1", token.text)) is None:
            message = f"`{token.text}` is not a formula; one cannot contain spaces"
            _complain(m, text, message, token.start, token.end)
            return _with_dims(m, inner, dtype, None, Const(""))
        if token.kind == "symbolic" and re.search(r"\^(?![^{]*\})", token.text):
            _complain(
                m,
                text,
                "`^` in a formula is exclusive or",
                token.start,
                token.end,
                "write a power as `**`",
                certain=False,
            )
        if token.kind == "fixed" and int(token.text) < 0:
            _complain(m, text, "no axis has a negative size", token.start, token.end, "write `_` for any size")
            return _with_dims(m, inner, dtype, None, Const(""))
    if text.value.strip() == "0":
        message = '`"0"` is one axis of length zero, not a scalar'
        _complain(m, text, message, tokens[0].start, tokens[0].end, 'a scalar is written `""`', certain=False)
        return _with_dims(m, inner, dtype, (), Const(""))
    return _with_dims(m, inner, dtype, tokens, text)


def _with_dims(m: Machine, inner: Hint, dtype: DType, tokens: tuple[Token, ...] | None, text: Const) -> Hint:
    members = inner.members if isinstance(inner, UnionHint) else (inner,)
    arrays = [member for member in members if isinstance(member, ArrayHint)]
    if len(members) > 1 and any(array.tokens is not None for array in arrays):
        return union([_with_dims(m, array, dtype, tokens, text) for array in arrays])
    if len(arrays) == 1 and arrays[0].tokens is not None:
        return _nested(m, arrays[0], dtype, tokens, text)
    libraries = [library for array in arrays for library in array.libraries]
    if not arrays or any(not isinstance(member, ArrayHint | PlainHint) for member in members):
        libraries = ["other"]
    numbers = any(isinstance(member, PlainHint) for member in members) or any(a.takes_numbers for a in arrays)
    cls = inner.cls if isinstance(inner, ArrayHint | ClassHint) else None
    return ArrayHint(dtype, tuple(dict.fromkeys(libraries)), tokens, text.value, text.place, cls, numbers)


def _nested(m: Machine, inner: ArrayHint, dtype: DType, tokens: tuple[Token, ...] | None, text: Const) -> Hint:
    if tokens is None or inner.tokens is None:
        return ArrayHint(dtype, inner.libraries)
    if dtype.outside(inner.dtype):
        _complain(m, text, f"no dtype is both {dtype} and {inner.dtype}", 0, len(text.value))
    elif any(token.variadic for token in tokens) and any(token.variadic for token in inner.tokens):
        _complain(m, text, "the inner annotation has a `*name` or `...` already", 0, len(text.value))
    else:
        joined = f"{text.value} {inner.text}"
        return replace(inner, dtype=dtype & inner.dtype, tokens=tokens + inner.tokens, text=joined, place=None)
    return ArrayHint(dtypes.ANY, inner.libraries)


def _complain(
    m: Machine, text: Const, message: str, start: int, end: int, help: str | None = None, *, certain: bool = True
) -> None:
    """At the string, which a wrapper may have carried far from where it was written."""
    root = m.frames[0]
    if text.place is None or m.ledger.silenced or text.place.source is not root.namespace.source:
        return
    span = text.place.span_within(text.value, start, end)
    m.ledger.events.append(Fault(span=span, rule=FaultKind.ANNOTATION, certain=certain, message=message, help=help))


def report_unreadable(m: Machine, hints: list[Hint], parameters: set[str]) -> None:
    """What jaxtyping cannot evaluate in a function's annotations, once it is called."""
    tokens = [token for hint in hints for part in shaped_parts(hint) for token in part.tokens or ()]
    # A name in several formulas still relates them, so it is taken as the author's notation.
    repeated = Counter(
        name for token in tokens if token.kind == "symbolic" for name in set(re.findall(r"\w+", token.text))
    )
    bound = {token.text for token in tokens if token.kind == "name" and not token.variadic}
    bound |= {name for name in repeated if repeated[name] > 1}
    for hint in hints:
        in_tree = {part for tree in _trees(hint) if tree.structure for part in shaped_parts(tree)}
        for part in shaped_parts(hint):
            for token in part.tokens or ():
                if problem := _unreadable(token, bound, parameters, part in in_tree):
                    _complain(
                        m, Const(part.text, part.place), problem[0], token.start, token.end, problem[1], certain=False
                    )


def _trees(hint: Hint) -> Iterator[TreeHint]:
    if isinstance(hint, TreeHint):
        yield hint
    for inner in getattr(hint, "members", ()) or filter(None, [getattr(hint, "element", None)]):
        yield from _trees(inner)


def _unreadable(token: Token, bound: set[str], parameters: set[str], in_tree: bool) -> tuple[str, str | None] | None:
    if token.per_leaf and not in_tree:
        return "`?` works only inside a `PyTree` that has a structure name, and raises here", "drop the `?`"
    formula = parse_expression(token.text) if token.kind == "symbolic" else None
    nodes = list(ast.walk(formula)) if formula else []
    braced = {inner for node in nodes if isinstance(node, ast.Set) for inner in ast.walk(node)}
    for node in nodes:
        if (
            isinstance(node, ast.Name)
            and node.id not in (parameters if node in braced else bound)
            and not hasattr(builtins, node.id)
        ):
            nearest = nearest_name(node.id, parameters if node in braced else bound)
            guess = f"did you mean `{nearest}`?" if nearest else None
            if node in braced:
                return f"`{node.id}` is in braces but is no parameter, so jaxtyping cannot evaluate this", guess
            braces = f"write `{{{node.id}}}` for the parameter" if node.id in parameters else guess
            return f"no annotation binds the axis `{node.id}`, so jaxtyping cannot evaluate `{token.text}`", braces
    return None


def _quoted(m: Machine, text: Const) -> Hint:
    node = parse_expression(text.value.strip()) if text.place and text.value not in m.state(_BeingUnquoted) else None
    if node is None or text.place is None:
        return ANYTHING
    for part in ast.walk(node):  # it has no place of its own in the file
        ast.copy_location(part, text.place.node)
    recorder, m.recorder = m.recorder, None
    m.state(_BeingUnquoted).add(text.value)
    try:
        with m.running(Frame(m.frame.namespace, parent=m.frame)) as frame:
            frame.variables.update(_unimported_packages(m, node))
            return to_hint(m, expressions.evaluate(m, node))
    finally:
        m.state(_BeingUnquoted).remove(text.value)
        m.recorder = recorder


def _unimported_packages(m: Machine, node: ast.expr) -> Iterator[tuple[str, Value]]:
    """A forward reference may be a full dotted name whose package is not imported, which beartype resolves."""
    for part in ast.walk(node):
        if isinstance(part, ast.Attribute) and isinstance(part.value, ast.Name):
            name = part.value.id
            if frame_holding(m.frame, name) is None and resolution.lookup(m, m.frame.namespace, name) is None:
                if isinstance(package := resolution.import_module(m, name), Module):
                    yield name, package


def _literal_kind(value: Value) -> str:
    return type(value.value).__name__ if isinstance(value, Const) else "int" if isinstance(value, Int) else "str"
