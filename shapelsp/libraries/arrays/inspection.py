"""Questions about dtypes, and about whether a value is an array."""

from __future__ import annotations

from shapelsp.infer.operations.coercion import to_array, to_dtype
from shapelsp.infer.operations.context import Call
from shapelsp.infer.operations.registry import op, prop
from shapelsp.infer.values import (
    Array,
    Const,
    DTypeValue,
    External,
    Int,
    Item,
    Many,
    Native,
    Number,
    Truth,
    Value,
    number_kind,
)
from shapelsp.infer.values.conditions import Test
from shapelsp.libraries.arrays.outputs import check_axis, stored
from shapelsp.libraries.arrays.prefixes import NUMPY, TORCH, under
from shapelsp.libraries.arrays.promotion import promote
from shapelsp.libraries.python.types import is_instance
from shapelsp.shapes import dtypes
from shapelsp.shapes.causes import Why
from shapelsp.shapes.dtypes import ANY, BOOL, COMPLEX, FLOAT, INEXACT, INT, INTEGER, NUM, UINT, DType
from shapelsp.shapes.shape import Run, fixed_rank
from shapelsp.shapes.sizes import Size, Symbol

_KINDS = {
    **{"floating": FLOAT, "integer": INTEGER, "signedinteger": INT, "unsignedinteger": UINT, "inexact": INEXACT},
    **{"complexfloating": COMPLEX, "number": NUM, "prng_key": dtypes.KEY},
    **{"bool": BOOL, "real floating": FLOAT, "complex floating": COMPLEX, "integral": INTEGER, "numeric": NUM},
    **{"signed integer": INT, "unsigned integer": UINT},
}


class Limits(Native):
    """What `finfo` and `iinfo` give."""

    def __init__(self, *, integral: bool) -> None:
        self.integral = integral

    def attribute(self, call: Call, name: str) -> Value | None:
        if name in ("bits", "precision", "nmant", "nexp", "iexp", "maxexp", "minexp", "machep", "negep") or (
            self.integral and name in ("min", "max")
        ):
            return Int(Symbol(cause=Why.ARGUMENTS("the limits of a dtype are not followed")))
        return (
            Number()
            if name in ("min", "max", "eps", "epsneg", "tiny", "smallest_normal", "smallest_subnormal", "resolution")
            else None
        )


@op("{torch,numpy,jax.numpy}.{finfo,iinfo}")
def limits(call: Call, dtype: object = None) -> Value:
    return Limits(integral=call.short_name == "iinfo")


@op(under(NUMPY, "dtype"), "jax.dtypes.canonicalize_dtype")
def named_dtype(call: Call, dtype: DType) -> DType:
    return dtype if call.short_name == "dtype" else stored(call, dtype)


@op("torch.get_default_dtype")
def default_dtype(call: Call) -> DType:
    return FLOAT


@op("{torch,numpy,jax.numpy}.{result_type,promote_types}", "jax.dtypes.result_type")
def result_type(call: Call, *operands: Value) -> DType:
    arrays = [
        to_array(call, each) if isinstance(each, Array) or number_kind(each) else call.array((1,), to_dtype(call, each))
        for each in operands
    ]
    return DType(promote(call, *arrays).names) if arrays else ANY


@op(under(NUMPY, "issubdtype isdtype"), "jax.dtypes.issubdtype")
def is_of_kind(call: Call, dtype: Value, kind: Value) -> Value | bool:
    name = (
        kind.name.rpartition(".")[2] if isinstance(kind, External) else kind.value if isinstance(kind, Const) else None
    )
    wanted = kind.dtype if isinstance(kind, DTypeValue) and len(kind.dtype.names) == 1 else _KINDS.get(name or "")
    own = dtype.dtype if isinstance(dtype, Array) else to_dtype(call, dtype)
    # NumPy does not count the narrow floats of other libraries as floating.
    doubtful = (
        call.library == "numpy"
        and own.outside(dtypes.dtype("float16", "float32", "float64"))
        and not own.outside(FLOAT)
    )
    return Truth(Test()) if wanted is None or doubtful else _holds(call, dtype, wanted, own)


@op(under(TORCH, "is_floating_point"))
def is_floating_point(call: Call, x: Value) -> Value | bool:
    return _holds(call, x, FLOAT)


@op(under(TORCH, "is_complex"), under(NUMPY, "iscomplexobj"))
def is_complex(call: Call, x: Value) -> Value | bool:
    return _holds(call, x, COMPLEX)


@op(under(NUMPY, "isrealobj"))
def is_real(call: Call, x: Value) -> Value | bool:
    return _holds(call, x, DType(ANY.names - COMPLEX.names))


@prop("torch.dtype.{is_floating_point,is_complex}")
def dtype_is(call: Call, dtype: Value) -> Value | bool:
    return _holds(call, dtype, COMPLEX if call.short_name == "is_complex" else FLOAT)


@op("torch.is_tensor")
def is_tensor(call: Call, obj: Value) -> Value:
    return is_instance(call, obj, External("torch.Tensor"))


@op(under(NUMPY, "isscalar"))
def is_scalar(call: Call, element: Value) -> Value | bool:
    if isinstance(element, Array) and fixed_rank(element.shape):
        return False
    return True if number_kind(element) else Truth(Test(("isscalar", element)))


@prop(under("torch.Tensor", "requires_grad is_leaf is_sparse"))
@op(under("torch.Tensor", "is_contiguous is_inference is_pinned is_shared"))
def flag(call: Call, x: object, **options: object) -> Value:
    return Truth(Test())


@prop("{torch.Tensor,numpy.ndarray,jax.Array}.{itemsize,nbytes}")
@op(under("torch.Tensor", "element_size data_ptr storage_offset get_device"))
def layout_number(call: Call, x: object) -> Size:
    return Symbol(cause=Why.ARGUMENTS("the layout of an array in memory is not followed"))


@op("torch.Tensor.stride")
def stride(call: Call, x: Array, dim: Value | None = None) -> Size | tuple[Item, ...]:
    if dim is not None:
        check_axis(call, x.shape, dim)
        return layout_number(call, x)
    return tuple(
        Many(Int(layout_number(call, x)), axis.length) if isinstance(axis, Run) else Int(layout_number(call, x))
        for axis in x.shape
    )


def _holds(call: Call, value: Value, kind: DType, otherwise: DType = ANY) -> Value | bool:
    dtype = value.dtype if isinstance(value, Array | DTypeValue) else otherwise
    return True if dtype.within(kind) else False if dtype.outside(kind) else call.has_dtype(value, kind)
