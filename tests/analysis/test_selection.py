import pytest
from support.checking import BAD_AXIS, GOOD, LUCKY

from shapelsp.project.settings import SettingsError


def commented(text, comment):
    return f"{text.rstrip()}  {comment}\n"


def check(project, text, **options):
    path = project.write("pkg/a.py", text)
    return project.analysis().check([path], **options).findings


@pytest.mark.parametrize(
    ("table", "expected"),
    [
        ("", [("invalid-axis", "error"), ("shape-mismatch", "warning")]),
        ('select = ["invalid-axis"]', [("invalid-axis", "error")]),
        ('ignore = ["invalid-axis"]', [("shape-mismatch", "warning")]),
        ('severities = {invalid-axis = "info"}', [("invalid-axis", "info"), ("shape-mismatch", "warning")]),
        ('per-file-ignores = {"pkg/*" = ["shape-mismatch"], "b.py" = ["invalid-axis"]}', [("invalid-axis", "error")]),
        ('exclude = ["pkg"]', []),
    ],
)
def test_settings(project, table, expected):
    project.configure(table)
    assert [(finding.code, finding.severity) for finding in check(project, BAD_AXIS + LUCKY)] == expected


@pytest.mark.parametrize(
    "table",
    [
        'select = ["shape-mismach"]',
        'ignore = ["shape-mismach"]',
        'severities = {shape-mismach = "info"}',
        'per-file-ignores = {"a.py" = ["shape-mismach"]}',
    ],
)
def test_an_unknown_rule_is_refused_with_the_nearest_name(project, table):
    project.configure(table)
    with pytest.raises(SettingsError, match=f"`{table.split()[0]}`.*did you mean `shape-mismatch`"):
        project.analysis()


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (commented(BAD_AXIS, "# shapelsp: ignore[invalid-axis]"), []),
        (commented(BAD_AXIS, "# shapelsp: ignore"), []),
        ("# shapelsp: ignore-file[invalid-axis]\n" + BAD_AXIS, []),
        (commented(BAD_AXIS.replace("(2)", "(\n        2\n    )"), "# shapelsp: ignore"), []),
        (commented(BAD_AXIS, "# shapelsp: ignore[return-shape]"), ["invalid-axis", "unused-ignore"]),
        (commented(BAD_AXIS, "# shapelsp: ignore[invalid-axis, return-shape]"), ["unused-ignore"]),
        (commented(BAD_AXIS, "# shapelsp: ignore invalid-axis"), ["invalid-axis", "unused-ignore"]),
        ("# shapelsp: ignore\n" + BAD_AXIS, ["unused-ignore", "invalid-axis"]),
        (commented(GOOD, "# shapelsp: ignore"), ["unused-ignore"]),
        (commented(GOOD, "# shapelsp: ignore[invalid-axis, unused-ignore]"), []),
        (GOOD + "'# shapelsp: ignore'\n", []),
        ("# shapelsp: ignore-file\nx = = 1\n", ["syntax-error"]),
        ("# shapelsp: ignore-file[syntax-error]\nx = = 1\n", []),
    ],
)
def test_comments(project, text, expected):
    assert [finding.code for finding in check(project, text)] == expected


def test_a_misspelt_rule_in_a_comment_is_an_error_with_the_nearest_name(project):
    (finding,) = check(project, commented(GOOD, "# shapelsp: ignore[invalid-axes]"))
    assert (finding.severity, finding.span[1:]) == ("error", (4, 41, 4, 53))
    assert finding.message == "unknown rule `invalid-axes`; did you mean `invalid-axis`?"


@pytest.mark.parametrize(
    "table", ['ignore = ["invalid-axis"]', 'select = ["unused-ignore"]', 'per-file-ignores = {"*" = ["invalid-axis"]}']
)
def test_a_comment_for_a_rule_that_is_off_is_not_unused(project, table):
    project.configure(table)
    assert check(project, commented(GOOD, "# shapelsp: ignore[invalid-axis]")) == []
    assert check(project, commented(BAD_AXIS, "# shapelsp: ignore")) == []


def test_no_comment_is_unused_before_the_regions_are_known(project):
    assert check(project, commented(GOOD, "# shapelsp: ignore"), regions=False) == []
