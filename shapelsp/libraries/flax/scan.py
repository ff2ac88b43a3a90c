"""`nnx.scan`, which is applied to a function as `vmap` is. The other nnx transforms are JAX's own under other names."""

from __future__ import annotations

from shapelsp.infer.operations.coercion import NotUnderstood, to_size
from shapelsp.infer.operations.context import Call
from shapelsp.infer.operations.registry import site
from shapelsp.infer.values import NONE, Arguments, External, Int, List, Tuple, Value, exact
from shapelsp.libraries.jax import pytrees, traces
from shapelsp.libraries.jax.control_flow import FIRST, carried
from shapelsp.libraries.jax.mapped_axes import Batch
from shapelsp.libraries.jax.traces import Key, TraceMode
from shapelsp.libraries.jax.transformed import Transformed, wrap
from shapelsp.libraries.tracing.probing import is_probed

_CARRY = External("flax.nnx.Carry")
_USUAL_AXES = Tuple((_CARRY, FIRST))


class _Scanned(Transformed):
    mode = TraceMode.COMPILED

    def run(self, call: Call, arguments: Arguments) -> Value:
        length, probed = self.option("length"), is_probed(call, self)
        batch = Batch(call, to_size(call, length) if isinstance(length, Int) else None)
        in_axes = _specs(self.option("in_axes") or _USUAL_AXES, len(arguments.positional))
        initial = next((value for value, spec in zip(arguments.values, in_axes) if _is_carry(spec)), NONE)

        def passed(key: Key, value: Value) -> Value:
            if not isinstance(key, int):
                raise NotUnderstood
            spec = in_axes[key]
            return traces.tracers(call, value) if _is_carry(spec) else batch.take(value, spec, shapes_fit=probed)

        def finished(value: Value, spec: Value) -> Value:
            if _is_carry(spec):
                return carried(call, initial, value, arguments)
            return batch.stack(traces.results(call, value, arguments), spec)

        result = call.narrowed(traces.run(call, self.opening, self.function, arguments, passed))
        out_axes = self.option("out_axes") or _USUAL_AXES
        if not isinstance(out_axes, Tuple | List):
            return finished(result, out_axes)
        parts = exact(result.items) if isinstance(result, Tuple) else [pytrees.another(result) for _ in out_axes.items]
        return Tuple(tuple(map(finished, parts or (), _specs(out_axes, len(parts or ())))))


@site("flax.nnx.scan")
def scan(call: Call, arguments: Arguments) -> Value:
    return wrap(call, arguments, _Scanned)


def _specs(axes: Value, count: int) -> tuple[Value, ...]:
    specs = exact(axes.items) if isinstance(axes, Tuple | List) else (axes,) * count
    if specs is None or len(specs) != count:
        raise NotUnderstood
    return specs


def _is_carry(spec: Value) -> bool:
    return isinstance(spec, External) and spec.name == _CARRY.name
