import pytest

from shapelsp.syntax.entries import entries
from shapelsp.syntax.fingerprints import entry_digest
from shapelsp.syntax.parse import parse
from shapelsp.syntax.source import Source

TEXT = "N = 1\nclass A:\n    @d\n    def f(self, a):\n        self.x = a\n\n    def g(self): return 2\n"


def digests(text):
    source = Source("a.py", text, parse(text))
    return {entry.key: entry_digest(source, entry) for entry in entries(source.tree)}


@pytest.mark.parametrize(
    ("old", "new", "changed"),
    [
        ("self.x = a", "# why\n        b = a\n        self.x = b\n        # done", {"A.f"}),
        ("return 2", "return 3", {"A.g"}),
        ("self.x = a", "if a: self.x, self.y = a", {"", "A.f"}),
        ("self.x = a", "pass", {"", "A.f"}),
        ("return 2", "global N", {"", "A.g"}),
        ("return 2", "self.register_buffer('b', 1)", {"", "A.g"}),
        ("return 2", "N.append(1)", {"", "A.g"}),
        ("return 2", "local.append(1)", {"A.g"}),
        ("@d", "@e", {"", "A.f"}),
        ("g(self)", "g(self, b)", {"", "A.g"}),
        ("N = 1", "N = 2", {""}),
    ],
)
def test_an_edit_changes_only_the_digests_that_it_concerns(old, new, changed):
    before, after = digests(TEXT), digests(TEXT.replace(old, new))
    assert {key for key in before if before[key] != after[key]} == changed
