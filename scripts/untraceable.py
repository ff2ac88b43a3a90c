"""Finds the calls that Dynamo cannot trace, by making each under `fullgraph=True`, and rewrites their table.

    python scripts/untraceable.py

The calls are the probes of the torch and NumPy operations, and those below. A name is listed if all of its calls fail.
"""

import ast
import runpy
import sys
import textwrap
import warnings
from collections import defaultdict
from pathlib import Path

ROOT = Path(__file__).parents[1]
TABLE = ROOT / "shapelsp" / "rules" / "evidence" / "untraceable.py"
sys.path.insert(0, str(ROOT / "tests"))

from support import oracle  # noqa: E402

IMPORTS = """
import collections, copy, datetime, functools, gc, glob, hashlib, heapq, inspect, itertools, json, logging, math
import operator, os, pickle, random, re, secrets, statistics, sys, tempfile, time, traceback, uuid
import numpy as np, torch, torch.nn.functional as F
from torch import nn
"""
# In these, `x` is a matrix that needs gradients, and `y` was computed from it.
OTHER_CALLS = """
abs(y); all([1]); any([0]); ascii(1); bin(3); bytearray(2); bytes(2); callable(y); chr(65); complex(1, 2); dir(y)
divmod(7, 2); eval("1"); exec("1"); format(1.5); frozenset([1]); getattr(y, "shape"); globals(); hash(3); hex(3); id(x)
isinstance(y, int); iter([1]); len(y); locals(); max(1, 2); oct(3); open(os.devnull); ord("a"); pow(2, 3); repr(1)
reversed([1]); round(1.5); sorted([2, 1]); sum([1]); type(y)
time.{time|perf_counter|monotonic|process_time}{|_ns}(); time.{sleep|gmtime|localtime|ctime}(0); time.strftime("%H")
datetime.datetime.{now|utcnow|today}(); datetime.date.today(); uuid.uuid4(); secrets.token_hex(); gc.collect()
os.{getpid|getcwd|cpu_count|listdir}(); os.getenv("A"); os.urandom(2); os.makedirs(".", exist_ok=True); glob.glob("a")
os.path.{exists|isfile|isdir|abspath|basename|getsize}("."); os.path.join("a", "b"); tempfile.gettempdir()
json.dumps([1]); json.loads("1"); pickle.dumps(1); hashlib.{md5|sha256}(b"a"); re.{match|search|findall}("a", "a")
logging.getLogger("a"); inspect.{stack|currentframe}(); traceback.format_stack(); sys.getsizeof(1)
math.{sqrt|exp|log|floor|ceil|isnan|factorial}(2); math.prod([1]); statistics.{mean|median}([1, 2])
itertools.{chain|product|accumulate|permutations}([1]); functools.reduce(operator.add, [1, 2]); heapq.nlargest(1, [1])
collections.{OrderedDict|deque|Counter}()
random.{random|seed|getstate}(); random.{uniform|randint|randrange|gauss|normalvariate|betavariate|triangular}(1, 2)
random.{choice|choices|shuffle}([1, 2]); random.sample([1, 2], 1); random.{getrandbits|expovariate}(3)
np.random.{default_rng|RandomState|seed}(0); np.random.get_state(); np.random.shuffle(np.arange(3))
np.random.{rand|randn|random|random_sample|sample|ranf|standard_normal|permutation|choice}(3)
np.random.{uniform|normal|randint|beta|binomial|gamma|laplace|lognormal}(1, 1, 3); np.random.randint(0, 2, 3)
np.random.{poisson|exponential}(1, 3)
y.{retain_grad|data_ptr|untyped_storage|storage_offset|stride|is_contiguous|element_size|share_memory_|is_shared}()
y.{to_sparse|detach_|requires_grad_|is_pinned|is_inference}(); y.register_hook(abs); y.detach().{apply_(abs)|set_()}
torch.{manual_seed|set_num_threads|set_printoptions}(1); torch.{seed|initial_seed|get_rng_state|Generator}()
torch.{get_default_dtype|is_grad_enabled|is_inference_mode_enabled|get_num_threads|is_autocast_enabled}()
torch.set_default_dtype(torch.float32); torch.{are_deterministic_algorithms_enabled|is_anomaly_enabled}()
torch.save(y, os.devnull); torch.cuda.{is_available|empty_cache|device_count|memory_allocated}()
y.{squeeze_|t_}(); y.{transpose_|swapaxes_|swapdims_}(0, 1); y.unsqueeze_(0); torch.autograd.Variable(x.detach())
nn.init.trunc_normal_(torch.ones(2)); np.{max|triu|cov|corrcoef}(np.eye(2)); np.correlate(np.ones(3), np.ones(2))
np.take_along_axis(np.eye(2), np.eye(2, dtype=int), 0); np.rollaxis(np.eye(2), 1); np.pad(np.ones(2), 1)
np.choose(np.arange(2), [np.ones(2), np.zeros(2)]); np.random.choice(np.arange(3), 2); np.random.choice(3, size=(2,))
torch.nn.utils.clip_grad_norm_([x], 1.0); torch.testing.assert_close(y, y); torch.iinfo(torch.int8)
"""
_MODULES = {"np": "numpy", "F": "torch.nn.functional", "nn": "torch.nn"}
_CLASSES = {"torch": "torch.Tensor", "numpy": "numpy.ndarray"}


