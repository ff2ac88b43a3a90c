import os
import random
import subprocess

from shapelsp.project.files import discover
from shapelsp.project.settings import Settings


def found(root, *paths, **settings):
    files = discover([str(root / path) for path in paths or ["."]], Settings(str(root), **settings))
    return [os.path.relpath(path, root) for path in files]


def test_ignore_files_are_read_as_git_reads_them(tree):
    folders = ["", "a/", "b/", "a/b/", "a/b/c d/"]
    root = tree([folder + name for folder in folders for name in ("x.py", "y.py")])
    subprocess.run(["git", "init", "-q", root], check=True)
    lines = ["a", "b/", "/b", "a/*", "a/**", "b/**/", "**/b", "*/", "x.py", "/y.py", "[x]*.py", "*.py", "a/**/x.py"]
    lines += ["c d", "?.py ", "a/b", "**"]
    generator = random.Random(0)
    for _ in range(150):
        ignores = {
            folder + ".gitignore": "\r\n".join(
                generator.choice(["", "!"]) + line for line in generator.sample(lines, 3)
            )
            for folder in ("", "a/")
        }
        tree(ignores)
        listed = subprocess.check_output(["git", "ls-files", "-o", "--exclude-per-directory=.gitignore"], cwd=root)
        assert found(root) == sorted(name for name in listed.decode().splitlines() if name.endswith(".py")), ignores


def test_what_is_skipped_and_what_naming_a_path_overrides(tree):
    root = tree(["a.py", "n.ipynb", "a.txt", ".h/a.py", "e/pyvenv.cfg", "e/a.py", "node_modules/a.py", "gen/a.py"])
    tree({".git/HEAD": "", ".gitignore": "out/\nz.py", "out/a.py": "", "p/a.py": "", "p/z.py": ""})
    assert found(root, exclude=("./gen",)) == ["a.py", "n.ipynb", "p/a.py"]
    assert found(root, "gen/a.py", "out", "p", ".h/a.py", exclude=("gen/",)) == [".h/a.py", "out/a.py", "p/a.py"]


def test_links_loop_nowhere_and_a_broken_one_is_listed(tree):
    root = tree(["p/real/a.py", "outside/b.py", "c.py"]) / "p"
    links = {
        "alias": "real",
        "real/up": "../..",
        "loop": "loop",
        "o": "../outside",
        "x.py": "gone",
        "y.py": "real/a.py",
    }
    for name, target in links.items():
        (root / name).symlink_to(target)
    assert found(root) == ["o/b.py", "real/a.py", "x.py"]


def test_info_exclude_holds_in_a_worktree_and_where_git_is_kept_apart(tree):
    top = tree(["main/kept.py", "apart/sub/kept.py", "apart/sub/scratch.py"])
    git = ["git", "-c", "user.name=t", "-c", "user.email=t@example.com", "-c", "commit.gpgsign=false", "-C"]
    for command in ("init -q", "add .", "commit -qm Start", "worktree add -q ../linked"):
        subprocess.run([*git, top / "main", *command.split()], check=True)
    subprocess.run([*git, top / "apart", "init", "-q", "--separate-git-dir", "../store"], check=True)
    tree({"main/.git/info/exclude": "scratch.py", "store/info/exclude": "scratch.py", "linked/scratch.py": ""})
    assert found(top / "linked") == ["kept.py"]
    assert found(top / "apart") == found(top / "apart", "sub") == ["sub/kept.py"]


def test_an_executable_is_known_by_its_first_line(tree):
    scripts = {"a": "#!/usr/bin/env python3", "b": "#!/usr/bin/env -S uv run --script", "c": "#!/bin/sh\npython"}
    root = tree({**scripts, "d": "#!/usr/bin/python2", "not_executable": scripts["a"]})
    for name in "abcd":
        (root / name).chmod(0o755)
    assert found(root) == ["a", "b"]
