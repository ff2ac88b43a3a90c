"""The calls that Dynamo cannot trace in torch 2.13. Written by `scripts/untraceable.py`."""

UNTRACEABLE = frozenset(
    """
    builtins.bytearray builtins.bytes builtins.dir builtins.exec builtins.globals builtins.open datetime.date.today
    datetime.datetime.now datetime.datetime.today datetime.datetime.utcnow gc.collect glob.glob hashlib.md5
    hashlib.sha256 heapq.nlargest inspect.currentframe inspect.stack json.dumps json.loads logging.getLogger
    numpy.add.reduceat numpy.apply_along_axis numpy.argpartition numpy.bitwise_and.reduceat numpy.bitwise_count
    numpy.bitwise_or.reduceat numpy.bitwise_xor.reduceat numpy.block numpy.compress numpy.corrcoef numpy.cov
    numpy.cumulative_prod numpy.cumulative_sum numpy.delete numpy.divide.outer numpy.equal.outer numpy.extract
    numpy.frexp numpy.fromfunction numpy.greater.outer numpy.greater_equal.outer numpy.hypot.outer numpy.insert
    numpy.interp numpy.intersect1d numpy.isin numpy.less.outer numpy.less_equal.outer numpy.lib.stride_tricks.as_strided
    numpy.lib.stride_tricks.sliding_window_view numpy.linalg.cross numpy.linalg.diagonal numpy.linalg.lstsq
    numpy.linalg.matmul numpy.linalg.matrix_norm numpy.linalg.matrix_transpose numpy.linalg.outer numpy.linalg.svdvals
    numpy.linalg.tensordot numpy.linalg.trace numpy.linalg.vecdot numpy.linalg.vector_norm numpy.logaddexp.reduceat
    numpy.logical_and.reduceat numpy.logical_or.reduceat numpy.logical_xor.reduceat numpy.matrix_transpose numpy.matvec
    numpy.maximum.reduceat numpy.minimum.reduceat numpy.multiply.reduceat numpy.ndarray.choose numpy.ndarray.compress
    numpy.not_equal.outer numpy.packbits numpy.pad numpy.partition numpy.piecewise numpy.polyadd numpy.polyfit
    numpy.polysub numpy.power.outer numpy.random.RandomState numpy.random.beta numpy.random.binomial
    numpy.random.chisquare numpy.random.choice numpy.random.default_rng numpy.random.dirichlet numpy.random.exponential
    numpy.random.f numpy.random.gamma numpy.random.geometric numpy.random.get_state numpy.random.gumbel
    numpy.random.hypergeometric numpy.random.laplace numpy.random.logistic numpy.random.lognormal numpy.random.logseries
    numpy.random.multinomial numpy.random.negative_binomial numpy.random.noncentral_chisquare numpy.random.noncentral_f
    numpy.random.pareto numpy.random.permutation numpy.random.poisson numpy.random.power numpy.random.ranf
    numpy.random.rayleigh numpy.random.standard_cauchy numpy.random.standard_exponential numpy.random.standard_gamma
    numpy.random.standard_normal numpy.random.standard_t numpy.random.triangular numpy.random.vonmises numpy.random.wald
    numpy.random.weibull numpy.random.zipf numpy.ravel_multi_index numpy.rollaxis numpy.select numpy.setdiff1d
    numpy.setxor1d numpy.subtract.reduceat numpy.trapezoid numpy.trim_zeros numpy.union1d numpy.unique_all
    numpy.unique_counts numpy.unique_inverse numpy.unique_values numpy.unravel_index numpy.unstack numpy.vecdot
    numpy.vecmat os.cpu_count os.getcwd os.getpid os.listdir os.makedirs os.path.abspath os.path.exists os.path.getsize
    os.path.isdir os.path.isfile os.urandom pickle.dumps random.betavariate random.choice random.choices
    random.expovariate random.gauss random.getrandbits random.getstate random.normalvariate random.random random.sample
    random.seed random.shuffle random.triangular secrets.token_hex statistics.mean sys.getsizeof time.ctime time.gmtime
    time.localtime time.monotonic time.monotonic_ns time.perf_counter time.perf_counter_ns time.process_time
    time.process_time_ns time.sleep time.strftime time.time time.time_ns torch.Generator torch.Tensor.apply_
    torch.Tensor.is_inference torch.Tensor.is_pinned torch.Tensor.is_shared torch.Tensor.retain_grad
    torch.Tensor.share_memory_ torch.Tensor.storage_offset torch.Tensor.to_sparse torch.autograd.Variable
    torch.cuda.device_count torch.cuda.memory_allocated torch.get_num_threads torch.get_rng_state torch.initial_seed
    torch.is_anomaly_enabled torch.is_inference_mode_enabled torch.manual_seed torch.nn.functional.ctc_loss
    torch.nn.functional.gaussian_nll_loss torch.nn.init.trunc_normal_ torch.save torch.set_num_threads
    torch.testing.assert_close traceback.format_stack uuid.uuid4
    """.split()
)
