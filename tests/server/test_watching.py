"""Changes on disk that the editor does not report."""

import shutil

import pytest

from shapelsp.server.watching import Watcher, can_matter


@pytest.mark.parametrize("name", ["run-scripts", "v1.2", "2024 runs/deep/er"])
@pytest.mark.parametrize("is_new", [True, False])
def test_a_source_is_noticed_in_any_folder_that_check_would_search(root, name, is_new):
    watcher, top = Watcher(), root / name.partition("/")[0]
    if is_new:
        watcher.add([], [str(root)])
    (root / name).mkdir(parents=True)
    watcher.add([], [str(root)])
    assert watcher.changes() == [str(top)] * is_new and can_matter(str(top))
    (root / name / "train.py").touch()
    (root / name / "train.log").touch()
    assert watcher.changes() == [str(root / name / "train.py")]
    shutil.rmtree(top)
    assert str(top) in watcher.changes()


@pytest.mark.parametrize("name", ["mypy.ini", "setup.cfg", "pytest.ini", ".pdm-python"])
def test_a_file_that_moves_the_source_roots_or_the_environment_is_noticed(root, name):
    watcher = Watcher()
    watcher.add([], [str(root)])
    (root / name).touch()
    assert watcher.changes() == [str(root / name)] and can_matter(str(root / name))
