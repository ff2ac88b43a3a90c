from support.oracle import probes

PROBES = [
    *probes(
        "{torch._assert(x.ndim == 2, 'rank')|torch._check(x.ndim == 2)|torch.testing.assert_close(x, x)}; x",
        "np.testing.{assert_equal|assert_array_equal|assert_allclose}(x.shape, x.shape); x",
        x="a b",
        lib="torch",
        refusals=False,
    ),
]
