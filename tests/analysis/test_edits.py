"""After any edit, a cached run, an uncached run and a running server agree. `EDITS=1000` makes a long run of it."""

import os
import random

import pytest
from support.editor import Editor
from support.edits import SLOTS, Slotted, Split

EDITS_PER_SEED = 10
SEEDS = range(int(os.environ.get("EDITS", 80)) // EDITS_PER_SEED)


@pytest.fixture(scope="module")
def editor(tmp_path_factory):
    editor = Editor(tmp_path_factory.mktemp("cache"))
    yield editor.start()
    editor.kill()


def save(project, files):
    """Returns the names of those that changed."""
    changed = [
        name for name in files if not (project.root / name).exists() or project.read(name) != files[name].encode()
    ]
    for name in changed:
        project.write(name, files[name])
    return changed


def check(project, **options):
    analysis = project.analysis(**options)
    return analysis.check(analysis.files())


def without_lines(report):
    findings = [(each.span.path, each.span.column, each.code, each.severity, each.message) for each in report.findings]
    return findings, [(each.name, each.proven, each.cause, each.assumptions) for each in report.proofs]


def show(editor, project, files, changed):
    """The project's own modules are typed in the editor, and the rest change on disk."""
    for name in changed:
        path = (project.root / name).resolve()
        if "/" in name or not name.endswith(".py"):
            editor.notify("workspace/didChangeWatchedFiles", {"changes": [{"uri": path.as_uri(), "type": 2}]})
        elif path.as_uri() in editor.texts:
            editor.type(path.as_uri(), editor.texts[path.as_uri()], files[name])
        else:
            editor.open(path, files[name])


def wait_for_findings(editor, report):
    for uri in editor.texts:
        own = (each for each in report.findings if uri.endswith(each.span.path))
        expected = sorted((each.span.line - 1, each.code, each.message) for each in own)

        def arrived(uri=uri, expected=expected):
            last = editor.published.get(uri, {})
            shown = last.get("diagnostics", ())
            rows = [(each["range"]["start"]["line"], each["code"], each["message"].split("\n")[0]) for each in shown]
            return last.get("version") == editor.versions[uri] and sorted(rows) == expected

        editor.wait(arrived)


@pytest.mark.parametrize("slot", SLOTS)
def test_an_edit_elsewhere_makes_a_finding_and_mends_it(project, slot):
    program = Slotted(None)
    program.chosen |= {"reassigned": {"inherited": "24"}, "setting": {"compiler": SLOTS["compiler"][2]}}.get(slot, {})
    seen = []
    for option in (0, 1, 0):
        program.chosen[slot] = SLOTS[slot][option]
        save(project, program.files())
        seen.append(check(project))
        assert seen[-1] == check(project, cache=False)
    assert seen[0].findings == seen[2].findings != seen[1].findings


@pytest.mark.parametrize("seed", SEEDS)
def test_seeded_edits(project, editor, seed):
    rng = random.Random(seed)
    program = (Split if seed % 2 else Slotted)(rng)
    for uri in list(editor.texts):
        editor.close(uri)
    before = None
    for _ in range(EDITS_PER_SEED + 1):
        files = program.files()
        show(editor, project, files, save(project, files))
        expected = check(project, cache=False)
        assert {"internal-error", "syntax-error"}.isdisjoint(finding.code for finding in expected.findings)
        assert before in (None, without_lines(expected))
        assert check(project) == expected
        wait_for_findings(editor, expected)
        before = without_lines(expected) if rng.random() < 0.3 else None
        program.pad() if before else program.change()
