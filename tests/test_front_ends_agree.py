"""The command line, the mypy plugin and the language server give the same findings on the examples."""

import shutil
from pathlib import Path

from support.checking import project  # noqa: F401
from support.editor import Editor
from support.type_checking import Mypy, findings_of

EXAMPLES = Path(__file__).parents[1] / "examples"


def in_the_editor(root, files, expected, cache):
    editor = Editor(cache)
    try:
        editor.start(root, capabilities={"general": {"positionEncodings": ["utf-32"]}})
        for name in files:
            uri = editor.open(root / name, (root / name).read_text())
            # What compiled regions find arrives second, so this waits for as many diagnostics as there should be.
            for item in editor.diagnostics(uri, *(row[5] for row in expected if row[0] == name)):
                place = [item["range"][end][part] + 1 for end in ("start", "end") for part in ("line", "character")]
                yield name, *place, item["code"], item["message"].partition("\nhelp: ")[0]
    finally:
        editor.kill()


def test_on_the_examples(project, tmp_path):  # noqa: F811
    shutil.copytree(EXAMPLES, project.root, dirs_exist_ok=True, ignore=shutil.ignore_patterns("__pycache__", ".*"))
    files = sorted(path.relative_to(project.root).as_posix() for path in project.root.rglob("*.py"))
    expected = findings_of(project, "--no-cache", *files)
    assert len({row[0] for row in expected}) > 1

    assert Mypy(project)("--explicit-package-bases", *files).findings == expected
    assert sorted(in_the_editor(project.root, files, expected, tmp_path / "the editor's cache")) == expected
