"""Programs that would take a naive interpreter for ever, run through the command line under caps on memory and time."""

import json
import subprocess
import sys
from textwrap import indent

import pytest
from support.checking import COMMAND
from support.programs import FAILURES

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="caps memory with RLIMIT_AS")

MOST_BYTES = 2**30
MOST_CPU_SECONDS = 90  # for a process: far above what a run needs, and far below what a blow-up does
HEADER = (
    "import jax\nimport jax.numpy as jnp\nimport torch\nfrom jaxtyping import Float, PyTree\nfrom torch import Tensor\n"
)
# Ends every program. Its finding shows that the rest of the file was checked.
WITNESS = '\ndef witness(x: Float[Tensor, "n d"]):\n    return x.sum(2)\n'


def function(body, decorator=""):
    signature = 'def f(x: Float[Tensor, "n d"], k: int, flags: list[bool], c) -> Float[Tensor, "n d"]:'
    return f"{decorator}\n{signature}\n{indent(body, '    ')}\n    return x\n"


def repeated(template, count):
    """`$` stands for the number of the copy, and `$$` for the next one."""
    return "".join(template.replace("$$", str(i + 1)).replace("$", str(i)) + "\n" for i in range(count))


def nested(opening, core, depth):
    return "".join(indent(opening.replace("$", str(i)), " " * i) + "\n" for i in range(depth)) + indent(
        core, " " * depth
    )


def doubling(start, step, use):
    """In a straight line, in a short loop and in a loop of unknown length."""
    bodies = (repeated(step, 80), f"for _ in range(80):\n    {step}\n", f"while c.more():\n    {step}\n")
    return "".join(function(f"v = w = {start}\n{body}{use}") for body in bodies)


USES = "torch.tensor(v); torch.stack(v); v == w; w in v; {v: 1}; f'{v}'; x[v]; x.view(v); sum(v); jax.tree.map(abs, v)"
USES += "\njax.jit(lambda a: a)(v); jax.lax.scan(lambda a, b: (a, b), v, v); v = v if c else w\nif k:\n    return v"

CYCLES = {
    "recursive functions": function("return f(f(x, k - 1, flags, c), k - 2, flags, c) + g(x)")
    + "def g(x):\n    return h(x) + h(x)\ndef h(x):\n    return g(g(x))\n",
    "recursion under a transform": "@jax.jit\ndef g(x):\n    return jax.vmap(g)(x) + jax.grad(g)(x) + jax.jit(g)(x)\n"
    + "@torch.compile\ndef h(x):\n    return h(x) + torch.compile(h)(x)\n",
    "functions applied to themselves": function("(lambda g: g(g))(lambda g: g(g) + g(g))"),
    "a wide tree of calls": repeated("def g$(x):\n    return g$$(x) + g$$(x) + g$$(x)", 60)
    + function("g0(x)", "@torch.compile"),
    "recursive aliases": 'A = "list[A] | tuple[A, A] | B"\nB = dict[str, "A"] | PyTree["B"]\ntype C = tuple[C, C] | D\n'
    + 'type D[T] = D[list[T]]\nE = Float["E", "a"]\nF = "F"\ndef g(a: A, b: B, c: C, d: D[int], e: E, f: F) -> C:\n'
    + "    return a[0][0], b, c, d, e, f\n",
    "doubling aliases": 'A0 = Float[Tensor, "n"]\n'
    + repeated("A$$ = tuple[A$, A$] | list[A$]", 60)
    + "def g(a: A60) -> A60:\n    return a\n",
    "doubling records": "from typing import NamedTuple\nR0 = Float[Tensor, 'n']\n"
    + repeated("class R$$(NamedTuple):\n    a: R$\n    b: R$", 60)
    + "@jax.jit\ndef g(r: R60) -> R60:\n    return jax.tree.map(abs, r)\n",
    "a long chain of globals": "v0 = torch.ones(3)\n" + repeated("v$$ = v$ + v$", 3000) + function("v3000 + 1"),
    "inheritance cycles": "class A(B): ...\nclass B(A, torch.nn.Module):\n    def forward(self, x):\n"
    + "        return super().forward(self.g(x))\nclass C(C, metaclass=C): ...\n"
    + function("A()(x); B().forward(x); C().y"),
    "stacked diamonds": "class D0(torch.nn.Module): ...\n"
    + repeated("class L$(D$): ...\nclass R$(D$): ...\nclass D$$(L$, R$): ...", 60)
    + function("D60().missing(x)"),
    "classes that use themselves": """
class A(torch.nn.Module):
    other: "A"
    def __init__(self): self.a, self.b, self.me = A(), A(), self
    def __getattr__(self, name): return self.absent
    def __getitem__(self, index): return self[index]
    def __iter__(self): return iter(self)
    def __len__(self): return len(self)
    def __bool__(self): return not self
    def __add__(self, other): return other + self
    @property
    def p(self): return self.p + self.p
    def forward(self, x): return self(self.a(x)) + self.me(x) + self.other(x)
class B:
    __call__ = B()
"""
    + function("a = A(); a.p; a.q; a[0]; [*a]; len(a); a and a + a; a(x); B()(); torch.compile(a)(x); jax.jit(a)(a)"),
    "containers that hold themselves": function(f"v = []; v.append(v); w = []; w.append(w); w.append(v)\n{USES}")
    + function(f"v = {{}}; v['a'] = v; w = {{'a': (v, [v])}}; v['b'] = w\n{USES}")
    + function("v = torch.nn.Sequential(); v.append(v); v.append(v); v(x); torch.compile(v)(x)"),
}

