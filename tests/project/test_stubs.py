import os

import pytest

from shapelsp.project.settings import Settings
from shapelsp.project.workspace import Workspace

SITE = "site-packages"
SHAPED = 'from jaxtyping import Float\ndef embed(x: Float[Tensor, "n d"]): ...\n'
PLAIN = "def embed(x: Tensor) -> Tensor: ...\n"
THIN = "from ._C import embed\n"
BODY = "import torch\ndef embed(x):\n    return x\n"


@pytest.fixture
def resolve(tree):
    def resolved(files, module="lib", importer="use.py"):
        top = tree({f"{SITE}/other.py": "", **files})
        workspace = Workspace(Settings(str(top), python=str(top / SITE)))
        found = workspace.resolve(module, str(top / importer))
        assert workspace.module_name(found) == module
        return os.path.relpath(found, top), workspace.is_readable(found)

    return resolved


@pytest.mark.parametrize(
    "stub", [f"{SITE}/lib/__init__.pyi", f"{SITE}/lib-stubs/__init__.pyi", "typed/lib/__init__.pyi"]
)
@pytest.mark.parametrize(
    ("declared", "source", "stub_wins"),
    [
        (SHAPED, THIN, True),
        (SHAPED, BODY, True),
        (SHAPED, "import jaxtyping\n" + THIN, True),
        (SHAPED, SHAPED, False),
        (PLAIN, SHAPED, False),
        (PLAIN, "# jaxtyping\nfrom .core import embed\n", False),
        ("# jaxtyping\nfrom .core import embed as embed\n", "__getattr__ = lazy(__name__)\n", True),
    ],
)
def test_the_one_that_says_more_is_read(resolve, stub, declared, source, stub_wins):
    files = {f"{SITE}/lib/__init__.py": source, stub: declared, "mypy.ini": "[mypy]\nmypy_path = typed"}
    assert resolve(files) == (stub if stub_wins else f"{SITE}/lib/__init__.py", True)


@pytest.mark.parametrize(("source", "expected"), [(THIN, "lib.pyi"), (BODY, "lib.py")])
def test_the_projects_own_array_code_is_followed(resolve, source, expected):
    assert resolve({"lib.py": source, "lib.pyi": SHAPED}) == (expected, True)


def test_a_partial_stub_package(resolve):
    files = {f"{SITE}/lib/__init__.py": "", f"{SITE}/lib/rest.py": BODY, f"{SITE}/lib-stubs/native.pyi": SHAPED}
    assert resolve(files) == (f"{SITE}/lib/__init__.py", True)
    assert resolve(files, "lib.native") == (f"{SITE}/lib-stubs/native.pyi", True)
    assert resolve(files, "lib.rest", f"{SITE}/lib-stubs/native.pyi") == (f"{SITE}/lib/rest.py", True)


def test_the_choice_follows_an_unsaved_edit(tree):
    top = tree({"lib.py": THIN, "lib.pyi": PLAIN})
    workspace, importer = Workspace(Settings(str(top))), str(top / "use.py")
    assert workspace.resolve("lib", importer) == str(top / "lib.py")
    workspace.set_overlay(str(top / "lib.pyi"), SHAPED)
    assert workspace.resolve("lib", importer) == str(top / "lib.pyi")
