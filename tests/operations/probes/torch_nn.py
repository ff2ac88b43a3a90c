from support.oracle import probes

# Layers are built with the sizes that their constant axes have, so that a spoilt input is refused.
LINEAR = [
    *probes(
        "nn.Linear(4, 6{|, bias=False})(x)", "nn.LazyLinear(6)(x)", "nn.Linear(4, 6)(i)", x="a b 4", i="int64: a 4"
    ),
    *probes("l = nn.Linear(x.shape[-1], 6); l.weight, l.bias, x.new_ones(l.in_features, l.out_features)", x="a b"),
    *probes("F.linear(x, w{|, v})", "F.linear(x, w[0])", x="a b", w="c b", v="c"),
    *probes("{F|torch}.bilinear(x, y, w, v)", "nn.Bilinear(3, 4, 5)(x, y)", x="n 3", y="n 4", w="c 3 4", v="c"),
    *probes("nn.Embedding(9, 4)({i|w})", "F.embedding(i, w)", "torch.embedding(w, i)", i="int64: a b", w="n d"),
    *probes("nn.{Embedding|EmbeddingBag}.from_pretrained(w)(i)", "F.embedding_bag(i, w)", i="int64: a b", w="n d"),
    *probes(
        "nn.EmbeddingBag(9, 4{|, include_last_offset=True})(i, o)",
        "F.embedding_bag(i, w, o)",
        i="int64: a",
        o="int64: b",
        w="n d",
    ),
    *probes("F.embedding_bag(w, i)", i="int64: a b", w="n d"),
    *probes("F.one_hot({i|x}, 5)", i="int64: a b", x="a"),
    *probes("F.one_hot(i)", data=True, i="int64: a"),
    *probes("nn.{Identity(3)|Flatten()|Flatten(0, 1)|Unflatten(1, (2, 3))}(x)", x="a 6 c"),
]

ACTIVATIONS = [
    *probes(
        "F.{relu|relu_|relu6|hardtanh|hardtanh_|dropout|alpha_dropout|feature_alpha_dropout|elu|elu_|gelu|silu|mish}(x)",
        "F.{leaky_relu|leaky_relu_|logsigmoid|softplus|softshrink|hardsigmoid|hardswish|gumbel_softmax|normalize}(x)",
        "F.{sigmoid|tanh|softsign|tanhshrink|gelu|silu}(i)",
        "{F|torch}.{celu|celu_|selu|selu_|rrelu|rrelu_|hardshrink}(x)",
        "{F|torch}.{threshold|threshold_}(x, 0.1, 2.0)",
        "torch.{dropout|dropout_|feature_dropout|alpha_dropout|feature_alpha_dropout}(x, 0.1, True)",
        "torch.{relu|relu_}(x).relu().relu_().hardshrink()",
        "nn.{ReLU|ReLU6|Hardtanh|Dropout|AlphaDropout|FeatureAlphaDropout|GELU|SiLU|Mish|SELU|RReLU|LogSigmoid}()(x)",
        "nn.{Softshrink|Hardshrink|Hardsigmoid|Hardswish|ELU|CELU|LeakyReLU|Softplus|Sigmoid|Tanh|Softsign}()(x)",
        "nn.{Tanhshrink()|Threshold(0.1, 2.0)|Softmax2d()|Dropout1d()|Dropout2d()|Dropout3d()|PReLU()|PReLU(4)}(x)",
        "F.{dropout1d|dropout2d|dropout3d}(x)",
        "F.{softmax|softmin|log_softmax}(x, {-1|3})",
        "F.softmax(i, 0{|, dtype=torch.float64})",
        "nn.{Softmax|Softmin|LogSoftmax}(-1)(x)",
        "{F.glu(x, 1)|nn.GLU(-2)(x)|F.prelu(x, w)|torch.prelu(x, w)|torch.relu(x).prelu(w)}",
        x="a 4 c",
        i="int64: a",
        w="4",
    ),
]

