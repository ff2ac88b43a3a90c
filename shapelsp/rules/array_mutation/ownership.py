"""Whether a variable alone holds its array, so that assigning it an updated copy is as good as a write in place.

Code that writes in place was written with NumPy in mind, so what would be a view there counts as the array itself.
Whatever is not understood counts as another holder.
"""

from __future__ import annotations

import ast
from collections.abc import Iterator
from typing import Any

from shapelsp.infer.scene import OPERATIONS, Scene
from shapelsp.infer.values import Array, Const, Int, List, Tuple
from shapelsp.libraries.jax.traces import is_tracer, open_traces
from shapelsp.syntax import signatures
from shapelsp.syntax.entries import FunctionNode, first_line
from shapelsp.syntax.ordering import end, start
from shapelsp.syntax.signatures import argument_nodes

_COMPUTING = ("jax.numpy.", "jax.nn.", "jax.random.", "jax.scipy.", "jax.Array.")
_READING = frozenset(f"builtins.{name}" for name in "print len float int bool complex str repr abs isinstance".split())
_VIEWS = frozenset(
    "T mT apply_over_axes array_split asarray atleast_1d atleast_2d atleast_3d broadcast_arrays broadcast_to conj "
    "conjugate diag diagonal dsplit einsum expand_dims flip fliplr flipud from_dlpack frombuffer hsplit identity imag "
    "ix_ matrix_transpose moveaxis permute_dims ravel real reshape rollaxis rot90 split squeeze swapaxes transpose "
    "trim_zeros unstack view vsplit block_until_ready to_device".split()
)
_DESCRIPTIONS = ("shape", "dtype", "ndim", "size", "itemsize", "nbytes")
_Operation = ast.BinOp | ast.UnaryOp | ast.Compare
_Function = FunctionNode | ast.Lambda


def is_sole_holder(scene: Scene, name: str, statement: ast.stmt) -> bool:
    """Whether, at this statement, the variable has a JAX array that was made for it and has been given to no one."""
    return _Variable(scene, name).is_sole_holder_at(statement)


