import importlib.util
import itertools
import sys
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[2] / "examples" / "kernels"
_numbers = itertools.count()


@pytest.fixture
def example(tmp_path, monkeypatch):
    """Loads an example kernel's module, after replacing pieces of its text to plant a fault."""

    def load(name, *edits):
        text = (EXAMPLES / f"{name}.py").read_text()
        number = next(_numbers)
        for old, new in edits:
            assert old in text
            text = text.replace(old, new)
        path = tmp_path / f"{name}_{number}.py"
        path.write_text(text.replace("examples::", f"examples{number}::"))
        spec = importlib.util.spec_from_file_location(path.stem, path)
        module = importlib.util.module_from_spec(spec)
        monkeypatch.setitem(sys.modules, path.stem, module)
        spec.loader.exec_module(module)
        return module

    return load


@pytest.fixture
def no_device(monkeypatch):
    """Takes the path of a machine without an accelerator, on any machine."""
    import torch

    from shapelsp.runtime.kernels import with_jax

    real = with_jax.device
    monkeypatch.setattr(with_jax, "device", lambda target: real(target) if target == "cpu" else None)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
