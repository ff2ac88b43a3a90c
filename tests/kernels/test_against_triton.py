"""Each kernel goes through Triton's own argument binding and front end, which need no device."""

import runpy
from unittest.mock import Mock

import pytest
from support.kernels import disagreement, filled, snippets

triton = pytest.importorskip("triton")
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

HEADER = """
import torch
import triton
import triton.language as tl

PLAIN = 16
FIXED = tl.constexpr(16)

@triton.jit
def span(size):
    return tl.arange(0, size)

@triton.jit
def pair(x):
    return x, tl.sum(x, 0)
"""
BODY = """
@triton.jit
def kernel(p, h, q, n, s, none, M: tl.constexpr, N: tl.constexpr, FLAG: tl.constexpr):
    pid = tl.program_id(0)
    i, j = tl.arange(0, M), tl.arange(0, N)
    v, w, k = tl.load(p + i), tl.load(h + i), tl.load(q + i)
    a, b = tl.load(p + i[:, None] + j[None, :]), tl.load(h + i[:, None] + j[None, :])
    y = None
    SNIPPET
    seen(y)

def launch():
    p, h, q = torch.ones(9), torch.ones(9, dtype=torch.float16), torch.ones(9, dtype=torch.int64)
    kernel[(1,)](p, h, q, 100, 0.5, None, 16, 32, True)
"""
BODIES = """
y = tl.arange({0, n|0, pid * M|0, M / 2|0, PLAIN|0, 12|4, 16|0, 2 ** 21|0, M + 1|0, 0})
y = tl.arange({0, M // 2|0, min(M, 8)|0, tl.cdiv(M, 2)|0, v.shape[0]|0, FIXED|4, 20|0, 1|0, M * N|M, 2 * M})
y = tl.arange(0, {triton.next_power_of_2(M + 1)|M if FLAG else 3|M << 1|FIXED.value|v.numel|a.shape[-1]})
c{|: tl.constexpr} = {M|M // 2|16} ; y = tl.arange(0, c)
for c in {range|tl.static_range}(1, 3): ; >z = tl.arange(0, c)
y = span({M|8|n|12})
t, z = pair({v|a}) ; y = z
y = tl.zeros({(M, N)|[M]|(M, 12)|(n,)|a.shape|()}, {tl.float16|w.dtype|h.dtype.element_ty})
y = tl.full({(M, 1)|(24,)}, 1, tl.int8)
y = {v|i|w|k|a} {+|*|/|<} {j|1|2.5|w|k|s|n}
y = {i|k|v} {//|%|&|<<} {2|i|n}
y = {-v|~i|not pid > 0|(i < n) & (v > 0)|(i < n) + 1|(i < n) * v|(i < n) and (v > 0)|v[:, None] + j|v[None]|pid[None]}
y = {v[0]|v[:8]|a[:, :, :]|a[:, None, :]|a[None]|v[:, None, None]|a.T|v.T}
y = {p + i|i + p|p + v|p + s|p + pid|p + i[:, None] + j|p - 1}
y = tl.load(p + i, {j < n|i < n|n > 0|i|i[:, None] < j|i < n, 0|i < n, j|other=0|None, None|True|mask=i < n, other=w})
y = tl.load({p|p, i < n|p, n > 0|i|h + pid})
tl.store(p + i, {v|w|0|j|v[None, :]|pid|v, j < n|v, i[None, :] < n|v, n > 0|v, mask=None})
tl.store({p, v|p, pid|p, tl.sum(v)|p + i[:, None] + j, j|p + i[:, None] + j, v|p + i[:, None] + j, v[:, None]})
y = tl.atomic_{add|max}({p + i, v|p + i, 1.0|p, v|p, s|p + i, v, i < n})
y = tl.dot({a, a|a, a.T|a, b.T|b, b.T|b.T, b|v, a|v[None, :], a|a[None], a.T[None]|a[None], a.T})
y = tl.dot(b, tl.trans(b), {a|tl.zeros((M, M), tl.float32)|out_dtype=tl.float16|input_precision="ieee"})
y = tl.dot(a.to(tl.{int8|bfloat16|float64}), a.T.to(tl.{int8|bfloat16|float64}))
y = tl.{sum|max|argmin}({a, 0|a, 2|b, -1|k, 0|a, 1, keep_dims=True|i < n, 0})
y = {a.sum()|b.max(1)|tl.min(a)|tl.cumsum(b, 1)|tl.cumsum(i < n)|tl.cumsum(v, 1)|tl.max(a, 1, return_indices=True)[1]}
y = tl.where({i < n, v, 0|i < n, w, 0.0|i < n, w, v|j < n, v, 0|i < n, 1, 0|i < n, 1.0, 0|FLAG, i, k|i < n, p, p + 1})
y = tl.{maximum|minimum}({v, 0|w, 0.0|i, k|v, a|n, 1|M, N})
y = {min(n, M)|max(pid, 0, n)|tl.cdiv(n, M)|tl.cdiv(k, 2)|tl.clamp(v, 0.0, 1.0)|tl.abs(k)|tl.fma(v, v, v)}
y = {tl.exp(v)|tl.math.rsqrt(a)|tl.sigmoid(v)|tl.softmax(v)|tl.rand(n, i)|tl.randint(n, i)|tl.zeros_like(b)}
y = {v.to(tl.bfloat16)|v.to(w.dtype)|v.cast(tl.int32, bitcast=True)|tl.cast(n, tl.int64)|tl.multiple_of(i, 16)}
y = tl.reshape(a, {(N, M)|M * N|(M, M)|2, 8, N|(-1, M)|[M, 2, N // 2]})
y = {tl.permute(a, 1, 0)|tl.permute(a, (0, 0))|tl.trans(a[None], 2, 0, 1)|tl.ravel(a)|tl.expand_dims(v, (0, 2))}
y = {tl.broadcast_to(v[:, None], M, N)|tl.broadcast_to(v, (N,))|tl.join(v, v)|tl.interleave(a, a)|tl.flip(v, 0)}
y = tl.split({a|tl.join(a, a)})[0]
t = tl.make_tensor_descriptor(h, [n, n], [n, 1], [M, N]) ; {y = t.load([0, 0])|t.store([0, 0], b)|t.store([0, 0], b.T)}
y = tl.{program_id|num_programs}({1|2|3|axis=0})
z = {0.0|0|v|w|v[:, None]|p} ; for c in range({n|4}): ; >z += {v|1|s|i}
z = {0.0|v} ; for c in tl.{range|static_range}(2): ; >z = z + v
z = {0|k.sum()} ; while z < n: ; >z += {1|tl.load(q)}
z = w ; for c in range(n): ; >z = z + v ; >z = z.to(tl.float16)
z = {float("-inf")|-float("inf")|0} ; for c in range(n): ; >z = tl.maximum(z, tl.max(v))
z = tl.zeros((M, M), tl.{float16|float32}) ; for c in range(n): ; >z += tl.dot(b, b.T)
for c in {range|tl.static_range}(2): ; >z = v ; y = z
for c in range({n|tl.load(q)|0, n, M|s|i}): ; >z = c
for c in {range(n)|tl.static_range(2)}: ; >{break|continue|return}
for c in range(n): ; >z = v ; for c in range(n): ; >z = a
for c in range(n): ; >z = v ; z = a ; y = z
if {pid == 0|FLAG|none is None|M > N|i < n|tl.load(p) > 0}: ; >z = v ; else: ; >z = {w|v * 2|a}
z = v ; if {pid == 0|FLAG}: ; >z = {a|0.0|v + 1}
if {pid == 0|FLAG}: ; >z = v ; y = z
if {none is not None|not FLAG|M == 3|v.dtype == tl.float16|pid > 0|FLAG and M > N}: ; >z = v + j
if pid > n: ; >return ; y = v
y = v if {pid == 0|FLAG} else {w|v}
"""
LAUNCH = """
def launch():
    x = torch.ones(9)
    SNIPPET

@triton.jit
def plain(p, n, B: tl.constexpr, C: tl.constexpr = 2):
    tl.store(p + tl.program_id(0) + tl.arange(0, B), n)

configs = [triton.Config({"B": 16}), triton.Config({"B": 32}, num_warps=2)]
tuned = triton.autotune(configs, key=["n"], do_bench=once)(plain)
guessed = triton.heuristics({"B": lambda args: triton.next_power_of_2(args["n"])})(plain)
"""
LAUNCHES = """
plain[(1,)]({x, 9|x, 9, 16|x, 9, 16, 2, 3|x, 9, 16, B=16|x, B=16, n=9|x, 9, 12|x, [9], 16|x, "a", 16|x, 9, **dict(B=4)})
plain[(1,)](x, 9, 16, {BLOCK=2|num_warps=3|num_warps=8|num_stages=2|num_wraps=2|maxnreg=64|C="a"})
plain{|[1]|[1, 2]|[[1]]|[lambda meta: 1]|[lambda meta: (meta["B"], meta["n"])]|[lambda meta: (meta["D"],)]}(x, 9, 16)
tuned[lambda meta: (meta["B"],)]({x, 9|x|x, 9, B=16|x, 9, 16|x, 9, C=1|x, 9, num_warps=4})
guessed[(1,)]({x, 9|x, 9, B=16|x, 9, 16|x})
"""


