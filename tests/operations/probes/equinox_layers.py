from support.oracle import probes

KEY = "k = jax.random.key(0); "

PROBES = [
    *probes(
        KEY + "eqx.nn.Linear(4, {3|'scalar'}, key=k)({v|x|v[0]})",
        KEY + "eqx.nn.Linear('scalar', 3, key=k)({v|v[0]})",
        KEY + "eqx.nn.Linear(4, 3, use_bias=False, key=k)({x.T|v})",
        KEY + "layer = eqx.nn.Linear(4, 3, key=k); layer.weight, layer.bias",
        KEY + "eqx.nn.MLP(4, {3|'scalar'}, 5, 1, key=k)(v)",
        KEY + "eqx.nn.Embedding({9, 3, key=k|weight=x})({i[0]|i})",
        "eqx.nn.{LayerNorm|RMSNorm}(4)({v|x})",
        "eqx.nn.GroupNorm(2, 4)(x.T)",
        KEY + "eqx.nn.{Dropout|Identity}()(x, key=k)",
        "eqx.nn.PReLU()(x)",
        "eqx.nn.RotaryPositionalEmbedding(4)(x)",
        KEY + "eqx.nn.GRUCell(4, 3, key=k)({v, h|h, v})",
        KEY + "eqx.nn.LSTMCell(4, 3, key=k)(v, (h, h))",
        KEY + "eqx.nn.MultiheadAttention(2, 4{|, output_size=3}, key=k)(x, y, y{|, m|, m.T})",
        KEY + "eqx.nn.Sequential([eqx.nn.Linear(4, 3, key=k), eqx.nn.Lambda(jax.nn.relu)])(v, key=k)",
        KEY + "eqx.nn.inference_mode(eqx.nn.WeightNorm(eqx.nn.Linear(4, 3, key=k)))(v)",
        "norm = eqx.nn.BatchNorm(4, 'b', inference=True, mode='ema'); norm(v, eqx.nn.State(norm))[0]",
        x="n 4",
        y="s 4",
        m="bool: n s",
        v="4",
        h="3",
        i="int32: n",
    ),
    *probes(
        KEY + "eqx.nn.{Conv|ConvTranspose}1d(2, 3, 3{|, 2|, 2, 1|, 2, padding='SAME'|, dilation=2}, key=k)(x[:, 0, 0])",
        KEY + "eqx.nn.{Conv|ConvTranspose}2d(2, 4, (3, 1), padding=((1, 2), (0, 1)), groups=2, key=k)(x[:, 0])",
        KEY + "eqx.nn.{Conv|ConvTranspose}3d(2, 3, 2, key=k)({x|x[None]})",
        KEY + "eqx.nn.{Conv|ConvTranspose}(3, 2, 3, 2, 2, 1, key=k)(x)",
        KEY + "eqx.nn.ConvTranspose1d(2, 3, 3, 2, 1, 'SAME', key=k)(x[:, 0, 0])",
        "eqx.nn.{Avg|Max}Pool1d(3, 2, 1{|, True})(x[:, 0, 0])",
        "eqx.nn.{Avg|Max|AdaptiveAvg|AdaptiveMax}Pool2d((2, 3))(x[:, 0])",
        "eqx.nn.{Avg|Max|AdaptiveAvg|AdaptiveMax}Pool3d(2)(x)",
        "eqx.nn.AdaptiveAvgPool1d(2)(x[:, 0, 0]), eqx.nn.AdaptiveMaxPool1d(2)(x[:, 0, 0])",
        "eqx.nn.Pool(0.0, lax.add, 3, 2, 2)(x)",
        x="2 d h w+2",
    ),
]
