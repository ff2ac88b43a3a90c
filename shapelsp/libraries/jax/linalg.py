"""`jax.scipy.linalg` and `jax.lax.linalg`, which work on the last axes and broadcast the rest."""

from __future__ import annotations

from shapelsp.infer.operations.coercion import NotUnderstood, to_array
from shapelsp.infer.operations.context import Call
from shapelsp.infer.operations.registry import op
from shapelsp.infer.values import FALSE, Array, Int, Value
from shapelsp.libraries.arrays import joining
from shapelsp.libraries.arrays.diagonals import smaller
from shapelsp.libraries.arrays.outputs import chosen
from shapelsp.libraries.arrays.permuting import with_rank
from shapelsp.libraries.arrays.positions import common_dtype
from shapelsp.libraries.arrays.promotion import concrete, default_float, default_int, to_complex, to_inexact, to_real
from shapelsp.libraries.jax.signal import convolved
from shapelsp.shapes import dtypes
from shapelsp.shapes.causes import Why
from shapelsp.shapes.dtypes import INT32, DType
from shapelsp.shapes.shape import Run, fixed_rank, is_ranked
from shapelsp.shapes.sizes import Size, maximum

SCIPY, LAX = "jax.scipy.linalg", "jax.lax.linalg"


class _Operands:
    """Arrays with a letter for each of their last axes, as in "mn". `k` is the smaller of `m` and `n`."""

    def __init__(self, call: Call, letters: str, *arrays: Array) -> None:
        self.call = call
        self.sizes: dict[str, Size] = {}
        batches = []
        for names, array in zip(letters.split(), arrays):
            batch, core = call.trailing(array.shape, len(names))
            batches.append(batch)
            for name, size in zip(names, core):
                self.sizes[name] = call.equal(size, self.sizes.get(name, size))
        if self.sizes.keys() >= {"m", "n"}:
            self.sizes["k"] = smaller(call, self.sizes["m"], self.sizes["n"])
        self.batch = call.broadcast(*batches)
        self.exact = common_dtype(call, *arrays)
        self.dtype = to_inexact(call, self.exact)

    def give(self, names: str, dtype: DType | None = None) -> Array:
        return self.call.array((*self.batch, *(self.sizes[name] for name in names)), dtype or self.dtype)

    def real(self, names: str) -> Array:
        return self.give(names, to_real(self.dtype))

    def complex(self, names: str) -> Array:
        return self.give(names, to_complex(self.call, self.dtype))


@op(f"{SCIPY}.{{cholesky,inv,expm}}", f"{LAX}.cholesky")
def same_square(call: Call, a: Array, *others: object, **options: object) -> Array:
    return _Operands(call, "nn", a).give("nn")


@op(f"{SCIPY}.sqrtm")
def square_root(call: Call, A: Array, blocksize: object = 1) -> Array:
    return _Operands(call, "nn", A).complex("nn")


@op(f"{SCIPY}.funm")
def matrix_function(call: Call, A: Array, func: object, disp: bool = True) -> object:
    matrix = _Operands(call, "nn", A)
    return matrix.complex("nn") if disp else (matrix.complex("nn"), matrix.real(""))


@op(f"{SCIPY}.det")
def determinant(call: Call, a: Array, *others: object, **options: object) -> Array:
    return _Operands(call, "nn", a).give("")


@op(f"{SCIPY}.cho_factor")
def cho_factor(call: Call, a: Array, lower: Value = FALSE, *others: object, **options: object) -> object:
    return _Operands(call, "nn", a).give("nn"), lower


@op(f"{SCIPY}.expm_frechet")
def expm_frechet(call: Call, A: Array, E: Array, *, method: object = None, compute_expm: bool = True) -> object:
    call.same_shape(A.shape, E.shape)
    result = _Operands(call, "nn nn", A, E).give("nn")
    return (result, result.like()) if compute_expm else result