NORMALISATION = [
    *probes(
        "nn.{LayerNorm|RMSNorm}({5|(4, 5)})(x)",
        "{F|torch}.{layer_norm|rms_norm}(x, (5,), v)",
        "F.layer_norm(x, x.shape[1:])",
        "F.layer_norm(x, [5], v, w)",
        "nn.LayerNorm(5).weight * x",
        "F.{batch_norm|instance_norm}(x, w, w)",
        "torch.{batch_norm|instance_norm}(x, w, w, w, w, False, 0.1, 1e-5, False)",
        "nn.{BatchNorm1d|BatchNorm2d|SyncBatchNorm|InstanceNorm1d|InstanceNorm3d}(4)(x)",
        "nn.{BatchNorm2d|BatchNorm3d|InstanceNorm2d}(4, affine=True)(x[..., None])",
        "nn.Lazy{BatchNorm|InstanceNorm}{1d()(x)|2d()(x[..., None])|3d()(x[..., None, None])}",
        "{F|torch}.group_norm(x, 2{|, w, w})",
        "nn.GroupNorm({2|3}, 4)(x)",
        "{F.local_response_norm(x, 2)|nn.LocalResponseNorm(2)(x)|nn.CrossMapLRN2d(2)(x[None])}",
        x="a 4 5",
        v="5",
        w="4",
    ),
]

WINDOWS = []
for n, spatial in ((1, "h"), (2, "h w"), (3, "h w 5")):
    kernel = " ".join("3" * n)
    WINDOWS += probes(
        f"nn.Conv{n}d(4, 6, 3{{|, 2, 1|, padding='same'|, padding=2, dilation=2, groups=2}})(x)",
        f"nn.Conv{n}d(4, 6, 3, padding='valid')(x[0])",
        f"nn.Conv{n}d(4, 6, 3, groups=2).weight",
        f"nn.ConvTranspose{n}d(4, 6, 3{{|, 2, 1, 1, 2}})(x)",
        f"nn.Lazy{{Conv|ConvTranspose}}{n}d(6, 3)(x)",
        f"{{F|torch}}.conv{n}d(x, k, v, 2)",
        f"{{F|torch}}.conv_transpose{n}d(x, t, v, 2, 1)",
        f"{{F|torch}}.max_pool{n}d(x, 2)",
        f"F.{{max_pool{n}d_with_indices|avg_pool{n}d}}(x, 3, 2, 1)",
        f"F.lp_pool{n}d(x, 2, 2)",
        f"nn.{{MaxPool|AvgPool}}{n}d(3, 2, ceil_mode=True)(x)",
        f"nn.{{MaxPool{n}d(2, return_indices=True)|LPPool{n}d(2, 2)|AdaptiveAvgPool{n}d(2)|AdaptiveMaxPool{n}d(2)}}(x)",
        f"F.adaptive_{{avg_pool{n}d|max_pool{n}d|max_pool{n}d_with_indices}}(x, 2)",
        f"y, i = F.max_pool{n}d(x, 2, return_indices=True); "
        f"F.max_unpool{n}d(y, i * 0, 2), nn.MaxUnpool{n}d(2)(y, i, x.shape)",
        f"nn.{{Reflection|Replication|Circular|Zero}}Pad{n}d(2)(x)",
        f"nn.ConstantPad{n}d({(1, 2) * n}, 0.0)(x)",
        "F.interpolate(x, {7|scale_factor=2|scale_factor=0.5|x.shape[2:]}{|, mode='linear'})",
        x=f"a 4 {spatial}",
        k=f"c 4 {kernel}",
        t=f"4 c {kernel}",
        v="c",
    )
