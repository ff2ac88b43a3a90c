import os

import pytest

from shapelsp.project.writing import write_atomically


def test_writing_keeps_mode_and_link_and_a_failure_leaves_nothing(tree):
    root = tree({"a.py": "old"})
    (root / "a.py").chmod(0o750)
    (root / "link.py").symlink_to("a.py")
    write_atomically(str(root / "link.py"), b"new")
    with pytest.raises(TypeError):
        write_atomically(str(root / "link.py"), None)
    assert ((root / "a.py").read_text(), (root / "a.py").stat().st_mode & 0o777) == ("new", 0o750)
    assert (root / "link.py").is_symlink() and sorted(os.listdir(root)) == ["a.py", "link.py"]
