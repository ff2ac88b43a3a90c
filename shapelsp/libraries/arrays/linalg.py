"""Linear algebra that torch, JAX and NumPy share. Each function takes a batch of matrices in its last two axes."""

from __future__ import annotations

from typing import NamedTuple

from shapelsp.infer.operations.coercion import Ints, NotUnderstood
from shapelsp.infer.operations.context import Call, FaultKind
from shapelsp.infer.operations.registry import op
from shapelsp.infer.values import FALSE, Array, Const, Int, Tuple, Value, is_none
from shapelsp.libraries.arrays.diagonals import smaller
from shapelsp.libraries.arrays.outputs import reduced, require_inexact, without_axes
from shapelsp.libraries.arrays.permuting import moveaxis
from shapelsp.libraries.arrays.positions import check_axes, common_dtype, give_up, shaped
from shapelsp.libraries.arrays.promotion import default_int, to_complex, to_inexact, to_real
from shapelsp.shapes import dtypes
from shapelsp.shapes.causes import Why
from shapelsp.shapes.compare import Answer, compare
from shapelsp.shapes.dtypes import DType
from shapelsp.shapes.shape import Run, Shape, element_count, fixed_rank, is_ranked
from shapelsp.shapes.sizes import Size, fresh

LINALG = "{torch,numpy,jax.numpy}.linalg"
_NUMPY = "{numpy,jax.numpy}.linalg"


class Matrices(NamedTuple):
    batch: Shape
    rows: Size
    columns: Size
    dtype: DType  # that the computation is done in

    def array(self, call: Call, *sizes: Size, dtype: DType | None = None) -> Array:
        return call.array((*self.batch, *sizes), dtype or self.dtype)

    def real(self, call: Call, *sizes: Size) -> Array:
        return self.array(call, *sizes, dtype=to_real(self.dtype))

    def whole(self, call: Call) -> Array:
        return self.array(call, self.rows, self.columns)

    def shorter(self, call: Call) -> Size:
        return smaller(call, self.rows, self.columns)


def inexact(call: Call, x: Array) -> DType:
    return DType((require_inexact(call, x) if call.library == "torch" else to_inexact(call, x.dtype)).names)


def matrices(call: Call, x: Array, what: str = "its input") -> Matrices:
    try:
        batch, (rows, columns) = call.trailing(x.shape, 2, what)
    except NotUnderstood as gap:
        last = x.shape[-1]
        batch, rows, columns = give_up(call, gap), fresh(gap.cause), fresh(gap.cause) if isinstance(last, Run) else last
    return Matrices(batch, rows, columns, inexact(call, x))


def squares(call: Call, x: Array, what: str = "its input") -> Matrices:
    given = matrices(call, x, what)
    if isinstance(given.rows, int) and isinstance(given.columns, int) and given.rows != given.columns:
        call.fail(f"`{call.short_name}` needs {what} to be square, but it is `[{call.spell(x.shape)}]`")
    side = call.equal(given.rows, given.columns)
    return given._replace(rows=side, columns=side)


def named(**parts: Value) -> Tuple:
    return Tuple(tuple(parts.values()), tuple(parts))


@op(f"{LINALG}.{{inv,cholesky}}", "torch.linalg.matrix_exp")
@op("{torch,torch.Tensor}.{inverse,cholesky,cholesky_inverse,matrix_exp}")
def same_square(call: Call, x: Array, upper: object = None, *, symmetrize_input: object = None) -> Array:
    return squares(call, x).whole(call)


@op(f"{LINALG}.matrix_power", "{torch,torch.Tensor}.matrix_power")
def matrix_power(call: Call, x: Array, n: Value) -> Array:
    result = squares(call, x.like(dtype=dtypes.FLOAT)).whole(call)
    power = call.resolve(n.size) if isinstance(n, Int) else None
    if isinstance(power, int):
        return result.like(dtype=inexact(call, x) if power < 0 else shaped(call, x).dtype)
    return result.like(dtype=x.dtype | to_inexact(call, x.dtype))


@op(f"{LINALG}.det", "{torch,torch.Tensor}.{det,logdet}")
def det(call: Call, x: Array) -> Array:
    return squares(call, x).array(call)


@op(f"{LINALG}.slogdet", "{torch,torch.Tensor}.slogdet")
def slogdet(call: Call, x: Array, *, method: object = None) -> Value:
    a = squares(call, x)
    return named(sign=a.array(call), logabsdet=a.real(call))


@op(f"{LINALG}.pinv", "{torch,torch.Tensor}.pinverse")
def pinv(call: Call, x: Array, rcond: Value | None = None, hermitian: Value = FALSE, **tolerances: Value) -> Array:
    a = _with_tolerances(call, x, hermitian, rcond, *tolerances.values())
    return a.array(call, a.columns, a.rows)


