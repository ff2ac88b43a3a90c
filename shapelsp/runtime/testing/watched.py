"""Checks the calls of instrumented functions against their annotations, and hands their values to the audit."""

import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from types import FrameType
from typing import Any, NamedTuple

from jaxtyping import AnnotationError, TypeCheckError, config, jaxtyped

from shapelsp.runtime.hint_matching import HintMatcher, array_hints, resolve
from shapelsp.runtime.testing.audit import Audit, AuditedCall, Bindings, Claim
from shapelsp.runtime.verification import VerifyingSession

_CONSTRUCTORS = ("__init__", "__post_init__", "__new__")
_PYTREE_METHODS = ("tree_unflatten", "tree_flatten", "tree_flatten_with_keys")


@dataclass(eq=False)
class Watched:
    """An instrumented function."""

    name: str
    label: str | None  # set if it is to be checked
    annotations: dict[str, str]
    scope: AuditedCall | None = None  # set if it is audited
    returns: bool = True  # False if the result is not checked: it is proven, or a generator's
    hints: dict[str, Any] = field(default_factory=dict)
    trees: dict[str, Any] = field(default_factory=dict)  # `PyTree` annotations, which only the audit looks at
    unreadable: set[str] = field(default_factory=set)
    resolved: bool = False

    def resolve(self, namespace: dict[str, Any]) -> None:
        for name, text in self.annotations.items():
            try:
                hint = resolve(text, namespace)
            except Exception:  # imported only for type checkers, or local to a class
                self.unreadable.add(name)
                continue
            if any(array_hints(hint)):
                self.hints[name] = hint
            elif any(array_hints(getattr(hint, "leaftype", None))):
                self.trees[name] = hint
        self.resolved = True


class _Call(NamedTuple):
    watched: Watched
    arguments: dict[str, Any]
    checking: bool
    bindings: Bindings | None  # None if the arguments are not what the analyzer assumed


class CallWatcher:
    def __init__(self, audit: Audit) -> None:
        self.audit = audit
        self.checked: set[str] = set()
        self.failed: set[str] = set()
        self._calls: dict[int, _Call] = {}  # by the id of the frame

    def forget_calls(self) -> None:
        """Those that ended in an exception would keep their arguments alive."""
        self._calls.clear()

    def enter(self, watched: Watched, arguments: dict[str, Any], frame: FrameType) -> None:
        __tracebackhide__ = True
        if not watched.resolved:
            watched.resolve(frame.f_globals)
        if _rebuilding_pytree(frame):
            self._calls[id(frame)] = _Call(watched, {}, False, None)
            return
        checking = bool(watched.label) and not config.jaxtyping_disable and not VerifyingSession.verifying
        problem, matched = _match(watched, arguments, {}) if checking or watched.scope else (None, False)
        scope = watched.scope if watched.scope and not problem and _trees_fit(watched, arguments) else None
        bindings = (
            self.audit.enter(scope, arguments) if scope and not scope.is_overridden(watched.name, arguments) else None
        )
        self._calls[id(frame)] = _Call(watched, arguments, checking, bindings)
        if checking:
            self._judge(watched, problem, matched and not watched.returns)

    def leave(self, watched: Watched, value: Any, frame: FrameType) -> None:
        __tracebackhide__ = True
        call = self._calls.pop(id(frame), None)
        if call and call.watched is watched and call.checking and watched.returns:
            problem, matched = _match(watched, call.arguments, {"return": value})
            self._judge(watched, problem, matched and "return" not in watched.unreadable)

    def seen(self, subject: tuple[Claim, Watched | None], value: Any, frame: FrameType) -> None:
        claim, watched = subject
        bindings: Bindings | None = Bindings(None)  # for a module's body, or a closure that outlives its call
        for outer in _frames(frame) if watched else ():
            if (call := self._calls.get(id(outer))) and call.watched is watched and _runs(outer, watched):
                bindings = call.bindings
                break
        if bindings is not None:
            self.audit.compare(claim, value, bindings)

    def _judge(self, watched: Watched, problem: str | None, complete: bool) -> None:
        __tracebackhide__ = True
        assert watched.label
        if problem:
            self.failed.add(watched.label)
            raise TypeCheckError(f"in `{watched.name}`, {problem}")
        if complete:
            self.checked.add(watched.label)


def _runs(frame: FrameType, watched: Watched) -> bool:
    """A call that raised leaves its entry behind, and another frame may come to have its id."""
    return frame.f_code.co_qualname == watched.name


def _match(watched: Watched, arguments: dict[str, Any], result: dict[str, Any]) -> tuple[str | None, bool]:
    """The first problem, and whether any array was checked."""
    matcher = HintMatcher(arguments)
    with jaxtyped("context"):
        for name, value in arguments.items():
            if value is not None:  # `mask: Bool[...] = None` is common
                problem = matcher.mismatch(f"the argument `{name}`", watched.hints.get(name), value)
                if problem and not result:  # on the way out, it may have been reshaped in place
                    return problem, True
        if result and (problem := matcher.mismatch("the result", watched.hints.get("return"), result["return"])):
            return problem, True
    return None, bool(matcher.matched)


def _trees_fit(watched: Watched, arguments: dict[str, Any]) -> bool:
    with jaxtyped("context"):
        try:
            return all(isinstance(arguments[name], hint) for name, hint in watched.trees.items() if name in arguments)
        except AnnotationError:
            return False


def _frames(frame: FrameType | None) -> Iterator[FrameType]:
    while frame is not None:
        yield frame
        frame = frame.f_back


def _rebuilding_pytree(frame: FrameType) -> bool:
    """JAX rebuilds a pytree with whatever leaves it likes, and calls its constructor from C++ without a trace."""
    if "jax" not in sys.modules:
        return False
    for outer in _frames(frame):
        code = outer.f_code
        if code.co_name in _PYTREE_METHODS:
            return True
        if code.co_name in _CONSTRUCTORS and code.co_argcount:
            owner = outer.f_locals.get(code.co_varnames[0])
            if _is_rebuilt_by_constructor(owner if isinstance(owner, type) else type(owner)):
                return True
    return False


def _is_rebuilt_by_constructor(cls: type) -> bool:
    if any(base.__module__.startswith(("equinox.", "flax.nnx.")) for base in cls.__mro__):
        return False
    is_tree_node = getattr(sys.modules["jax"].tree_util, "is_tree_node", None)
    return is_tree_node is None or bool(is_tree_node(cls))  # an older JAX cannot be asked
