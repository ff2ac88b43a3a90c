from support.oracle import probes

SHAPES = {
    **{"x": "a b", "y": "b c", "z": "a c", "v": "b", "w": "b", "u": "a", "s": "", "q": "a a"},
    **{"p": "n a b", "r": "n b c", "o": "n a c", "e": "a 3", "f": "1 3", "g": "a 2", "i": "int32: b c"},
}

PROBES = [
    *probes(
        "{torch|np|jnp}.{matmul|linalg.matmul}(p, y)",
        "{torch|np|jnp}.{inner(p, v)|inner(x, s)|outer(u, v)|outer(x, v)|vdot(v, w)|kron(x, r)|linalg.vecdot(p, x)}",
        "{torch|np|jnp}.tensordot({p, y, 1|p, r, ([0, 2], [0, 1])|x, y, 0|p, x})",
        "{torch|np|jnp}.linalg.multi_dot([{u|q}, x, y])",
        "{torch|np|jnp}.{cross|linalg.cross}(e, f)",
        "{np|jnp}.dot({p, r|x, v|v, w|s, x|x, i})",
        "{np|jnp}.{linalg.outer(u, v)|linalg.tensordot(p, x)|vecdot(p, x)|matvec(p, v)|vecmat(u, p)}",
        "{np|jnp}.cross({g, g|g, e|e, f, axisc=0})",
        "{np|jnp}.{convolve|correlate}(u, v{|, 'same'|, 'valid'})",
        "torch.{mm(x, y)|mm(x, i)|mm(p, y)|bmm(p, r)|mv(x, v)|dot(v, w)|ger(u, v)|chain_matmul(q, x, y)|cdist(p, x)}",
        "torch.{addmm(z, x, y)|addmv(u, x, v)|addmv_(u, x, v)|addr(x, u, v)|baddbmm(z, p, r)|addbmm(z, p, r)}",
        "{torch|np|jnp}.einsum({'ab,bc->ac', x, y|'...b,bc', p, y|'n a b, n b c -> n c', p, r|'aa->a', q|'ba', x})",
        "{torch|np|jnp}.einsum({'a...->...a', p|'...b->b', p|'ab,bc->ad', x, y|'ab->aa', x|'ab,bc', x|'ab', p})",
        "{torch|np|jnp}.einsum({x, [0, 1], y, [1, 2], [2, 0]|p, [..., 0], v, [0]|'ab,cb->ac', e, f|',a', s, u})",
        "torch.sparse.mm(x, y)",
        "torch.einsum('bc->b', i)",
        "torch.einsum({'ab,bc->ac', [x, y]|'a1->a', x})",
        **SHAPES,
    ),
    *probes("x.dot(y)", lib="numpy jax", **SHAPES),
    *probes(
        "{p.matmul(y)|x.mm(y)|p.bmm(r)|x.mv(v)|v.dot(w)|v.vdot(w)|x.inner(v)|u.outer(v)|u.ger(v)|x.kron(y)}",
        "e.cross(f, dim=1)",
        "z.{addmm|addmm_|addbmm|addbmm_}(x, y)",
        "z.{addbmm|addbmm_}(p, r)",
        "o.{baddbmm|baddbmm_}(p, r, beta=0.5)",
        "u.{addmv|addmv_}(x, v)",
        "x.{addr|addr_}(u, v)",
        lib="torch",
        **SHAPES,
    ),
]
