"""`shapelsp explain`. Run as a module, it prints `docs/rules.md`."""

import re
from argparse import Namespace

from shapelsp.project.settings import SettingsError, unknown_name
from shapelsp.rules import RULE_NAMES, load_rule

_INTRODUCTION = """\
<!-- Generated from shapelsp/rules/ by: python -m shapelsp.cli.explain > docs/rules.md -->

# Rules

A rule's name says what went wrong, and the severity says how sure or how serious that is. Every rule is on by default.
`shapelsp explain RULE` prints a section of this page.

| rule | reports |
|---|---|
"""


def run(options: Namespace) -> int:
    if options.rule is None:
        for name in RULE_NAMES:
            print(f"{name:{max(map(len, RULE_NAMES))}}  {_summary(name)}")
    elif options.rule in RULE_NAMES:
        print(f"# {options.rule}\n\n{load_rule(options.rule).documentation.strip()}")
    else:
        raise SettingsError(unknown_name("rule", options.rule, RULE_NAMES))
    return 0


def rules_page() -> str:
    table = "".join(f"| [`{name}`](#{name}) | {_summary(name)} |\n" for name in RULE_NAMES)
    texts = {name: re.sub(r"(?m)^## ", "### ", load_rule(name).documentation.strip()) for name in RULE_NAMES}
    return _INTRODUCTION + table + "".join(f"\n## {name}\n\n{text}\n" for name, text in texts.items())


def _summary(name: str) -> str:
    return load_rule(name).documentation.partition("\n")[0]


if __name__ == "__main__":
    print(rules_page(), end="")
