"""Takes a sample of each call of the functions that are to be annotated."""

from __future__ import annotations

import ast
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Hashable

from shapelsp.annotate.generalising import Level, is_whole, keeps_numbers, levels_for, trial_values
from shapelsp.annotate.samples import NONE, RETURN, Origin, Sample, SeenArray
from shapelsp.infer.operations.context import Call
from shapelsp.infer.operations.registry import on_return
from shapelsp.infer.trials import Bench
from shapelsp.infer.values import Arguments, Array, Const, Function, Instance, Int, Unknown, Value
from shapelsp.infer.values.hints import ANYTHING, has_shape
from shapelsp.shapes.causes import Cause, Why
from shapelsp.shapes.shape import Axis, runs_of
from shapelsp.shapes.sizes import Kind, Symbol
from shapelsp.syntax import signatures
from shapelsp.syntax.entries import FunctionNode

_MAX_OUTLINES = 6  # that are tried, for one function
_MAX_ABSENT = 3  # optional arguments that are left out one at a time


class Watcher:
    def __init__(self, paths: Collection[str]) -> None:
        self.samples: defaultdict[ast.AST, list[Sample]] = defaultdict(list)
        self.called: dict[ast.AST, Function] = {}  # outermost first
        self.visited: set[ast.AST] = set()  # every call that was made, of whatever
        self.entry = 0
        self._paths = paths
        self._tried: set[Hashable] = set()
        self._outlines: Counter[ast.AST] = Counter()
        self._built: dict[Instance, dict[Axis, str]] = {}
        self._trial: tuple[Function, Sample] | None = None

    def around(self, call: Call, callee: Value, arguments: Arguments, run: Callable[[], Value | None]) -> Value | None:
        bench = Bench(call)
        if isinstance(callee, Function) and bench.depth_in(callee) > 1 and _is_blind(arguments):
            return Unknown(Why.CALLEE(f"`{callee.name}` is recursive"), call.place)
        if not bench.is_real:
            return run()
        self.visited.add(call.node)
        if not isinstance(callee, Function) or not isinstance(callee.node, FunctionNode):
            return run()
        if callee.namespace.source.path not in self._paths:
            return run()
        values = bench.bind(callee, arguments)
        receiver = next(iter(values.values()), None)
        if callee.name == "__init__" and isinstance(receiver, Instance):
            sizes: Counter[Axis] = Counter(each.size for each in values.values() if isinstance(each, Int))
            telling = {size: name for size, name in _ints(call, values).items() if sizes[size] == 1}
            self._built[receiver] = telling | self._built.get(receiver, {})
        sample = self._sample(call, Origin.INNER if self._trial else Origin.CALL, _as_passed(bench, values))
        if self._trial:
            self.samples[callee.node].append(sample)
            return run()
        sample.outline = _outline(callee, values, sample)
        sample.names = self._built.get(receiver, {}) if isinstance(receiver, Instance) else {}
        self.called.setdefault(callee.node, callee)
        takes_arrays = any(map(sample.arrays, sample.parts))
        tried = self._try(bench, callee, values, sample) if takes_arrays else []
        errors, result = bench.errors, run()
        if result is None or _raises(result) or bench.errors > errors:
            self._tried.discard(sample.outline if tried else None)
            return result
        real = self._sample(call, Origin.CALL, _as_passed(bench, values) | {RETURN: result})  # with the ties it made
        sample.parts = real.parts
        if not takes_arrays and any(map(sample.arrays, sample.parts)):
            tried = self._try(bench, callee, values, sample)
        self.samples[callee.node] += [sample, *tried]
        return result

    def stored(self, call: Call, target: Value, name: str | None, value: Value) -> None:
        pass

    def skipped(self, call: Call, cause: Cause) -> None:
        pass

    def forget_entry(self) -> None:
        """All that the latest run has shown, which was made on false premises."""
        for samples in self.samples.values():
            self._tried -= {each.outline for each in samples if each.entry == self.entry}
            samples[:] = [each for each in samples if each.entry != self.entry]

    def returning(self, bench: Bench, function: Function) -> None:
        if self._trial and bench.is_real:
            tried, sample = self._trial
            names = sample.names if function is tried else sample.inner_names
            names.update(_ints(bench.call, bench.variables) | names)

    def _sample(self, call: Call, origin: Origin, values: dict[str, Value]) -> Sample:
        sample = Sample(origin, self.entry, call.node)
        for name, value in values.items():
            sample.add(call, (name,), value)
        return sample

    def _try(self, bench: Bench, function: Function, real: dict[str, Value], seen: Sample) -> list[Sample]:
        node = function.node
        if seen.outline in self._tried or self._outlines[node] >= _MAX_OUTLINES:
            return []
        if _is_complete(bench, function, seen):
            return []
        self._tried.add(seen.outline)
        self._outlines[node] += 1
        optional = {name for name in real if any(NONE in each.parts[name,] for each in self.samples[node])}
        defaults = signatures.default_nodes(node).items()
        optional |= {name for name, each in defaults if isinstance(each, ast.Constant) and each.value is None}
        tried: list[Sample] = []
        for level in levels_for(real):
            if sample := self._trial_of(bench, function, real, seen, level):
                tried.append(sample)
                if is_whole(sample):
                    break
        # A call that leaves out what this one passes is as much to be expected.
        given = [name for name in real if name in optional and any(seen.arrays(p) for p in seen.parts if p[0] == name)]
        for absent in [given] * bool(given) + [[name] for name in given[:_MAX_ABSENT] if len(given) > 1]:
            if sample := self._trial_of(bench, function, real, seen, Level.NOTHING, absent):
                sample.outline = None
                tried.append(sample)
        return tried

    def _trial_of(
        self,
        bench: Bench,
        function: Function,
        real: dict[str, Value],
        seen: Sample,
        level: Level,
        absent: Collection[str] = (),
    ) -> Sample | None:
        """None if it fails, or takes too long."""
        sample = Sample(Origin.TRIAL, self.entry, seen.site, seen.outline)
        sample.is_generic = level is Level.NOTHING and not keeps_numbers(function, real)
        self._trial = function, sample
        try:
            with bench.trial():
                values, sample.declared = trial_values(bench, function, real, level)
                values |= dict.fromkeys(absent, Const(None))
                faults, result = bench.faults, bench.apply(function, values)
                if bench.faults == faults and not _raises(result):
                    sample.parts = self._sample(bench.call, Origin.TRIAL, values | {RETURN: result}).parts
                    sample.aliases = _aliases(bench.call)
        finally:
            self._trial = None
        return sample if sample.parts else None


