"""Runs the reference, and decides how far from it a kernel's values may be."""

import inspect
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from shapelsp.runtime.declared import Function, VerifyOptions
from shapelsp.runtime.kernels.cases import (
    LARGE,
    NEGATIVE,
    PADDED,
    REMAINDER,
    SEVERAL,
    TINY,
    TRANSPOSED,
    Backend,
    Case,
    Discrepancy,
    Execution,
    Findings,
    KernelResult,
    blaming,
    map_nested,
)
from shapelsp.runtime.kernels.comparing import (
    Tolerance,
    coarsest_rtol,
    difference,
    distance,
    root_mean_square,
    rtol_of,
    scale_error,
    to_numpy,
    tolerance,
)
from shapelsp.runtime.trees import dtype_name, is_array, leaves

_EPSILON = {"bfloat16": 2.0**-7, "float16": 2.0**-10}
_FLOAT16_SMALLEST, _FLOAT16_LARGEST = 2.0**-14, 65504.0
_GRADIENT = "the gradient for"
_EXTREME_RTOL = 1e-2  # extreme values are there to show overflow and a misplaced epsilon, not the last digits
_BFLOAT16_CAVEAT = "\nTriton's interpreter gets bfloat16 arithmetic wrong; convert with `.to(tl.float32)` after loading"
_FAMILIES = {NEGATIVE: LARGE, PADDED: TRANSPOSED, REMAINDER: SEVERAL}  # variations that show the same fault

Values = dict[str, Any]  # by the words that name each in a message


