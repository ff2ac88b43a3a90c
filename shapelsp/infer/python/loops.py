"""Loops and comprehensions. A short loop is unrolled; any other runs until what it changes has been forgotten."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from shapelsp.infer.operations import containers, escapes
from shapelsp.infer.python import expressions, iteration, statements
from shapelsp.infer.state import branching, budgets, provisos
from shapelsp.infer.state.joins import alike, is_traced, one_of, widen_slot
from shapelsp.infer.state.machine import Machine
from shapelsp.infer.values import (
    NONE,
    Array,
    Const,
    Dict,
    Entries,
    Int,
    Item,
    Items,
    List,
    Many,
    Tuple,
    Unknown,
    Value,
    element_of,
    exact,
    leaves,
)
from shapelsp.infer.values.frames import Frame, frame_holding
from shapelsp.shapes import certainty
from shapelsp.shapes.causes import Cause, Why
from shapelsp.shapes.shape import is_ranked
from shapelsp.shapes.sizes import Kind, Size, Symbol, fresh, loop_pass, symbols_of
from shapelsp.shapes.trail import MISSING, Changes
from shapelsp.syntax.bindings import changes, target_names
from shapelsp.syntax.entries import flattened

_MAX_ITEMS = 24  # of a list that is unrolled


def run(m: Machine, node: ast.For | ast.AsyncFor | ast.While) -> bool:
    with _nest(m):
        return _while(m, node) if isinstance(node, ast.While) else _for(m, node)


@contextmanager
def _nest(m: Machine) -> Iterator[None]:
    outer = m.meter.loop_started
    m.meter.loop_started = m.meter.steps if outer is None else outer
    try:
        yield
    finally:
        m.meter.loop_started = outer


def _for(m: Machine, node: ast.For | ast.AsyncFor) -> bool:
    before, limit = m.script.epochs, m.meter.steps + m.pooled + budgets.BATCH_STEPS
    items = _manageable(m, iteration.items_of(m, expressions.evaluate(m, node.iter), node.iter))
    if items and isinstance(first := items[0], Many) and not first.optional:
        # A loop is taken to run at least once: an accumulator that starts as 0 or None is meant to be replaced.
        items = (containers.refreshed(m, first.element), Many(first.element, first.count - 1), *items[1:])
    breaks = branching.open_exits(m)

    def body(element: Value) -> bool:
        continues = branching.open_exits(m)
        m.frame.loops.append((breaks, continues))
        try:
            statements.assign(m, node.target, element)
            return branching.gather(m, continues, NONE if statements.block(m, node.body) else None) is not None
        finally:
            m.frame.loops.pop()

    def departures() -> int:
        return len(breaks.taken) + len(m.frame.exits.taken if m.frame.exits else ())

    epochs, left = m.script.epochs, departures()
    start, alive, doubt = m.trail.mark(), True, _doubt(m, items)
    for at, item in enumerate(items):
        if at and m.script.epochs > epochs and _is_counter(item):  # a second epoch shows nothing that the first did not
            _skip_epochs(m, node, start)
            break
        if at and _is_spent(m, m.allowance.unrolling) and not isinstance(item, Many):
            rest = one_of(m, [element_of(each) for each in items[at:]])
            _again(m, lambda: body(containers.refreshed(m, rest)), start, fresh())  # noqa: B023
            break
        if at and isinstance(item, Many) and epochs > before and m.meter.steps + m.pooled > limit:
            _forget_writes(m, start, Why.BUDGET("only the first and the last batch are followed"))
        elif isinstance(item, Many):
            _again(m, lambda: body(containers.refreshed(m, item.element)), start, item.count)  # noqa: B023
        else:
            start = m.trail.mark()
            # After passes that are not counted and that may leave the loop, this one may never come.
            with m.ledger.silence(at > 0 and isinstance(items[at - 1], Many) and departures() > left):
                alive = body(item)
            if not alive:
                break
            if not at and doubt is not None:
                _assume_first_pass(m, node.iter, start, doubt)
    if not alive and not breaks.taken and any(isinstance(item, Many) for item in items):
        m.trail.rewind(breaks.mark)  # the first pass always leaves, so what follows is for when there is none
        alive = True
    alive = alive and statements.block(m, node.orelse)
    return branching.gather(m, breaks, NONE if alive else None) is not None


def _skip_epochs(m: Machine, node: ast.For | ast.AsyncFor, previous_pass: int) -> None:
    """A later one may take a branch that the first did not, such as one that keeps a record now and then."""
    cause = Why.LOOP("only the first epoch is followed")
    _forget_writes(m, previous_pass, cause)
    for change in changes(node.body):
        if holder := frame_holding(m.frame, change.name) or frame_holding(m.script.top, change.name):
            escapes.forget_change(m, holder.variables[change.name], change, cause)
    for part in (part for statement in node.body for part in ast.walk(statement)):
        if isinstance(part, ast.Name) and isinstance(part.ctx, ast.Store) and part.id in m.frame.variables:
            m.trail.set(m.frame.variables, part.id, Unknown(cause))


def _is_counter(item: Item) -> bool:
    return isinstance(element_of(item), Int)


def _doubt(m: Machine, items: Items) -> Size | None:
    """The number of passes, if it may be 0. Ask before the first, which may make an array of that many items."""
    count = containers.length(m, List(items)) if m.ledger.is_proving else 1
    return None if isinstance(count, int) or certainty.is_natural(count - 1, m.facts) else count


def _assume_first_pass(m: Machine, source: ast.expr, mark: int, count: Size) -> None:
    """After a pass that may not happen, if what follows could tell."""
    before = m.trail.previous(mark)
    for slot, (table, new) in m.trail.changes(mark).items():
        old = before[slot][1]
        if table is m.facts.filled:
            m.trail.set(table, slot[1], old)
        ties = table is m.facts.ties and slot[1].kind is not Kind.FREE
        shaped = isinstance(old, Value) and isinstance(new, Value) and not alike(m, old, new)
        if (
            ties
            or (shaped and isinstance(old, Const) and not isinstance(old.value, float))
            or (shaped and any(isinstance(each, Array | Int | Tuple) for each in leaves(new)))
            or (isinstance(old, tuple) and old)
        ):
            text = f"the loop over `{ast.unparse(source)}` runs at least once"
            provisos.assume(m, text, *[slot[1]] * ties, natural=count - 1)


def _while(m: Machine, node: ast.While) -> bool:
    breaks = branching.open_exits(m)
    endless = isinstance(node.test, ast.Constant) and bool(node.test.value)

    def body() -> bool:
        condition = expressions.test(m, node.test)
        if m.decisions.decide(condition) is False:
            return False
        continues = branching.open_exits(m)
        m.frame.loops.append((breaks, continues))
        try:
            return branching.gather(m, continues, NONE if statements.block(m, node.body) else None) is not None
        finally:
            m.frame.loops.pop()

    # While the test is decided, as in `while x.ndim < 4`, the loop is followed pass by pass.
    for _ in range(0 if endless else iteration.MAX_UNROLLED):
        outcome = m.decisions.decide(expressions.test(m, node.test))
        if outcome is False:
            return branching.gather(m, breaks, NONE if statements.block(m, node.orelse) else None) is not None
        if outcome is None or breaks.taken or _is_spent(m):
            break
        if not body():
            return branching.gather(m, breaks, None) is not None
    mark = m.trail.mark()
    if _is_spent(m) or len(m.frame.loops) > 3 or m.meter.is_doubt_spent:
        if not body():
            m.trail.rewind(mark)
        _again(m, body, mark, fresh())
    else:
        _repeat(m, body, mark, fresh())
    alive = not endless and statements.block(m, node.orelse)
    return branching.gather(m, breaks, NONE if alive else None) is not None


def comprehension(m: Machine, node: ast.ListComp | ast.GeneratorExp | ast.SetComp | ast.DictComp) -> Value:
    frame = Frame(m.frame.namespace, None, m.frame, m.frame.local, m.frame.site, values=m.frame.values)
    frame.statements = m.frame.statements
    source = expressions.evaluate(m, node.generators[0].iter)
    with _nest(m), m.running(frame):
        items = _produce(m, node, 0, source)
    own = {name for generator in node.generators for name in target_names(generator.target)}
    for name in [name for name in frame.variables if name not in own]:  # `:=` binds in the scope around it
        statements.bind(m, name, m.unknown(Why.LOOP("the value changes in a loop"), node), node)
    if isinstance(node, ast.SetComp):
        return containers.set_of(m, containers.bounded(m, tuple(items)))
    if isinstance(node, ast.GeneratorExp) and m.ledger.is_proving and any(changes([ast.Expr(node.elt)])):
        provisos.assume(m, "a generator expression is run at once, and to its end")
    if not isinstance(node, ast.DictComp):
        return List(containers.bounded(m, tuple(items)))
    result = Dict()
    for item in items:
        pair = exact(iteration.items_of(m, element_of(item), node)) or ()
        key, value = pair if len(pair) == 2 else (m.unknown(Why.CONTAINER("a key is not known"), node),) * 2
        containers.store_entry(
            m, result, m.unknown(Why.CONTAINER("a key is not known"), node) if isinstance(item, Many) else key, value
        )
    return result


def _produce(
    m: Machine, node: ast.ListComp | ast.GeneratorExp | ast.SetComp | ast.DictComp, level: int, source: Value
) -> list[Item]:
    generator = node.generators[level]
    produced: list[Item] = []
    items = _manageable(m, iteration.items_of(m, source, generator.iter))
    start, doubt = m.trail.mark(), _doubt(m, items)
    for item in items:
        found: list[Item] = []
        sure = True

        def rest(tests: list[ast.expr], found: list[Item] = found) -> Value:
            nonlocal sure
            if tests:
                condition = expressions.test(m, tests[0])
                sure = sure and m.decisions.decide(condition) is not None
                branching.fork(m, condition, lambda: rest(tests[1:]), lambda: NONE)
            elif level + 1 < len(node.generators):
                found += _produce(m, node, level + 1, expressions.evaluate(m, node.generators[level + 1].iter))
            elif isinstance(node, ast.DictComp):
                found.append(List((expressions.evaluate(m, node.key), expressions.evaluate(m, node.value))))
            else:
                found.append(expressions.evaluate(m, node.elt))
            return NONE

        with loop_pass(varying=isinstance(item, Many)):
            statements.assign(
                m, generator.target, containers.refreshed(m, item.element) if isinstance(item, Many) else item
            )
            rest(generator.ifs)
        if sure and not isinstance(item, Many):
            produced += found
        elif found:
            count = containers.length(m, List(found)) * item.count if sure and isinstance(item, Many) else fresh()
            produced.append(Many(one_of(m, [element_of(each) for each in found]), count))
    if doubt is not None:
        _assume_first_pass(m, generator.iter, start, doubt)
    match produced:  # the first item of a `range` is listed whether or not there is one
        case [Int() | Array() as first, Many(later, count)] if alike(m, first, later) and not isinstance(count, int):
            return [Many(first, count + 1)]
    return produced


def _manageable(m: Machine, items: Items) -> Items:
    if len(items) > 1 and _is_spent(m):
        return (Many(Unknown(Why.BUDGET("the step budget ran out")), containers.length(m, List(items))),)
    if len(items) <= (containers.MAX_ITEMS if m.meter.in_model else _MAX_ITEMS):
        return items
    rest = List(items[1:])
    return items[0], Many(one_of(m, [element_of(item) for item in rest.items]), containers.length(m, rest))


def _again(m: Machine, body: Callable[[], bool], previous_pass: int, count: Size) -> None:
    """The later passes of a loop. Where they could show nothing new, or cost too much, what one wrote is forgotten."""
    idle = m.allowance is budgets.WITHOUT_ARRAYS and not m.ledger.sightings and not m.frame.namespace.module.uses_jax
    if not idle and not _is_spent(m) and not m.meter.is_doubt_spent:
        with m.meter.doubting():
            _repeat(m, body, previous_pass, count)
    else:
        _note_skipped(m, m.frame.statements[-1])
        _forget_writes(m, previous_pass, Why.BUDGET("the step budget ran out in a loop"))


def _forget_writes(m: Machine, mark: int, cause: Cause) -> None:
    for (at, key), (table, value) in m.trail.changes(mark).items():
        if at in m.decisions.tables or table is m.marks or value is MISSING:
            continue
        unknown = Unknown(cause, traced=is_traced(value))
        contents = Entries({}, unknown) if isinstance(value, Entries) else (Many(unknown),)
        m.trail.set(table, key, unknown if isinstance(value, Value) else contents)


def _note_skipped(m: Machine, loop: ast.stmt) -> None:
    """What was seen inside a loop holds only for the passes that were followed."""
    whole = m.source.span(loop)
    if m.recorder and isinstance(loop, ast.For | ast.AsyncFor | ast.While):
        m.recorder.doubt(m, whole, sure=m.source.span(loop.test if isinstance(loop, ast.While) else loop.iter))
    if m.ledger.is_proving and (
        any(each.path == whole.path and whole.contains(each.line, each.column) for each in m.ledger.checked_calls)
        or any(isinstance(each, ast.Return) for each in flattened([loop]))
    ):
        m.lose(Why.BUDGET("the later passes of a loop are not followed"), m.place(loop))


def _is_spent(m: Machine, allowed: int | None = None) -> bool:
    """Counted from the outermost loop, since the work of nested loops multiplies."""
    return m.meter.loop_started is not None and m.meter.steps - m.meter.loop_started > (
        m.allowance.looping if allowed is None else allowed
    )


def _repeat(m: Machine, body: Callable[[], bool], previous_pass: int, count: Size) -> None:
    """Leaves the state that holds after `count` more passes, which may be none.

    The pass before has shown which slots the body changes. Each is widened to a value that covers its old and its new
    content, so that a size which grew becomes one that varies. The body is run from there and undone. If it changed
    nothing beyond what is covered, the state is a fixed point and stands for every pass; otherwise it is widened again.
    Widening only forgets, so few rounds are needed, and whatever still moves after the last becomes unknown. A list
    that grew by as many items on each pass keeps a length in terms of `count`.
    """
    trail = m.trail
    widened = _widened(m, trail.previous(previous_pass), trail.changes(previous_pass))
    start = trail.mark()
    after: Changes = {}
    before: Changes = {}
    learnt = {}
    for _ in range(m.allowance.passes):
        trail.apply(widened)
        mark = trail.mark()
        with loop_pass():
            alive = body()
        before, after = (trail.previous(mark), trail.changes(mark)) if alive else ({}, {})
        unstable = _widened(m, before, after)
        learnt = m.decisions.portable(after)
        settled = {slot: value for slot, (_, value) in after.items()}
        trail.rewind(start)
        if not unstable:
            break
        widened |= unstable
    else:
        settled |= {
            slot: Unknown(Why.LOOP("the value changes in a loop"), traced=is_traced(v))
            for slot, (_, v) in unstable.items()
            if isinstance(v, Value)
        }
    # The states are compared while what the last pass learnt about sizes holds.
    mark = trail.mark()
    m.decisions.replay({slot: value for slot, value in learnt.items() if slot[0] in m.decisions.size_tables})
    final = []
    for slot, (table, _) in after.items():
        if slot[0] in m.decisions.tables or table is m.marks or settled[slot] is MISSING:
            continue
        old, new = table.get(slot[1], MISSING), settled[slot]
        if old is not MISSING:
            new = (
                _appended(m, old, before[slot][1], new, count)
                or _grown(m, old, before[slot][1], new, count)
                or widen_slot(m, old, new)
            )
        final.append((table, slot[1], new))
    trail.rewind(mark)
    for table, key, value in final:
        trail.set(table, key, value)


def _widened(m: Machine, before: Changes, after: Changes) -> Changes:
    """For each slot that a pass changed in a way that matters, a value that covers both its states."""
    result: Changes = {}
    for slot, (table, new) in after.items():
        old = before[slot][1]
        if old is MISSING or new is MISSING or slot[0] in m.decisions.tables or table is m.marks:
            continue
        if old is NONE or (isinstance(old, Unknown) and isinstance(new, Unknown)):
            continue
        if (wide := widen_slot(m, old, new)) is not old:
            result[slot] = table, wide
    return result


def _appended(m: Machine, old: object, before: object, after: object, count: Size) -> Items | None:
    """A list to which every pass adds the same number of items keeps a known length."""
    if isinstance(old, Entries) or not (
        isinstance(old, tuple) and isinstance(before, tuple) and isinstance(after, tuple)
    ):
        return None
    extra = len(after) - len(before)
    at_end = after[: len(before)] == before
    if extra <= 0 or not (at_end or after[extra:] == before):
        return None
    added = after[-extra:] if at_end else after[:extra]
    element = one_of(m, [element_of(item) for item in added])
    more = Many(element, containers.length(m, List(added)) * count)
    return (*old, more) if at_end else (more, *old)


def _grown(m: Machine, old: object, before: object, after: object, count: Size) -> Array | None:
    """An array to whose axes every pass adds the same keeps known sizes."""
    if not (isinstance(old, Array) and isinstance(before, Array) and isinstance(after, Array)):
        return None
    first, start, end = (m.facts.settle_shape(each.shape) for each in (old, before, after))
    if not (is_ranked(first) and is_ranked(start) and is_ranked(end)) or len({*map(len, (first, start, end))}) > 1:
        return None
    steps = [m.facts.resolve(b - a) for a, b in zip(start, end)]
    is_steady = all(symbol.kind in (Kind.DECLARED, Kind.GIVEN) for step in steps for symbol in symbols_of(step))
    # Only an axis that stood for any size shows what every pass adds.
    is_general = all(step == 0 or (isinstance(a, Symbol) and a.kind is Kind.VARYING) for a, step in zip(start, steps))
    if not is_steady or not is_general or not any(steps) or old.kind != after.kind:
        return None
    return after.like(tuple(size + step * count for size, step in zip(first, steps)))
