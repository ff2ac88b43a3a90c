"""Compares what shapelsp infers for an expression with what the real library does.

    probes("{torch|np|jnp}.sum(x, {0|-1})", "{torch|np|jnp}.outer(x[0], y)", x="a b", y="int32: c")

gives one probe for each choice of the `{...|...}` options. An input is "dims" (float32) or "dtype: dims". Each probe
is tried with its axes named, with them drawn from a seed, and with one input spoilt; `refusals=False` is for a rule
that does not know every reason for which the library refuses the spoilt one. `lib=` names the library of the inputs
where the expression does not. Statements may come first, separated by `;`. `_` in an inferred shape is accepted only
with `data=True`, for sizes that depend on values.
"""

import random
import re
import warnings
import zlib
from dataclasses import dataclass
from functools import cache

from support.inference import outcomes

from shapelsp.infer.outcome import Fault, FaultKind
from shapelsp.shapes import dtypes

IMPORTS = {
    "torch": "import torch",
    "F": "import torch.nn.functional as F",
    "nn": "from torch import nn",
    "np": "import numpy as np",
    "jax": "import jax, jax.scipy.linalg, jax.scipy.signal, jax.scipy.special, jax.scipy.stats",
    "jnp": "import jax.numpy as jnp",
    "lax": "from jax import lax",
    "eqx": "import equinox as eqx",
    "linen": "from flax import linen",
    "nnx": "from flax import nnx",
    "optax": "import optax",
    "stax": "from jax.example_libraries import stax",
    "train_state": "from flax.training import train_state",
    "einops": "import einops",
    "einx": "import einx",
}
_TYPES = {"torch": "torch.Tensor", "jax": "jax.Array", "numpy": "np.ndarray"}
_LIBRARY_OF = {"torch": "torch", "F": "torch", "nn": "torch", "np": "numpy", "einops": None, "einx": None}
_ANNOTATIONS = {next(iter(each.names)): name for name, each in dtypes.JAXTYPING.items() if len(each.names) == 1}


@dataclass(frozen=True)
class Probe:
    code: str
    library: str
    inputs: tuple  # of (name, dtype, dims)
    refusals: bool
    data: bool

    def __str__(self):
        given = ", ".join(f"{name}: {dtype}[{' '.join(dims)}]" for name, dtype, dims in self.inputs)
        return f"{self.library}: {self.code} with {given}"

    def example(self):
        """Real inputs, by name."""
        names = sorted({name for _, _, dims in self.inputs for dim in dims for name in re.findall(r"[a-z]\w*", dim)})
        sizes = {name: size for size, name in enumerate(names, 3)}
        shapes = {name: tuple(eval(dim, {}, sizes) for dim in dims) for name, _, dims in self.inputs}
        return {name: _array(self.library, dtype, shapes[name]) for name, dtype, _ in self.inputs}

    @property
    def imports(self):
        used = {*re.findall(r"(?<![\w.])(\w+)\.", self.code), _TYPES[self.library].partition(".")[0]}
        return "\n".join(line for name, line in IMPORTS.items() if name in used)


def probes(*patterns, lib=None, refusals=True, data=False, **inputs):
    found = []
    for code in (code for pattern in patterns for code in expand(pattern)):
        prefix = next((name for name in re.findall(r"(?<![\w.])(\w+)\.", code) if name in IMPORTS), None)
        libraries = lib.split() if lib else [_LIBRARY_OF.get(prefix, "jax") if prefix else None]
        assert None not in libraries, f"say which library `{code}` is for"
        used = tuple(
            (name, spec.rpartition(":")[0] or "float32", tuple(spec.rpartition(":")[2].split()))
            for name, spec in inputs.items()
            if re.search(rf"(?<![\w.]){name}\b(?!=[^=])", code)
        )
        found += [Probe(code, library, used, refusals, data) for library in libraries]
    return found


def disagreements(probe):
    """How shapelsp and the library differ on a probe."""
    rng = random.Random(zlib.crc32(str(probe).encode()))
    names = sorted({name for _, _, dims in probe.inputs for dim in dims for name in re.findall(r"[a-z]\w*", dim)})
    sizes = dict(zip(names, rng.sample(range(3, 4 + len(names) + 3), len(names))))
    shapes = {name: tuple(eval(dim, {}, sizes) for dim in dims) for name, _, dims in probe.inputs}
    expected = _real(probe, shapes)
    found = [_compare(probe, shapes, {}, expected, exact=True)]
    if names:
        found.append(_compare(probe, None, sizes, expected, exact=not isinstance(expected, Exception)))
    if spoilable := [name for name, shape in shapes.items() if shape]:
        name = rng.choice(spoilable)
        at = rng.randrange(len(shapes[name]))
        spoilt = {**shapes, name: tuple(size + 11 * (index == at) for index, size in enumerate(shapes[name]))}
        real = _real(probe, spoilt)
        found.append(_compare(probe, spoilt, {}, real, exact=probe.refusals and isinstance(real, Exception)))
    return [f"{probe}: {problem}" for problem in found if problem]


