from support.oracle import probes

STEP = "updates, state = tx.update(y, tx.init(x), x); optax.apply_updates(x, updates)"
STATE = "state = train_state.TrainState.create(apply_fn=abs, params=[x], tx=optax.adam(0.1))"
PROBES = [
    *probes(
        "tx = optax.{adam|adamw|adamax|adamaxw|nadam|nadamw|radam|adabelief|adagrad|adadelta|amsgrad}(0.1); " + STEP,
        "tx = optax.{lamb|lion|rmsprop|yogi|sgd|sign_sgd|adafactor|lars|fromage|novograd|trace|ema}(0.1); " + STEP,
        "tx = optax.{clip|clip_by_global_norm|clip_by_block_rms|adaptive_grad_clip|scale|apply_every}(1); " + STEP,
        "tx = optax.{scale_by_learning_rate|add_decayed_weights}(0.1); " + STEP,
        "tx = optax.{scale_by_adam|scale_by_rms|scale_by_belief|scale_by_lion|zero_nans|identity}(); " + STEP,
        "tx = optax.{set_to_zero()|noisy_sgd(0.1, key=0)|chain(optax.clip(1), optax.adam(0.1))}; " + STEP,
        "tx = optax.scale_by_schedule(optax.{linear_schedule(1, 0, 9)|polynomial_schedule(1, 0, 2, 9)}); " + STEP,
        "tx = optax.sgd(optax.{cosine_decay_schedule(1, 9)|exponential_decay(1, 9, 0.5)}); " + STEP,
        "tx = optax.sgd(optax.{join_schedules([abs], [])|piecewise_constant_schedule(1.0)}); " + STEP,
        "tx = optax.sgd(optax.warmup_{cosine|exponential}_decay_schedule(0, 1, 2, 9, 0.5)); " + STEP,
        "tx = optax.sgd(optax.{cosine|linear}_onecycle_schedule(90, 1.0)); " + STEP,
        "optax.incremental_update(x, y, 0.1), optax.{global_norm|tree.norm|tree_utils.tree_norm}([x, y])",
        STATE + "; state.{apply_gradients(grads=[y])|replace(params=[y])}.params[0]",
        x="n c",
        y="n c",
        lib="jax",
        refusals=False,
    ),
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