def _with_tolerances(call: Call, x: Array, hermitian: Value, *tolerances: Value | None) -> Matrices:
    """A tolerance may be an array, which broadcasts against the batch."""
    a = squares(call, x) if call.truth(hermitian) is True else matrices(call, x)
    return a._replace(batch=call.broadcast(a.batch, *(each.shape for each in tolerances if isinstance(each, Array))))


@op(f"{LINALG}.cond")
def cond(call: Call, x: Array, p: object = None) -> Array:
    return matrices(call, x).real(call)


@op(f"{LINALG}.matrix_rank")
def matrix_rank(call: Call, x: Array, tol: Value | None = None, hermitian: Value = FALSE, **tolerances: Value) -> Array:
    if call.library != "torch" and is_ranked(x.shape) and len(x.shape) < 2:
        return call.array((), default_int(call))
    if call.library != "torch" and fixed_rank(x.shape) < 2:
        raise call.inside(x.shape)
    return _with_tolerances(call, x, hermitian, tol, *tolerances.values()).array(call, dtype=default_int(call))


def _eigen_dtype(call: Call, a: Matrices) -> DType:
    """NumPy gives real eigenvalues where it can."""
    return to_complex(call, a.dtype) | a.dtype if call.library == "numpy" else to_complex(call, a.dtype)


@op(f"{LINALG}.eig")
def eig(call: Call, x: Array) -> Value:
    a = squares(call, x)
    a = a._replace(dtype=_eigen_dtype(call, a))
    return named(eigenvalues=a.array(call, a.rows), eigenvectors=a.whole(call))


@op(f"{LINALG}.eigvals")
def eigvals(call: Call, x: Array) -> Array:
    a = squares(call, x)
    return a.array(call, a.rows, dtype=_eigen_dtype(call, a))


@op(f"{LINALG}.eigh")
def eigh(call: Call, x: Array, *more: object, **options: object) -> Value:
    a = squares(call, x)
    return named(eigenvalues=a.real(call, a.rows), eigenvectors=a.whole(call))


@op(f"{LINALG}.eigvalsh")
def eigvalsh(call: Call, x: Array, *more: object, **options: object) -> Array:
    a = squares(call, x)
    return a.real(call, a.rows)


@op(f"{LINALG}.svd")
def svd(
    call: Call,
    x: Array,
    full_matrices: bool = True,
    compute_uv: bool = True,
    hermitian: object = False,
    subset_by_index: Ints | None = None,
    *,
    driver: object = None,
) -> Value:
    a = matrices(call, x)
    k = subset_by_index[-1] - subset_by_index[0] if subset_by_index else a.shorter(call)
    if not compute_uv:
        return a.real(call, k)
    left, right = (a.rows, a.columns) if full_matrices else (k, k)
    return named(U=a.array(call, a.rows, left), S=a.real(call, k), Vh=a.array(call, right, a.columns))


@op(f"{LINALG}.svdvals")
def svdvals(call: Call, x: Array, *, driver: object = None) -> Array:
    a = matrices(call, x)
    return a.real(call, a.shorter(call))


@op(f"{LINALG}.qr")
def qr(call: Call, x: Array, mode: str = "reduced") -> Value:
    a = matrices(call, x)
    k = a.rows if mode == "complete" else a.shorter(call)
    r = a.array(call, k, a.columns)
    if mode == "r":
        return named(Q=call.array((0,), a.dtype), R=r) if call.library == "torch" else r
    if mode == "raw":
        return named(Q=a.array(call, a.columns, a.rows), R=a.array(call, k))
    if mode not in ("reduced", "complete", "full"):
        raise NotUnderstood
    return named(Q=a.array(call, a.rows, k), R=r)


def solution(call: Call, a: Matrices, b: Array, *, vector: bool = False, left: bool = True) -> Array:
    """The X for which A X = B, or else X A = B."""
    dtype = to_inexact(call, common_dtype(call, a.whole(call), b)) if call.library != "torch" else a.dtype
    if vector:
        batch, (length,) = call.trailing(b.shape, 1, "the right-hand side")
        call.equal(length, a.rows)
        return call.array((*call.broadcast(a.batch, batch), a.columns), dtype)
    side = matrices(call, b, "the right-hand side")
    call.equal(side.rows if left else side.columns, a.rows)
    sizes = (a.columns, side.columns) if left else (side.rows, a.columns)
    return call.array((*call.broadcast(a.batch, side.batch), *sizes), dtype)


