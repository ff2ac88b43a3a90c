"""The server's pacing of the collector, in a process of its own because it freezes the heap."""

import subprocess
import sys

TYPING_ON_A_SLOW_MACHINE = """
import sys
from shapelsp.server import garbage

def parse():
    tree = [[] for _ in range(5_000)]
    tree.append(tree)
    return tree

garbage._SLOW_SECONDS = -1
garbage.collect_all()
start, most = sys.getallocatedblocks(), 0
for _ in range(200):
    tree = parse()
    garbage.collect_recent()
    most = max(most, sys.getallocatedblocks())
print(most / start)
"""


def test_memory_stays_flat_when_every_collection_is_slow_and_the_typing_never_stops():
    run = subprocess.run([sys.executable, "-c", TYPING_ON_A_SLOW_MACHINE], capture_output=True, text=True, check=True)
    assert float(run.stdout) < 1.5