@pytest.fixture
def front_end(monkeypatch, tmp_path):
    """Runs a program whose launches stop once they have Triton's first intermediate form."""
    from triton.backends.compiler import GPUTarget
    from triton.compiler import make_backend
    from triton.runtime.jit import JITFunction

    target, found = GPUTarget("cuda", 90, 32), []
    backend = make_backend(target)

    def compile_front(self, key, signature, device, constexprs, options, attrs, warmup):
        context = triton._C.libtriton.ir.context()
        triton._C.libtriton.ir.load_dialects(context)
        backend.load_dialects(context)
        source = triton.compiler.ASTSource(self, signature, constexprs, attrs)
        functions = backend.get_codegen_implementation(options)
        source.make_ir(target, options, functions, backend.get_module_map(), context)
        return Mock()

    @triton.language.core.builtin
    def seen(y, _semantic=None):
        if isinstance(y, triton.language.tensor):
            name = str(y.dtype).replace("fp", "float").replace("bf", "bfloat").partition("<")[0]
            found.append(("bool" if name == "int1" else name, tuple(map(int, y.shape))))

    def run(program):
        found.clear()
        path = tmp_path / f"program{len(list(tmp_path.iterdir()))}.py"
        path.write_text(program)
        scope = runpy.run_path(str(path), {"seen": seen, "once": lambda launch, quantiles: [launch() or 0] * 3})
        try:
            scope["launch"]()
        except Exception as error:
            return error
        return found[0] if found else None

    monkeypatch.setattr(triton.runtime.driver, "_active", Mock(get_current_target=lambda: target))
    monkeypatch.setattr(JITFunction, "_do_compile", compile_front)
    monkeypatch.setattr(triton.knobs.runtime, "interpret", False)
    return run


@pytest.mark.parametrize(("template", "cases"), [(BODY, BODIES), (LAUNCH, LAUNCHES)], ids=["bodies", "launches"])
def test_triton_agrees(front_end, template, cases):
    programs = {each: HEADER + filled(template, each) for each in snippets(cases, 11)}
    problems = {each: disagreement(program, front_end(program)) for each, program in programs.items()}
    assert not (wrong := [f"{each!r}: {problem!r}" for each, problem in problems.items() if problem]), "\n".join(wrong)
