"""Dtypes as sets of possibilities, so that `Float` and `float32` are the same sort of thing."""

from __future__ import annotations

from typing import NamedTuple


class DType(NamedTuple):
    names: frozenset[str]
    weak: bool = False  # a Python number, or a JAX array made from one: it yields to the other operand's width

    def within(self, other: DType) -> bool:
        """Whether this is certainly one of `other`."""
        return self.names <= other.names

    def outside(self, other: DType) -> bool:
        """Whether this is certainly none of `other`."""
        return self.names.isdisjoint(other.names)

    def __or__(self, other: DType) -> DType:
        return DType(self.names | other.names, self.weak and other.weak)

    def __and__(self, other: DType) -> DType:
        return DType(self.names & other.names, self.weak)

    def __str__(self) -> str:
        """The name of the narrowest jaxtyping dtype that holds it."""
        return min((name for name, known in JAXTYPING.items() if self.within(known)), key=_breadth)


def dtype(*names: str) -> DType:
    return DType(frozenset(names))


_FLOAT8 = ("e4m3b11fnuz", "e4m3fn", "e4m3fnuz", "e5m2", "e5m2fnuz")
BOOL = dtype("bool")
KEY = dtype("key")
INT = dtype(*(f"int{bits}" for bits in (2, 4, 8, 16, 32, 64)))
UINT = dtype(*(f"uint{bits}" for bits in (2, 4, 8, 16, 32, 64)))
FLOAT = dtype("float4_e2m1fn", *(f"float8_{kind}" for kind in _FLOAT8), "bfloat16", "float16", "float32", "float64")
COMPLEX = dtype("complex64", "complex128")
INTEGER = INT | UINT
INEXACT = FLOAT | COMPLEX
REAL = INTEGER | FLOAT
NUM = INTEGER | INEXACT
ANY = NUM | BOOL | KEY | dtype("other")  # "other": strings, objects, dates

INT32, INT64, UINT8, UINT32 = dtype("int32"), dtype("int64"), dtype("uint8"), dtype("uint32")
FLOAT32, FLOAT64 = dtype("float32"), dtype("float64")

JAXTYPING: dict[str, DType] = {
    **{name.capitalize().replace("Ui", "UI").replace("Bf", "BF").replace("_", ""): dtype(name) for name in NUM.names},
    "Bool": BOOL,
    "Key": KEY,
    "Int": INT,
    "UInt": UINT,
    "Integer": INTEGER,
    "Float": FLOAT,
    "Complex": COMPLEX,
    "Inexact": INEXACT,
    "Real": REAL,
    "Num": NUM,
    "Shaped": ANY,
}
del JAXTYPING["Float4e2m1fn"]  # jaxtyping does not export it


def _breadth(name: str) -> tuple[int, str]:
    return len(JAXTYPING[name].names), name
