"""A safe fix loses nothing: no write that someone else was to see, and no check."""

import textwrap

import pytest

IMPORTS = "import jax\nimport jax.numpy as jnp\nimport numpy as np\n"
WRITE, UPDATE = "x[0] = 1", "x = x.at[0].set(1)"


def function(body):
    return f"def f(p: jax.Array, box, n: int):\n{textwrap.indent(body, '    ')}\n    return x\n"


def made(between):
    return f"x = jnp.zeros((3, 3))\n{between}\n{WRITE}"


ALONE = [
    made(""),
    made("print(x, x.shape, len(x), f'{x}')"),
    made("y = x + 1\nz = jnp.sum(x, axis=0) * x.T.mean()"),
    made("y = jnp.concatenate([x, x[1:]])"),
    made("corner = x[0, 0]"),
    made("x[1] = x[2]\nx += 1\nx = x.reshape(9)"),
    made("if n:\n    x = x.at[1].set(x[2])"),
    made("def other(x):\n    return x"),
    made("") + "\nbox.kept = x",
    f"x: jax.Array = jnp.arange(6).reshape(2, 3)\n{WRITE}",
    f"x = jnp.asarray([1, 2])\n{WRITE}",
    f"x = jax.random.normal(jax.random.key(0), (3,))\n{WRITE}",
    f"x = jnp.array(p)\n{WRITE}",
    f"x = p.copy()\n{WRITE}",
    f"x = p\nx = x * 2\n{WRITE}",
    f"if n:\n    x = jnp.zeros(3)\nelse:\n    x = jnp.ones(3)\n{WRITE}",
    f"x = jnp.zeros(3)\nfor i in range(n):\n    {WRITE}\n    print(jnp.sum(x))",
    f"for i in range(n):\n    x = jnp.zeros(3)\n    {WRITE}\n    box.append(x)",
]
SHARED = [
    f"x = p\n{WRITE}",
    f"x = p[1:]\n{WRITE}",
    f"x = p.T\n{WRITE}",
    f"x = p.reshape(-1)\n{WRITE}",
    f"x = jnp.asarray(p)\n{WRITE}",
    f"x = jnp.array(p, copy=False)\n{WRITE}",
    f"x = p.astype(float, copy=False)\n{WRITE}",
    f"x = p if p.ndim >= 0 else jnp.zeros(3)\n{WRITE}",
    f"x = box.kept = jnp.zeros(3)\n{WRITE}",
    f"y = (x := jnp.zeros(3))\n{WRITE}",
    f"x, y = p, 0\n{WRITE}",
    f"state = {{'w': jnp.ones(3)}}\nx = state['w']\n{WRITE}",
    f"state = {{'w': jnp.ones(3)}}\nx = state.get('w')\n{WRITE}",
    f"box.kept = p\nx: jax.Array = box.kept\n{WRITE}",
    f"rows = [jnp.ones(3)]\nfor x in rows:\n    {WRITE}",
    f"def get():\n    return p\nx = get()\n{WRITE}",
    f"match p:\n    case x:\n        {WRITE}",
    made("with box:\n    x = p"),
    made("y = x.block_until_ready()"),
    made("y = x"),
    made("row = x[1]"),
    made("flat = jnp.ravel(x)"),
    made("flat = x.reshape(-1)"),
    made("rows = [x] * 2"),
    made("rows = []\nrows += [x]"),
    made("rows = list(x)"),
    made("box.kept = x"),
    made("box['kept'] = x"),
    made("box.append(x)"),
    made("box(kept=x)"),
    made("print = box.append\nprint(x)"),
    made("yield x"),
    made("def get(x=x):\n    return x"),
    f"get = lambda: x\n{made('y = get()')}",
    f"x = jnp.zeros(3)\nfor i in range(n):\n    {WRITE}\n    box.append(x)",
    f"x = jnp.zeros(3)\nwhile box.more():\n    {WRITE}\n    x = p",
]
DOUBLED = f"def f(p):\n    x = p * 2\n    {WRITE}\n    return x\n"
PROGRAMS = {
    **{function(body): True for body in ALONE},
    **{function(body): False for body in SHARED},
    f"def f(x: jax.Array):\n    {WRITE}\n    return x\n": False,
    f"@jax.jit\ndef f(x):\n    {WRITE}\n    return x\n": False,
    f"@jax.jit\n{DOUBLED}": True,
    f"{DOUBLED}f(np.ones(3))\njax.jit(f)(jnp.ones(3))\n": False,  # the first call works as it is
    f"x = jnp.zeros(3)\n{WRITE}\ndef f():\n    x = 1\n    return x\n": True,
    f"def keep():\n    box.append(x)\nx = jnp.zeros(3)\nkeep()\n{WRITE}\n": False,
    f"TABLE = jnp.zeros(3)\ndef f():\n    x = TABLE\n    {WRITE}\n    return x\n": False,
}


def test_a_write_is_safely_rewritten_only_where_nothing_else_can_hold_the_array(project):
    names = {f"m{number}.py": program for number, program in enumerate(PROGRAMS)}
    for name, program in names.items():
        project.write(name, IMPORTS + program)
    project.run("check", "--fix", "--no-cache")
    assert [text for name, text in names.items() if (UPDATE in project.read(name).decode()) != PROGRAMS[text]] == []
    project.run("check", "--fix", "--unsafe-fixes", "--no-cache")
    assert [text for name, text in names.items() if UPDATE not in project.read(name).decode()] == []


CHECKED = """\
import torch
from beartype import beartype
from jaxtyping import Float, jaxtyped

def logged(function):
    return lambda *arguments: function(*arguments)

@torch.compile
{between}
@jaxtyped(typechecker=beartype)
def double(x: Float[torch.Tensor, "n"]) -> Float[torch.Tensor, "n"]:
    return x * 2
"""


@pytest.mark.parametrize(("between", "is_safe"), [("# why", True), ("@logged", False), ("@torch.no_grad()", False)])
def test_a_checker_is_safely_moved_only_past_the_compiler(project, between, is_safe):
    text = CHECKED.format(between=between)
    project.write("a.py", text)
    project.run("check", "--fix")
    assert (project.read("a.py").decode() != text) == is_safe
    project.run("check", "--fix", "--unsafe-fixes")
    assert "@jaxtyped(typechecker=beartype)\n@torch.compile\n" in project.read("a.py").decode()