@op(f"{SCIPY}.{{solve,solve_triangular}}")
def solve(call: Call, a: Array, b: Array, *others: object, **options: object) -> Array:
    if not is_ranked(b.shape) and (fixed_rank(b.shape) < 2 or isinstance(b.shape[-2], Run)):
        _Operands(call, "nn", a)
        if is_ranked(a.shape) and len(a.shape) == 2:  # whatever the right side is, the solution is like it
            return b.like(dtype=to_inexact(call, common_dtype(call, a, b)))
        raise call.inside(b.shape)
    vectors = len(b.shape) == 1
    if not vectors and not (is_ranked(a.shape) and is_ranked(b.shape)) and a.shape[:-2] != b.shape[:-2]:
        if a.shape[:-2] != b.shape[:-1]:
            raise call.inside(a.shape + b.shape)
        vectors = True
    elif not vectors and len(a.shape) == len(b.shape) + 1:
        # A stack of vectors, if the sizes allow; `solve` itself has that reading only for some of its methods.
        inner, last = call.size(a.shape, -1), call.size(b.shape, -1)
        vectors = call.is_equal(inner, last)
        if (vectors and call.short_name == "solve") or not (vectors or call.is_equal(inner, call.size(b.shape, -2))):
            if not all(isinstance(call.resolve(size), int) for size in (inner, last)) or vectors:
                raise NotUnderstood(Why.ARGUMENTS("the right side may be a matrix or a stack of vectors"))
    return _Operands(call, "nn n" if vectors else "nn nr", a, b).give("n" if vectors else "nr")


@op(f"{SCIPY}.{{cho_solve,lu_solve}}")
def solve_factored(call: Call, factors: Value, b: Array, *others: object, **options: object) -> Array:
    matrix = to_array(call, call.subscript(factors, Int(0)))
    if call.short_name == "lu_solve":
        _Operands(call, "nn n", matrix, to_array(call, call.subscript(factors, Int(1))))
    return solve(call, matrix, b)


@op(f"{SCIPY}.solve_sylvester")
def solve_sylvester(call: Call, A: Array, B: Array, C: Array, **options: object) -> Array:
    return _Operands(call, "mm nn mn", A, B, C).give("mn")


@op(f"{LAX}.triangular_solve")
def triangular_solve(call: Call, a: Array, b: Array, *, left_side: bool = False, **options: object) -> Array:
    if not is_ranked(a.shape) or not is_ranked(b.shape):
        return b.like(dtype=to_inexact(call, b.dtype))
    letters = "n" if len(b.shape) + 1 == len(a.shape) else "nr" if left_side else "rn"
    return _Operands(call, f"nn {letters}", a, b).give(letters)


@op(f"{LAX}.tridiagonal_solve")
def tridiagonal_solve(call: Call, dl: Array, d: Array, du: Array, b: Array, **options: object) -> Array:
    return _Operands(call, "n n n nr", dl, d, du, b).give("nr")


@op(f"{LAX}.cholesky_update")
def cholesky_update(call: Call, r_matrix: Array, w_vector: Array) -> Array:
    return _Operands(call, "nn n", r_matrix, w_vector).give("nn")


@op(f"{LAX}.householder_product")
def householder_product(call: Call, a: Array, taus: Array) -> Array:
    return _Operands(call, "mn r", a, taus).give("mn")


@op(f"{LAX}.ormqr")
def times_reflectors(call: Call, a: Array, taus: Array, c: Array, *, left: bool = True, **options: object) -> Array:
    letters = "mr" if left else "rm"
    return _Operands(call, f"mn t {letters}", a, taus, c).give(letters)


@op(f"{LAX}.symmetric_product")
def symmetric_product(call: Call, a_matrix: Array, c_matrix: Array, **options: object) -> Array:
    return _Operands(call, "mn mm", a_matrix, c_matrix).give("mm")


@op("jax.scipy.sparse.linalg.{cg,bicgstab,gmres}")
def solve_iteratively(call: Call, A: Value, b: Value, *others: object, **options: object) -> object:
    if not isinstance(b, Array):
        raise NotUnderstood
    if isinstance(A, Array):
        call.same_shape(A.shape, (call.size(b.shape, 0),) * 2)
    return b.like(dtype=to_inexact(call, b.dtype)), call.unknown(
        Why.ARGUMENTS("the status of a solver is not followed")
    )