SIZES = {
    "powers in dim strings": "".join(
        f'def g(x: Float[Tensor, "a b c d"], y: Float[Tensor, "{dims}"]) -> Float[Tensor, "{dims}"]: return x + y\n'
        for dims in ("2**2**99", "a**9**9", "(a+b+c+d)**99", "1<<10**12", "{2**2**99}", "9" * 5000, "a+" * 5000 + "a")
    ),
    "long dim strings": "".join(
        f'def g(x: Float[Tensor, "{dims}"]) -> Float[Tensor, "{dims}"]:\n    return (x + x).sum(0).flatten()\n'
        for dims in (" ".join(f"a{i}" for i in range(2000)), "(" * 5000 + "a" + ")" * 5000, "-" * 5000 + "a")
    ),
    "huge numbers": function("2**2**99; 1 << 10**12; k**10**9; pow(9, 9**9); round(1, -10**9); 2.0**10**9; int(1e999)")
    + function("import math\nmath.factorial(10**9); math.comb(10**9, 10**8); torch.ones(10**5000, 2).view(3)"),
    "huge ranges": function("for i in range(10**12):\n    x = x + i")
    + function("[x for _ in range(10**12)]; [*range(10**12)]; sum(range(10**30)); len(range(10**30))")
    + function("v = range(10**12); sorted(v); tuple(v); set(v); 0.5 in v; dict(zip(v, v)); x.permute(*v); x[v]"),
    "huge iterators": "import itertools as t\n"
    + function("v = [x] * 200; [*t.product(v, repeat=30)]; [*t.permutations(v, 30)]; [*t.combinations(v, 10**9)]")
    + function("[*t.count()]; [*t.cycle([x])]; sorted(t.repeat(x)); [*t.islice(t.count(), 10**12)]; chr(10**12)"),
    "huge repeats": function("torch.stack([x] * 10**9); x.view((1,) * 10**9); 'a' * 10**12; x[(None,) * 10**9]")
    + function(
        "f'{k:999999999999}'; f'{1:999999999999}'; '%999999999999d' % 1; 'a'.ljust(10**12); [[[x] * 60] * 60] * 60"
    ),
    "huge arrays in pieces": function(
        "v = torch.ones(10**9, 2); v.unbind(); v.split(1); v.chunk(10**9); v.tensor_split(10**9); [*v]; v.tolist()\n"
        "jnp.split(jnp.ones(10**9), 10**9); [*jax.random.split(jax.random.key(0), 10**9)]; jnp.indices((1,) * 10**9)\n"
        "jnp.diag_indices(3, 10**9); jnp.array(1, ndmin=10**9); jnp.diff(jnp.ones(9), n=10**9)"
    ),
    "doubling numbers": doubling("3", "v = v * v", "x.view(v)"),
    "doubling sizes": doubling("x.shape[0] + x.shape[1]", "v = v * v + v // (k + v)", "x.view(v); x[:v] + x"),
    "doubling ranks": doubling("x", "v = v.new_ones(v.shape + v.shape)", "v + x"),
    "doubling strings": doubling("'a '", "v = f'{v}{v}' + v.replace('a', v) + v.join([v, v])", "torch.einsum(v, x)"),
    "doubling lists": doubling("[x]", "v = v + v", USES) + doubling("[x]", "v.extend(v)", USES),
    "doubling tuples": doubling("(x,)", "v = (*v, *v)", USES),
    "doubling trees": doubling("x", "v, w = (v, v), (w, w)", USES) + doubling("x", "v = {'a': v, 'b': [v]}", USES),
    "doubling unions": doubling("x", "v = v[None] if c.flag() else (v, v)", USES),
    "doubling conditions": doubling("k > 0", "v = (v and c.a()) or (not v and c.b())", "if v:\n    x = x.T"),
    "doubling closures": doubling("lambda a: a", "v = (lambda g: lambda a: g(g(a)))(v)", "v(x); jax.jit(v)(x)"),
    "doubling layers": doubling("torch.nn.ReLU()", "v = torch.nn.Sequential(v, v)", "v(x); torch.compile(v)(x)"),
}

