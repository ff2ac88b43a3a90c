import gc
import subprocess
import sys
import weakref

import jax
import jax.numpy as jnp
import pytest
import torch
from beartype import beartype
from jaxtyping import Array, Float, TypeCheckError, config, jaxtyped

from shapelsp.runtime import checks_disabled, kernel


def test_the_decorator_returns_the_very_function_unchanged():
    def double(x):
        return x * 2

    assert kernel(double) is double
    assert kernel(reference=abs, targets=["tpu"])(double) is double
    assert vars(double) == {}
    jitted = jax.jit(double)
    assert kernel(jitted) is jitted


def test_importing_loads_only_the_standard_library():
    code = """
import sys
before = set(sys.modules)
from shapelsp.runtime import kernel
kernel(targets=["cuda"])(len)
print(*{name.partition(".")[0] for name in sys.modules.keys() - before} - sys.stdlib_module_names)
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == ["shapelsp"]


def test_a_pallas_kernel_has_the_same_jaxpr(example):
    decorated = example("pallas_softmax")
    bare = example("pallas_softmax", ("@kernel(", "# @kernel("))
    jaxprs = [str(jax.make_jaxpr(module.softmax)(jnp.ones((8, 128)))) for module in (decorated, bare)]
    assert "pallas_call" in jaxprs[0]
    assert jaxprs[0] == jaxprs[1]


def test_there_is_no_graph_break(example):
    module = example("custom_swiglu")

    @kernel
    def block(x):
        return module.swiglu(x, x) + 1

    x = torch.randn(3, 5)
    torch.testing.assert_close(torch.compile(block, fullgraph=True, backend="eager")(x), module.plain_swiglu(x, x) + 1)


def test_a_kernel_made_inside_a_function_is_not_kept_alive():
    reference = weakref.ref(kernel(lambda x: x))
    gc.collect()
    assert reference() is None


def test_checks_disabled_restores_the_setting_after_an_exception():
    @jaxtyped(typechecker=beartype)
    def vector(x: Float[Array, " n"]):
        return x

    with pytest.raises(KeyError), checks_disabled():
        with checks_disabled():
            pass
        assert vector(jnp.ones((2, 3))).ndim == 2
        raise KeyError
    assert not config.jaxtyping_disable
    with pytest.raises(TypeCheckError):
        vector(jnp.ones((2, 3)))