@op(f"{SCIPY}.eigh")
def eigh(
    call: Call, a: Array, b: object = None, lower: object = True, eigvals_only: bool = False, **_: object
) -> object:
    matrix = _Operands(call, "nn", a)
    return matrix.real("n") if eigvals_only else (matrix.real("n"), matrix.give("nn"))


@op(f"{LAX}.eigh")
def eigh_vectors_first(
    call: Call, x: Array, *, lower: object = True, symmetrize_input: object = True, sort_eigenvalues: object = True
) -> object:
    matrix = _Operands(call, "nn", x)
    return matrix.give("nn"), matrix.real("n")


@op(f"{LAX}.eig")
def eig(
    call: Call,
    x: Array,
    *,
    compute_left_eigenvectors: bool = True,
    compute_right_eigenvectors: bool = True,
    **options: object,
) -> list[Array]:
    matrix = _Operands(call, "nn", x)
    return [matrix.complex("n"), *[matrix.complex("nn")] * (compute_left_eigenvectors + compute_right_eigenvectors)]


@op(f"{SCIPY}.eigh_tridiagonal")
def eigh_tridiagonal(call: Call, d: Array, e: Array, *, eigvals_only: bool = False, tol: object = None) -> object:
    (size,), (beside,) = with_rank(call, d.shape, 1), with_rank(call, e.shape, 1)
    call.equal(beside, size - 1)
    matrix = _Operands(call, "n", d)
    return matrix.real("n") if eigvals_only else (matrix.real("n"), matrix.give("nn"))


@op(f"{SCIPY}.schur")
def schur(call: Call, a: Array, output: str = "real") -> object:
    matrix = _Operands(call, "nn", a)
    return tuple(matrix.complex("nn") if output == "complex" else matrix.give("nn") for _ in "TZ")


@op(f"{SCIPY}.rsf2csf")
def complex_schur(call: Call, T: Array, Z: Array, check_finite: object = True) -> object:
    matrices = _Operands(call, "nn nn", T, Z)
    return matrices.complex("nn"), matrices.complex("nn")


@op(f"{SCIPY}.hessenberg")
def hessenberg(call: Call, a: Array, *, calc_q: bool = False, **options: object) -> object:
    matrix = _Operands(call, "nn", a)
    return (matrix.give("nn"), matrix.give("nn")) if calc_q else matrix.give("nn")


@op(f"{SCIPY}.lu")
def lu(call: Call, a: Array, permute_l: bool = False, *others: object, **options: object) -> object:
    matrix = _Operands(call, "mn", a)
    return (*([] if permute_l else [matrix.real("mm")]), matrix.give("mk"), matrix.give("kn"))


@op(f"{SCIPY}.lu_factor", f"{LAX}.lu")
def lu_factor(call: Call, a: Array, *others: object, **options: object) -> object:
    matrix = _Operands(call, "mn", a)
    return matrix.give("mn"), matrix.give("k", INT32), *([matrix.give("m", INT32)] if "lax" in call.name else [])


@op(f"{SCIPY}.qr")
def qr(
    call: Call,
    a: Array,
    overwrite_a: object = False,
    lwork: object = None,
    mode: str = "full",
    pivoting: bool = False,
    check_finite: object = True,
) -> object:
    return plain_qr(call, a, pivoting=pivoting, full_matrices=mode != "economic")[mode == "r" :]


@op(f"{LAX}.qr")
def plain_qr(call: Call, x: Array, *, pivoting: bool = False, full_matrices: bool = True) -> tuple[Array, ...]:
    matrix, inner = _Operands(call, "mn", x), "m" if full_matrices else "k"
    return matrix.give("m" + inner), matrix.give(inner + "n"), *([matrix.give("n", INT32)] if pivoting else [])


