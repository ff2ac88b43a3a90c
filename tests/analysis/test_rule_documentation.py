import re
from pathlib import Path

import pytest

from shapelsp.cli.explain import rules_page
from shapelsp.rules import RULE_NAMES, load_rule

# No program is known to make shapelsp fail.
WITH_EXAMPLES = [name for name in RULE_NAMES if name != "internal-error"]


def codes_in_example(project, name, heading):
    example = re.search(rf"(?s)\n## {heading}\n.*?```python\n(.*?)```", load_rule(name).documentation)
    path = project.write("example.py", example[1])
    return {finding.code for finding in project.analysis(cache=False).check([path]).findings}


@pytest.mark.parametrize("name", WITH_EXAMPLES)
def test_the_bad_example_breaks_only_its_rule(project, name):
    assert codes_in_example(project, name, "Bad") == {name}


@pytest.mark.parametrize("name", WITH_EXAMPLES)
def test_the_good_example_is_clean(project, name):
    assert codes_in_example(project, name, "Good") == set()


@pytest.mark.parametrize("name", RULE_NAMES)
def test_a_rule_is_listed_once_under_its_name_and_starts_with_a_summary(name):
    rule = load_rule(name)
    assert (rule.name, RULE_NAMES.count(name)) == (name, 1)
    assert re.match(r"[^\n|]+\.\n\n\S", rule.documentation)


def test_the_rules_page_is_current():
    page = Path(__file__).parents[2] / "docs" / "rules.md"
    assert page.read_text("utf-8") == rules_page(), "run: python -m shapelsp.cli.explain > docs/rules.md"


@pytest.mark.parametrize(
    ("name", "words", "code"),
    [
        ("shape-mismatch", "too many indices", "x[0, 0, 0]"),
        ("shape-mismatch", "an index out of bounds", "x[0, 3]"),
        ("invalid-axis", "an axis out of range", "x.sum(2)"),
        ("invalid-axis", "an axis named twice", "x.sum((0, 0))"),
        ("invalid-axis", "a permutation of the wrong length", "x.permute(0)"),
    ],
)
def test_a_fault_is_reported_by_the_one_rule_that_says_it_covers_it(project, name, words, code):
    claims = {each: re.search(r"This covers [^.]*", load_rule(each).documentation) for each in RULE_NAMES}
    assert [each for each, claim in claims.items() if claim and words in " ".join(claim[0].split())] == [name]
    project.write("a.py", f"import torch\nx = torch.zeros(2, 3)\n{code}\n")
    assert project.found("--no-cache") == [("a.py", 3, name)]
