"""From the samples of one function to what its annotations may say."""

from __future__ import annotations

import ast
import re
from dataclasses import dataclass, field
from functools import reduce
from operator import or_
from typing import NamedTuple

from shapelsp.annotate import claims
from shapelsp.annotate.axes import Context, dim_strings
from shapelsp.annotate.claims import Claim
from shapelsp.annotate.doubts import Doubts
from shapelsp.annotate.samples import OTHER, PLAIN, RANK, RETURN, UNKNOWN, Origin, Path, Sample, SeenArray, differ
from shapelsp.annotate.surveying import Survey
from shapelsp.infer.values import Function
from shapelsp.shapes import dtypes
from shapelsp.shapes.shape import Axis, Run, fixed_rank, runs_of, spell
from shapelsp.syntax import signatures
from shapelsp.syntax.entries import FunctionNode
from shapelsp.syntax.spans import Label, Span

# What these decorators do depends on the annotations, or they cannot take jaxtyping's.
_READS_ANNOTATIONS = re.compile(r"script|jit\.(export|unused|ignore)|_op\b|register|dispatch|overload|validate|numba")
_MAX_RANKS = 3
_NARROW = ("Bool", "Float", "Int", "UInt", "Complex", "Key")
_FAMILIES = (*_NARROW, "Integer", "Inexact", "Real", "Num", "Shaped")


class ArrayDraft(NamedTuple):
    library: str
    dtype: str
    dims: str


KEY = ArrayDraft("jax", "Key", "")  # a random key, of the old sort or the new


@dataclass
class Draft:
    node: FunctionNode
    arrays: dict[Path, ArrayDraft] = field(default_factory=dict)
    kinds: dict[Path, list[str]] = field(default_factory=dict)  # what else may stand at each place
    reached: set[str] = field(default_factory=set)  # the parameters, and `RETURN`, that some call has an array in
    stale: list[Label] = field(default_factory=list)

    def arrays_at(self, path: Path) -> list[ArrayDraft]:
        return [array for each, array in self.arrays.items() if each == path or each[:-1] == (*path, RANK)]


class Drafter:
    def __init__(self, survey: Survey, comments: bool) -> None:
        self._survey, self._comments = survey, comments
        self._doubts = Doubts(survey)
        self._inherited: dict[Axis, str] = {}

    def draft(self, function: Function, is_loose: bool) -> Draft:
        """Callers go first, since their callees take names from them."""
        node = function.node
        assert isinstance(node, FunctionNode)
        samples, draft = self._survey.watcher.samples[node], Draft(node)
        spread = [each.arg for each in (node.args.vararg, node.args.kwarg) if each]
        slots = [*(each.arg for each in signatures.parameters(node) if each.arg not in spread), RETURN]
        calls = [each for each in samples if each.origin is Origin.CALL]
        draft.reached = {str(path[0]) for each in calls for path in each.parts if each.arrays(path)} - set(spread)
        stated = self._stated(function, draft)
        if any(_READS_ANNOTATIONS.search(ast.unparse(each)) for each in node.decorator_list):
            return draft
        sure = draft.reached - self._doubted(function, draft, claims.unpacked(node).keys() | stated.keys())
        if RETURN not in stated:
            _split_by_rank(samples)
        found: dict[Path, list[SeenArray]] = {}
        for slot in filter(sure.__contains__, slots):
            found |= _gather(draft, slot, samples, signatures.default_nodes(node).get(slot))
        for path in [path for path in found if _is_key([one for each in calls for one in each.arrays(path)])]:
            draft.arrays[path] = KEY
            del found[path]
        holder = function.owner.node if function.owner else node
        context = Context(
            _written_names(node),
            {(slot,): claim.words for slot, claim in stated.items() if (slot,) in found},
            {each.value for each in ast.walk(holder) if isinstance(each, ast.Constant) and type(each.value) is int},
            function.owner is not None and (function.name.startswith("forward") or function.name == "__call__"),
            is_loose,
            self._inherited,
        )
        for path, dims in dim_strings(samples, list(found), context).items():
            is_lenient = path[0] != RETURN or all(each.dtype != "Shaped" for each in draft.arrays.values())
            draft.arrays[path] = ArrayDraft(found[path][0].library, _dtype(path, samples, is_lenient), dims)
        return draft

    def _stated(self, function: Function, draft: Draft) -> dict[str, Claim]:
        """The claims of its comments that hold. The others go into the draft as stale."""
        source, node = function.namespace.source, draft.node
        stated = claims.commented(source, node) if self._comments else {}
        samples, fault = self._survey.watcher.samples[node], self._survey.broken.get(node)
        for slot, claim, why in _contradicted(stated, samples, fault):
            subject = "the result" if slot == RETURN else f"`{slot}`"
            place = Span(source.path, claim.line, 1, claim.line, 1)
            draft.stale.append(Label(place, f"{subject} is said to be {claim}, but {why}"))
            del stated[slot]
        return stated

    def _doubted(self, function: Function, draft: Draft, pinned: set[str]) -> set[str]:
        node, samples = draft.node, self._survey.watcher.samples[draft.node]
        given = draft.reached - {RETURN}
        doubted = {name for name in given - pinned if self._doubts.of(function, name, samples)}
        is_deferred = function.namespace.source.is_generator(node) or isinstance(node, ast.AsyncFunctionDef)
        is_open = not given and not all(each.knows(RETURN) for each in samples if each.origin is Origin.CALL)
        return doubted | {RETURN} if doubted or is_deferred or is_open or not _knows_result(samples) else doubted


