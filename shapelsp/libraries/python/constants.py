"""Pure functions of constants, which Python itself works out: those of numbers, and the methods of strings."""

from __future__ import annotations

import math
import re
import string
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

from shapelsp.infer.operations.coercion import NotUnderstood, to_value
from shapelsp.infer.operations.context import Call
from shapelsp.infer.operations.registry import define, op
from shapelsp.infer.values import Const, Number, Slice, Tuple, Value, element_of, key_of
from shapelsp.shapes.causes import Why
from shapelsp.shapes.sizes import Symbol

_MAX_NUMBER = 1e18
_MAX_TEXT = 999
_MAX_COUNT = 999  # of a width or of factors, so that no call takes long
_PLAIN_FORMAT = re.compile(r"([^%{]|%(0\d)?[ds]|\{\w*(:0\dd)?\}){0,200}")
_NO_TEXT = Why.NOT_CONSTANT("a string is not a constant")

define("math.{pi,e,tau,inf,nan}", Number())
define(
    "scipy.constants.{pi,c,speed_of_light,h,Planck,hbar,G,g,e,elementary_charge,k,Boltzmann,N_A,Avogadro,R,m_e,"
    "electron_mass,m_p,proton_mass,epsilon_0,mu_0}",
    Number(),
)
for _name in ("ascii_letters", "ascii_lowercase", "ascii_uppercase", "digits"):
    define(f"string.{_name}", Const(getattr(string, _name)))


def folded(function: Callable[..., object], values: Sequence[Value], most: float = _MAX_NUMBER) -> Value | None:
    """What a function gives, if it is passed constants that are not huge and does not raise."""
    given: list[Any] = [key_of(value) for value in values]
    if ... in given or any(isinstance(each, int | float) and not abs(each) <= most for each in given):
        return None
    with suppress(ArithmeticError, TypeError, ValueError):
        result = function(*given)
        if len(result) < _MAX_TEXT if isinstance(result, str | list) else not _is_huge(result):
            return to_value(result)
    return None


def _is_huge(number: object) -> bool:
    return isinstance(number, int | float) and not abs(number) <= _MAX_NUMBER


@op(
    "math.{sqrt,exp,log,log2,log10,log1p,expm1,sin,cos,tan,asin,acos,atan,atan2,sinh,cosh,tanh,pow,hypot,fabs}",
    "math.{radians,degrees,erf,gamma,lgamma,fsum,copysign,fmod}",
)
def real_function(call: Call, *values: Value) -> Value:
    return folded(getattr(math, call.short_name), values) or Number()


@op("math.{gcd,lcm,comb,perm,factorial,isqrt}")
def integer_function(call: Call, *values: Value) -> Value | Symbol:
    most = _MAX_COUNT if call.short_name in ("comb", "perm", "factorial") else _MAX_NUMBER
    return folded(getattr(math, call.short_name), values, most) or drawn_integer(call)


@op("random.{random,uniform,gauss}", "time.{time,perf_counter,monotonic}")
def drawn_number(call: Call, *values: object) -> Value:
    return Number()


@op("random.{randint,randrange}")
def drawn_integer(call: Call, *values: object) -> Symbol:
    return Symbol(cause=Why.LIBRARY(f"a size comes from `{call.name}`"), origin=call.place)


@op("builtins.int.bit_length")
def bit_length(call: Call, self: Value) -> Value | Symbol:
    return folded(int.bit_length, [self]) or drawn_integer(call)


@op("builtins.ord")
def code_point(call: Call, c: Value) -> Value | Symbol:
    return folded(ord, [c]) or Symbol(minimum=0)


@op("builtins.chr")
def character(call: Call, i: Value) -> Value:
    return folded(chr, [i]) or call.unknown(_NO_TEXT)


@op(
    "builtins.str.{lower,upper,title,capitalize,casefold,strip,lstrip,rstrip,zfill,ljust,rjust}",
    "builtins.str.{replace,split,rsplit,partition,rpartition,removeprefix,removesuffix}",
    "builtins.str.{isdigit,isdecimal,isnumeric,isalpha,isalnum,islower,isupper}",
)
def string_method(call: Call, self: str, *arguments: Value) -> Value:
    result = folded(getattr(self, call.short_name), arguments, _MAX_COUNT) if len(self) < _MAX_TEXT else None
    if result is None:
        raise NotUnderstood(_NO_TEXT)
    return result


@op("builtins.str.{startswith,endswith}")
def has_affix(call: Call, self: str, affix: str | list[Value]) -> bool:
    options = [affix] if isinstance(affix, str) else [key_of(each) for each in affix]
    if not all(isinstance(each, str) for each in options):
        raise NotUnderstood(_NO_TEXT)
    return bool(getattr(self, call.short_name)(tuple(options)))


@op("builtins.str.{format,__mod__}")
def formatted(call: Call, self: str, *parts: Value, **named: Value) -> Value:
    """Only plain fields are filled, since a width or an attribute in one could cost or read anything."""
    given = call.items(parts[0]) if call.short_name == "__mod__" and isinstance(parts[0], Tuple) else parts
    values, by_name = tuple(key_of(element_of(each)) for each in given), {k: key_of(v) for k, v in named.items()}
    if _PLAIN_FORMAT.fullmatch(self) and all(type(each) in (int, str) for each in (*values, *by_name.values())):
        with suppress(LookupError, TypeError, ValueError):
            text = self % values if call.short_name == "__mod__" else self.format(*values, **by_name)
            if len(text) < _MAX_TEXT:
                return Const(text)
    raise NotUnderstood(_NO_TEXT)


@op("builtins.str.__getitem__")
def substring(call: Call, self: str, key: Value) -> Value:
    parts = [
        key_of(call.narrow(each)) for each in ((key.start, key.stop, key.step) if isinstance(key, Slice) else [key])
    ]
    if all(each is None or type(each) is int for each in parts):
        with suppress(IndexError, TypeError, ValueError):
            return Const(self[slice(*parts) if isinstance(key, Slice) else parts[0]])  # type: ignore[index, arg-type]
    raise NotUnderstood(_NO_TEXT)


@op("builtins.str.join")
def joined(call: Call, self: str, parts: list[Value]) -> Value:
    texts = [key_of(part) for part in parts]
    if not all(isinstance(text, str) and len(text) < _MAX_TEXT for text in texts):
        raise NotUnderstood(_NO_TEXT)
    return Const(self.join(map(str, texts)))
