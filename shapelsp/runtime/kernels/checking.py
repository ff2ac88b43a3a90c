"""Verifies one kernel for one target."""

import importlib
import inspect
import sys
import textwrap
from typing import Any, cast

from jaxtyping import jaxtyped

from shapelsp.runtime.declared import Function, VerifyOptions, innermost, layers, name_of
from shapelsp.runtime.hint_matching import HintMatcher, array_hints, resolve
from shapelsp.runtime.kernels.cases import Backend, Case, Discrepancy, KernelResult, blaming
from shapelsp.runtime.kernels.comparing import coarsest_rtol, difference
from shapelsp.runtime.kernels.drawing import Parameters, draw_cases
from shapelsp.runtime.trees import is_array, leaves
from shapelsp.runtime.verification import KernelError, Verification
from shapelsp.shapes.grammar import parse_dims

_ARRAY_TYPES = {"jax": "Array", "torch": "Tensor", "numpy": "ndarray"}


def verify_target(function: Function, options: VerifyOptions, target: str | None, require_device: bool) -> Verification:
    __tracebackhide__ = True
    name = name_of(function)
    try:
        parameters, hints = _signature(function)
        checked = _planned_checks(hints, options)
        backend = _backend(hints)
        cases = draw_cases(parameters, hints, options, backend)
        for case in cases:
            with blaming(case, "checking the inputs"):
                _match_annotations(hints, case, None)
        function = _operator_around(function)
        target = target or backend.default_target(function, cases[0])
        if require_device and backend.device(target) is None:
            raise Discrepancy(f"a {target} device is required, and none was found")
        execution = backend.execute(function, cases, target)
        for case, result in zip(cases, execution.results):
            with blaming(case, "checking the output"):
                axes = _match_annotations(hints, case, result)
            if reference := options.get("reference"):
                with blaming(case, "the reference"):
                    expected = backend.run_reference(reference, _for_reference(case, reference), target)
                with blaming(case, "comparing with the reference"):
                    if wrong := _wrong_values(case, result, expected, axes, options):
                        raise Discrepancy(f"{wrong}\nthe kernel {execution.how}{execution.caveat}")
    except Discrepancy as problem:
        title = name + (f"[{target}]" if target else "") + (f" at {problem.label}" if problem.label else "")
        raise KernelError(f"{title}:\n{textwrap.indent(problem.text, '  ')}") from problem.__cause__
    return Verification(name, target, execution.on_device, execution.how, (*checked, *execution.checked), len(cases))


def _signature(function: Function) -> tuple[Parameters, dict[str, Any]]:
    inner = innermost(function)
    try:
        signature = inspect.signature(inner if any(map(_is_operator, layers(function))) else function)
    except (TypeError, ValueError) as error:
        raise Discrepancy(f"cannot read its signature: {error}") from None
    annotations = {name: parameter.annotation for name, parameter in signature.parameters.items()}
    hints = {}
    for name, annotation in (annotations | {"return": signature.return_annotation}).items():
        try:
            if annotation is not signature.empty:
                hints[name] = resolve(annotation, getattr(inner, "__globals__", {}))
        except Exception as error:
            if name == "return" or signature.parameters[name].default is signature.empty:
                raise Discrepancy(
                    f"cannot evaluate the annotation of `{name}`: {error}\n"
                    "its library must be installed, and imported outside `if TYPE_CHECKING`"
                ) from None
    return signature.parameters, hints


def _planned_checks(hints: dict[str, Any], options: VerifyOptions) -> list[str]:
    checks = ["shape", "dtype"] if any(array_hints(hints.get("return"))) else []
    if "reference" in options:
        return [*checks, "values", *(["gradients"] if options.get("gradients") else [])]
    if options.get("gradients"):
        raise Discrepancy("`gradients=True` needs a `reference` to compare with")
    if not checks:
        raise Discrepancy("there is nothing to check: it has no jaxtyping return annotation and no `reference`")
    return checks


def _backend(hints: dict[str, Any]) -> Backend:
    types = {hint.array_type for each in hints.values() for hint in array_hints(each)}
    for library, name in _ARRAY_TYPES.items():
        base = getattr(sys.modules.get(library), name, ())
        if any(isinstance(each, type) and issubclass(each, base) for each in types):
            return cast(Backend, importlib.import_module(f"{__package__}.with_{library}"))
    raise Discrepancy("cannot draw its inputs: no jaxtyping annotation names jax.Array, torch.Tensor or numpy.ndarray")


def _is_operator(function: Any) -> bool:
    return hasattr(function, "register_fake")


def _operator_around(function: Function) -> Function:
    """Written below `@custom_op`, `@kernel` records only the operator's body."""
    outer = getattr(function, "__globals__", {}).get(getattr(function, "__name__", ""))
    return cast(Function, outer) if _is_operator(outer) and function in layers(outer) else function


def _match_annotations(hints: dict[str, Any], case: Case, result: KernelResult | None) -> dict[int, list[str]]:
    """Checks the inputs, and the output if there is one. Gives the names of each array's last axes, by its id."""
    matcher = HintMatcher(case.arguments)
    with jaxtyped("context"):
        for name, value in case.arguments.items():
            if problem := matcher.mismatch(f"the input `{name}`", hints.get(name), value):
                raise Discrepancy(problem)
        if result and (problem := matcher.mismatch("the output", hints.get("return"), result.output)):
            raise Discrepancy(problem)
    return {id(array): _last_axes(hint.dim_str) for hint, array in matcher.matched}


def _last_axes(dims: str) -> list[str]:
    names: list[str] = []
    for token in parse_dims(dims):
        names = [] if token.variadic else [*names, token.text if token.kind == "name" else ""]
    return names


def _for_reference(case: Case, reference: Function) -> Case:
    """Leaves out the tuning keywords, such as a block size, that the reference does not take."""
    try:
        taken = inspect.signature(reference).parameters
    except (TypeError, ValueError):
        return case
    if any(parameter.kind is parameter.VAR_KEYWORD for parameter in taken.values()):
        return case
    kept = {*taken, *case.positional}
    return case._replace(arguments={k: v for k, v in case.arguments.items() if k in kept or is_array(v)})


def _wrong_values(
    case: Case, got: KernelResult, expected: KernelResult, axes: dict[int, list[str]], options: VerifyOptions
) -> str | None:
    inputs = {path: leaf for name, value in case.arguments.items() for path, leaf in leaves(value, name)}
    if got.output is None and expected.output is None:  # it works in place
        ours, theirs = (
            [
                (f"`{path}`", leaf)
                for name, value in each.items()
                for path, leaf in leaves(value, name)
                if is_array(leaf)
            ]
            for each in (got.arguments, expected.arguments)
        )
    else:
        ours, theirs = (list(leaves(each.output, "the output")) for each in (got, expected))
    if len(ours) != len(theirs):
        return f"the output has {len(ours)} arrays, but the reference gives {len(theirs)}"
    by_path = dict(theirs) if dict(ours).keys() == dict(theirs).keys() else {}
    pairs = [(path, leaf, by_path.get(path, other), leaf) for (path, leaf), (_, other) in zip(ours, theirs)]
    for path, gradient in got.gradients.items():
        pairs.append((f"the gradient for `{path}`", gradient, expected.gradients[path], inputs.get(path)))
    if case.gradients and not got.gradients:
        return "`gradients=True` needs a floating-point JAX or torch input"
    input_rtol = coarsest_rtol(inputs.values())
    found = (difference(path, a, b, axes.get(id(like), []), input_rtol, options) for path, a, b, like in pairs)
    return next(filter(None, found), None)
