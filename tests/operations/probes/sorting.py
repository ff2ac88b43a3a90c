from functools import partial

from support.oracle import probes

INPUTS = {"x": "a b", "y": "b", "v": "c", "w": "a c", "i": "int32: b", "m": "bool: a b"}
some = partial(probes, **INPUTS)

PROBES = [
    *some(
        "torch.sort(x), x.sort(0, descending=True).indices, torch.argsort(x, stable=True), x.argsort(0)",
        "torch.msort(x), x.msort(), torch.topk(x, 2), x.topk(k=1, dim=0).values, x.topk(len(x), 0)",
        "torch.kthvalue(x, 2), x.kthvalue(1, 0, True)",
        "x[:2].{topk|kthvalue}(3, 0)",
        "torch.searchsorted({y, w|x, w, out_int32=True|y, 0.5|x, v})",
        "torch.bucketize(x, {v|w})",
        "torch.nonzero_static(m, size=3), m.nonzero_static(size=2)",
        "torch.histc(x, 5), x.histc(), torch.histogram(x, 4, weight=x), x.histogram(v.sort()[0]).bin_edges",
        "torch.histogramdd(x[:, :2], [3, 4])",
        lib="torch",
    ),
    *some(
        "{np|jnp}.{sort|argsort}(x{|, axis=None|, 2})",
        "{np|jnp}.{partition|argpartition}(x[:3], {1|3}, 0)",
        "{np|jnp}.sort_complex(x), {np|jnp}.lexsort(x), {np|jnp}.lexsort((y, i))",
        "{np|jnp}.searchsorted({y, w|y, 0.5|x, v})",
        "{np|jnp}.digitize(x, {np|jnp}.sort({v|w}))",
        "{torch|np|jnp}.isin(x, v)",
        "{np|jnp}.histogram({x|x, 4, weights=x|y, {np|jnp}.sort(v), density=True})",
        "{np|jnp}.histogram_bin_edges(x, 3), {np|jnp}.histogram2d(y, y, (2, 3), weights=y)",
        "counts, edges = {np|jnp}.histogramdd(x[:, :2], 3, weights=x[:, 0]); counts, edges[1]",
        "jnp.nonzero(m, size=3), jnp.flatnonzero(m, size=3), jnp.argwhere(m, size=3), jnp.where(m, size=2)",
        "jnp.unique(x, True, True, True, size=3), jnp.unique(x, axis=1, size=2), jnp.bincount(i, y, length=4)",
        "jnp.unique_{all|counts|inverse|values}(x, size=3)",
        "jnp.{union1d|setxor1d|setdiff1d|intersect1d}(y, v, size=3)",
    ),
    *some("x.argsort(0), x.argpartition(1), y.searchsorted(w), x.sort()", lib="numpy jax"),
    *some("m.nonzero()", lib="torch numpy jax", data=True),
    *some(
        "torch.nonzero(m, as_tuple=True), torch.argwhere(m), m.argwhere(), torch.bincount(i), i.bincount(y)",
        "torch.{unique|unique_consecutive}(x, return_inverse=True, return_counts=True)",
        "torch.unique(x, dim=0), x.unique(return_inverse=True, dim=1), x.unique_consecutive()",
        "np.nonzero(m), np.flatnonzero(m), np.argwhere(m), np.bincount(i), np.bincount(i, y)",
        "np.unique(x, True, True, True), np.unique(x, return_inverse=True, axis=0)",
        "np.unique_{all|counts|inverse|values}(x)",
        "np.{union1d|setxor1d|setdiff1d|intersect1d}(i, v)",
        "{torch|np}.bincount({y|i[None]})",
        data=True,
    ),
]
