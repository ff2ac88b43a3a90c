"""Draws small programs that shard. As a script it runs them, on eight CPU devices, and prints what became of each."""

import json
import random
import re
import sys

HEADER = """\
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.sharding import AxisType, Mesh, NamedSharding, PartitionSpec as P

jax.config.update("jax_num_cpu_devices", 8)
auto = Mesh(np.array(jax.devices()).reshape(4, 2), ("d", "m"))
typed = jax.make_mesh((4, 2), ("d", "m"), (AxisType.Explicit, AxisType.Explicit))
"""
WAYS = {"d": 4, "m": 2}


class Draw(random.Random):
    """Most of what it draws is valid, so that a refusal usually has one reason."""

    def rarely(self):
        return self.random() < 0.06

    def shape(self, least=1):
        sizes = (1, 2, 3, 4, 6) if self.random() < 0.2 else (8, 16, 24)
        return tuple(self.choice(sizes) for _ in range(0 if self.rarely() else self.randint(least, 3)))

    def name(self):
        return "z" if self.rarely() else self.choice("dm")

    def entries(self, rank):
        entries = [() for _ in range(rank + 1 if self.rarely() else self.randint(min(rank, 1), rank))]
        for name in [*self.sample("dm", self.choice((0, 1, 1, 2, 2))), *([self.name()] * self.rarely())]:
            if entries:
                entries[self.randrange(len(entries))] += (name,)
        return entries

    def spec(self, rank):
        return spelt(self.entries(rank))

    def collective(self, rank):
        name, tiled = self.name(), self.random() < 0.7
        first, second = (self.randrange(max(rank, 1)) for _ in range(2))
        return self.choice(
            [
                "v * 2",
                f"lax.{self.choice(('psum', 'pmean', 'pmax'))}(v, {name!r})",
                "lax.psum(v, ('d', 'm'))",
                f"v + lax.axis_index({name!r})",
                f"jnp.stack([v] * lax.axis_size({name!r}))",
                f"lax.ppermute(v, {name!r}, [(0, 1), (1, {int(self.rarely())})])",
                f"lax.all_gather(v, {name!r}, axis={first}, tiled={tiled})",
                f"lax.psum_scatter(v, {name!r}, scatter_dimension={first}, tiled={tiled})",
                f"lax.all_to_all(v, {name!r}, {first}, {second}, tiled={tiled})",
                "lax.scan(lambda total, _: (total + v, None), jnp.zeros(v.shape), length=2)[0]",
            ]
        )

    def placing(self):
        shape = self.shape()
        x, spec = f"np.zeros({shape}, 'float32')", self.spec(len(shape))
        sharding = f"NamedSharding(auto, {spec})"
        return self.choice(
            [
                f"return jax.device_put({x}, {sharding})",
                f"return jax.device_put(({x}, np.zeros({self.shape()}, 'float32')), {sharding})",
                f"return jax.jit(lambda v: lax.with_sharding_constraint(v, {sharding}))({x})",
                f"return jax.jit(jax.vmap(lambda v: lax.with_sharding_constraint(v, {sharding})))({x}[None])",
                f"return jax.jit(lambda v: v, {self.choice(('in', 'out'))}_shardings={sharding})({x})",
                f"with jax.set_mesh({self.mesh()}): return jax.device_put({x}, {spec})",
                f"with jax.set_mesh({self.mesh()}): return jax.sharding.reshard({x}, {spec})",
                f"with jax.set_mesh(typed): return jnp.zeros({shape}, out_sharding={spec})",
            ]
        )

    def mesh(self):
        return "auto" if self.random() < 0.3 else "typed"

    def mapping(self):
        shape = self.shape()
        given = self.entries(len(shape))
        wanted = given if self.random() < 0.6 else self.entries(len(shape))
        options = f"mesh=auto, in_specs={spelt(given)}, out_specs={spelt(wanted)}, check_vma={self.random() < 0.6}"
        mapped = f"jax.shard_map(lambda v: {self.collective(len(shape))}, {options})"
        names = [name for entry in given for name in entry], [name for entry in wanted for name in entry]
        return called(mapped, shape, compiled=any(len(set(each)) < len(each) for each in names))

    def batching(self):
        shape, name = self.shape(), self.choice("dm")
        size, transform = WAYS[name], self.choice(("pmap", "vmap"))
        body = re.sub(r"\('d', 'm'\)|'[dm]'", repr(name), self.collective(len(shape)))
        if "psum_scatter" in body and "False" in body:  # `vmap` lets any size pass, and gives another batch size
            transform = "pmap"
        mapped = f"jax.{transform}(lambda v: {body}, axis_name={name!r})"
        return called(mapped, (size, *shape))

    def structure(self):
        trees = ("X", "(X,)", "(X, X)", "(X, (X, X))", "{'a': X}", "{'a': X, 'b': X}")
        arguments = self.choice(("(X,)", "(X, X)", "(X, (X, X))", "({'a': X},)", "({'a': X, 'b': X},)"))
        given = self.choice((arguments, arguments, "X", self.choice(trees)))
        wanted = self.choice((arguments, arguments, "X", self.choice(trees)))
        if self.random() < 0.5:
            options = f"mesh=auto, in_specs={given}, out_specs={wanted}".replace("X", "P('d')")
            mapped = f"jax.shard_map(lambda *v: v, {options})"
        else:
            options = f"in_shardings={given}, out_shardings={wanted}".replace("X", "NamedSharding(auto, P('d'))")
            mapped = f"jax.jit(lambda *v: v, {options})"
        return f"return {mapped}(*{arguments.replace('X', 'jnp.zeros((8, 2))')})"

    def explicit(self):
        a, b = (f"jax.sharding.reshard(jnp.zeros((8, 8)), {self.spec(2)})" for _ in range(2))
        use = self.choice(
            [
                f"{a} {self.choice('+*@@')} {b}",
                f"jnp.einsum({self.choice(('ij,jk->ik', 'ij,kj->ik', 'ij,ij->i'))!r}, {a}, {b})",
                f"lax.with_sharding_constraint(jnp.tanh({a}), {self.spec(2)})",
                f"jax.shard_map(lambda v: v, in_specs={self.spec(2)}, out_specs=P('d', 'm'))({a})",
                f"jax.shard_map(lambda v: v, out_specs={self.spec(2)})({a})",
            ]
        )
        return f"with jax.set_mesh(typed): return jax.eval_shape(lambda: {use})"


