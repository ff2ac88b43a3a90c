from support.oracle import probes

PROBES = [
    *probes(
        "optax.{l2_loss|squared_error|huber_loss|log_cosh}(x{|, y|, y[0]})",
        "optax.{hinge_loss|sigmoid_binary_cross_entropy|sigmoid_focal_loss}(x, y)",
        "optax.losses.{perceptron_loss|sparsemax_loss|poly_loss_cross_entropy|kl_divergence_with_log_targets}(x, y)",
        "optax.{softmax_cross_entropy|safe_softmax_cross_entropy|cosine_distance|cosine_similarity}(x, y)",
        "optax.{kl_divergence|generalized_kl_divergence|convex_kl_divergence}(x, y, axis=0)",
        "optax.softmax_cross_entropy_with_integer_labels({x, i|labels=i, logits=x|x, y|x, i[:, None]|x.T, i, 0})",
        "optax.losses.{multiclass_hinge_loss|multiclass_perceptron_loss}(x, i)",
        "optax.smooth_labels(x, 0.1), optax.ntxent(x, i), optax.losses.triplet_margin_loss(x, y, y)",
        "optax.l2_loss(i)",
        x="n c",
        y="n c",
        i="int32: n",
    ),
    *probes("optax.ctc_loss(x, p, i, q)", x="b t c", p="b t", i="int32: b n", q="b n"),
]
