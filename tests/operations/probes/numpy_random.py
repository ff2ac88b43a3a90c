from functools import partial

from support.oracle import probes
from support.templates import for_each

INPUTS = {"x": "a b", "y": "b", "i": "int64: b"}
each = partial(for_each, **INPUTS)
EVERY = "{np.random|np.random.RandomState(0)|np.random.default_rng(0)}"
OLD = "{np.random|np.random.RandomState(0)}"

PROBES = [
    *each(EVERY + ".$(x.shape)", "random standard_normal standard_cauchy standard_exponential"),
    *each(
        EVERY + ".$(y, x.shape)",
        "exponential rayleigh chisquare standard_t pareto power weibull standard_gamma poisson geometric logseries",
    ),
    *each(
        EVERY + ".$(y, x + 1)",
        "normal gumbel laplace logistic uniform beta gamma f lognormal vonmises wald noncentral_chisquare",
    ),
    *each(EVERY + ".$(3, y, size=x.shape)", "binomial negative_binomial"),
    *probes(
        EVERY + ".{triangular(0, y, 1)|noncentral_f(1, y, 1, x.shape)|hypergeometric(3, 3, 2, 4)|zipf(2, 3)}",
        EVERY + ".choice({y, (2, 3)|len(y), 2, False|y|x, 2})",
        EVERY + ".permutation({x|len(x)})",
        EVERY + ".{multivariate_normal(y, np.eye(len(y)), 2)|dirichlet(y, (2, 3))|multinomial(3, y * 0, 2)}",
        OLD
        + ".{rand(2, len(x))|randn(*x.shape)|random_sample(2)|randint(3, size=x.shape)|randint(i, 3, None, 'int8')}",
        "np.random.ranf(2), np.random.sample(x.shape), x * np.random.rand(), i + np.random.randint(3)",
        "np.random.Generator(np.random.PCG64(0)).{integers(3, size=2)|permuted(x)|choice(x, 2, axis=1)}",
        **INPUTS,
    ),
]
