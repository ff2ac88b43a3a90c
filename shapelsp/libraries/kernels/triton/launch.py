"""`triton.jit`, `autotune` and `heuristics`, and a launch's arguments against the kernel's signature."""

from __future__ import annotations

import ast
import difflib
from dataclasses import dataclass, replace
from functools import partial
from itertools import takewhile

from shapelsp.infer.operations import bodies
from shapelsp.infer.operations.coercion import NotUnderstood
from shapelsp.infer.operations.context import Call
from shapelsp.infer.operations.registry import IN_KERNEL, alias, op
from shapelsp.infer.values import (
    NONE,
    Arguments,
    Array,
    Dict,
    External,
    Function,
    Item,
    List,
    Native,
    Partial,
    Place,
    Tuple,
    Value,
    element_of,
    exact,
    key_of,
    leaves,
    number_kind,
)
from shapelsp.libraries.kernels.common import counted, is_float, listed, misfit, place_of, positional_names, refuse
from shapelsp.libraries.kernels.triton import kernels
from shapelsp.libraries.kernels.triton.blocks import Constexpr
from shapelsp.libraries.kernels.triton.dialect import DIALECT, is_constexpr
from shapelsp.shapes.causes import Why
from shapelsp.shapes.shape import fixed_rank
from shapelsp.syntax import signatures

_TUNED_OPTIONS = ("num_warps", "num_stages", "num_ctas")
# Those of CUDA, of HIP and of the better known backends outside Triton. Which one a launch will meet is not known.
_OPTIONS = frozenset(
    """num_warps num_stages num_ctas maxnreg debug enable_fp_fusion enable_reflect_ftz launch_cooperative_grid
    launch_pdl cluster_dims extern_libs ptx_version ptx_options ir_override warp_size arch sanitize_overflow
    default_dot_input_precision allowed_dot_input_precisions max_num_imprecise_acc_default supported_fp8_dtypes
    enable_warp_specialization num_consumer_groups num_buffers_warp_spec reg_dec_producer reg_inc_consumer waves_per_eu
    matrix_instr_nonkdim kpack allow_flush_denorm schedule_hint grf_mode threads_per_warp multibuffer
    instrumentation_mode""".split()
)
_TUNED = Why.NOT_CONSTANT("a constant is chosen by `autotune`")
_MAX_CONFIGS = 4
_MAX_NESTING = 2  # of a function in itself

alias("torch.library.wrap_triton", "triton.jit")  # of a kernel, it gives that kernel


@dataclass(eq=False)
class _Config(Native):
    constants: Dict


@dataclass(eq=False)
class _Tuner(Native):
    """The decorator that `autotune` or `heuristics` gives."""

    configs: tuple[dict[str, Value], ...] = ()  # all of which are compiled
    heuristics: tuple[tuple[str, Value], ...] = ()
    is_open: bool = False  # it may supply other names too

    def call(self, call: Call, arguments: Arguments) -> Value | None:
        kernel = call.narrowed(arguments.values[0]) if arguments.values else None
        return replace(kernel, tuners=(self, *kernel.tuners)) if isinstance(kernel, Kernel) else None


@op("triton.Config")
def config(call: Call, kwargs: Value, *others: object, **options: object) -> Value:
    if not isinstance(kwargs, Dict):
        raise NotUnderstood
    return _Config(Dict(*kwargs.entries))


@op("triton.autotune")
def autotune(call: Call, configs: Item, key: object = None, *others: object, **options: object) -> Value:
    listing = call.narrowed(element_of(configs))
    items = listing.items if isinstance(listing, Tuple | List) else ()
    found = [leaf for item in items for leaf in leaves(element_of(item))]
    known = [each.constants.entries for each in found if isinstance(each, _Config) and not each.constants.entries.rest]
    if not known or len(known) < len(found):
        return _Tuner(is_open=True)
    tables = [{str(name): value for name, value in each.known.items()} for each in known]
    if others or "prune_configs_by" in options or found != list(items):  # some may never be compiled
        names = dict.fromkeys(name for table in tables for name in table)
        tables = [{name: _shared(call, [table.get(name) for table in tables]) for name in names}]
    return _Tuner(tuple(tables))


