"""The server's pacing of the collector, in a process of its own because it freezes the heap."""

import subprocess
import sys

TYPING = """
import gc, sys
from shapelsp.server import garbage

def parse():
    tree = [[] for _ in range(5_000)]
    tree.append(tree)
    return tree

garbage.collect_all()
project = [[] for _ in range(400_000)]
start, most, walked = sys.getallocatedblocks(), 0, []
gc.callbacks.append(lambda phase, _: phase == "start" and walked.append(len(gc.get_objects())))
gc.disable()
for _ in range(200):
    tree = parse()
    garbage.collect_recent()
    most = max(most, sys.getallocatedblocks())
print(most / start, max(walked[1:]))
"""


def test_memory_stays_flat_and_no_key_walks_the_project_when_the_typing_never_stops():
    run = subprocess.run([sys.executable, "-c", TYPING], capture_output=True, text=True, check=True)
    growth, walked = map(float, run.stdout.split())
    assert growth < 1.1
    assert walked < 20_000