@on_return
def _returning(call: Call, function: Function, result: Value) -> None:
    if isinstance(watcher := (bench := Bench(call)).follower, Watcher):
        watcher.returning(bench, function)


def _ints(call: Call, variables: dict[str, Value]) -> dict[Axis, str]:
    """The first name of each size."""
    found: dict[Axis, str] = {}
    for name, value in variables.items():
        if isinstance(value, Int) and not name.startswith("_"):
            found.setdefault(call.facts.settle(value.size), name)
    return found


def _aliases(call: Call) -> dict[Axis, list[Symbol]]:
    """The settings that have been tied to each size."""
    found: dict[Axis, list[Symbol]] = {}
    for symbol in call.facts.ties:
        if symbol.kind is Kind.GIVEN and isinstance(size := call.facts.resolve(symbol), Symbol):
            found.setdefault(size, []).append(symbol)
    return found


def _as_passed(bench: Bench, values: dict[str, Value]) -> dict[str, Value]:
    """The interpreter lets an array stand for its `nnx.Param`, which jaxtyping does not take for one."""
    nodes = signatures.argument_nodes(bench.call.node) if "nnx" in bench.imports else []
    if not any(isinstance(each, ast.Attribute) and each.attr != "value" for each in nodes):
        return values
    return {name: Const(...) if isinstance(value, Array) else value for name, value in values.items()}


def _outline(function: Function, values: dict[str, Value], sample: Sample) -> Hashable:
    parts = [
        (path, (len(leaf.shape), len(runs_of(leaf.shape))) if isinstance(leaf, SeenArray) else leaf)
        for path, leaves in sample.parts.items()
        for leaf in leaves
    ]
    choices = [
        value.cls if isinstance(value, Instance) else value.value
        for value in values.values()
        if isinstance(value, Instance) or (isinstance(value, Const) and isinstance(value.value, bool | str))
    ]
    return function.node, *parts, *choices


def _is_blind(arguments: Arguments) -> bool:
    """A walk over a tree that is not known, as in initialising weights, would branch until the budget is spent."""
    kinds = set(map(type, arguments.values))
    return Unknown in kinds and kinds.isdisjoint((Array, Instance))


def _is_complete(bench: Bench, function: Function, seen: Sample) -> bool:
    """Whether its signature has a shape wherever this call could give it one."""
    declared = bench.signature(function)
    given = {str(path[0]) for path in seen.parts if seen.arrays(path)}
    return has_shape(declared.returns) and all(has_shape(declared.hints.get(name, ANYTHING)) for name in given)


def _raises(result: Value) -> bool:
    return isinstance(result, Unknown) and result.cause.why is Why.NO_RETURN