def holds_vectors(call: Call, a: Matrices, b: Array) -> bool:
    """Whether a right-hand side is read as vectors. torch does so also where it has one for each matrix."""
    shape, expected = call.facts.settle_shape(b.shape), (*a.batch, a.rows)
    if (is_ranked(shape) and len(shape) == 1) or (call.library == "torch" and shape == expected):
        return True
    if not is_ranked(shape) and fixed_rank(shape) < 2:
        raise call.inside(shape)
    if call.library != "torch" or (is_ranked(expected) and fixed_rank(shape) > len(expected)):
        return False
    if is_ranked(shape) and is_ranked(expected) and len(shape) != len(expected):
        return False
    answers = set()
    for own, other in zip(reversed(shape), reversed(expected)):
        if isinstance(own, Run) or isinstance(other, Run):
            if own is not other:
                if shape[:-2] == a.batch and is_ranked(shape[-2:]):
                    return False
                answers.add(Answer.UNKNOWN)
                break
        else:
            answers.add(compare(own, other, call.facts))
    if Answer.UNKNOWN in answers and answers.isdisjoint((Answer.NEVER, Answer.LUCK)):
        raise NotUnderstood(Why.ARGUMENTS("a right-hand side may be vectors or matrices"))
    return answers == {Answer.EQUAL}


@op(f"{LINALG}.solve")
def solve(call: Call, x: Array, b: Array, *, left: bool = True) -> Array:
    system = squares(call, x, "the matrix")
    return solution(call, system, b, vector=holds_vectors(call, system, b), left=left)


@op(f"{_NUMPY}.lstsq")
def lstsq(call: Call, a: Array, b: Array, rcond: object = None, *, numpy_resid: bool = False) -> Value:
    system = matrices(call, a.like(call.ranked(a.shape, 2, what="the matrix")))
    sides = call.ranked(b.shape, 1, 2, what="the right-hand side")
    x = solution(call, system, b.like(sides), vector=len(sides) == 1)
    real = to_real(x.dtype)
    # NumPy gives residuals only where the matrix has full rank.
    residuals = fresh() if call.library == "numpy" or numpy_resid else element_count(sides[1:])
    return Tuple(
        (x, call.array((residuals,), real), call.array((), dtypes.INT), call.array((system.shorter(call),), real))
    )


@op(f"{LINALG}.tensorinv")
def tensorinv(call: Call, x: Array, ind: int = 2) -> Array:
    shape = call.ranked(x.shape)
    if ind <= 0:
        call.fail(f"`tensorinv` needs `ind` to be at least 1, not {ind}", kind=FaultKind.AXIS)
    call.equal(element_count(shape[:ind]), element_count(shape[ind:]))
    return call.array((*shape[ind:], *shape[:ind]), inexact(call, x))


@op(f"{LINALG}.tensorsolve")
def tensorsolve(call: Call, a: Array, b: Array, axes: Ints | None = None, *, dims: Ints | None = None) -> Array:
    moved = axes or dims or ()
    shape = call.ranked(moveaxis(call, a, moved, tuple(range(-len(moved), 0))).shape)
    rank = len(call.ranked(b.shape))
    call.equal(element_count(shape[:rank]), element_count(b.shape))
    call.equal(element_count(shape[rank:]), element_count(b.shape))
    return call.array(shape[rank:], inexact(call, a.like(dtype=common_dtype(call, a, b))))


def _norm_dtype(call: Call, x: Array, dtype: DType | None) -> DType:
    return to_real(inexact(call, x.like(dtype=dtype)))


@op(f"{LINALG}.norm")
def norm(
    call: Call,
    x: Array,
    ord: Value | None = None,
    axis: Value | None = None,
    keepdims: bool = False,
    *,
    dtype: DType | None = None,
) -> Array:
    axes = check_axes(call, x.shape, axis)
    if axes is not None and len(axes) > 2:
        call.fail(f"`norm` works on 1 or 2 axes, not {len(axes)}", kind=FaultKind.AXIS)
    if axis is None and isinstance(ord, Int | Const) and not is_none(ord) and is_ranked(x.shape):
        call.ranked(x.shape, 1, 2, what="its input, given `ord`,")
    count = len(axes) if axes else len(x.shape) if axis is None and is_ranked(x.shape) else None
    if count == 1 and isinstance(ord, Const) and ord.value in ("fro", "nuc"):
        call.fail(f"the `{ord.value}` norm needs 2 axes", kind=FaultKind.AXIS)
    return call.array(reduced(call, x.shape, axis, keepdims), _norm_dtype(call, x, dtype))


@op(f"{LINALG}.vector_norm")
def vector_norm(
    call: Call,
    x: Array,
    ord: object = 2,
    axis: Value | None = None,
    keepdims: bool = False,
    *,
    dtype: DType | None = None,
) -> Array:
    return call.array(reduced(call, x.shape, axis, keepdims), _norm_dtype(call, x, dtype))


@op(f"{LINALG}.matrix_norm")
def matrix_norm(
    call: Call,
    x: Array,
    ord: object = "fro",
    dim: Ints = (-2, -1),
    keepdims: bool = False,
    *,
    dtype: DType | None = None,
) -> Array:
    if len(dim) != 2:
        call.fail(f"`matrix_norm` works on 2 axes, not {len(dim)}", kind=FaultKind.AXIS)
    return call.array(without_axes(call, x.shape, dim, keepdims), _norm_dtype(call, x, dtype))
