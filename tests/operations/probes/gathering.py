from support.oracle import probes

SHAPES = {
    **{"x": "a b", "t": "a b c", "v": "a", "s": "", "q": "a a", "u": "k b", "r": "a k", "e": "k"},
    **{"i": "int64: a k", "j": "int64: k", "m": "bool: a b", "n": "bool: a", "h": "int32: a a"},
}
NARROW = {**SHAPES, "i": "int32: a k", "j": "int32: k"}  # JAX has no int64 by default

PROBES = [
    *probes(
        "torch.gather(x, {1, i|1, j|2, i|1, r})",
        "torch.{scatter|scatter_add}(x, 1, i, r)",
        "torch.scatter(x, 1, i, {0.5|i})",
        "torch.scatter_reduce(x, 1, i, r, 'amax', include_self=False)",
        "torch.take_along_dim(x, i{|, 1})",
        "torch.{take(x, i)|put(x, j, e)|index_select(x, 1, j)|index_select(x, 1, i)|index_fill(x, 0, j, 1.0)}",
        "torch.{index_add|index_copy}(x, 0, j, u)",
        "torch.index_reduce(x, 0, j, u, 'prod')",
        "torch.{index_put|index_put_}(x, (j,), u)",
        "torch.{masked_scatter(x, m, t)|select_scatter(x, v, 1, 0)|slice_scatter(x, x[:, 1:], 1, 1)}",
        "torch.{diagonal_scatter(q, v)|as_strided_scatter(x, x[:2, :2], (2, 2), (1, 2))}",
        **SHAPES,
    ),
    *probes(
        "{np|jnp}.take(t, i{|, axis=1|, axis=3})",
        "{np|jnp}.take_along_axis(x, {i, 1|j, 1|j, None|r, 1})",
        "jnp.{put_along_axis(x, i, r, 1, inplace=False)|put(x, j, e, inplace=False)}",
        "jnp.{place(x, m, e, inplace=False)|fill_diagonal(q, 0.0, inplace=False)}",
        "np.{put_along_axis(x, i, r, 1)|put(x, j, e)|place(x, m, e)|putmask(x, m, 0.0)|fill_diagonal(q, 0.0)}; x",
        "{np|jnp}.choose(h, [q, v], mode='clip')",
        "jnp.{compress(n, x, 0, size=2)|extract(m, x, size=2)}",
        "{torch|np|jnp}.{diag|diagflat}({v|v, -1|x})",
        "{torch|np|jnp}.diagonal(t{|, 1, 2, 0|, -1|, 0, 1, 1})",
        "{torch|np|jnp}.{linalg.diagonal(t)|tril(t, 1)|triu(v)|trace(h)|trace(t)}",
        "{np|jnp}.linalg.trace(t)",
        "torch.{diagonal_copy(t)|diag_embed(x)|diag_embed(x, 1, 0, 2)|diag_embed(x, 0, 1, 1)}",
        **NARROW,
    ),
    *probes(
        "x.{gather(1, i)|take_along_dim(i, 1)|take(i)|put(j, e)|put_(j, e)|index_select(0, j)}",
        "x.{scatter|scatter_|scatter_add|scatter_add_}(1, i, r)",
        "x.{scatter_reduce|scatter_reduce_}(1, i, r, 'sum')",
        "x.{index_add|index_add_|index_copy|index_copy_}(0, j, u)",
        "x.{index_reduce|index_reduce_}(0, j, u, 'amin')",
        "x.{index_fill|index_fill_}(0, j, 0.5)",
        "x.{index_put|index_put_}([j], u)",
        "x.{masked_scatter|masked_scatter_}(m, t)",
        "x.{select_scatter(v, 1, 0)|slice_scatter(x[1:], 0, 1)|as_strided_scatter(x[:2, :2], (2, 2), (1, 2))}",
        "q.{diagonal_scatter(v)|diag()|diagflat()|diag_embed()|diagonal(1)|tril()|triu(1)|tril_()|triu_()|trace()}",
        lib="torch",
        **SHAPES,
    ),
    *probes(
        "t.{take(j, axis=1)|diagonal(0, 1, 2)|trace()}", "h.choose([q, v], mode='clip')", lib="numpy jax", **NARROW
    ),
    *probes("x.put(j, e); x", lib="numpy", **SHAPES),
    *probes(
        "torch.masked_select(x, m)", "{np|jnp}.{compress(n, x, 0)|extract(m, x)}", data=True, refusals=False, **SHAPES
    ),
    *probes("x.masked_select(m)", lib="torch", data=True, **SHAPES),
    *probes("x.compress(n, 0)", lib="numpy jax", data=True, refusals=False, **SHAPES),
]
