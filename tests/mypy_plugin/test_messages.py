import json

from support.checking import BAD_AXIS, HEADER, LUCKY
from support.type_checking import findings_of

FUNCTION = HEADER + 'def f(x: Float[Tensor, "n d"]) -> None:\n'


def test_findings_keep_their_places_and_bring_their_notes(each_mypy, project):
    project.configure('severities = { invalid-axis = "warning", shape-mismatch = "info" }')
    project.write("wide.py", FUNCTION + '    print("é🙂", x.sum(\n        2))\n')
    project.write("lucky.py", LUCKY)
    project.write("twice.py", FUNCTION + "    print(x.sum(2), x.sum(2))\n")
    output = each_mypy(".")
    assert [row[:6] for row in output.findings] == [row[:6] for row in findings_of(project)]
    assert [row[0] for row in output.findings] == ["lucky.py", "twice.py", "twice.py", "wide.py"]
    assert "lucky.py:4:12:4:16: note: `n` is declared at lucky.py:3\n" in output.text
    assert "Found 3 errors in 2 files" in output.text
    assert each_mypy("lucky.py").code == 0


def test_every_way_to_silence_a_finding(each_mypy, project):
    comments = [
        "type: ignore[invalid-axis]",
        "type: ignore",
        "shapelsp: ignore[invalid-axis]",
        "type: ignore[shape-mismatch]",
    ]
    lines = "".join(f"    x.sum(2)  # {comment}\n" for comment in comments)
    project.write("comments.py", FUNCTION + lines + "    x.sum(\n        2\n    )  # type: ignore[invalid-axis]\n")
    project.write("stale.py", FUNCTION + "    x.sum(1)  # shapelsp: ignore\n")
    project.write("whole.py", "# type: ignore\n" + BAD_AXIS)
    project.write("inline.py", '# mypy: disable-error-code="invalid-axis"\n' + BAD_AXIS)
    project.write("parent.py", '# mypy: disable-error-code="shapelsp"\n' + LUCKY)
    for name in ("accepted", "excluded", "per_file", "section"):
        project.write(f"{name}.py", BAD_AXIS)
    project.run("check", "--write-baseline", "baseline.json", "accepted.py")
    project.configure(
        'baseline = "baseline.json"\nexclude = ["excluded.py"]\nper-file-ignores = { "per_*" = ["invalid-axis"] }'
    )
    each_mypy.configure("[mypy-section]\nignore_errors = True\n")
    output = each_mypy("--warn-unused-ignores", ".")
    assert output.found == [
        ("comments.py", 7, "invalid-axis"),
        ("comments.py", 7, "unused-ignore"),
        ("stale.py", 4, "unused-ignore"),
    ]
    assert "parent.py" not in output.text


def test_codes_on_the_command_line_and_in_json(mypy, project):
    project.write("a.py", BAD_AXIS + LUCKY)
    output = mypy("--disable-error-code", "invalid-axis", "--output", "json", "a.py")
    (row,) = map(json.loads, output.text.splitlines())
    assert (row["line"], row["code"]) == (8, "shape-mismatch")
    assert "`n` is declared at a.py:7" in row["hint"]


def test_reveal_type_notes_the_shape(each_mypy, project):
    body = "    y = reveal_type(x.T)\n    typing.reveal_type(y @ x)\n    reveal_type(x.mystery())\n    reveal_type(1)\n"
    project.write("a.py", FUNCTION + body + "import typing\n")
    output = each_mypy("a.py")
    assert output.code == 0
    notes = [(line.split(":")[1], line.partition("Revealed ")[2]) for line in output.text.splitlines()[:-1]]
    assert [(line, text if text.startswith("shape") else "type") for line, text in notes] == [
        ("4", "type"),
        ("4", 'shape is "Float[d n]"'),
        ("5", "type"),
        ("5", 'shape is "Float[d d]"'),
        ("6", "type"),
        ("7", "type"),
    ]


def test_what_mypy_follows_silently_is_reported_once_it_is_named(mypy, project):
    project.write("a.py", "import b\n")
    project.write("b.py", BAD_AXIS)
    assert mypy("--follow-imports=silent", "a.py").code == 0
    assert mypy("--follow-imports=silent", "a.py", "b.py").found == [("b.py", 4, "invalid-axis")]
    assert mypy("--follow-imports=silent", "-c", "import b").code == 0


def test_many_files_and_a_nested_project(mypy, project):
    for number in range(8):
        project.write(f"pkg/{'inner/' * (number % 2)}m{number}.py", BAD_AXIS + LUCKY)
    project.write("pkg/inner/pyproject.toml", '[tool.shapelsp]\nignore = ["invalid-axis"]\n')
    project.write("pkg/unnamed.py", BAD_AXIS)
    output = mypy("--exclude", "unnamed", "pkg")
    assert output.findings == [row for row in findings_of(project) if row[0] != "pkg/unnamed.py"]
    assert len(output.findings) == 12


def test_bad_settings_stop_the_run_even_when_it_is_cached(mypy, project):
    project.write("a.py", "")
    assert mypy("a.py").code == 0
    project.configure('baseline = "missing.json"')
    for output in (mypy("a.py"), mypy("--no-incremental", "a.py")):
        assert output.code == 2
        assert "missing.json: the baseline does not exist" in output.text
        assert "Traceback" not in output.text


def test_real_torch_and_jaxtyping(mypy, project):
    # Reading all of torch takes mypy a minute, so it follows only the modules that this program uses.
    project.write(
        "mypy.ini",
        "[mypy]\nplugins = shapelsp.mypy_plugin\n"
        "[mypy-torch.*,jax.*,numpy.*,typeguard.*,equinox.*,IPython.*,pytest.*,_pytest.*]\n"
        "follow_imports = skip\nfollow_imports_for_stubs = True\n"
        "[mypy-torch,torch._tensor,torch._C]\nfollow_imports = normal\n",
    )
    project.write("a.py", FUNCTION + "    reveal_type(x.sum(1))\n    x.sum(2)\n    x.summ()\n")
    output = mypy("a.py")
    assert output.found == [("a.py", 5, "invalid-axis"), ("a.py", 6, "attr-defined")]
    assert 'type is "torch._tensor.Tensor"\na.py:4: note: Revealed shape is "Float[n]"' in output.text
