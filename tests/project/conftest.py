import os

import pytest

_CHOOSING = ("VIRTUAL_ENV", "CONDA_", "PRE_COMMIT", "UV_", "POETRY_", "HATCH_", "PYENV_", "WORKON_", "XDG_")


@pytest.fixture
def tree(tmp_path, monkeypatch):
    """Writes files, empty unless given in a dict, with no Python environment active and `home` as the user's."""
    for variable in list(os.environ):
        if variable.startswith((*_CHOOSING, "PYTHONUSERBASE", "PYTHONNOUSERSITE")):
            monkeypatch.delenv(variable)
    monkeypatch.setenv("HOME", str(tmp_path / "home"))

    def write(files):
        for name, text in (files if isinstance(files, dict) else dict.fromkeys(files, "")).items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return tmp_path

    return write
