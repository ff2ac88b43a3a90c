"""The names of the array classes and of dtypes."""

from __future__ import annotations

from shapelsp.infer.operations.context import Call
from shapelsp.infer.operations.registry import alias, define
from shapelsp.infer.values import NONE, Arguments, Array, DTypeValue, Native, Number, Value
from shapelsp.shapes import dtypes
from shapelsp.shapes.dtypes import DType

alias("{jaxtyping.Array,jax.numpy.ndarray,chex.Array}", "jax.Array")
alias("jaxtyping.ArrayLike", "jax.typing.ArrayLike")
define("{numpy,jax.numpy,torch}.{pi,e,inf,nan}", Number())
define("{numpy,jax.numpy,torch}.newaxis", NONE)

_TORCH = {"float": "float32", "double": "float64", "half": "float16", "long": "int64", "int": "int32", "short": "int16"}
_TORCH |= {"cfloat": "complex64", "cdouble": "complex128"}
for _name in (dtypes.NUM | dtypes.BOOL).names:
    define(f"torch.{_name}", DTypeValue(dtypes.dtype(_name)))
for _name, _full in _TORCH.items():
    define(f"torch.{_name}", DTypeValue(dtypes.dtype(_full)))


class ScalarType(DTypeValue, Native):
    """`np.float32` and `jnp.float32` are dtypes, and also make arrays."""

    def __init__(self, library: str, dtype: DType) -> None:
        super().__init__(dtype)
        self.library = library

    def call(self, call: Call, arguments: Arguments) -> Value:
        def convert(inner: Call, x: Array) -> Array:
            return x.like(dtype=self.dtype, library=self.library)

        return call.apply(f"{self.library}.{self.dtype}", convert, arguments)


_NUMPY = {"bool_": "bool", "single": "float32", "double": "float64", "int_": "int64", "intp": "int64"}
for _name, _full in ({name: name for name in (dtypes.NUM | dtypes.BOOL).names} | _NUMPY).items():
    # Without `jax_enable_x64`, JAX gives 32 bits where 64 are asked for.
    _narrow = _full.replace("64", "32") if _full != "complex64" else _full
    define(f"numpy.{_name}", ScalarType("numpy", dtypes.dtype(_full)))
    define(f"jax.numpy.{_name}", ScalarType("jax", dtypes.dtype(_full, _narrow.replace("128", "64"))))


def may_hold_objects(array: Array) -> bool:
    """Whether an item may be a string, a record or another array, and so have a length and items of its own."""
    return array.library == "numpy" and "other" in array.dtype.names