def called(function, shape, compiled=False):
    """Tracing is faster, but JAX refuses a repeated axis or destination only when it compiles."""
    x = f"np.zeros({shape}, 'float32')"
    return (
        f"return {function}({x})" if compiled or "ppermute" in function else f"return jax.eval_shape({function}, {x})"
    )


def spelt(entries):
    return f"P({', '.join(repr(each[0] if len(each) == 1 else each or None) for each in entries)})"


def programs(seed, count):
    """The body of a function each."""
    draw = Draw(seed)
    kinds = (draw.mapping, draw.placing, draw.mapping, draw.batching, draw.structure, draw.explicit)
    return [kinds[at % len(kinds)]() for at in range(count)]


def module(bodies):
    return HEADER + "".join(f"def case{at}():\n    {body}\n" for at, body in enumerate(bodies))


def _outcome(function):
    """The shapes of the result, or the error."""
    import jax

    try:
        return [leaf.shape for leaf in jax.tree.leaves(function())]
    except Exception as error:
        return f"{type(error).__name__}: {error}"[:300]


if __name__ == "__main__":
    bodies, scope = json.load(sys.stdin), {}
    exec(module(bodies), scope)
    print(json.dumps([_outcome(scope[f"case{at}"]) for at in range(len(bodies))]))