class _Variable:
    def __init__(self, scene: Scene, name: str) -> None:
        self._scene, self._name = scene, name
        self._scope: ast.AST = scene.frame.function.node if scene.frame.function else scene.module.source.tree
        self._parents = {child: node for node in ast.walk(self._scope) for child in ast.iter_child_nodes(node)}

    def is_sole_holder_at(self, statement: ast.stmt) -> bool:
        first, last = self._stretch(statement)
        for node in self._mentions():
            if any(isinstance(outer, _Function | ast.ClassDef | ast.GeneratorExp) for outer in self._around(node)):
                return False  # it may run at any time, and keep what it sees
            if first <= start(node) < last and not self._is_private(node):
                return False
        return True

    def _stretch(self, statement: ast.stmt) -> tuple[tuple[int, int], tuple[int, int]]:
        """The code that may run between the statement and the last assignment of a new array that is sure to."""
        last = end(statement)
        outwards: list[ast.AST] = [statement, *self._around(statement)]
        for node in outwards:
            if isinstance(node, ast.For | ast.AsyncFor | ast.While):
                last = end(node)
            blocks = [block for _, block in ast.iter_fields(self._parents[node]) if isinstance(block, list)]
            block: list[Any] = next((block for block in blocks if node in block), [node])
            for earlier in reversed(block[: block.index(node)]):
                if (value := self._assigned_by(earlier)) and self._is_new(value, or_own=False):
                    return end(earlier), last
        return (0, 0), last

    def _around(self, node: ast.AST) -> Iterator[ast.AST]:
        """Innermost first, without the scope itself."""
        while (node := self._parents[node]) is not self._scope:
            yield node

    def _mentions(self) -> Iterator[ast.expr | ast.stmt]:
        """Each node that reads or binds the variable. Those of other kinds have a position too."""
        pending = list(ast.iter_child_nodes(self._scope))
        for node in pending:
            if isinstance(node, _Function) and self._is_shadowed_in(node):
                pending += [*node.args.defaults, *filter(None, node.args.kw_defaults)]
                pending += getattr(node, "decorator_list", ())
            else:
                pending += ast.iter_child_nodes(node)
            if not {self._name, "*"}.isdisjoint(_names_in(node)):
                yield node  # type: ignore[misc]

    def _is_shadowed_in(self, function: _Function) -> bool:
        if any(parameter.arg == self._name for parameter in signatures.parameters(function)):
            return True
        shared = (node.names for node in ast.walk(function) if isinstance(node, ast.Global | ast.Nonlocal))
        body = [] if isinstance(function, ast.Lambda) else function.body
        return any(map(self._assigned_by, body)) and not any(self._name in names for names in shared)

    def _assigned_by(self, node: ast.AST) -> ast.expr | None:
        """The value, if the statement assigns it to this variable and nothing else."""
        match node:
            case ast.Assign([ast.Name(name)], value) | ast.AnnAssign(ast.Name(name), _, value) if name == self._name:
                return value
        return None

    def _is_private(self, mention: ast.AST) -> bool:
        if not isinstance(mention, ast.Name):
            return False
        if isinstance(mention.ctx, ast.Load):
            return self._is_only_read(mention)
        parent = self._parents[mention]
        value = self._assigned_by(parent)
        return self._is_new(value, or_own=True) if value else isinstance(parent, ast.AugAssign)

    def _is_only_read(self, node: ast.AST) -> bool:
        """Whether the array or view that this expression gives is dropped once it has been used."""
        match parent := self._parents[node]:
            case ast.Subscript(array) if array is node and isinstance(parent.ctx, ast.Load):
                item = self._scene.value_of(parent)
                return (isinstance(item, Array) and not item.shape) or self._is_only_read(parent)
            case ast.Attribute(_, attribute):
                return attribute in _DESCRIPTIONS or self._is_only_read(parent)
            case ast.Tuple() | ast.List() | ast.keyword():
                return not isinstance(self._parents[parent], ast.BinOp | ast.AugAssign) and self._is_only_read(parent)
            case ast.Call(ast.Attribute(_, method) as called) if called is node:
                return not _may_give_view(parent, method) or self._is_only_read(parent)
            case ast.Call(called):
                name = self._scene.library_name(called)
                is_known = name in _READING or name.startswith(_COMPUTING) or _is_update(parent)
                return is_known and (not _may_give_view(parent, name) or self._is_only_read(parent))
            case ast.Assign([ast.Subscript(array)]):  # an array copies what is stored in it, and a list does not
                return self._is_own(array) or isinstance(self._scene.value_of(array), Array)
            case ast.Assign() | ast.AnnAssign():
                return self._assigned_by(parent) is node
            case ast.IfExp(test) | ast.If(test) | ast.While(test) | ast.Assert(test):
                return test is node
        return isinstance(
            parent, _Operation | ast.Subscript | ast.Slice | ast.AugAssign | ast.FormattedValue | ast.Expr | ast.Return
        )

    def _is_own(self, node: ast.expr) -> bool:
        return isinstance(node, ast.Name) and node.id == self._name

    def _is_new(self, node: ast.expr, *, or_own: bool) -> bool:
        """Whether it makes a JAX array that shares nothing, unless with the variable itself if `or_own`."""
        operands: list[ast.expr] = []
        match node:
            case ast.Name():
                return or_own and self._is_own(node)
            case ast.Subscript(array):
                return self._is_new(array, or_own=or_own)
            case ast.Attribute(array, attribute):
                return attribute in _VIEWS and self._is_new(array, or_own=or_own)
            case ast.IfExp(_, yes, no):
                return self._is_new(yes, or_own=or_own) and self._is_new(no, or_own=or_own)
            case ast.Call() if _is_update(node):
                return True
            case ast.Call(called) if name := self._scene.library_name(called):
                shared = argument_nodes(node) if _may_give_view(node, name) else []
                arrays = [each for each in shared if not self._is_no_array(each)]
                return name.startswith(_COMPUTING) and all(self._is_new(each, or_own=or_own) for each in arrays)
            case ast.Call(ast.Attribute(array, method)) if f"jax.Array.{method}" in OPERATIONS:
                if _may_give_view(node, method):
                    return self._is_new(array, or_own=or_own)
                operands = [array]
            case ast.BinOp() | ast.UnaryOp() | ast.Compare():
                operands = [each for each in ast.iter_child_nodes(node) if isinstance(each, ast.expr)]
        return any(self._is_always_jax(each) or self._is_new(each, or_own=or_own) for each in operands)

    def _is_no_array(self, node: ast.expr) -> bool:
        return isinstance(self._scene.value_of(node), Const | Int | List | Tuple)

    def _is_always_jax(self, node: ast.expr) -> bool:
        """One caller's values do not tell: another may pass NumPy's arrays, which take the write and have no `.at`."""
        value = self._scene.value_of(node)
        if value is None or not (is_tracer(value) or (isinstance(value, Array) and value.library == "jax")):
            return False
        if self._scene.frame.local:
            return True
        decorators = range(first_line(self._scope), self._scope.lineno) if isinstance(self._scope, FunctionNode) else ()
        sites = (trace.opening.site.span for trace in open_traces(self._scene))
        return any(site.path == self._scene.module.source.path and site.line in decorators for site in sites)


def _names_in(node: ast.AST) -> list[str | None]:
    match node:
        case ast.Name(name) | ast.arg(name):
            return [name]
        case ast.alias(name, alias):
            return [alias or name]
        case ast.Global(names) | ast.Nonlocal(names):
            return [*names]
    return [getattr(node, "name", None), getattr(node, "rest", None)]  # of a definition, a handler or a pattern


def _may_give_view(scene: ast.Call, name: str) -> bool:
    return name.rpartition(".")[2] in _VIEWS or any(keyword.arg in ("copy", None) for keyword in scene.keywords)


def _is_update(scene: ast.Call) -> bool:
    """`x.at[i].set(v)` and its like."""
    match scene.func:
        case ast.Attribute(ast.Subscript(ast.Attribute(_, "at")), method):
            return method != "get"
    return False
