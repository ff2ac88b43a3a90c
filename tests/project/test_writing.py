import os
import signal
import subprocess
import sys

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


def test_a_file_with_hard_links_is_refused(tree):
    root = tree({"a.py": "old"})
    os.link(root / "a.py", root / "b.py")
    with pytest.raises(OSError, match="it has 2 hard links"):
        write_atomically(str(root / "a.py"), b"new")
    assert (root / "a.py").samefile(root / "b.py") and (root / "a.py").read_text() == "old"


def test_extended_attributes_are_kept_and_the_time_is_not(tree):
    path = tree({"a.py": "old"}) / "a.py"
    try:
        os.setxattr(path, "user.origin", b"here")
    except (AttributeError, OSError):
        pytest.skip("this file system has no extended attributes")
    os.utime(path, (0, 0))
    write_atomically(str(path), b"")
    assert os.getxattr(path, "user.origin") == b"here" and path.stat().st_mtime > 0


def write_until_signalled(path, number):
    """The signal comes when the temporary file is full, and there is another thread that could take it."""
    program = f"""
import os, resource, signal, threading, time
from shapelsp.project.writing import write_atomically
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
if {number} != signal.SIGKILL:
    signal.signal({number}, signal.SIG_DFL)
threading.Thread(target=time.sleep, args=[60], daemon=True).start()
os.fsync = lambda descriptor: os.kill(os.getpid(), {number})
write_atomically({str(path)!r}, b"new")
time.sleep(60)
"""
    assert subprocess.run([sys.executable, "-c", program]).returncode == -number


@pytest.mark.parametrize("name", ["SIGTERM", "SIGHUP", "SIGQUIT"])
def test_a_signal_ends_the_process_once_the_file_is_written(tree, name):
    root = tree({"a.py": "old"})
    write_until_signalled(root / "a.py", signal.Signals[name].value)
    assert (os.listdir(root), (root / "a.py").read_text()) == (["a.py"], "new")


def test_what_a_killed_run_left_goes_at_the_next_write_and_nothing_else_does(tree):
    root = tree({"a.py": "old", ".shapelsp-notes.tmp": "the user's"})
    write_until_signalled(root / "a.py", signal.SIGKILL.value)
    assert (len(os.listdir(root)), (root / "a.py").read_text()) == (3, "old")
    write_atomically(str(root / "b.py"), b"new")
    assert sorted(os.listdir(root)) == [".shapelsp-notes.tmp", "a.py", "b.py"]


def test_a_write_that_is_under_way_is_no_leftover(tree, monkeypatch):
    root, replace = tree({"a.py": "old"}), os.replace

    def interrupted(*paths):
        monkeypatch.setattr(os, "replace", replace)
        write_atomically(str(root / "b.py"), b"second")
        replace(*paths)

    monkeypatch.setattr(os, "replace", interrupted)
    write_atomically(str(root / "a.py"), b"first")
    assert {path.name: path.read_text() for path in root.iterdir()} == {"a.py": "first", "b.py": "second"}