def _shared(call: Call, values: list[Value | None]) -> Value:
    keys = {key_of(each) if each else ... for each in values}
    return values[0] if values[0] and len(keys) == 1 and ... not in keys else NOT_CHOSEN


NOT_CHOSEN = Native()  # stands for a constant that differs between configs


@op("triton.heuristics")
def heuristics(call: Call, values: Value) -> Value:
    if not isinstance(values, Dict):
        return _Tuner(is_open=True)
    known, rest = values.entries
    return _Tuner(heuristics=tuple((str(name), each) for name, each in known.items()), is_open=rest is not None)


@op("triton.jit")
def jit(call: Call, fn: Value = NONE, **options: object) -> Value:
    if fn is NONE:
        return External("triton.jit")
    if not isinstance(fn, Function | Kernel):
        raise NotUnderstood
    return Kernel(fn) if isinstance(fn, Function) else fn


@dataclass(eq=False)
class Kernel(Native):
    function: Function
    tuners: tuple[_Tuner, ...] = ()  # outermost first

    def item(self, call: Call, key: Value) -> Value:
        return _Launch(self, key)

    def call(self, call: Call, arguments: Arguments) -> Value | None:
        function = self.function
        if IN_KERNEL not in call.marks:
            if self._is_launch(call, arguments):
                refuse(call, f"`{function.name}` is launched with no grid", f"write `{function.name}[grid](...)`")
            return None
        depth = sum(frame.function is not None and frame.function.node is function.node for frame in call.frames)
        if function.owner or depth >= _MAX_NESTING:
            return None
        if exact(arguments.positional) is not None:
            count, is_open = len(arguments.positional), arguments.open_named
            if problem := misfit(function, count, arguments.named, more_keywords=is_open):
                refuse(call, f"`{function.name}` is passed {_passed(arguments)}, but {problem}")
                return None
        given = bodies.parameters(call, function, arguments)
        plain = {name: each.value if isinstance(each, Constexpr) else each for name, each in given.items()}
        return bodies.run(call, function, plain, DIALECT)

    def _is_launch(self, call: Call, arguments: Arguments) -> bool:
        """A body that is read as Python, such as that of a nested kernel, may call another."""
        caller = call.frame.function
        decorators = getattr(caller and caller.node, "decorator_list", ())
        if any(call.library_name(getattr(each, "func", each)).startswith("triton.") for each in decorators):
            return False
        has_tensor = any(isinstance(each, Array) and each.library == "torch" for each in arguments.values)
        return has_tensor or kernels.is_launched(call, self.function)


@dataclass(eq=False)
class _Meta(Native):
    """What a function that gives the grid is passed."""

    values: Dict

    def contents(self) -> Dict:
        return self.values

    def item(self, call: Call, key: Value) -> Value | None:
        name = key_of(call.narrowed(key))
        if isinstance(name, str) and name not in self.values.entries.known:
            refuse(call, f"the kernel has no parameter `{name}`")
        return None


