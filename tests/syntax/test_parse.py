"""Parsing, with CPython as the oracle for what libcst is lowered to."""

import ast
import importlib.util
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

from shapelsp.syntax.errors import SourceError
from shapelsp.syntax.lowering.module import parse_with_libcst
from shapelsp.syntax.parse import parse, parse_expression
from shapelsp.syntax.recovery import recover

CORNERS = r'''
from ... import (a as b, c,); import d . e as f, g
from .h import *
@(yield_)
@a.b(c)
async def é(a, b: int = 1, /, c=(2), *d: *T, e, f=3, **g,) -> (None):
    global x, y
    async with a as (b, c), d: await (e);
    async for (a), *b in c, *d: yield
    else: x = yield from (z for z in (yield a, b))
    def g(*, k): nonlocal a; return 1, *a,
class K(a, *b, metaclass=m, **c): "é" 'ü'; ﬁ = u"x" "y"
del (a), [b, c.d], e[1:2, ::3, ..., :,], f[*a], g[(1, 2)], h[a:=1]
del (a, b)
x: "T" = None if 0 else -1e3j ** ~0x_f // (not a) @ b if 0 else 0
a.b[0] >>= a < b is not c not in d and (e or f or g) and (h and i) and j
print(x for x in y if a if b async for z in w); f((x for x in y), *(a), k=1, **b)
{**a, 1: (((),),), 2: {*a, b}, 3: {k: v for k, v in a}, 4: [*(a), (b := 1)], 5: {x for x, in y}}
lambda: (lambda a, /, *b, c=1, **d: 0)
f"{a!r:>{w}.2f} {{}} \N{BULLET}\n{b = } {c=:3}" r"\n" rf"\{d}" f"""{e:{f}}"a"
""" ; b"a" b"\x00"
with (a as b, c as d,): pass
with (a, b): pass
with (a), (b) as c: pass
try: raise A from b
except (A, B) as e: raise
except: assert a, \
    b  # comment
else: pass
finally: pass
try: pass
except* A: pass
while a:
	if b: break
	elif c: continue
	else:
		if d: pass
match a, b:
    case (1) | -2 + 3j | "a" "b" | a.b | (None): pass
    case [a, *_] | (a, *b) | () | ((a as b), [],) if c: pass
    case {1: a, b.c: _, **r} | A(a, b=(c | d),): pass
    case a, *b,: pass
'''


def dump(tree):
    """Positions inside f-strings are left out: Python 3.11's are wrong."""
    for node in ast.walk(tree):
        if isinstance(node, ast.JoinedStr) and sys.version_info < (3, 12):
            for inner in list(ast.walk(node))[1:]:
                inner.lineno = inner.col_offset = inner.end_lineno = inner.end_col_offset = 0
    return ast.dump(tree, include_attributes=True, indent=1).splitlines()


def test_corners_of_the_grammar_lower_as_cpython_parses_them():
    assert dump(parse_with_libcst(CORNERS)) == dump(ast.parse(CORNERS))


@pytest.mark.parametrize("module", ["dataclasses", "asyncio.tasks", "tokenize", "fractions", "shapelsp.syntax.edits"])
def test_real_code_lowers_as_cpython_parses_it(module):
    text = Path(importlib.util.find_spec(module).origin).read_text(encoding="utf-8")
    assert dump(parse_with_libcst(text)) == dump(ast.parse(text))


@pytest.mark.parametrize(
    ("newer", "older"),
    [
        ("if a:\n    type X[T: int = b, *U = *c, **P] = list[T]", "if a:\n    X: TypeAlias = list[T]"),
        ("def f[\n    T: (a, b),\n](x: T): pass", "def f(x: T): pass"),
        ("class A[T](B): pass", "class A(B): pass"),
        ('x = f"{d["k"]} {f"{y}"}"', "x = f\"{d['k']} {f'{y}'}\""),
        ('x = f"{a +  # why\n b}"', 'x = f"{a + b}"'),
        ('x = t"a{b!r:>{w}}" t"\\N{BULLET}"', 'x = f"a{b!r:>{w}}•"'),
        ("try: pass\nexcept A, B: pass", "try: pass\nexcept (A, B): pass"),
    ],
)
def test_newer_syntax_becomes_its_older_equal(newer, older):
    assert ast.dump(parse(newer)) == ast.dump(ast.parse(older))


