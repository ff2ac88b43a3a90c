from shapelsp.rules.recompile import jax, torch
from shapelsp.rules.recompile.rule import RULE

__all__ = ["RULE", "jax", "torch"]
