import pytest

from shapelsp.syntax.suppressions import suppressions


def test_only_real_comments_count_and_each_name_has_its_place():
    text = (
        '"""\n# shapelsp: ignore\n"""\n'
        "é = f\"{d['#']:#x} # shapelsp: ignore\"  # noqa # shapelsp: ignore[a-b, c] since\n"
        "x = (  #shapelsp:ignore because it is fine\n# shapelsp: ignore-file[d]"
    )
    found = suppressions(text)
    assert [(s.span.line, s.whole_file, [rule.text for rule in s.rules], s.malformed) for s in found] == [
        (4, False, ["a-b", "c"], None),
        (5, False, [], None),
        (6, True, ["d"], None),
    ]
    line = text.split("\n")[3]
    assert [line[span.column - 1 : span.end_column - 1] for span, _ in found[0].rules] == ["a-b", "c"]


@pytest.mark.parametrize("directive", ["ignor[a]", "ignore[a", "ignore[]", "ignore(a)", "ignore shape-mismatch", ""])
def test_a_malformed_comment_is_marked(directive):
    assert [bool(found.malformed) for found in suppressions(f"x  # shapelsp: {directive}")] == [True]