BRANCH = "if flags[$]:\n    x = torch.cat([x, x[:$$]])\nelse:\n    x = x[None]"
BRANCHES = {
    "60 branches": function(repeated(BRANCH, 60)),
    "600 branches": function(repeated(BRANCH, 600)),
    "600 branches in a compiled function": function(repeated(BRANCH, 600), "@torch.compile"),
    "600 early returns": function(repeated("if k == $ or c.a$:\n    return x + $", 600)),
    "600 branches on sizes": function(repeated("if x.shape[0] > k + $:\n    x = x[$$:]", 600)),
    "600 handlers": function(repeated("try:\n    x = c.g(x)[None]\nexcept ValueError:\n    x = x[$]", 600)),
    "a long elif chain": function("if c:\n    pass\n" + repeated("elif k == $:\n    x = x[:$]", 950)),
    "a long match": function("match k:\n" + repeated("    case $:\n        x = x[:$]", 950)),
    "many unions in one call": function(
        repeated("v$ = x if flags[$] else x[:$]", 60) + f"torch.cat([{', '.join(f'v{i}' for i in range(60))}])"
    ),
}

NESTING = {
    "long expressions": "".join(
        function(f"x = {expression}")
        for expression in ("x" + " + x" * 950, "x" + ".abs()" * 470, "-" * 950 + "x", "x.T if c.a() else " * 950 + "x")
    ),
    "long conditions": function(f"if {' or '.join(f'(k > {i} and flags[{i}])' for i in range(950))}:\n    x = x.T"),
    "deep brackets": function(f"torch.tensor({'[' * 190}k{']' * 190}); {'torch.abs(' * 190}x{')' * 190}")
    + f"def g(x: {'tuple[' * 190}Float[Tensor, 'n']{']' * 190}):\n    return g(x)\n",
    "deep branches": function(nested("if flags[$]:", "x = x[None]", 95)),
    "deep functions": function(nested("@jax.jit\ndef g$(x):", "return g0(x)", 95)),
    "deep short loops": function(nested("for i$ in range(3):", "x = x + 1", 95)),
    "deep open loops": function(nested("while c.more():\n x = x[None]", "x = torch.cat([x, x])", 95)),
    "deep cleanups": function(nested("try:\n x = c.g(x)\nfinally:", "x = x[None]", 95)),
    "deep comprehensions": function(f"{'[' * 90}x{' for _ in range(9)]' * 90}")
    + function(f"[x {'for _ in range(9) ' * 300}]")
    + function(f"{'[' * 90}x{' for _ in flags]' * 90}"),
}


def cap():
    import resource

    resource.setrlimit(resource.RLIMIT_AS, (MOST_BYTES, MOST_BYTES))
    resource.setrlimit(resource.RLIMIT_CPU, (MOST_CPU_SECONDS, MOST_CPU_SECONDS))


def check(folder, files):
    """The files whose witness was reported."""
    for name, text in {"pyproject.toml": None, **files}.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text("" if text is None else HEADER + text + WITNESS, encoding="utf-8")
    command = [*COMMAND, "check", "--no-cache", "--format=json"]
    run = subprocess.run(command, cwd=folder, capture_output=True, encoding="utf-8", preexec_fn=cap, timeout=600)
    assert run.returncode == 1 and run.stdout, f"exit code {run.returncode}: {run.stderr}"
    rows = json.loads(run.stdout)
    assert not [f"{row['path']}:{row['line']}: {row['message']}" for row in rows if row["code"] in FAILURES]
    last_lines = {name: (HEADER + text + WITNESS).count("\n") for name, text in files.items()}
    return [row["path"] for row in rows if (row["code"], row["line"]) == ("invalid-axis", last_lines.get(row["path"]))]


@pytest.mark.parametrize("programs", [CYCLES, SIZES, BRANCHES, NESTING], ids=["cycles", "sizes", "branches", "nesting"])
def test_each_finishes_and_the_rest_of_its_file_is_checked(tmp_path, programs):
    files = {f"{name}.py": text for name, text in programs.items()}
    assert check(tmp_path, files) == sorted(files)


def test_import_cycles_and_link_loops(tmp_path):
    use = "def g(x: Alias) -> Alias:\n    return Base()(value + helper(x) + absent)\n"
    files = {
        "a.py": "from b import *\nfrom b import Alias, Base as Parent, helper, value\nclass Base(Parent): ...\n" + use,
        "b.py": "from a import *\nfrom a import Alias, Base as Parent, helper, value\nclass Base(Parent): ...\n" + use,
        "c.py": "from c import *\nfrom itself import Alias\nfrom pack.up.pack.up.a import helper, value, Base\n" + use,
        "pack/__init__.py": "from . import *\nfrom .inner import *\nfrom pack import value\n" + use,
        "pack/inner.py": "from . import *\nfrom .here.here.inner import Alias, helper\nfrom .... import Base\n" + use,
    }
    (tmp_path / "pack").mkdir()
    for link, target in {"pack/up": "..", "pack/here": ".", "itself": "itself"}.items():
        (tmp_path / link).symlink_to(target)
    assert check(tmp_path, files) == sorted(files)
