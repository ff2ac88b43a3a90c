"""torch's products of fixed rank, with and without a term added."""

from __future__ import annotations

from shapelsp.infer.operations.context import Call
from shapelsp.infer.operations.registry import op
from shapelsp.infer.values import Array
from shapelsp.libraries.arrays import operators
from shapelsp.libraries.arrays.permuting import with_rank
from shapelsp.libraries.arrays.positions import common_dtype
from shapelsp.libraries.arrays.products import multi_dot, outer, product_dtype
from shapelsp.shapes.dtypes import FLOAT, DType

_RANKS = {"dot": (1, 1), "vdot": (1, 1), "mv": (2, 1), "mm": (2, 2), "bmm": (3, 3)}


def _product(call: Call, name: str, left: Array, right: Array) -> Array:
    a = with_rank(call, left.shape, _RANKS[name][0], "its first factor")
    b = with_rank(call, right.shape, _RANKS[name][1], "its second factor")
    if name == "bmm":  # unlike `matmul`, it does not broadcast
        batch = call.equal(a[0], b[0])
        a, b = (batch, *a[1:]), (batch, *b[1:])
    return operators.matmul(call, left.like(a), right if b == right.shape else right.like(b))


@op("{torch,torch.Tensor}.{mm,bmm}")
def mm(call: Call, x: Array, mat2: Array, out_dtype: DType | None = None) -> Array:
    return _product(call, call.short_name, x, mat2).like(dtype=out_dtype)


@op("{torch,torch.Tensor}.mv")
def mv(call: Call, x: Array, vec: Array) -> Array:
    return _product(call, "mv", x, vec)


@op("{torch,torch.Tensor}.{dot,vdot}")
def dot(call: Call, x: Array, other: Array) -> Array:
    return _product(call, "dot", x, other)


@op("torch.sparse.mm")
def sparse_mm(call: Call, mat1: Array, mat2: Array, reduce: object = None) -> Array:
    return _product(call, "mm", mat1, mat2)


@op("{torch,torch.Tensor}.addmm", "torch.Tensor.addmm_")
def addmm(call: Call, x: Array, mat1: Array, mat2: Array, *, beta: object = 1, alpha: object = 1) -> Array:
    return _added(call, x, _product(call, "mm", mat1, mat2))


@op("{torch,torch.Tensor}.{addmv,addmv_}")
def addmv(call: Call, x: Array, mat: Array, vec: Array, *, beta: object = 1, alpha: object = 1) -> Array:
    return _added(call, x, _product(call, "mv", mat, vec))


@op("{torch,torch.Tensor}.{baddbmm,addbmm}", "torch.Tensor.{baddbmm_,addbmm_}")
def baddbmm(call: Call, x: Array, batch1: Array, batch2: Array, *, beta: object = 1, alpha: object = 1) -> Array:
    result = _product(call, "bmm", batch1, batch2)
    return _added(call, x, result.like(result.shape[1:]) if call.short_name.startswith("add") else result)


@op("{torch,torch.Tensor}.addr", "torch.Tensor.addr_")
def addr(call: Call, x: Array, vec1: Array, vec2: Array, *, beta: object = 1, alpha: object = 1) -> Array:
    return call.array(call.broadcast_to(x.shape, outer(call, vec1, vec2).shape), common_dtype(call, x, vec1, vec2))


def _added(call: Call, term: Array, result: Array) -> Array:
    fit = call.same_shape if call.short_name.endswith("_") else call.broadcast_to
    return call.array(fit(term.shape, result.shape), product_dtype(call, term, result))


@op("torch.chain_matmul")
def chain_matmul(call: Call, *matrices: Array) -> Array:
    ranked = [each.like(with_rank(call, each.shape, 2, "each operand")) for each in matrices]
    return ranked[0] if len(ranked) == 1 else multi_dot(call, ranked)


@op("torch.cdist")
def cdist(call: Call, x1: Array, x2: Array, p: object = 2, compute_mode: object = None) -> Array:
    (lead, (n, features)), (batch, (m, other)) = (call.trailing(x.shape, 2, "each operand") for x in (x1, x2))
    call.equal(features, other)
    for x in (x1, x2):
        call.require_dtype(x, FLOAT, "each operand")
    return call.array((*call.broadcast(lead, batch), n, m), product_dtype(call, x1, x2) & FLOAT)
