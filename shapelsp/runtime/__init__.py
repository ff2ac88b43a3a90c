"""Checks at test time what static analysis takes on trust. Importing this loads only the standard library."""

from shapelsp.runtime.declared import kernel
from shapelsp.runtime.switch import checks_disabled
from shapelsp.runtime.trees import assert_trees_match
from shapelsp.runtime.verification import KernelError, Verification, verify

__all__ = ["KernelError", "Verification", "assert_trees_match", "checks_disabled", "kernel", "verify"]
