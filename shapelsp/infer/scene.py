"""`Scene`, the door through which a lint rule sees a run, and the hooks at which it can look."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Concatenate, ParamSpec, Protocol

from shapelsp.infer.operations.registry import (
    OPERATIONS,
    Hook,
    Observer,
    expand,
    on_call,
    on_class,
    on_construct,
    on_delete_item,
    on_discard,
    on_enter,
    on_format,
    on_index,
    on_operation,
    on_result,
    on_return,
    on_store_attribute,
    on_store_item,
    on_store_outer,
    on_truth,
    on_with,
)
from shapelsp.infer.operations.view import View
from shapelsp.infer.outcome import CalleeFault, Crash, Fault, FixContext, Hazard
from shapelsp.infer.state.budgets import Exhausted
from shapelsp.infer.state.machine import UNSURE
from shapelsp.syntax.spans import Fix, Label, Span

__all__ = [
    "OPERATIONS",
    "Fault",
    "FixContext",
    "Hazard",
    "Scene",
    "expand",
    "on_call",
    "on_class",
    "on_construct",
    "on_delete_item",
    "on_discard",
    "on_enter",
    "on_format",
    "on_index",
    "on_operation",
    "on_result",
    "on_return",
    "on_store_attribute",
    "on_store_item",
    "on_store_outer",
    "on_truth",
    "on_with",
    "watch",
]

P = ParamSpec("P")


class Scene(View):
    """What one rule sees at one hook."""

    __slots__ = ("_rule",)

    def __init__(self, view: View, rule: str) -> None:
        self._machine, self.node, self.name, self.library = view._machine, view.node, view.name, view.library
        self._rule = rule

    @property
    def is_entry_point(self) -> bool:
        """Whether the running function is the one that is being checked."""
        root, function = self._machine.root, self.frame.function
        return root is not None and function is not None and root.node is function.node

    @property
    def is_conditional(self) -> bool:
        """Whether this lies in a callee, under a test that the caller's real values might fail."""
        return bool(callees := self._machine.callees()) and self._machine.is_conditional(callees)

    @property
    def is_made_up(self) -> bool:
        """Whether the code is run on values that no call in the program passes."""
        return bool(self._machine.ledger.silenced)

    def hazard(
        self,
        message: str,
        help: str | None,
        *,
        at: Span | None = None,
        fails: bool = True,
        related: Iterable[Label] = (),
        fixes: Callable[[FixContext], Iterable[Fix]] | None = None,
    ) -> Hazard:
        """A finding of this rule, by default at the node, for `report`. It is an error if it `fails`."""
        span = at or self.place.span
        return Hazard(
            span=span, rule=self._rule, message=message, fails=fails, help=help, related=tuple(related), fixes=fixes
        )

    def fault(self, message: str, help: str | None, inner: str) -> Fault | None:
        """A warning about shapes, which keeps the function from being proven. One in a callee is placed at the call."""
        span, callees = self.place.span, self._machine.callees()
        if not callees:
            return Fault(span=span, rule=self._rule, certain=False, message=message, help=help)
        if callees[0].site is None or callees[0].function is None:
            return None
        return CalleeFault(
            span=callees[0].site.span,
            rule=self._rule,
            certain=False,
            message=f"in `{callees[0].function.name}`, {message}",
            related=(Label(span, inner),),
            callees=tuple(frame.function for frame in reversed(callees) if frame.function),
        )

    def placed(self, hazard: Hazard) -> Hazard | None:
        """For what the values of this run cause at the node. In another file, it moves to the call that leads there.

        None if those values are made up, or might not come this way.
        """
        m = self._machine
        if m.ledger.silenced or (m.script.command is not None and any(written for _, written in m.forks)):
            return None
        if (callees := m.callees()) and m.is_conditional(callees):
            return None
        hazard = replace(hazard, fails=hazard.fails and UNSURE not in m.marks)
        home = m.frames[0].namespace.source.path
        if hazard.span.path == home:
            return hazard
        for frame in reversed(callees):
            if frame.site and frame.function and frame.site.source.path == home:
                message = f"in `{frame.function.qualified_name}`, {hazard.message}"
                related = (Label(hazard.span, "it happens here"), *hazard.related)
                return replace(hazard, span=frame.site.span, message=message, related=related, fixes=None)
        return None

    def report(self, finding: Hazard | Fault) -> None:
        if isinstance(finding, Hazard) or not self._machine.ledger.silenced:
            self._machine.ledger.events.append(finding)

    def later(self, action: Callable[[], object]) -> None:
        super().later(self.guarded(action))

    def guarded(self, action: Callable[P, object]) -> Callable[P, None]:
        """For what a rule leaves to be run by others: if it raises, only the rule's own findings are lost."""
        return lambda *args, **kwargs: self._run(action, *args, **kwargs)

    def _run(self, action: Callable[..., object], *args: object) -> None:
        try:
            action(*args)
        except Exhausted:
            raise
        except Exception as error:
            self._machine.ledger.events.append(Crash(span=self.place.span, rule=self._rule, error=error))


class _Named(Protocol):
    @property
    def name(self) -> str: ...


def watch(
    rule: _Named, hook: Hook[P], *, traced: bool | str = False, names: tuple[str, ...] = ("",)
) -> Callable[[Callable[Concatenate[Scene, P], None]], Callable[Concatenate[Scene, P], None]]:
    """Runs a function at a hook, for an operation with a prefix in `names`.

    If `traced`, only in a region: of any library, or of the one that it names.
    """

    def register(action: Callable[Concatenate[Scene, P], None]) -> Callable[Concatenate[Scene, P], None]:
        def see(view: View, *args: object) -> None:
            scene = Scene(view, rule.name)
            scene._run(action, scene, *args)

        hook.observe(Observer(see, names, traced))
        return action

    return register