@op(f"{SCIPY}.qr_multiply")
def qr_multiply(
    call: Call, a: Array, c: Array, mode: str = "right", pivoting: bool = False, *others: object, **options: object
) -> object:
    is_vector = len(call.ranked(c.shape)) == 1
    taken, given = ("rm", "rk") if mode == "right" else ("jr", "mr")
    if is_vector:
        taken, given = taken.replace("r", ""), given.replace("r", "")
    matrix = _Operands(call, f"mn {taken}", a, c)
    call.equal(matrix.sizes.get("j", matrix.sizes["k"]), matrix.sizes["k"])
    return matrix.give(given), matrix.give("kn"), *([matrix.give("n", INT32)] if pivoting else [])


@op(f"{SCIPY}.svd", f"{LAX}.svd")
def svd(
    call: Call,
    a: Array,
    full_matrices: bool = True,
    compute_uv: bool = True,
    *others: object,
    lapack_driver: object = None,
    check_finite: object = True,
    algorithm: object = None,
) -> object:
    matrix = _Operands(call, "mn", a)
    left, right = ("mm", "nn") if full_matrices else ("mk", "kn")
    return (matrix.give(left), matrix.real("k"), matrix.give(right)) if compute_uv else matrix.real("k")


@op(f"{SCIPY}.polar")
def polar(call: Call, a: Array, side: str = "right", **options: object) -> object:
    matrix = _Operands(call, "mn", a)
    rows, columns = matrix.sizes["m"], matrix.sizes["n"]
    if "method" not in options and (call.is_less(rows, columns) if side == "right" else call.is_less(columns, rows)):
        call.help = 'pass `method="svd"`'
        call.fail(f"the default method of `polar` has no {side} decomposition of `[{call.spell(a.shape)}]`")
    return matrix.give("mn"), matrix.give("nn" if side == "right" else "mm")


@op(f"{SCIPY}.block_diag")
def block_diag(call: Call, *arrs: Array) -> Array:
    return joining.block_diag(call, *arrs)


def _vector(array: Array) -> Array:
    return array if array.shape else array.like((1,))


@op(f"{SCIPY}.{{toeplitz,hankel,circulant,fiedler}}")
def from_vectors(call: Call, c: Array, r: Array | None = None) -> Array:
    vectors = _Operands(call, "c r", _vector(c), _vector(r or c))
    return vectors.give("cr", vectors.exact)


@op(f"{SCIPY}.{{companion,fiedler_companion}}")
def companion(call: Call, a: Array) -> Array:
    vector = _Operands(call, "n", _vector(a))
    vector.sizes["n"] -= 1
    return vector.give("nn")


@op(f"{SCIPY}.leslie")
def leslie(call: Call, f: Array, s: Array) -> Array:
    vectors = _Operands(call, "f s", _vector(f), _vector(s))
    call.equal(vectors.sizes["s"], vectors.sizes["f"] - 1)
    return vectors.give("ff", vectors.exact)


@op(f"{SCIPY}.convolution_matrix")
def convolution_matrix(call: Call, a: Array, n: Size, mode: str = "full") -> Array:
    batch, (length,) = call.trailing(a.shape, 1)
    rows = maximum(length, n) if mode == "same" else convolved(call, length, n, mode)
    return a.like((*batch, rows, n), concrete(call, a.dtype))


@op(f"{SCIPY}.{{hilbert,invhilbert,pascal,invpascal}}")
def named_matrix(call: Call, n: Size, kind: object = None) -> Array:
    return call.array((n, n), default_float(call))


@op(f"{SCIPY}.hadamard")
def hadamard(call: Call, n: Size, dtype: DType | None = None) -> Array:
    return call.array((n, n), chosen(call, dtype, default_int(call)))


@op(f"{SCIPY}.dft")
def dft(call: Call, n: Size, scale: object = None, *, dtype: object = None) -> Array:
    return call.array((n, n), dtypes.COMPLEX)


@op(f"{SCIPY}.helmert")
def helmert(call: Call, n: Size, full: bool = False) -> Array:
    return call.array((n if full else n - 1, n), default_float(call))