class Judge:
    """Compares each result with that of the reference in float32 or better."""

    def __init__(
        self, backend: Backend, target: str, options: VerifyOptions, execution: Execution, findings: Findings
    ) -> None:
        self._backend, self._target, self._options = backend, target, options
        self._execution, self._findings = execution, findings
        self._exact = "rtol" in options or "atol" in options  # the user's tolerances are not second-guessed
        self._wrong_already: set[str] = set()  # in an ordinary case, so no news in a varied one
        self.notes: dict[str, None] = {}

    def check(self, case: Case, result: KernelResult, axes: dict[int, list[str]] | None) -> None:
        """`axes` is None if the output has been found not to match its annotation."""
        if "reference" not in self._options:
            return
        if case.variation.dtype == "bfloat16" and self._execution.lacks_bfloat16:
            self.notes["values NOT compared in bfloat16, which Triton's interpreter lacks"] = None
            return
        try:
            with blaming(case, "the reference"):
                expected = self._precise_reference(case)
        except Discrepancy:
            if not case.variation.name:
                raise
            self.notes[f"values NOT compared with {case.variation.name}, which the reference refuses"] = None
            return
        with blaming(case, "comparing with the reference"):
            wrong = self._wrong_values(case, result, expected, axes)
        if not case.variation.name:
            self._wrong_already.update(wrong)
        family = "dtype" if case.variation.dtype else _FAMILIES.get(case.variation.name, case.variation.name)
        inputs = map(dtype_name, _inputs(case).values())
        caveat = _BFLOAT16_CAVEAT if self._execution.lacks_bfloat16 and "bfloat16" in inputs else ""
        for path, text in wrong.items():
            if not (family and path in self._wrong_already):
                text += f"\nthe kernel {self._execution.how}{caveat}"
                self._findings.add(Discrepancy(text, case.label, kind=family or path))

    def _run(self, case: Case, change: Callable[[Any], Any]) -> KernelResult:
        """The reference, with each floating-point array changed."""
        reference = self._options["reference"]
        arguments = map_nested(lambda value: change(value) if _is_floating(value) else value, case.arguments)
        case = _for_reference(case._replace(arguments=arguments), reference)
        return self._backend.run_reference(reference, case, self._target)

    def _widened(self, array: Any) -> Any:
        return self._backend.cast(array, "float32") if _is_narrow(array) else array

    def _precise_reference(self, case: Case) -> KernelResult:
        if any(map(_is_narrow, _inputs(case).values())):
            try:
                return self._run(case, self._widened)
            except Exception:
                self.notes["the reference refuses float32, and ran at the kernel's precision"] = None
        return self._run(case, lambda array: array)

    def _rough_references(self, case: Case, got: KernelResult) -> list[Values]:
        """What the reference gives under the rounding that the kernel cannot avoid. First, on the inputs as drawn."""
        cast, narrow = self._backend.cast, self._execution.product_dtype
        rng = np.random.default_rng(0)

        def nudged(array: Any) -> Any:
            step = _EPSILON.get(dtype_name(array), 2.0**-20)
            factor = np.asarray(1 + step * rng.uniform(-1, 1, tuple(array.shape)))
            return self._widened(array) * self._backend.from_numpy(factor, "float32")

        changes: list[Callable[[Any], Any]] = [lambda array: array]
        if narrow:
            changes.append(lambda array: cast(cast(array, narrow), dtype_name(self._widened(array))))
        if _is_extreme(case):
            changes.append(nudged)
        found: list[Values] = []
        for change in changes:
            try:
                found.append(_paired(got, self._run(case, change))[1])
            except Exception:
                found.append({})
        return found

    def _wrong_values(
        self, case: Case, got: KernelResult, expected: KernelResult, axes: dict[int, list[str]] | None
    ) -> dict[str, str]:
        try:
            ours, theirs = _paired(got, expected)
        except Discrepancy:
            if axes is None:
                return {}
            raise
        if case.gradients and not got.gradients:
            raise Discrepancy("`gradients=True` needs a floating-point JAX or torch input")
        inputs = _inputs(case)
        like = ours | {_gradient_name(path): inputs.get(path) for path in got.gradients}
        rough = cache(lambda: self._rough_references(case, got))
        wrong = {}
        for path, value in ours.items():
            if axes is None and np.shape(value) != np.shape(theirs[path]):
                continue

            def others(path: str = path) -> list[Any]:
                return [each.get(path) for each in rough()]

            names = (axes or {}).get(id(like[path]), [])
            if text := self._fault(case, path, value, theirs[path], names, others):
                wrong[path] = text
        return wrong

    def _fault(
        self, case: Case, path: str, got: Any, expected: Any, axes: list[str], rough: Callable[[], list[Any]]
    ) -> str | None:
        inputs = list(_inputs(case).values())
        input_rtol = coarsest_rtol(inputs)
        if case.variation.dtype:  # given float64, most kernels still compute in float32
            input_rtol = max(input_rtol, rtol_of("float32"))
        options = self._options
        if case.variation.dtype in _EPSILON:  # the user's tolerances were chosen for the usual dtype
            options = VerifyOptions(rtol=max(options.get("rtol", 0.0), input_rtol))
        within = tolerance(got, expected, input_rtol, options)
        if not within.rtol and _is_extreme(case):
            return None  # such values saturate and tie, and then either integer is right
        comparable = np.shape(got) == np.shape(expected)
        if comparable and _is_extreme(case):
            expected, within = _at_extremes(case, path, got, expected, rough()[0], within)
            if expected is None:
                return None
        text = difference(path, got, expected, axes, within)
        narrow = any(map(_is_narrow, inputs))
        if text is None:
            return self._bias(case, path, got, expected, rough) if options.get("thorough") else None
        if not (comparable and (narrow or _is_extreme(case) or self._execution.product_dtype)):
            return text
        as_drawn = rough()[0]
        if narrow and as_drawn is not None:  # the reference may round on purpose
            if not difference(path, got, as_drawn, axes, tolerance(got, as_drawn, input_rtol, options)):
                return None
        if not within.rtol or (self._exact and not case.variation.name):
            return text
        product_rtol = rtol_of(self._execution.product_dtype)
        if coarser := product_rtol > within.rtol:
            within = Tolerance(product_rtol, within.atol * product_rtol / within.rtol)
        usable = [each for each in rough() if each is not None and np.shape(each) == np.shape(got)]
        noise = max((distance(each, expected) for each in usable), default=0.0)
        if _is_gradient(path):  # a difference of terms as large as its largest element, each of them rounded
            noise = max(noise, _epsilon([got]) * distance(expected, 0))
        text = difference(path, got, expected, axes, within._replace(atol=within.atol + 2 * noise))
        if text is None and coarser:
            self.notes[f"judged at the precision of {self._execution.product_dtype}, in which it multiplies"] = None
        return text

    def _bias(self, case: Case, path: str, got: Any, expected: Any, rough: Callable[[], list[Any]]) -> str | None:
        """The tolerance of a 16-bit float has room for an error of a few percent in every element."""
        epsilon = _epsilon([got, *_inputs(case).values()])
        if not epsilon or self._exact or _is_extreme(case) or not _is_floating(got):
            return None
        allowed = 1.5 * max(epsilon, _EPSILON.get(self._execution.product_dtype, 0.0))
        error = scale_error(got, expected)
        if abs(error) <= allowed:
            return None
        if (as_drawn := rough()[0]) is not None and abs(scale_error(got, as_drawn)) <= allowed:
            return None
        return (
            f"{path} differs from the reference by a common factor: it is {abs(error):.1%} too "
            f"{'large' if error > 0 else 'small'} on the whole, and rounding explains {allowed:.1%}"
        )


