"""Reads the Pallas calls in a jaxpr: their backend, blocks, memory and precision."""

import math
from collections.abc import Iterator
from typing import Any

from shapelsp.runtime.kernels.cases import Launch
from shapelsp.runtime.kernels.comparing import rtol_of

Call = dict[str, Any]  # the parameters of its equation

_MIB = 1 << 20
_DEFAULT_VMEM_LIMIT = 32 * _MIB  # the most that any TPU grants a kernel that does not ask
_KEEP_VALUES = ("convert_element_type", "reshape", "transpose", "squeeze", "slice", "broadcast_in_dim")


def calls_in(value: Any) -> Iterator[Call]:
    if isinstance(value, tuple | list):
        for item in value:
            yield from calls_in(item)
    for equation in getattr(value, "eqns", ()):
        if "interpret" in equation.params:
            yield equation.params
        else:
            yield from calls_in(list(equation.params.values()))


def equations_in(value: Any) -> Iterator[Any]:
    """Those of a call or a jaxpr, at any depth."""
    if isinstance(value, dict | tuple | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from equations_in(item)
    for equation in getattr(value, "eqns", ()):
        yield equation
        yield from equations_in(equation.params)


def uses_backend(call: Call, backend: str) -> bool:
    options = [call.get("compiler_params"), call.get("mesh"), *call.get("meshes", ())]
    return any(backend in type(each).__module__ for each in options)


def is_for_gpu(call: Call) -> bool:
    return uses_backend(call, "triton") or uses_backend(call, "mosaic_gpu")


def has_mesh(call: Call) -> bool:
    return bool(call.get("mesh") or call.get("meshes"))


def is_asynchronous(call: Call) -> bool:
    """Whether anything in it can overlap with its body, on a TPU."""
    names = (equation.primitive.name for equation in equations_in(call))
    return has_mesh(call) or any(name.startswith(("dma_", "semaphore_")) for name in names)


def kernel_name(call: Call) -> str:
    return str(call.get("name") or call["jaxpr"].debug_info.func_name)


def block_lengths(mapping: Any) -> list[int]:
    """With 1 for a squeezed axis."""
    return [each if isinstance(each, int) else getattr(each, "block_size", 1) for each in mapping.block_shape]


def static_grid(call: Call) -> tuple[int, ...] | None:
    grid = getattr(call.get("grid_mapping"), "grid", None)
    return grid if grid is not None and all(isinstance(size, int) for size in grid) else None


def launch_of(call: Call) -> Launch:
    mappings = getattr(call.get("grid_mapping"), "block_mappings", ())
    tiles = (tile for mapping in mappings for tile in zip(mapping.array_aval.shape, block_lengths(mapping)))
    grid = static_grid(call)
    return Launch(None if grid == () and is_asynchronous(call) else grid, tuple(tiles))  # it may have a pipeline inside


def product_dtype(calls: list[Call]) -> str:
    """The narrowest dtype, below float32, that an operand of a matrix product has been through."""
    narrowest: dict[int, str] = {}
    found = ["float32"]
    for equation in equations_in(calls):
        name = equation.primitive.name
        if name == "dot_general" or name in _KEEP_VALUES:
            dtypes = (narrowest.get(id(each), str(each.aval.dtype)) for each in equation.invars)
            result = max(str(equation.outvars[0].aval.dtype), *dtypes, key=rtol_of)
            if name != "dot_general":
                narrowest[id(equation.outvars[0])] = result
            elif equation.outvars[0].aval.dtype == "float32":  # a narrow accumulator earns no allowance
                found.append(result)
    return max(found, key=rtol_of).removeprefix("float32")


def vmem_fault(call: Call, capacity: int) -> str | None:
    """Counts blocks and scratch, which is the least that the kernel needs."""
    if (grid := getattr(call.get("grid_mapping"), "grid", None)) is None:
        return None
    mapping = call["grid_mapping"]
    needed = sum(_vmem_bytes(each.aval) for each in call["jaxpr"].invars[mapping.slice_scratch_ops])
    for block in mapping.block_mappings:
        moves = any(size != 1 for size in grid) and tuple(block_lengths(block)) != block.array_aval.shape
        buffers = getattr(block.pipeline_mode, "buffer_count", 2) if moves else 1
        needed += buffers * _vmem_bytes(block.transformed_block_aval)
    asked = getattr(call.get("compiler_params"), "vmem_limit_bytes", None)
    limit = min(asked or _DEFAULT_VMEM_LIMIT, capacity)
    if needed <= limit:
        return None
    return (
        f"the blocks and scratch of `{kernel_name(call)}` need {needed / _MIB:.3g} MiB of VMEM, "
        f"and its limit is {limit / _MIB:.3g} MiB\n"
        f"use smaller blocks{', or raise `vmem_limit_bytes`' if needed <= capacity else ''}"
    )


def _vmem_bytes(aval: Any) -> int:
    space = getattr(aval, "memory_space", None)
    in_vmem = space is None or getattr(space, "name", str(space)).upper() in ("VMEM", "DEFAULT")
    return int(math.prod(aval.shape) * aval.dtype.itemsize) if in_vmem else 0
