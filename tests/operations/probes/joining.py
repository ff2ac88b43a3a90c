from support.oracle import probes

ALL = "torch jax numpy"
SHAPES = {"x": "a b", "y": "c b", "z": "a c", "v": "a", "s": "", "t": "2*a 2*b 2*c", "i": "int32: a b", "f": "7 5"}

PROBES = [
    *probes(
        "{torch|np|jnp}.{concatenate|concat}([x, y, i])",
        "{torch|np|jnp}.concatenate({[x, z], axis=-1|[x, v]|[s, s]|[x, x], 2})",
        "{torch|np|jnp}.stack({[x, i]|(x, x, x), -1|[x, x], 3|[x, v]})",
        "{torch|np|jnp}.{vstack([x, y])|hstack([x, z])|hstack([v, s])|dstack([x, i])|column_stack([v, x])}",
        "{torch|np}.row_stack([v, v])",
        "torch.cat([x, torch.zeros(0), z], dim=1)",
        "torch.block_diag(x, v, s{|.double()})",
        "torch.cartesian_prod(v{|, v})",
        "{np|jnp}.concatenate([x, v], axis=None)",
        "{np|jnp}.append(x, y{|, axis=0})",
        "{np|jnp}.block({[[x, z], [x, z]]|[v, s]|[[v], v]})",
        "{np|jnp}.insert(x, {1, 0.5|1, 0.5, axis=1|0, v, axis=1|np.array([0, 1]), 0.5, axis=0})",
        "{np|jnp}.delete(x, {1|slice(0, 2), 1|0, axis=-1})",
        "np.delete(f, [0, 1, -7], 0)",
        "{np|jnp}.{r_[v, 0, 1:4, 0:1:5j]|r_[x, y]|c_[v, x]|c_[v, v]}",
        "{np|jnp}.{split|array_split}({t, 2, 1|f, 3|x, [1, 2], -1})",
        "{np.split|torch.tensor_split}(f, [3, 9])",
        "{torch|np|jnp}.{hsplit|vsplit|dsplit}(t, 2)",
        "{np|jnp}.unstack(f, axis=1)",
        "np.lib.stride_tricks.sliding_window_view(x, {(2, 2)|2, axis=0})",
        "torch.{chunk|unsafe_chunk|tensor_split}({t, 2, -1|f, 3|f, 4, 1})",
        "torch.{split|split_copy|unsafe_split}(f, 3)",
        "torch.{split|split_with_sizes|split_with_sizes_copy}(x, [1, x.shape[0] - 1])",
        "torch.{unbind|unbind_copy}(f, 1)",
        "torch.{narrow|narrow_copy}({x, 1, 1, 2|f, 0, -2, 3})",
        "torch.{select|select_copy}({x, 1, 0|f, 0, 7})",
        "torch.unfold_copy(x, 0, 2, 1)",
        **SHAPES,
        refusals=False,
    ),
    *probes(
        "{torch|np|jnp}.{concatenate([x, x + 1, i], 1)|stack([x, i])}", "torch.split(v, [1, x.shape[0] - 1])", **SHAPES
    ),
    *probes(
        "t.{chunk|unsafe_chunk|tensor_split}(2, dim=1)",
        "f.{split(2)|unsafe_split(2)|split([3, 4])|split([3, 3])}",
        "f.{split_with_sizes([2, 5])|unbind()|narrow(0, 1, 2)|narrow_copy(0, 1, 2)|select(-1, 2)}",
        "t.{hsplit|vsplit|dsplit}([1, 2])",
        "{x.unfold(1, 2, 2)|f.unfold(0, 8, 1)|s.unfold(0, 1, 1)}",
        lib="torch",
        **SHAPES,
    ),
]
