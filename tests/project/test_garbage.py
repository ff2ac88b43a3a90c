"""The collector belongs to the whole process, so each case runs in a new one."""

import subprocess
import sys

import pytest

PROGRAM = """
import gc, sys, weakref
from shapelsp.project import garbage

class Tree: ...

if sys.argv[1] == "own":
    garbage.own_process()
with garbage.lasting():
    tree = Tree()
    tree.parent = tree
alive = weakref.ref(tree)
del tree
gc.collect()
print(gc.isenabled(), alive() is not None, end=" ")
garbage.reclaim()
print(alive() is not None)
"""


@pytest.mark.parametrize(("process", "expected"), [("own", "True True False"), ("host", "True False False")])
def test_a_tree_is_set_aside_only_in_our_own_process_and_until_it_is_reclaimed(process, expected):
    done = subprocess.run([sys.executable, "-c", PROGRAM, process], capture_output=True, text=True, check=True)
    assert done.stdout.strip() == expected