WINDOWS += [
    *probes(
        "nn.ConvTranspose2d(4, 6, 2, 2)(x, output_size=[2 * x.shape[2] + 1, 2 * x.shape[3]])",
        "nn.{AdaptiveAvgPool2d((None, 2))|Unfold(2)|PixelShuffle(2)|ChannelShuffle(2)|FractionalMaxPool2d(2, 2)}(x)",
        "F.fractional_max_pool2d{|_with_indices}(x, 2, output_ratio=(0.5, 0.5))",
        "{F.unfold(x, 3, padding=1)|F.fold(F.unfold(x, 2), x.shape[2:], 2)|nn.Fold(x.shape[2:], 2)(F.unfold(x, 2))}",
        "nn.{Upsample|UpsamplingNearest2d|UpsamplingBilinear2d}({size=(3, 4)|scale_factor=2.0})(x)",
        "F.{upsample|upsample_nearest|upsample_bilinear}(x, scale_factor=2)",
        "{F|torch}.{pixel_shuffle|channel_shuffle|native_channel_shuffle}(x, 2)",
        "F.pad(x, {(1, 2)|(0, 0, 1, -1)|(1,)|[0] * 10}{|, 'reflect'})",
        "torch.constant_pad_nd(x, (1, 2))",
        "F.grid_sample(x, g)",
        "F.affine_grid(t, x.shape)",
        "torch.{avg_pool1d|adaptive_avg_pool1d}(x[0], 2)",
        x="a 4 h w",
        g="a p q 2",
        t="a 2 3",
    ),
    *probes("nn.FractionalMaxPool3d(2, 2)(x)", "F.fractional_max_pool3d{|_with_indices}(x, 2, 2)", x="a c h w 5"),
    *probes("{F|torch}.pixel_unshuffle(x, 2)", "nn.PixelUnshuffle(2)(x)", x="a c 4 6"),
    *probes(
        "nn.{MaxPool1d|AvgPool1d}({2, 2, 1|2, 3, 0|9, 1, 0}, ceil_mode=True)(x)", "nn.Conv1d(4, 2, 7)(x)", x="a 4 5"
    ),
    *probes("{F|torch}.conv_tbc(x, k, v)", x="t b c", k="2 c d", v="d"),
]

SEQUENCES = [
    *probes(
        "F.scaled_dot_product_attention(q, k, v{|, m|, m.T|, is_causal=True})",
        "F.scaled_dot_product_attention(q, k[:, :2], v[:, :2]{|, enable_gqa=True})",
        "from torch.nn.attention.flex_attention import flex_attention; flex_attention(torch.relu(q), k, v)",
        refusals=False,
        q="b 4 l e",
        k="b 4 s e",
        v="b 4 s d",
        m="bool: l s",
    ),
    *probes(
        "nn.MultiheadAttention(4, 2, batch_first=True)(x, y, y{|, p|, attn_mask=m|, average_attn_weights=False})",
        "nn.MultiheadAttention(4, {2|3}, add_bias_kv=True, add_zero_attn=True)(x[0], y[0], y[0])",
        "nn.MultiheadAttention(4, 2)(x, x, x, need_weights=False)[0]",
        "a = nn.MultiheadAttention(4, 2); F.multi_head_attention_forward(x, x, x, 4, 2, a.in_proj_weight, None, None,"
        " None, False, 0.0, a.out_proj.weight, None)",
        "nn.TransformerEncoderLayer(4, 2, 8, batch_first=True)(y, src_key_padding_mask=p)",
        "nn.TransformerDecoderLayer(4, 2, 8, batch_first=True)(x, y, memory_mask=m)",
        "nn.TransformerEncoder(nn.TransformerEncoderLayer(4, 2, 8), 2)(x)",
        "nn.TransformerDecoder(nn.TransformerDecoderLayer(4, 2, 8, batch_first=True), 2)(x, y)",
        "nn.Transformer(4, 2, 1, 1, 8{|, batch_first=True})(y, x)",
        "nn.Transformer.generate_square_subsequent_mask(x.shape[1])",
        "nn.{RNN|GRU|LSTM}(4, 5{|, 2, batch_first=True, bidirectional=True})(x)",
        "nn.LSTM(4, 5, proj_size=2)(x[0])",
        "nn.GRU(4, 5, batch_first=True)(x, h)",
        "nn.LSTM(4, 5, batch_first=True)(x, (h, h))",
        "nn.{RNN|GRU}Cell(4, 5)(x[:, 0], h[0])",
        "nn.LSTMCell(4, 5)(x[:, 0]{|, (h[0], h[0])})",
        x="b l 4",
        y="b s 4",
        p="bool: b s",
        m="bool: l s",
        h="1 b 5",
    ),
    *probes("nn.utils.rnn.pad_sequence([x, x[1:]]{|, True})", data=True, x="a b"),
    *probes(
        "lengths = torch.ones(len(x), dtype=torch.long); "
        "p = nn.utils.rnn.pack_padded_sequence(x[..., None] * torch.ones(4), lengths, True); "
        "p, state = nn.{GRU(4, 3)|LSTM(4, 3, 2, bidirectional=True)}(p); "
        "nn.utils.rnn.pad_packed_sequence(p{|, True}, total_length=9), state",
        x="a b",
        refusals=False,
    ),
]

