"""Arrays that a kernel takes from the code around it, which Pallas refuses."""

from __future__ import annotations

import ast
import re

from shapelsp.infer.operations.context import Call
from shapelsp.infer.operations.registry import on_operation
from shapelsp.infer.values import Arguments, Array, Function, Value
from shapelsp.infer.values.frames import frame_holding
from shapelsp.libraries.jax import pytrees
from shapelsp.libraries.kernels.common import refuse
from shapelsp.libraries.kernels.pallas.refs import is_ref
from shapelsp.shapes.shape import fixed_rank

_CAPTURED = "what a Pallas kernel captures"  # among the marks
_DESCRIBING = re.compile(r"_like$|type$|^isinstance$")  # these read only a shape or a dtype


def note(call: Call, kernel: Function, bound: list[Value]) -> None:
    """Before a kernel runs. `bound` is what `functools.partial` gives it."""
    nodes = list(ast.walk(kernel.node))
    names = {node.id for node in nodes if isinstance(node, ast.Name)}
    own = {node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}
    own |= {node.arg for node in nodes if isinstance(node, ast.arg)}
    outer = [*bound, *(kernel.defaults or {}).values()]
    for name in sorted(names - own):
        holder = frame_holding(kernel.closure, name)
        outer += filter(None, [holder.variables[name] if holder else call.global_in(kernel.namespace, name)])
    held = (each for value in outer for each in pytrees.held_by(value) if isinstance(each, Array))
    captured = [each for each in held if each.library == "jax" or (each.library == "numpy" and fixed_rank(each.shape))]
    call.mark(_CAPTURED, frozenset(captured))


@on_operation
def _used(call: Call, arguments: Arguments) -> None:
    if not (captured := call.marks.get(_CAPTURED)) or _DESCRIBING.search(call.short_name):
        return
    arrays = [each for each in arguments.values if isinstance(each, Array)]
    if (found := next((each for each in arrays if each in captured), None)) is None:
        return
    # Beside a tracer it surely enters the trace. Elsewhere only its shape may be read, or NumPy may compute with it.
    if any(each not in captured and (each.traced or is_ref(each)) for each in arrays):
        subject = f"`{text}`" if (text := call.text_of(found)) else "an array"
        refuse(call, f"a kernel cannot capture {subject} from the code around it", "pass it as an operand")
