import pytest


@pytest.fixture
def tree(tmp_path, monkeypatch):
    """Writes files, empty unless given in a dict, with no Python environment active."""
    for variable in ("VIRTUAL_ENV", "CONDA_PREFIX", "CONDA_DEFAULT_ENV", "PRE_COMMIT"):
        monkeypatch.delenv(variable, raising=False)

    def write(files):
        for name, text in (files if isinstance(files, dict) else dict.fromkeys(files, "")).items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return tmp_path

    return write