def _split_by_rank(samples: list[Sample]) -> None:
    """A result that has two or three ranks for arguments of one is written as a union."""
    ranks: dict[Path, set[int]] = {}
    for sample in samples:
        for path in sample.parts:
            for array in sample.arrays(path):
                any_rank = range(_MAX_RANKS + 1)
                ranks.setdefault(path, set()).update(any_rank if runs_of(array.shape) else [len(array.shape)])
    if any(len(each) > 1 for path, each in ranks.items() if path[0] != RETURN):
        return
    for path in (path for path, each in ranks.items() if 1 < len(each) <= _MAX_RANKS):
        for sample in samples:
            for array in sample.arrays(path):
                sample.parts[path].remove(array)
                sample.parts.setdefault((*path, RANK, len(array.shape)), []).append(array)


def _knows_result(samples: list[Sample]) -> bool:
    """For each sort of call that has known arrays, if any has."""
    calls = [each for each in samples if each.origin is Origin.CALL]
    informative = [each for each in calls if any(each.arrays(path) for path in each.parts if path[0] != RETURN)]
    return {each.outline for each in informative or calls} <= {each.outline for each in samples if each.knows(RETURN)}


def _gather(draft: Draft, slot: str, samples: list[Sample], default: ast.expr | None) -> dict[Path, list[SeenArray]]:
    """The arrays in one parameter or the result; none if they are not of one library."""
    arrays: dict[Path, list[SeenArray]] = {}
    for sample in samples:
        for path, leaves in sample.parts.items():
            for leaf in leaves if path[0] == slot else ():
                kinds = draft.kinds.setdefault(path, [])
                if isinstance(leaf, SeenArray):
                    arrays.setdefault(path, []).append(leaf)
                elif leaf not in (*kinds, UNKNOWN):
                    kinds.append(leaf)
    if default is not None:
        value = getattr(getattr(default, "operand", default), "value", ...)
        kind = "None" if value is None else type(value).__name__
        draft.kinds[slot,] = list(dict.fromkeys([*draft.kinds.get((slot,), ()), kind if kind in PLAIN else OTHER]))
    libraries = ({each.library for each in seen} for seen in arrays.values())
    if any(len(each) > 1 or "other" in each for each in libraries):
        return {}
    numpy = (each.shape for seen in arrays.values() for each in seen if each.library == "numpy")
    return arrays if all(map(fixed_rank, numpy)) else {}  # with no axes, NumPy may give a number


def _is_key(arrays: list[SeenArray]) -> bool:
    keys = ((dtypes.KEY, ()), (dtypes.UINT32, (2,)))
    return bool(arrays) and all(each.library == "jax" and (each.dtype, each.resolved) in keys for each in arrays)


def _dtype(path: Path, samples: list[Sample], is_lenient: bool) -> str:
    """A whole family, since the width is that of one run. If lenient, a call with an unknown dtype does not count."""
    seen = [reduce(or_, (each.dtype for each in arrays)) for sample in samples if (arrays := sample.arrays(path))]
    known = [each for each in seen if _family(each) in _NARROW]
    return _family(reduce(or_, (is_lenient and known) or seen))


def _family(dtype: dtypes.DType) -> str:
    return next(name for name in _FAMILIES if dtype.within(dtypes.JAXTYPING[name]))


def _written_names(node: FunctionNode) -> set[str]:
    """In its own dim strings."""
    found: set[str] = set()
    for each in ast.walk(node):
        for annotation in filter(None, [getattr(each, "annotation", None), getattr(each, "returns", None)]):
            strings = (part.value for part in ast.walk(annotation) if isinstance(part, ast.Constant))
            found.update(word for text in strings if isinstance(text, str) for word in re.findall(r"\w+", text))
    return found


def _contradicted(stated: dict[str, Claim], samples: list[Sample], fault: str | None) -> list[tuple[str, Claim, str]]:
    """A name keeps the meaning that the first parameter gives it."""
    if fault:
        return [(slot, claim, f"that fails: {fault}") for slot, claim in stated.items() if slot != RETURN]
    stale: dict[str, str] = {}
    for sample in (each for each in samples if each.origin is Origin.CALL):
        meanings: dict[str, Axis] = {}
        for slot, claim in sorted(stated.items(), key=lambda each: each[0] == RETURN):
            for array in sample.arrays((slot,)) if slot not in stale else ():
                if not _fits(claim, array, meanings):
                    stale[slot] = f"it is [{spell(array.shape)}]"
    return [(slot, stated[slot], why) for slot, why in stale.items()]


def _fits(claim: Claim, array: SeenArray, meanings: dict[str, Axis]) -> bool:
    pairs, own = claims.pairs(claim.words, len(array.shape)), dict(meanings)
    for word, at in pairs or ():
        size = array.resolved[at]
        if isinstance(size, Run):
            return False
        if word.isdecimal() and isinstance(size, int) and size != int(word):
            return False
        if word.isidentifier() and word != "_" and differ(own.setdefault(word, size), size):
            return False
    if pairs is not None:
        meanings.update(own)
    return pairs is not None
