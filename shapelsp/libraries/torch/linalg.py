"""Linear algebra that only torch has: factorisations with pivots, `_ex` forms and the older names."""

from __future__ import annotations

from shapelsp.infer.operations.context import Call
from shapelsp.infer.operations.registry import op
from shapelsp.infer.values import Array, Tuple, Value
from shapelsp.libraries.arrays.linalg import holds_vectors, matrices, named, qr, solution, solve, squares
from shapelsp.libraries.arrays.outputs import accumulated
from shapelsp.libraries.arrays.promotion import to_real
from shapelsp.shapes.causes import Why
from shapelsp.shapes.dtypes import INT32, INT64
from shapelsp.shapes.shape import lost
from shapelsp.shapes.sizes import Size


@op("torch.linalg.{cholesky_ex,inv_ex}")
def square_with_info(call: Call, x: Array, *, upper: object = None, check_errors: object = None) -> Value:
    a = squares(call, x)
    return Tuple((a.whole(call), a.array(call, dtype=INT32)), ("inverse" if "inv" in call.short_name else "L", "info"))


@op("torch.linalg.solve_ex")
def solve_ex(call: Call, a: Array, b: Array, *, left: bool = True, check_errors: object = None) -> Value:
    return named(result=solve(call, a, b, left=left), info=squares(call, a).array(call, dtype=INT32))


@op("torch.linalg.solve_triangular")
def solve_triangular(
    call: Call, a: Array, b: Array, *, upper: object, left: bool = True, unitriangular: object = None
) -> Array:
    return solution(call, squares(call, a, "the matrix"), b, left=left)


@op("{torch,torch.Tensor}.triangular_solve")
def triangular_solve(call: Call, b: Array, a: Array, *more: object, **options: object) -> Value:
    system = squares(call, a, "the matrix")
    x = solution(call, system, b)
    return named(solution=x, cloned_coefficient=x.like((*x.shape[:-1], system.rows)))


@op("{torch,torch.Tensor}.cholesky_solve")
def cholesky_solve(call: Call, x: Array, input2: Array, upper: object = None) -> Array:
    return solution(call, squares(call, input2, "the factor"), x)


@op("torch.linalg.{lu_solve,ldl_solve}")
def solve_factored(
    call: Call,
    factors: Array,
    pivots: Array,
    b: Array,
    *,
    left: bool = True,
    adjoint: object = None,
    hermitian: object = None,
) -> Array:
    a = squares(call, factors, "the factors")
    call.same_shape(pivots.shape, (*a.batch, a.rows))
    return solution(call, a, b, left=left)


@op("{torch,torch.Tensor}.lu_solve")
def lu_solve(call: Call, b: Array, factors: Array, pivots: Array) -> Array:
    return solve_factored(call, factors, pivots, b)


@op("torch.linalg.lstsq")
def lstsq(call: Call, a: Array, b: Array, rcond: object = None, *, driver: object = None) -> Value:
    system = matrices(call, a, "the matrix")
    x = solution(call, system, b, vector=holds_vectors(call, system, b))

    def optional(like: Array) -> Array:
        return like.like(lost(Why.ARGUMENTS("a result of `lstsq` may be empty, by its driver"), call.place))

    real = x.like(dtype=to_real(x.dtype))
    return named(
        solution=x, residuals=optional(real), rank=optional(x.like(dtype=INT64)), singular_values=optional(real)
    )


@op("torch.linalg.{lu,ldl}_factor{,_ex}")
def factor(call: Call, x: Array, **options: object) -> Value:
    lu = call.short_name.startswith("lu")
    a = matrices(call, x) if lu else squares(call, x)
    parts = {"LU" if lu else "LD": a.whole(call), "pivots": a.array(call, a.shorter(call), dtype=INT32)}
    return named(**parts, info=a.array(call, dtype=INT32)) if call.short_name.endswith("_ex") else named(**parts)


@op("{torch,torch.Tensor}.lu")
def packed_lu(call: Call, x: Array, pivot: object = True, get_infos: bool = False) -> Value:
    a = matrices(call, x)
    parts = (a.whole(call), a.array(call, a.shorter(call), dtype=INT32), a.array(call, dtype=INT32))
    return Tuple(parts[: 2 + get_infos])


@op("torch.linalg.lu")
def lu(call: Call, x: Array, *, pivot: bool = True) -> Value:
    return lu_unpack(call, x, None, unpack_pivots=pivot)


@op("torch.lu_unpack")
def lu_unpack(call: Call, x: Array, pivots: object, unpack_data: bool = True, unpack_pivots: bool = True) -> Value:
    a = matrices(call, x)
    k, empty = a.shorter(call), call.array((0,), a.dtype)
    return named(
        P=a.array(call, a.rows, a.rows) if unpack_pivots else empty,
        L=a.array(call, a.rows, k) if unpack_data else empty,
        U=a.array(call, k, a.columns) if unpack_data else empty,
    )


@op("{torch,torch.Tensor}.svd")
def svd(call: Call, x: Array, some: bool = True, compute_uv: bool = True) -> Value:
    a = matrices(call, x)
    k = a.shorter(call)
    left, right = (k, k) if some and compute_uv else (a.rows, a.columns)
    return named(U=a.array(call, a.rows, left), S=a.real(call, k), V=a.array(call, a.columns, right))


@op("torch.{svd_lowrank,pca_lowrank}")
def low_rank(call: Call, x: Array, q: Size | None = None, *more: object, **options: object) -> Value:
    a = matrices(call, x)
    k = a._replace(rows=a.shorter(call), columns=6 if q is None else q).shorter(call)
    return Tuple((a.array(call, a.rows, k), a.real(call, k), a.array(call, a.columns, k)))


@op("{torch,torch.Tensor}.qr")
def old_qr(call: Call, x: Array, some: bool = True) -> Value:
    return qr(call, x, "reduced" if some else "complete")


@op("{torch,torch.Tensor}.geqrf")
def geqrf(call: Call, x: Array) -> Value:
    a = matrices(call, x)
    return named(a=a.whole(call), tau=a.array(call, a.shorter(call)))


@op("torch.linalg.householder_product", "{torch,torch.Tensor}.orgqr")
def householder_product(call: Call, x: Array, tau: Array) -> Array:
    a = matrices(call, x)
    batch, (reflectors,) = call.trailing(tau.shape, 1, "`tau`")
    call.same_shape(batch, a.batch)
    if call.is_less(a.rows, a.columns) or call.is_less(a.columns, reflectors):
        call.fail(f"`{call.short_name}` needs no more reflectors than columns, and no more columns than rows")
    return a.whole(call)


@op("{torch,torch.Tensor}.ormqr")
def ormqr(call: Call, x: Array, tau: Array, other: Array, left: bool = True, transpose: object = None) -> Array:
    a, c = matrices(call, x), matrices(call, other, "the other matrix")
    call.same_shape(call.trailing(tau.shape, 1, "`tau`")[0], a.batch)
    call.same_shape(c.batch, a.batch)
    call.equal(c.rows if left else c.columns, a.rows)
    return c.whole(call)


@op("torch.linalg.vander")
def vander(call: Call, x: Array, *, N: Size | None = None) -> Array:
    lead, (length,) = call.trailing(x.shape or (1,), 1)
    return call.array((*lead, length, length if N is None else N), accumulated(call, x.dtype))
