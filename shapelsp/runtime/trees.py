"""Nested containers of arrays, with or without JAX."""

import dataclasses
import sys
from collections.abc import Iterator, Mapping
from typing import Any


def assert_trees_match(expected: Any, got: Any, shapes: bool = True, dtypes: bool = True) -> None:
    """Raises `AssertionError` with the key path of every difference in structure, shape or dtype."""
    __tracebackhide__ = True
    if found := list(_differences(expected, got, "tree", shapes, dtypes)):
        raise AssertionError("\n  ".join(["the trees differ:", *found]))


def is_array(value: Any) -> bool:
    return hasattr(value, "shape") and hasattr(value, "dtype") and not isinstance(value, type)


def dtype_name(value: Any) -> str:
    return str(value.dtype).removeprefix("torch.") if is_array(value) else type(value).__name__


def describe(value: Any) -> str:
    return f"{dtype_name(value)}{list(value.shape)}" if is_array(value) else "None" if value is None else _kind(value)


def leaves(tree: Any, path: str) -> Iterator[tuple[str, Any]]:
    children = _children(tree)
    if children is not None:
        for step, child in children.items():
            yield from leaves(child, path + step)
    elif tree is not None:
        yield path, tree


def _kind(value: Any) -> str:
    return type(value).__qualname__


def _children(node: Any) -> dict[str, Any] | None:
    """The parts of a container by their step in a key path, or None for a leaf."""
    if isinstance(node, Mapping):
        return {f"[{key!r}]": child for key, child in node.items()}
    if isinstance(node, tuple) and hasattr(node, "_fields"):
        return {f".{name}": child for name, child in zip(node._fields, node)}
    if isinstance(node, tuple | list):
        return {f"[{index}]": child for index, child in enumerate(node)}
    if flat := _flatten_once(node):
        return {"".join(map(str, path)): child for path, child in flat[0]}
    if dataclasses.is_dataclass(node) and not isinstance(node, type):
        return {f".{field.name}": getattr(node, field.name, None) for field in dataclasses.fields(node)}
    return None


def _flatten_once(node: Any) -> Any:
    """The keyed children and the structure of a node that is registered with JAX, or None."""
    jax = sys.modules.get("jax")
    if jax is None or node is None or jax.tree_util.all_leaves([node]):
        return None
    return jax.tree_util.tree_flatten_with_path(node, is_leaf=lambda child: child is not node)


def _differences(expected: Any, got: Any, path: str, shapes: bool, dtypes: bool) -> Iterator[str]:
    wanted, present = _children(expected), _children(got)
    if wanted is None and present is None and (expected is None) == (got is None):
        if shapes and _shape(expected) != _shape(got):
            yield f"{path}: expected shape {_shape(expected)}, got {_shape(got)}"
        if dtypes and dtype_name(expected) != dtype_name(got):
            yield f"{path}: expected dtype {dtype_name(expected)}, got {dtype_name(got)}"
        return
    if type(expected) is not type(got):
        yield f"{path}: expected {describe(expected)}, got {describe(got)}"
    elif not isinstance(expected, Mapping | tuple | list) and (wanted or {}).keys() == (present or {}).keys():
        yield from _static_differences(expected, got, path)
    if wanted is None or present is None:
        return
    for step, child in wanted.items():
        if step in present:
            yield from _differences(child, present[step], path + step, shapes, dtypes)
        else:
            yield f"{path}{step}: missing, expected {describe(child)}"
    for step, child in present.items():
        if step not in wanted:
            yield f"{path}{step}: unexpected {describe(child)}"


def _static_differences(expected: Any, got: Any, path: str) -> Iterator[str]:
    """To JAX, the static fields of a node are part of its structure."""
    if not _flatten_once(expected):
        return
    wanted, present = (_flatten_once(node)[1].node_data()[1] for node in (expected, got))
    if _equal(wanted, present):
        return
    fields = dataclasses.fields(expected) if dataclasses.is_dataclass(expected) else ()
    dynamic = _children(expected) or {}
    values = {field.name: [getattr(node, field.name, None) for node in (expected, got)] for field in fields}
    named = [
        f"{path}.{name}: expected static value {first!r}, got {second!r}"
        for name, (first, second) in values.items()
        if f".{name}" not in dynamic and not _equal(first, second)
    ]
    yield from named or [f"{path}: expected static data {wanted!r}, got {present!r}"]


def _equal(first: Any, second: Any) -> bool:
    try:
        return first is second or bool(first == second)
    except ValueError:  # arrays in static data, which JAX cannot compare either
        return False


def _shape(leaf: Any) -> tuple[Any, ...]:
    return tuple(leaf.shape) if is_array(leaf) else ()
