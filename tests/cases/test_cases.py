"""Programs with their expected shapes and findings, kept in the Markdown files beside this one.

A `##` heading starts a case, and each `python` fence in it is a file: `main.py`, or the path that follows the word
`python`. The fences above the first heading are put before every `main.py`. Comments say what is expected:

    y = x.sum(0)    # shape: Float[d]              the variable on this line; `?` if nothing is known
    y = x @ x       # error: shape-mismatch        or `warning:`; text in "quotes" must be in the message
    def f(...):     # proven                       outright; or `# conditional: part of a condition`,
                                                   or `# unproven: part of the cause`

Any other finding fails the case.
"""

import re
from pathlib import Path

import pytest

from shapelsp.analysis.api import Analysis
from shapelsp.project.settings import load_settings

FENCE = re.compile(r"^```(?:python|toml)[ ]?(\S*)\n(.*?)^```", re.MULTILINE | re.DOTALL)


def cases():
    for page in sorted(Path(__file__).parent.glob("*.md")):
        preamble, *sections = re.split(r"^## ", page.read_text(encoding="utf-8"), flags=re.MULTILINE)
        prelude = "".join(code for _, code in FENCE.findall(preamble))
        for section in sections:
            files = {name or "main.py": code if name else prelude + code for name, code in FENCE.findall(section)}
            yield pytest.param(files, id=f"{page.stem}: {section.splitlines()[0]}")


@pytest.mark.parametrize("files", list(cases()))
def test_case(files, tmp_path):
    assert files
    for name, code in {"pyproject.toml": "", **files}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(code, encoding="utf-8")
    analysis = Analysis(load_settings(str(tmp_path)), cache=False)
    report = analysis.check(analysis.files())
    verdicts, problems = analysis.verdicts(report.proofs), []
    for name, code in files.items():
        path = str(tmp_path / name)
        notes = analysis.notes(path) if "# shape:" in code else []
        for number, line in enumerate(code.split("\n"), 1):
            findings, shapes, proofs = (
                [each for each in found if each.span[:2] == (path, number)]
                for found in (report.findings, notes, verdicts)
            )
            problems += [f"{name}: {line.strip()}\n    {each}" for each in differences(line, findings, shapes, proofs)]
    assert not problems, "\n".join(problems)


def differences(line, findings, notes, proofs):
    for severity, rule, text in re.findall(r'# (error|warning|info): ([\w-]+)(?: "([^"]*)")?', line):
        match = next((f for f in findings if (f.severity, f.code) == (severity, rule) and text in f.message), None)
        if match is None:
            yield f"no {severity} {rule} {text}"
        else:
            findings.remove(match)
    yield from (f"unexpected {each.severity} {each.code}: {each.message}" for each in findings)
    if expected := re.search(r"# shape: ([^#]*)", line):
        assigned = [note for note in notes if note.kind == "variable" and note.span.column <= line.find(" = ")]
        inferred = ", ".join(note.text for note in assigned) or "?"
        if inferred != expected[1].strip():
            yield f"inferred {inferred}"
    if expected := re.search(r"# (proven|conditional|unproven)(?:: ([^#]*))?", line):
        found = [(proof.verdict, proof.cause or "; ".join(proof.assumptions)) for proof in proofs]
        if [verdict for verdict, why in found if (expected[2] or "").strip() in why] != [expected[1]]:
            yield f"the verdict is {found}"
