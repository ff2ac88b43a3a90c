from support.oracle import probes


def linen(layer, arguments):
    return f"linen.{layer}.init_with_output(jax.random.key(0), {arguments})[0]"


def nnx(layer, arguments):
    return f"r = nnx.Rngs(0); nnx.{layer}({arguments})"


def own_module(body, decorator="compact"):
    """Applies a module whose `__call__` is an expression."""
    return (
        f"class Own(linen.Module): __call__ = linen.{decorator}(lambda self, v: {body}); "
        "Own().init_with_output(jax.random.key(0), x)[0]"
    )


SHARED = "variable_axes=dict(params=None), split_rngs=dict(params=False)"
STAX = "key = jax.random.key(0); apply(init(key, x.shape)[1], x, rng=key)"
PROBES = [
    *probes(
        linen("Dense(3)", "x"),
        linen("DenseGeneral({3|(2, 3)|3, (-2, -1)|3, axis=1})", "x"),
        linen("Embed(9, 3)", "{i|x}"),
        linen("{Conv|ConvTranspose}(3, (3,){|, 2|, 2, 'VALID'|, 2, [(1, 2)]|, kernel_dilation=2, padding=1})", "x"),
        linen("{Conv|ConvLocal}(3, {2|(2, 2)})", "x"),
        linen("Conv(3, (3,), 2, '{CIRCULAR|CAUSAL}')", "x"),
        linen("{LayerNorm()|RMSNorm()|BatchNorm(True)|InstanceNorm()|GroupNorm(2)|GroupNorm()|PReLU()}", "x"),
        linen("Dropout(0.5)", "x, deterministic=True"),
        linen("Sequential([linen.Dense(3), linen.relu, linen.Dense(2)])", "x"),
        linen("{MultiHeadDotProductAttention|MultiHeadAttention}(2{|, out_features=3})", "x, y, mask=m"),
        linen("SelfAttention({2|3})", "x"),
        linen("RNN(linen.{GRUCell|LSTMCell}(3), return_carry=True)", "x"),
        linen("RNN(linen.{OptimizedLSTMCell|SimpleCell|MGUCell}(3))", "x"),
        linen("GRUCell(4)", "x[:, 0], y[:, 0]"),
        "d = linen.Dense(3); d.apply(d.init(jax.random.key(0), x), y)",
        "d = linen.Dense(3); d.bind(d.init(jax.random.key(0), x))(y)",
        nnx("{Linear(4, 3|LoRALinear(4, 3, lora_rank=2|LoRA(4, 2, 3|LinearGeneral(4, (2, 3)}, rngs=r)", "x"),
        nnx("Embed(9, 4, rngs=r){|.attend}", "{i|x}"),
        nnx("{Conv|ConvTranspose}(4, 3, (3,){|, 2, padding='VALID'}, rngs=r)", "x"),
        nnx("{LayerNorm|RMSNorm|BatchNorm|InstanceNorm}(4, rngs=r)", "x"),
        nnx("GroupNorm(4, {2|3}, rngs=r)", "x"),
        nnx("{Dropout(0.5, rngs=r)|PReLU()}", "x"),
        nnx("Sequential(nnx.Linear(4, 3, rngs=r), nnx.relu, nnx.Linear({3|4}, 2, rngs=r))", "x"),
        nnx("MultiHeadAttention(2, 4, decode=False, rngs=r)", "x, y, mask=m"),
        nnx("RNN(nnx.{GRUCell|LSTMCell|OptimizedLSTMCell|SimpleCell}(4, 3, rngs=r))", "x"),
        "r = nnx.Rngs(0); r(), r.params(), r.normal(x.shape), nnx.Linear(4, 3, rngs=r).kernel[...]",
        "nnx.{Param|LoRAParam|BatchStat|Variable|Cache|Intermediate}(x){.value|[...]}",
        own_module("self.param('w', linen.initializers.ones, v.shape[1:])"),
        own_module("self.param('w', linen.with_partitioning(linen.initializers.ones, (None,)), (2,))"),
        own_module("self.param('w', linen.with_logical_partitioning(linen.initializers.ones, ('a',)), (2,))"),
        own_module("linen.with_logical_constraint(v, ('a', 'b', 'c'))"),
        own_module("jax.random.normal(self.make_rng('params'), v.shape)"),
        own_module("linen.{remat|checkpoint}(linen.Dense)(3)(v)"),
        own_module("v", "nowrap"),
        "nnx.Linear(4, 3, kernel_init=nnx.with_partitioning(nnx.initializers.ones, ()), rngs=nnx.Rngs(0))(x)",
        "nnx.List([x])[0], nnx.Dict(a=x)['a']",
        "{linen|nnx}.{avg_pool|max_pool}(x, (2,){|, (2,), 'SAME'})",
        "nnx.min_pool(x, (2,), (2,), [(1, 1)])",
        "{linen|nnx}.dot_product_attention(x[:, :, None], y[:, :, None], y[:, :, None], mask=m)",
        "{linen|nnx}.combine_masks({linen|nnx}.make_causal_mask(i), None, {linen|nnx}.make_attention_mask(i, i))",
        "{linen|nnx}.initializers.{zeros|ones}_init()(jax.random.key(0), x.shape)",
        x="b n+2 4",
        y="b s 4",
        m="bool: b 1 n+2 s",
        i="int32: b n",
    ),
    *probes(
        own_module(f"linen.vmap(linen.Dense, {SHARED})(3)(v)"),
        own_module("linen.scan(linen.GRUCell, variable_broadcast='params', split_rngs=dict(params=False))(4)(v[0], v)"),
        "layer = nnx.Linear(4, 3, rngs=nnx.Rngs(0)); nnx.{merge(*nnx.split(layer))|clone(layer)}(x)",
        "layer = nnx.Linear(4, 3, rngs=nnx.Rngs(0)); nnx.merge(nnx.graphdef(layer), nnx.state(layer))(x)",
        x="b n 4",
        refusals=False,
    ),
    *probes(
        "init, apply = stax.{Dense(3)|Conv(3, (2, 2))|MaxPool((2, 2))|SumPool((2, 2))|AvgPool((2, 2))}; " + STAX,
        "init, apply = stax.{BatchNorm()|Dropout(0.5)|serial(stax.Flatten, stax.Dense(3), stax.Relu)}; " + STAX,
        x="b h+1 w+1 4",
        lib="jax",
        refusals=False,
    ),
]
