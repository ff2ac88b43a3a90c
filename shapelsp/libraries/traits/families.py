"""Operations that treat traits alike, by their last names. A layer has the name of its class."""

from __future__ import annotations

from collections.abc import Iterable

from shapelsp.infer.operations.registry import expand
from shapelsp.infer.operations.view import View
from shapelsp.infer.values import Arguments, Array, Int, List, Tuple, Unknown, Value, element_of, exact, leaves
from shapelsp.infer.values.traits import NO_TRAITS


def names(*texts: str) -> frozenset[str]:
    return frozenset(expand(*(word for text in texts for word in text.split())))


CASTS = names("to type type_as astype float double half bfloat16 int long short bool byte char cpu cuda xpu")
UNARY = names(
    "abs neg negative invert sign exp exp2 expm1 log log2 log10 log1p sqrt rsqrt square reciprocal floor ceil round",
    "sin cos tan tanh sinh cosh erf sigmoid logit isnan isinf isfinite logical_not nan_to_num clone {zeros,ones}_like",
    "relu relu6 gelu silu elu selu celu mish softplus leaky_relu hardswish hardsigmoid hardtanh logsigmoid",
    "ReLU ReLU6 GELU SiLU ELU SELU CELU Mish Softplus LeakyReLU Hardswish Hardsigmoid Hardtanh Tanh Sigmoid",
)
DROPOUTS = names("dropout Dropout")
BINARY = names(
    "add sub subtract mul multiply truediv div divide true_divide floordiv floor_divide mod remainder fmod pow",
    "and or xor eq ne lt le gt ge maximum minimum atan2 clamp clip {logical,bitwise}_{and,or,xor}",
)
IN_PLACE_OPERATORS = names("i{add,sub,mul,truediv,floordiv,mod,pow,and,or,xor}")
ELEMENTWISE = CASTS | UNARY | DROPOUTS | BINARY | IN_PLACE_OPERATORS | names("where masked_fill contiguous detach copy")
PERMUTES = names("T t H mT mH adjoint transpose swapaxes swapdims permute movedim moveaxis matrix_transpose")
RESHAPES = names("view view_as reshape reshape_as flatten unflatten ravel squeeze unsqueeze expand_dims")
PRODUCTS = names("matmul imatmul mm bmm mv dot vdot addmm addmv addbmm baddbmm linear bilinear tensordot")
CONVOLUTIONS = names("conv{,_transpose}{1,2,3}d")
FACTORIES = names(
    "zeros ones empty full rand randn randint randperm arange linspace logspace eye scalar_tensor {tril,triu}_indices",
    "{hann,hamming,blackman,bartlett}_window",
)
LOSSES = names(
    "cross_entropy binary_cross_entropy{,_with_logits} {nll,mse,l1,smooth_l1,huber}_loss kl_div",
    "{CrossEntropy,BCE,BCEWithLogits,NLL,MSE,L1,SmoothL1,Huber,KLDiv}Loss",
)
# Layers that multiply their input by weights.
WEIGHTED = names(
    "{,Lazy}Linear Bilinear {,Lazy}Conv{,Transpose}{1,2,3}d {RNN,GRU,LSTM}{,Cell} MultiheadAttention",
    "Transformer{Encoder,Decoder}Layer",
)
NORMS = names("{Layer,Group}Norm {Batch,Instance}Norm{1,2,3}d")


def verb(view: View) -> str:
    """The last name of the operation, whether or not it works in place."""
    return view.short_name.removesuffix("_")


def is_in_place(view: View) -> bool:
    name = view.short_name
    return name in IN_PLACE_OPERATORS or (name.endswith("_") and not view.name.startswith("operator."))


def operands_of(view: View, values: Iterable[Value]) -> list[Array | Unknown]:
    """The arrays among these values and in their sequences, and what may be arrays."""
    found: list[Array | Unknown] = []
    for value in values:
        if isinstance(value, Array):
            found.append(value)
        elif isinstance(value := view.narrowed(value), Tuple | List):
            parts = (view.narrowed(element_of(item)) for item in value.items)
            found += [part for part in parts if isinstance(part, Array | Unknown)]
        elif isinstance(value, Array | Unknown):
            found.append(value)
        else:
            found += [leaf.with_traits(NO_TRAITS) for leaf in leaves(value) if isinstance(leaf, Array)]
    return found


def argument(view: View, arguments: Arguments, at: int, *keywords: str) -> Value | None:
    """By its position, counting the receiver, or by one of its keywords."""
    given = [*arguments.positional[at : at + 1], *filter(None, map(arguments.named.get, keywords))]
    return view.narrowed(element_of(given[0])) if given else None


def receiver(view: View, arguments: Arguments) -> Array | None:
    if arguments.positional and isinstance(given := arguments.positional[0], Array):
        return given
    first = argument(view, arguments, 0, "input", "x", "a")
    return first if isinstance(first, Array) else None


def constants(view: View, *values: Value | None) -> tuple[int, ...] | None:
    """The ints that these are or hold, if all are known."""
    found = []
    for value in values:
        for each in (exact(value.items) or [None]) if isinstance(value, Tuple | List) else [value]:
            if not isinstance(each, Int) or not isinstance(size := view.resolve(each.size), int):
                return None
            found.append(size)
    return tuple(found)