def infer(probe, shapes=None):
    """The faults, and the text of the inferred value. Without `shapes` the axes have their names."""
    texts = {name: " ".join(map(str, shapes[name] if shapes else dims)) for name, _, dims in probe.inputs}
    parameters = ", ".join(
        f'{name}: jt.{_ANNOTATIONS[dtype]}[{_TYPES[probe.library]}, "{texts[name]}"]' for name, dtype, _ in probe.inputs
    )
    outcome = outcomes(f"{probe.imports}\nimport jaxtyping as jt\ndef probe({parameters}):\n{_body(probe)}")["probe"]
    result = next((note.text for note in outcome.notes if note.kind == "return"), None)
    # An input may be given as a formula over axes that no other input binds, which jaxtyping itself would refuse.
    return [each for each in outcome.events if isinstance(each, Fault) and each.rule != FaultKind.ANNOTATION], result


def _body(probe):
    *statements, result = (part.strip() for part in probe.code.split(";"))
    return "".join(f"    {line}\n" for line in [*statements, f"return {result}"])


def _compare(probe, shapes, sizes, expected, *, exact):
    faults, text = infer(probe, shapes)
    where = f"on {list(shapes.values())}" if shapes else "with named axes"
    if isinstance(expected, Exception):
        return (
            f"{where}, no finding for {type(expected).__name__}: {str(expected)[:150]}"
            if exact and not faults
            else None
        )
    if faults:
        return f"{where}, false alarm: {faults[0].message}"
    inferred = re.findall(r"(\w+)\[([^\[\]]*)\]", text or "")
    if len(inferred) != len(expected):
        vague = not exact or ((probe.data or not shapes) and ", ..." in (text or ""))
        return None if vague else f"{where}, inferred {text} for {expected}"
    for (name, dims), (dtype, shape) in zip(inferred, expected):
        if dtype not in dtypes.JAXTYPING[name].names or (exact and name in ("Shaped", "Num", "Real", "Inexact")):
            return f"{where}, inferred {text} for {expected}"
        if "..." in dims and not exact:
            continue
        axes = [None if re.search(r"\b_\b|\.\.\.", dim) else eval(dim, {}, sizes) for dim in dims.split()]
        if len(axes) != len(shape) or any(
            a != b and (a is not None or (exact and not probe.data)) for a, b in zip(axes, shape)
        ):
            return f"{where}, inferred {text} for {expected}"
    return None


def _real(probe, shapes):
    """The dtype and shape of each array in the result, or the library's refusal."""
    scope = dict(_imported(probe.imports))
    exec(f"def probe({', '.join(shapes)}):\n{_body(probe)}", scope)
    arrays = [_array(probe.library, dtype, shapes[name]) for name, dtype, _ in probe.inputs]
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            abstract = probe.library == "jax" and not probe.data
            result = scope["jax"].eval_shape(scope["probe"], *arrays) if abstract else scope["probe"](*arrays)
    except (NameError, AttributeError, ImportError):
        raise
    except Exception as error:
        return error
    return [(re.sub(r"^torch\.|<.*", "", str(leaf.dtype)), tuple(leaf.shape)) for leaf in _leaves(result)]


def _leaves(result):
    if isinstance(result, tuple | list):
        return [leaf for part in result for leaf in _leaves(part)]
    return [result] if hasattr(result, "dtype") else []


def _array(library, dtype, shape):
    """Floats lie in (0, 1) and integers are 0, which suits any index."""
    import numpy as np

    values = np.asarray(np.random.default_rng(0).uniform(0.1, 0.9, shape))
    array = np.asarray(values > 0.5 if dtype == "bool" else values.astype(dtype if dtype != "bfloat16" else "float32"))
    if library == "torch":
        torch = _imported("import torch")["torch"]
        return torch.from_numpy(array).to(getattr(torch, dtype))
    return array if library == "numpy" else _imported("import jax")["jax"].device_put(array).astype(dtype)


@cache
def _imported(imports):
    scope = {}
    exec(imports, scope)
    return scope


def expand(pattern):
    if not (match := re.search(r"\{([^{}]*\|[^{}]*)\}", pattern)):
        return [pattern]
    # Options that are written twice go together, as in `{np|jnp}.sum({np|jnp}.ones(3))`.
    return [code for option in match[1].split("|") for code in expand(pattern.replace(match[0], option))]
