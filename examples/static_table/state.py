from flax import struct
from jaxtyping import Array, Float
from typechecking import typecheck


@typecheck
@struct.dataclass
class TrainState:
    weights: Float[Array, "d"]
