from support.oracle import probes

ALL = "torch jax numpy"

PROBES = [
    *probes(
        "x {+|-|*|/|//|%|**|==|!=|<|<=|>|>=} y", "x * 2", "0.5 - x", "{-|+}x", "abs(x)", lib=ALL, x="a 1 c", y="b c"
    ),
    *probes(
        "i {&|^|<<|>>|/|+} j",
        "i | j",
        "~i",
        "i * 0.5",
        "i + 1",
        "~x",
        "x & x",
        lib=ALL,
        i="int32: a b",
        j="uint8: b",
        x="a",
    ),
    *probes("m - m", "-m", "1 - m", "m + m", "m * 2.0", "m + x", lib=ALL, m="bool: a", x="float16: a"),
    *probes("x {+|-|*|/|//|%|**}= y; x", "y += x; y", "i += y; i", lib=ALL, x="a b", y="b", i="int32: b"),
    *probes("i {&|^|<<|>>}= i; i", "i |= i; i", lib=ALL, i="int32: a"),
    *probes("x @= w; x", lib="numpy jax", x="a b", w="b b"),
    *probes("x @ y", "x @ v", "v @ y", "v @ v", "x[0] @ y[0]", lib=ALL, x="n a b", y="1 b c", v="b"),
    *probes("x @ y", lib=ALL, x="a b", y="float32: c b"),
    *probes("x @ i", lib=ALL, x="a b", i="int32: b c"),
    *probes(
        "x[{0|-1|None|...|1:|:-1|:2|-2:|::2|1:-1|1::2}]",
        "x[{:, 0|..., None|None, ..., 1|:, None, :, 0|0, 0, 0|0, 0, 0, 0}]",
        "x[{i|:, i|i, i|i, :, i|0, :, i|i, 0|..., i|[0, 1]|i[0], None, i[0]|:, i, 0}]",
        "x[f]",
        lib=ALL,
        x="a b c",
        i="int32: n m",
        f="n",
    ),
    *probes("x if 0.5 in x else -x", "import operator; x[: operator.index(len(x) - 1)]", lib="torch numpy", x="a b"),
    *probes("x[::-1]", lib="numpy jax", x="a b"),
    *probes("x[m]", "x[m[:, 0]]", "x[:, m[0]]", lib=ALL, data=True, x="a b c", m="bool: a b"),
    *probes("x[0] = v; x", "x[:, 0] = v; x", "x[i] = v[None]; x", lib="torch numpy", x="a b", v="b", i="int32: n"),
    *probes(
        "x.at[0].{set|add|subtract|multiply|mul|min|max}(v)",
        "x.at[:, 0].set(v)",
        "x.at[i].get()",
        "x.at[i].apply(jnp.sin)",
        lib="jax",
        x="a b",
        v="b",
        i="int32: n",
    ),
    *probes("x.at[0].{divide|power}(v)", lib="jax", x="a b", v="b"),
]