@dataclass(eq=False)
class _Launch(Native):
    kernel: Kernel
    grid: Value

    def call(self, call: Call, arguments: Arguments) -> Value:
        if bodies.is_worth_running(call, arguments.values):
            self._run(call, arguments)
        bodies.hand_over(call, self.grid)
        return call.unknown(Why.LIBRARY("a compiled kernel is not known"))

    def _run(self, call: Call, arguments: Arguments) -> None:
        # Only the constants tell the configs apart, so each pattern among them is run once.
        configs = next((each.configs for each in self.kernel.tuners if each.configs), ({},))
        chosen = list({_pattern(each): each for each in reversed(configs)}.values())[-_MAX_CONFIGS:]
        check = partial(self._check, call, arguments)
        for each in reversed(chosen):
            bodies.apart(call, partial(check, each), keeps="findings" if len(configs) > 1 else "both")
        if len(configs) > 1:
            general = {name: _shared(call, [each.get(name) for each in configs]) for name in configs[0]}
            bodies.apart(call, partial(check, general), keeps="shapes")

    def _check(self, call: Call, arguments: Arguments, config: dict[str, Value]) -> None:
        function, names = self.kernel.function, positional_names(self.kernel.function)
        positional = exact(arguments.positional)
        leading = list(takewhile(lambda each: isinstance(each, Value), arguments.positional))
        given = dict(zip(names, map(element_of, leading)))
        named, is_open = dict(arguments.named), arguments.open_named
        for tuner in self.kernel.tuners:
            is_open |= tuner.is_open
            if tuner.configs:
                if again := [
                    name
                    for name in (*config, *_TUNED_OPTIONS)
                    if name in arguments.named or (name in given and name in config)
                ]:
                    return refuse(call, f"`autotune` supplies {listed(again)}, so a launch cannot pass it too")
                named |= {name: call.unknown(_TUNED) if each is NOT_CHOSEN else each for name, each in config.items()}
            for name, heuristic in tuner.heuristics:
                named[name] = call.invoke(heuristic, Dict(dict((given | named).items()), call.unknown(_TUNED)))
        if not self._has_keywords(call, named):
            return None
        if positional is not None and (problem := misfit(function, len(positional), named, more_keywords=is_open)):
            return refuse(call, f"`{function.name}` is launched with {_passed(arguments)}, but {problem}")
        values = bodies.parameters(call, function, Arguments(tuple(leading), named, is_open or positional is None))
        if self._takes(call, values):
            self._check_grid(call, values)
            kernels.run(call, function, values)
        return None

    def _has_keywords(self, call: Call, named: dict[str, Value]) -> bool:
        function = self.kernel.function
        names = [each.arg for each in signatures.parameters(function.node)]
        if isinstance(warps := key_of(call.narrowed(named.get("num_warps", NONE))), int) and warps.bit_count() != 1:
            refuse(call, f"`num_warps` must be a power of two, not {warps}", at=place_of(call, named["num_warps"]))
        for name in named:
            if name not in names and name not in _OPTIONS and function.node.args.kwarg is None:
                close = difflib.get_close_matches(name, [*names, *sorted(_OPTIONS)], 1, 0.8)
                cure = f"did you mean `{close[0]}`?" if close else None
                if name.islower() and not close:  # another backend may have options of its own
                    continue
                message = f"`{name}` is neither a parameter of `{function.name}` nor an option of a launch"
                refuse(call, message, cure, at=place_of(call, named[name]))
                return False
        return True

    def _takes(self, call: Call, values: dict[str, Value]) -> bool:
        for parameter in signatures.parameters(self.kernel.function.node):
            value = call.narrowed(values[parameter.arg])
            kind = "a list" if isinstance(value, List) else "a string" if isinstance(key_of(value), str) else None
            kind = (
                "a NumPy array"
                if isinstance(value, Array) and value.library == "numpy" and fixed_rank(value.shape)
                else kind
            )
            if kind and not is_constexpr(call, parameter.annotation):
                message = f"`{parameter.arg}` is no `tl.constexpr`, so it cannot be passed {kind}"
                refuse(call, message, at=place_of(call, value))
                return False
        return True

    def _check_grid(self, call: Call, values: dict[str, Value]) -> None:
        grid, at = call.narrowed(self.grid), None
        if isinstance(grid, Function | Partial):
            if isinstance(grid, Function) and isinstance(grid.node, ast.Lambda):
                at = Place(grid.namespace.source, grid.node.body)
            grid = call.narrowed(call.invoke(grid, _Meta(Dict(dict(values.items())))))
        if number_kind(grid):
            refuse(call, "a grid must be a tuple, and this is one number", "write `(size,)`", at=at)
        elif isinstance(grid, Tuple | List) and any(is_float(call.narrowed(element_of(each))) for each in grid.items):
            refuse(call, "the sizes of a grid must be ints, and this is a float", "divide with `triton.cdiv`", at=at)


def _passed(arguments: Arguments) -> str:
    return counted(len(arguments.positional), "positional argument")


def _pattern(config: dict[str, Value]) -> tuple[object, ...]:
    """What the checks can tell of a config: which of its constants are equal, small, or no power of two."""
    keys = [key_of(each) for each in config.values()]
    return tuple(
        (name, keys.index(key), key.bit_count() == 1, key < 16) if type(key) is int else (name, key)
        for name, key in zip(config, keys)
    )
