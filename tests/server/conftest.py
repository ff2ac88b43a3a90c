import pytest
from support.editor import SERVER, Editor


@pytest.fixture(scope="session")
def shared_editor(tmp_path_factory):
    editor = Editor(tmp_path_factory.mktemp("cache"))
    yield editor.start()
    editor.kill()


@pytest.fixture
def editor(shared_editor):
    """One server for most tests, since it takes a second to start. It has no folders, and reports no changes."""
    logged = len(shared_editor.log())
    shared_editor.received.clear()
    yield shared_editor
    for uri in [uri for uri in shared_editor.texts if not uri.startswith("cell:")]:
        shared_editor.close(uri)
    assert "Traceback" not in shared_editor.log()[logged:]


@pytest.fixture
def launch(tmp_path):
    """Makes an editor with a server of its own."""
    editors = []

    def launched(command=SERVER):
        editors.append(Editor(tmp_path / "cache", command))
        return editors[-1]

    yield launched
    for editor in editors:
        editor.kill()


@pytest.fixture
def root(tmp_path):
    folder = tmp_path.resolve() / "my project"
    folder.mkdir()
    (folder / "pyproject.toml").write_text("[tool.shapelsp]\n")
    return folder
