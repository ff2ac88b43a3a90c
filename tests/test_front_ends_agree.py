"""The command line, the mypy plugin and the language server give the same findings on the examples."""

import shutil
from pathlib import Path

from support.checking import project  # noqa: F401
from support.editor import Editor
from support.type_checking import Mypy, findings_of

EXAMPLES = Path(__file__).parents[1] / "examples"


def shown(editor, uris):
    """In the form of `findings_of`; None until every file has had its diagnostics."""
    if not all(uri in editor.published for uri in uris.values()):
        return None
    return sorted(
        (
            name,
            *(item["range"][end][part] + 1 for end in ("start", "end") for part in ("line", "character")),
            item["code"],
            item["message"].partition("\nhelp: ")[0],
        )
        for name, uri in uris.items()
        for item in editor.published[uri]["diagnostics"]
    )


def test_on_the_examples(project, tmp_path):  # noqa: F811
    shutil.copytree(EXAMPLES, project.root, dirs_exist_ok=True, ignore=shutil.ignore_patterns("__pycache__", ".*"))
    files = sorted(path.relative_to(project.root).as_posix() for path in project.root.rglob("*.py"))
    expected = findings_of(project, "--no-cache", *files)
    assert {"shape-mismatch", "tracer-in-static-field"} <= {row[5] for row in expected}

    assert Mypy(project)("--explicit-package-bases", *files).findings == expected

    editor = Editor(tmp_path / "another cache")
    try:
        editor.start(project.root, capabilities={"general": {"positionEncodings": ["utf-32"]}})
        uris = {name: editor.open(project.root / name, project.read(name).decode()) for name in files}
        # What compiled regions find is published second. This fails if the two never come to agree.
        editor.wait(lambda: shown(editor, uris) == expected)
    finally:
        editor.kill()