def name_of(code, arrays):
    """The dotted name of what an expression calls last. `arrays` has the library of each input."""
    call = ast.parse(code).body[-1].value
    written = ast.unparse(call.func).split(".") if isinstance(call, ast.Call) else [""]
    root, *rest = written
    if root in arrays:
        return f"{_CLASSES[arrays[root]]}.{rest[-1]}" if rest and rest[-1].isidentifier() else None
    if not all(map(str.isidentifier, written)):
        return None
    return ".".join([_MODULES.get(root, root), *rest]) if rest else f"builtins.{root}"


def trials():
    """For each name, the calls of it: code, and a function that makes its inputs."""
    found = defaultdict(list)
    for code in (each for line in OTHER_CALLS.split("\n") for part in line.split("; ") for each in oracle.expand(part)):
        if code and (name := name_of(code, {"y": "torch"})):
            found[name].append((code, _matrices))
    for path in sorted(ROOT.glob("tests/operations/probes/*.py")):
        for probe in runpy.run_path(str(path))["PROBES"]:
            if probe.library in _CLASSES and ";" not in probe.code and probe.imports.count("ein") == 0:
                is_one_call = sum(isinstance(node, ast.Call) for node in ast.walk(ast.parse(probe.code))) == 1
                name = is_one_call and name_of(probe.code, {each: probe.library for each, _, _ in probe.inputs})
                if name:
                    found[name].append((probe.code, probe.example))
    return found


def _matrices():
    import torch

    return {"x": torch.ones(2, 2, requires_grad=True)}


def breaks(calls):
    """Whether all of the calls that work eagerly fail to compile. None if none works."""
    import torch

    verdict = None
    for code, inputs in calls:
        scope = {}
        setup = "y = x + 1" if inputs is _matrices else "pass"
        result = "y * 2" if inputs is _matrices else "result"
        body = f"{setup}; result = {code}; return anchor + 1, {result}"
        exec(f"{IMPORTS}\ndef trial(anchor, {', '.join(inputs())}): {body}", scope)
        with warnings.catch_warnings(action="ignore"):
            try:
                scope["trial"](torch.ones(1), **inputs())
            except Exception:
                continue
            try:
                torch._dynamo.reset_code_caches()
                torch.compile(scope["trial"], backend="eager", fullgraph=True)(torch.ones(1), **inputs())
            except Exception:
                verdict = True
            else:
                return False
    return verdict


def main():
    import torch

    verdicts = {name: breaks(calls) for name, calls in sorted(trials().items())}
    names = textwrap.fill(" ".join(name for name, verdict in verdicts.items() if verdict), 116)
    release = ".".join(torch.__version__.split(".")[:2])
    heading = f"The calls that Dynamo cannot trace in torch {release}. Written by `scripts/untraceable.py`."
    TABLE.write_text(
        f'"""{heading}"""\n\nUNTRACEABLE = frozenset(\n    """\n{textwrap.indent(names, "    ")}\n    """.split()\n)\n'
    )
    print(f"{sum(map(bool, verdicts.values()))} of {sum(each is not None for each in verdicts.values())} names break")


if __name__ == "__main__":
    main()
