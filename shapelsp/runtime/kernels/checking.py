"""Verifies one kernel for one target."""

import importlib
import inspect
import sys
import textwrap
from typing import Any, cast

from jaxtyping import jaxtyped

from shapelsp.runtime.declared import Function, VerifyOptions, innermost, layers, name_of
from shapelsp.runtime.hint_matching import HintMatcher, array_hints, resolve
from shapelsp.runtime.kernels.blocks import grid_notes
from shapelsp.runtime.kernels.cases import Backend, Case, Discrepancy, Findings, KernelResult, blaming
from shapelsp.runtime.kernels.drawing import Parameters, draw_cases
from shapelsp.runtime.kernels.judging import Judge
from shapelsp.runtime.kernels.thorough import added_cases
from shapelsp.runtime.verification import KernelError, Verification
from shapelsp.shapes.grammar import parse_dims

_ARRAY_TYPES = {"jax": "Array", "torch": "Tensor", "numpy": "ndarray"}


def verify_target(function: Function, options: VerifyOptions, target: str | None, require_device: bool) -> Verification:
    __tracebackhide__ = True
    name, findings = name_of(function), Findings()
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
        thorough = options.get("thorough", False)
        if thorough:
            cases += added_cases(function, parameters, hints, options, backend, cases, target)
        execution = backend.execute(function, cases, target, findings, thorough)
        judge = Judge(backend, target, options, execution, findings)
        for case, result in zip(cases, execution.results):
            if result is not None and case.label not in findings.declined:
                _check_result(case, result, hints, judge, findings)
    except Discrepancy as problem:
        findings.add(problem)
    if faults := list(findings.faults.values()):
        raise KernelError(_report(name + (f"[{target}]" if target else ""), faults)) from faults[0].__cause__
    assert target
    ran = [case for case in cases if case.label not in findings.declined]
    varied = dict.fromkeys(case.variation.name for case in ran if case.variation.name)
    declined = ", ".join(dict.fromkeys(findings.declined.values()))
    notes = [
        *grid_notes(execution.launches),
        *judge.notes,
        *([f"NOT run with {declined}: refused"] if declined else []),
    ]
    everything = (*checked, *execution.checked, *varied)
    return Verification(name, target, execution.on_device, execution.how, everything, len(ran), tuple(notes))


def _check_result(case: Case, result: KernelResult, hints: dict[str, Any], judge: Judge, findings: Findings) -> None:
    axes = None
    with findings.collecting(case), blaming(case, "checking the output"):
        axes = _match_annotations(hints, case, result)
    with findings.collecting(case):
        judge.check(case, result, axes)


def _report(title: str, faults: list[Discrepancy]) -> str:
    lines = []
    for position, fault in enumerate(faults):
        lines.append(("and" if position else title) + (f" at {fault.label}:" if fault.label else ":"))
        lines.append(textwrap.indent(fault.text, "  "))
    return "\n".join(lines)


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
