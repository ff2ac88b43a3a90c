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