LOSSES = [
    *probes(
        "F.{mse_loss|l1_loss|smooth_l1_loss|huber_loss|kl_div|soft_margin_loss}(x, y{|, reduction='none'})",
        "F.{hinge_embedding_loss|poisson_nll_loss|multilabel_soft_margin_loss}(x, y, reduction='none')",
        "F.binary_cross_entropy{|_with_logits}(x, {y, w|y[0]|j|y, reduce=False})",
        "nn.{MSE|L1|SmoothL1|Huber|KLDiv|SoftMargin|HingeEmbedding|PoissonNLL|MultiLabelSoftMargin}Loss()(x, y)",
        "nn.{BCELoss|BCEWithLogitsLoss}(w, reduction='none')(x, y)",
        "F.{cross_entropy|nll_loss}(x, {i|y|i, w|i.int()|j}, reduction='none')",
        "F.cross_entropy({x[0], i[0]|z, j|z, j.T|z, i})",
        "nn.{CrossEntropyLoss|NLLLoss}(w)(x, i)",
        "F.linear_cross_entropy(x, t, i, reduction='none')",
        "nn.LinearCrossEntropyLoss(x.shape[1], 5)(x, i)",
        "{F.gaussian_nll_loss|nn.GaussianNLLLoss()}(x, y, y)",
        "F.{margin_ranking_loss|triplet_margin_loss|triplet_margin_with_distance_loss}(x, y, y, reduction='none')",
        "nn.{MarginRankingLoss|TripletMarginLoss|TripletMarginWithDistanceLoss}()(x, y, y)",
        "F.triplet_margin_with_distance_loss(x, y, y, distance_function=nn.CosineSimilarity(), reduction='none')",
        "{F.cosine_embedding_loss|nn.CosineEmbeddingLoss(reduction='none')}(x, y, i)",
        "{F.multi_margin_loss|nn.MultiMarginLoss(reduction='none')}(x, i)",
        "{F.multilabel_margin_loss|nn.MultiLabelMarginLoss(reduction='none')}(x, j)",
        "{F|torch}.{cosine_similarity|pairwise_distance}(x, y)",
        "{nn.PairwiseDistance(keepdim=True)(x, y)|F.pdist(x)|torch.pdist(x)}",
        x="n c",
        y="n c",
        z="n k c",
        t="k c",
        w="c",
        i="int64: n",
        j="int64: n c",
    ),
    *probes("{F.ctc_loss|nn.CTCLoss(reduction='none')}(x, j, i + 1, i + 1)", x="t n c", j="int64: n s", i="int64: n"),
]

