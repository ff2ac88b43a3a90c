"""Answers a JAX launcher's questions about its device as the target would."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from types import SimpleNamespace
from typing import Any
from unittest import mock

import jax
import jax.extend.backend

# With few multiprocessors a persistent kernel loops over its tiles even at small sizes, and is quick to interpret.
_CHIPS: dict[str, dict[str, Any]] = {
    "tpu": {"platform": "tpu", "device_kind": "TPU v5 lite", "num_cores": 1},
    "cuda": {"platform": "gpu", "device_kind": "NVIDIA H100", "compute_capability": "9.0", "num_cores": 4},
    "rocm": {"platform": "gpu", "device_kind": "gfx942", "compute_capability": "gfx942", "num_cores": 4},
}

# From the most to the least. A launcher that puts arrays on `jax.devices()` needs the real ones.
DEVICES, BACKEND, CHIP, NOTHING = EXTENTS = ("devices", "backend", "chip", "nothing")


@contextmanager
def pretending(target: str, extent: str) -> Iterator[None]:
    """An abstract device that the caller has set stays in force."""
    if extent == NOTHING or target not in _CHIPS:
        yield
        return
    chip = _CHIPS[target] | {"core_count": _CHIPS[target]["num_cores"], "id": 0, "process_index": 0}
    with ExitStack() as stack:
        mesh = jax.sharding.get_abstract_mesh()
        if (abstract := mesh.abstract_device) is None or abstract.device_kind == "cpu":
            abstract = jax.sharding.AbstractDevice(
                **{key: chip[key] for key in ("device_kind", "num_cores", "platform")}
            )
            if mesh.empty:
                stack.enter_context(
                    jax.sharding.use_abstract_mesh(jax.sharding.AbstractMesh((), (), abstract_device=abstract))
                )
        if extent != CHIP:
            stack.enter_context(mock.patch.object(jax, "default_backend", lambda: chip["platform"]))
        if extent == DEVICES:
            device = SimpleNamespace(**chip | {"device_kind": abstract.device_kind})
            for name in ("devices", "local_devices"):
                stack.enter_context(mock.patch.object(jax, name, _listing(getattr(jax, name), device, target)))
            stack.enter_context(
                mock.patch.object(jax.extend.backend, "get_default_device", lambda: device, create=True)
            )
        yield


def _listing(original: Any, device: Any, target: str) -> Any:
    def devices(*args: Any, **kwargs: Any) -> Any:
        asked = {each for each in (*args, *kwargs.values()) if isinstance(each, str)}
        return [device] if asked <= {target, device.platform} else original(*args, **kwargs)

    return devices
