from support.oracle import probes

SHAPES = {
    **{"x": "n a b", "q": "n a a", "m": "a b", "p": "a a", "v": "a", "w": "n a", "y": "n a c", "z": "complex64: a a"},
    **{"i": "int32: a b", "t": "2 3 6", "u": "2 3", "h": "n a+b a"},
}
# A matrix that every factorisation accepts.
POSITIVE = "s = q @ q.mT + {torch|np|jnp}.eye(q.shape[-1], dtype=q.dtype); "
TORCH_POSITIVE = POSITIVE.replace("{torch|np|jnp}", "torch")

PROBES = [
    *probes(
        "{torch|np|jnp}.linalg.{inv|det|slogdet|eigh|eigvalsh}(q)",
        "{torch|np|jnp}.linalg.{eig|eigvals|eigh|slogdet|svd|norm}(z)",
        "{torch|np|jnp}.linalg.{pinv|cond|matrix_rank|svd|svdvals|qr|norm|vector_norm|matrix_norm}(x)",
        "{torch|np|jnp}.linalg.{svd(x, False)|qr(x, 'complete')|qr(x, 'r')|matrix_power(q, 2)|det(v)|norm(i)}",
        "{torch|np|jnp}.linalg.norm(x, {2|None, -1, True|'fro', (0, 2)|'fro', 0|None, (0, 1, 2)})",
        "{torch|np|jnp}.linalg.solve({q, y|q, v|p, y})",
        "{torch|np|jnp}.linalg.{tensorinv(t)|tensorsolve(t, u)}",
        POSITIVE + "{torch|np|jnp}.linalg.cholesky(s)",
        "{np|jnp}.linalg.{svd(x, compute_uv=False)|qr(x, 'raw')|vector_norm(x, axis=(0, 1), keepdims=True)}",
        "{torch|jnp}.linalg.eig(q)",
        "jnp.linalg.lstsq(m, {v|p})",
        "torch.linalg.{solve(q, w)|solve_ex(q, y)|solve(q, y.mT, left=False)|solve_triangular(q, y, upper=True)}",
        "torch.linalg.{matrix_exp|inv_ex|cholesky_ex|ldl_factor|ldl_factor_ex}(q)",
        "torch.linalg.{lu|lu_factor|lu_factor_ex|vander}(x)",
        "torch.linalg.lstsq(x, y).solution",
        "torch.linalg.{pinv|matrix_rank}({x, rtol=w.T / 100|x, hermitian=True})",
        "f, k = torch.linalg.lu_factor(q); torch.{linalg.lu_solve(f, k, y)|lu_solve(y, f, k)|lu_unpack(f, k)}",
        "f, k = torch.linalg.lu_factor(q); y.lu_solve(f, k)",
        "f, k = torch.linalg.ldl_factor(q); torch.linalg.ldl_solve(f, k, y)",
        "f, k = torch.geqrf(h); {torch.linalg.householder_product(f, k)|torch.orgqr(f, k)|f.orgqr(k)}",
        "f, k = torch.geqrf(q); {torch.ormqr(f, k, y)|f.ormqr(k, y)}",
        "torch.{inverse|cholesky_inverse|matrix_exp|det|logdet|slogdet}(q)",
        "torch.{pinverse|lu|svd|qr}(x)",
        "torch.{svd(x, some=False)|matrix_power(q, -1)|cholesky_solve(y, q)|triangular_solve(y, q)}",
        "torch.{svd_lowrank|pca_lowrank}(x, 2)",
        TORCH_POSITIVE + "{torch.cholesky(s)|s.cholesky()}",
        **SHAPES,
    ),
    *probes("np.linalg.lstsq(m, v)", data=True, **SHAPES),
    *probes(
        "q.{inverse|cholesky_inverse|matrix_exp|det|logdet|slogdet|pinverse|lu|svd|qr|geqrf}()",
        "{q.matrix_power(3)|y.cholesky_solve(q)|y.triangular_solve(q)}",
        lib="torch",
        **SHAPES,
    ),
]