D = "torch.distributions"
DISTRIBUTIONS = [
    *probes(
        f"d = {D}.{{Normal|LogNormal|Laplace|Cauchy|Gumbel|Beta|Gamma|StudentT|VonMises}}(x, y); "
        "d.sample((2,)), d.log_prob(y)",
        f"d = {D}.{{HalfNormal|Exponential|Poisson|Bernoulli|Geometric}}(x); d.sample(), d.mean",
        f"{D}.{{Binomial|NegativeBinomial|Multinomial}}(3, logits=x).sample()",
        f"d = {D}.Uniform(x, y + 1); d.rsample(), d.cdf(y + 0.5), d.icdf(y), d.entropy(), d.perplexity(), d.low",
        f"d = {D}.{{Categorical|OneHotCategorical|Dirichlet}}(x); d.log_prob(d.sample((2,))), d.sample()",
        f"{D}.RelaxedOneHotCategorical(0.5, x).rsample()",
        f"d = {D}.Independent({D}.Normal(x, 1.0), 1); d.sample(), d.log_prob(x)",
        f"d = {D}.MultivariateNormal(x, torch.eye(y.shape[0])); d.sample(), d.log_prob(y)",
        f"{D}.MixtureSameFamily({D}.Categorical(x), {D}.Normal(x, 1.0)).sample()",
        f"{D}.kl_divergence({D}.Normal(x, 1.0), {D}.Normal(y, 1.0).expand(x.shape))",
        x="a b",
        y="b",
    ),
]

TRAINING = [
    *probes(
        "nn.init.{uniform|normal|trunc_normal|ones|zeros|eye|orthogonal}_(x)",
        "nn.init.{xavier|kaiming}_{uniform|normal}_(x)",
        "nn.init.{constant_(x, 1.0)|sparse_(x, 0.5)|dirac_(x[None])}",
        "nn.utils.{weight_norm|spectral_norm}(nn.Linear(4, 3))(x)",
        "nn.utils.remove_{weight_norm|spectral_norm}(nn.utils.{weight_norm|spectral_norm}(nn.Linear(4, 3)))(x)",
        "nn.utils.parametrizations.{weight_norm|spectral_norm|orthogonal}(nn.Linear(4, 3))(x)",
        "{nn.SyncBatchNorm.convert_sync_batchnorm|nn.DataParallel}(nn.Linear(4, 3))(x)",
        "nn.utils.skip_init(nn.Linear, 4, 3)(x)",
        "nn.utils.clip_grad_norm_([x], 1.0)",
        "torch.{no_grad()|enable_grad()|inference_mode()|set_grad_enabled(True)|autocast('cpu')}(lambda y: y[0])(x)",
        "torch.{amp.autocast('cpu')|cuda.amp.autocast()|cpu.amp.autocast()|no_grad}(lambda y: y[0])(x)",
        "torch.{profiler|autograd.profiler}.record_function('step')(lambda y: y[0])(x)",
        "import torch.utils.checkpoint; torch.utils.checkpoint.checkpoint(nn.Linear(4, 3), x, use_reentrant=False)",
        "from torch.utils import checkpoint; "
        "checkpoint.checkpoint_sequential([nn.Linear(4, 3)], 1, x, use_reentrant=False)",
        "x.requires_grad_(); torch.autograd.grad({x.sum()|x * 2}, [x])",
        "x.requires_grad_(); torch.autograd.grad(x[0], x, x[1])",
        "f = torch.{amp.custom_fwd(device_type='cpu')|cuda.amp.custom_fwd}(lambda ctx, y: y[0]); "
        "class Row(torch.autograd.Function): forward = staticmethod(f); Row.apply(x)",
        "f = torch.{amp.custom_bwd(device_type='cpu')|cuda.amp.custom_bwd}(lambda ctx, y: y[0]); "
        "ctx = nn.Identity(); ctx._fwd_used_autocast = False; ctx._dtype = torch.bfloat16; f(ctx, x)",
        "x.new_zeros(nn.modules.utils.{_single|_pair|_triple|_quadruple}({len(x)|x.shape}))",
        "import operator; operator.itemgetter(0, 1)(x[:2]), operator.attrgetter('T.T')(torch.relu(x))",
        "torch.autograd.function.once_differentiable(lambda ctx, y: y[0])(None, x)",
        "def row(y: torch.Tensor) -> torch.Tensor: return y[0].clone(); "
        "torch.library.custom_op('probe::row', row, mutates_args=())(x)",
        x="a 4",
    ),
]

PROBES = [*LINEAR, *ACTIVATIONS, *NORMALISATION, *WINDOWS, *SEQUENCES, *LOSSES, *DISTRIBUTIONS, *TRAINING]
