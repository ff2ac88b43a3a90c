"""How the files here say that JAX raises. They go on with what is still known, so that the rest is checked."""

from __future__ import annotations

from collections.abc import Iterable
from enum import Enum
from typing import NamedTuple

from shapelsp.infer.operations.context import Call
from shapelsp.infer.operations.registry import Hook
from shapelsp.syntax.spans import Label, Span


class When(Enum):
    ALWAYS = "wherever the code is called from"
    TYPED = "unless JAX is told to leave mesh axes of size 1 out of types"
    ON_CPU = "on the CPU devices that the program asks for"
    EAGER = "unless it is traced, which is unusual for such code"
    NEVER_TRACED = "unless it is traced, as such code usually is"
    NO_MESH = "unless a caller has set a mesh"


class Refusal(NamedTuple):
    message: str
    help: str | None
    related: tuple[Label, ...]
    when: When
    at: Span | None


on_refusal: Hook[[Refusal]] = Hook()


def refuse(
    call: Call,
    message: str,
    help: str | None = None,
    related: Iterable[Label] = (),
    *,
    when: When = When.ALWAYS,
    at: Span | None = None,
) -> None:
    on_refusal.fire(call, Refusal(message, help, tuple(related), when, at))


def counted(count: int, noun: str) -> str:
    plural = {"axis": "axes", "entry": "entries"}.get(noun, f"{noun}s")
    return f"{count} {noun if count == 1 else plural}"


def listed(names: Iterable[object]) -> str:
    return ", ".join(f"`{name}`" for name in names) or "none"