@pytest.mark.parametrize(
    ("text", "line"),
    [("x = 1\ny = (\n", 2), ("type X = int\n\nx = = 1\n", 3), ("type X = int\nf() = 1\n", 2), ("a\nb\0", 2)],
)
def test_an_error_is_placed_at_the_real_fault(text, line):
    with pytest.raises(SourceError) as caught:
        parse(text)
    assert caught.value.line == line


def test_quoted_annotations():
    assert ast.unparse(parse_expression(' Float[\n T, "b n"] |\n None ')) == "Float[T, 'b n'] | None"
    assert [parse_expression(text) for text in ("", "b n", "a = 1", "a; b", "\0", "(" * 500)] == [None] * 6


@pytest.mark.skipif(sys.platform != "linux", reason="caps memory with RLIMIT_AS")
def test_deep_code_is_refused_and_never_kills_the_process():
    program = r"""
        import resource, sys
        from shapelsp.syntax.errors import SourceError
        from shapelsp.syntax.parse import parse
        resource.setrlimit(resource.RLIMIT_AS, (2**30, 2**30))
        resource.setrlimit(resource.RLIMIT_CPU, (60, 60))
        parse("x = '\\d' + 1\n" + "y = a" + " + a" * 900)
        try:
            parse("x = = 1")
        except SourceError:
            assert "libcst" not in sys.modules
        chains = [
            lambda n: "x = a" + " + a" * n, lambda n: "x = " + "-" * n + "a", lambda n: "x = a" + "()" * n,
            lambda n: "x = a" + " ** a" * n, lambda n: "x = " + "lambda a, b: " * n + "0",
            lambda n: "x = " + "a if b else " * n + "0", lambda n: "if a: pass\n" + "elif a: pass\n" * n,
            lambda n: "x = f'{a" + " + a" * n + "}'", lambda n: "x = ','" + " + ','" * n,
            lambda n: "x = " + "[" * (n // 5) + "]" * (n // 5),
        ]
        for opening in ("", "type X = int\n"):
            for index, chain in enumerate(chains):
                parse(opening + chain(450))
                for length in (1900, 30000):
                    try:
                        parse(opening + chain(length))
                    except SourceError as error:
                        assert "nested" in error.message, (index, length, error)
                    else:
                        raise AssertionError((index, length))
    """
    run = subprocess.run([sys.executable, "-c", textwrap.dedent(program)], capture_output=True, text=True)
    assert (run.returncode, run.stderr) == (0, "")


@pytest.mark.parametrize(
    ("signature", "body"),
    [("x):", "y = x +"), ("x):", "y = f(x,"), ("x):", 'y = """a'), ("x):", "y = 'a"), ("x):", "if x:"), ("x:", "y")],
)
def test_recovery_blanks_only_the_broken_function(signature, body):
    text = (
        'class A:\n    def a(self):\n        return """\nflush left\n"""\n\n'
        f"    @b\n    def b(self, {signature}\n        {body}\n\n"
        '    size = 3\n\n    def c(self):\n        """Some words."""\n        return 3\n'
    )
    with pytest.raises(SourceError) as caught:
        parse(text)
    blanked, tree = recover(text, caught.value)
    changed = [line for line, (a, b) in enumerate(zip(text.split("\n"), blanked.split("\n"), strict=True), 1) if a != b]
    assert changed == ([9] if signature == "x):" else [8, 9])
    assert [node.lineno for node in tree.body[0].body] == [2, 8, 11, 13]


@pytest.mark.parametrize(
    ("broken", "stand_in"),
    [
        ("self.a, b = f(", "self.a = b = _unfinished_"),
        ("b = f(\n        k=x.,\n    )", "b = _unfinished_"),
        ("if x\n        b = 1\n    else:\n        c += 2", "b = c = _unfinished_"),
        ("for b in\n        pass", "b = _unfinished_"),
        ("return x.", "return _unfinished_"),
        ("print(x y)", "_unfinished_"),
    ],
)
def test_recovery_keeps_the_rest_of_a_function_and_forgets_what_a_broken_statement_assigns(broken, stand_in):
    text = f"def f(self, x):\n    before = 1\n    {broken}\n    after = 2\n"
    with pytest.raises(SourceError) as caught:
        parse(text)
    mended, tree = recover(text, caught.value)
    assert [ast.unparse(node) for node in tree.body[0].body] == ["before = 1", "pass", stand_in, "after = 2"]
    assert mended.count("\n") == text.count("\n")