def _at_extremes(
    case: Case, path: str, got: Any, expected: Any, as_drawn: Any, within: Tolerance
) -> tuple[Any, Tolerance]:
    """Excuses the elements that the reference cannot compute either, by expecting what the kernel gave. None if all."""
    half = dtype_name(got) == "float16"
    got, expected = to_numpy(got), to_numpy(expected)
    excused = ~np.isfinite(expected) | (half & (np.abs(expected) > _FLOAT16_LARGEST / 2))
    if as_drawn is not None and np.shape(as_drawn) == got.shape:
        excused |= ~np.isfinite(to_numpy(as_drawn))
    rtol = max(within.rtol, _EXTREME_RTOL)
    atol = max(within.atol, rtol * root_mean_square(expected[~excused]), _FLOAT16_SMALLEST if half else 1e-37)
    if _is_gradient(path) and case.variation.name != TINY:
        excused |= np.isfinite(got)  # where a function saturates, its gradient is all cancellation
    return None if excused.all() else np.where(excused, got, expected), Tolerance(rtol, atol)


def _paired(got: KernelResult, expected: KernelResult) -> tuple[Values, Values]:
    if got.output is None and expected.output is None:  # it works in place
        ours, theirs = (
            {f"`{path}`": leaf for name, value in each.items() for path, leaf in leaves(value, name) if is_array(leaf)}
            for each in (got.arguments, expected.arguments)
        )
    else:
        ours, theirs = (dict(leaves(each.output, "the output")) for each in (got, expected))
    if len(ours) != len(theirs):
        raise Discrepancy(f"the output has {len(ours)} arrays, but the reference gives {len(theirs)}")
    if ours.keys() != theirs.keys():
        theirs = dict(zip(ours, theirs.values()))
    for path, gradient in got.gradients.items():
        ours[_gradient_name(path)], theirs[_gradient_name(path)] = gradient, expected.gradients[path]
    return ours, theirs


def _gradient_name(path: str) -> str:
    return f"{_GRADIENT} `{path}`"


def _is_gradient(name: str) -> bool:
    return name.startswith(_GRADIENT)


def _epsilon(values: list[Any]) -> float:
    """That of the coarsest 16-bit float among them, or 0."""
    return max(_EPSILON.get(dtype_name(value), 0.0) for value in values)


def _inputs(case: Case) -> Values:
    return {path: leaf for name, value in case.arguments.items() for path, leaf in leaves(value, name)}


def _is_extreme(case: Case) -> bool:
    return case.variation.name in (LARGE, NEGATIVE, TINY)


def _is_floating(value: Any) -> bool:
    return is_array(value) and "float" in dtype_name(value)


def _is_narrow(value: Any) -> bool:
    return _is_floating(value) and dtype_name(value) not in ("float32", "float64")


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
