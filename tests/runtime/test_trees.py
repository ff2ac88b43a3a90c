from collections import namedtuple
from dataclasses import dataclass

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import pytest
import torch

from shapelsp.runtime import assert_trees_match


def differences(*trees, **options):
    with pytest.raises(AssertionError) as caught:
        assert_trees_match(*trees, **options)
    return [line.strip() for line in str(caught.value).splitlines()[1:]]


def test_every_difference_is_named_by_its_path():
    expected = {"w": np.ones((2, 3), "float32"), "layers": [np.ones(2), np.ones(2)], "bias": None, "pair": (1, 2)}
    got = {"w": np.ones((3, 2), "float16"), "layers": [np.ones(2)], "bias": np.ones(4), "pair": [1, 2.0], "step": 0}
    assert differences(expected, got) == [
        "tree['w']: expected shape (2, 3), got (3, 2)",
        "tree['w']: expected dtype float32, got float16",
        "tree['layers'][1]: missing, expected float64[2]",
        "tree['bias']: expected None, got float64[4]",
        "tree['pair']: expected tuple, got list",
        "tree['pair'][1]: expected dtype int, got float",
        "tree['step']: unexpected int",
    ]


def test_shapes_and_dtypes_can_be_left_out():
    expected, got = [torch.ones(2)], [torch.ones(3, dtype=torch.int64)]
    assert differences(expected, got, shapes=False) == ["tree[0]: expected dtype float32, got int64"]
    assert differences(expected, got, dtypes=False) == ["tree[0]: expected shape (2,), got (3,)"]
    assert_trees_match(expected, got, shapes=False, dtypes=False)


def test_named_tuples_and_dataclasses():
    Pair = namedtuple("Pair", "key value")

    @dataclass
    class State:
        cache: Pair

    assert differences(State(Pair(np.ones(2), 1)), State(Pair(np.ones(3), 1))) == [
        "tree.cache.key: expected shape (2,), got (3,)"
    ]


def test_registered_pytrees_with_their_static_fields():
    def layer(width):
        return eqx.nn.Linear(3, width, key=jax.random.key(0))

    assert_trees_match(jax.eval_shape(lambda: layer(4)), layer(4))
    assert differences([layer(4)], [layer(5)]) == [
        "tree[0].out_features: expected static value 4, got 5",
        "tree[0].weight: expected shape (4, 3), got (5, 3)",
        "tree[0].bias: expected shape (4,), got (5,)",
    ]


def test_values_and_libraries_are_not_compared():
    assert_trees_match({"w": jnp.ones(2)}, {"w": torch.zeros(2)})
    assert differences(jnp.ones(2), {"w": 1}) == ["tree: expected float32[2], got dict"]
