import json
import os
from textwrap import dedent

import pytest
from support.checking import GOOD, notebook

from shapelsp.cli import fixes

IMPORTS = "from beartype import beartype\nfrom jaxtyping import Float, jaxtyped\nfrom torch import Tensor\n"
CHECKER = "@jaxtyped(typechecker=beartype)\n"
TOTAL = GOOD.split("\n", 2)[2]
CHECKED = IMPORTS + CHECKER + TOTAL
HOOK = (
    'from jaxtyping import install_import_hook\nwith install_import_hook("net", "beartype.beartype"):\n    import net\n'
)
ALIAS = "from beartype import beartype\nfrom jaxtyping import jaxtyped\ntypecheck = jaxtyped(typechecker=beartype)\n"
USER = "from checks import typecheck\n@typecheck\ndef f(): ...\n"

# A line that starts with `-` goes, and one with `+` comes.
REWRITES = {
    "aliases and the old form": """
        -import jaxtyping as jt
        -from typeguard import typechecked as tc

         # above
        -@jt.jaxtyped  # why
        +# why
         @other
        -@tc  # type: ignore
         class A:
             @staticmethod
        -    @tc(
        -        collection_check_strategy=1,
        -    )
             async def f(): ...
    """,
    "a name that only looks like one": """
         from elsewhere import jaxtyped
        -from beartype import beartype
         @jaxtyped
        -@beartype
         def f(beartype):
             @beartype
             def g(): ...
    """,
    "some of an import's names": """
         from jaxtyping import (
             Float,  # floats
        -    jaxtyped,
         )
        -import os, beartype
        +import os
        -@jaxtyped(typechecker=beartype.beartype)
         def f(x: "Float"): ...
    """,
    "an import that a quoted annotation needs": """
         import jaxtyping
        -@jaxtyping.jaxtyped(typechecker=None)
         def f(x: "jaxtyping.Float[A, 'n']"): ...
    """,
    "a hook's block": '''
         import sys

        -from jaxtyping import install_import_hook
        -
        -with install_import_hook("net", "beartype.beartype"):  # on
        -    # the model
        -    import net
        -    text = """
        +# on
        +# the model
        +import net
        +text = """
             kept"""
        -with open("f") as f, install_import_hook("net", None): import other
        +with open("f") as f: import other
    ''',
    "a hook's handle": """
        -import jaxtyping
         def load():
        -    hook = jaxtyping.install_import_hook("net", None); import net
        +    import net
        -    hook.uninstall()
         def only():
        -    jaxtyping.install_import_hook("net", None)
        +    pass
    """,
    "a hook under a flag": """
        -import os
         x = 1
        -if os.environ.get("CHECK") == "1":
        -    # slow
        +# slow
        -    from beartype.claw import beartype_this_package
        -    beartype_this_package()
         if launch():
        -    import typeguard
        -    typeguard.install_import_hook("net")
        +    pass
    """,
    "an optional dependency": """
        -try:
        -    from beartype import beartype
        -except ImportError:
        -    def beartype(f): return f
        -@beartype
         def f(): ...
    """,
    "an import whose success is noted": """
         try:
             from beartype import beartype
             HAVE_BEARTYPE = True
         except ImportError:
             HAVE_BEARTYPE = False
        -@beartype
         def f(): ...
    """,
    "a hook among other context managers": """
        -import typeguard
        +# checks
         with (
        -    typeguard.install_import_hook("net"),  # checks
             quiet(),  # no noise
         ):
             import net
    """,
    "decorators of the project's own": """
        -from functools import partial
        -from beartype import beartype, BeartypeConf
        -from jaxtyping import jaxtyped
        -conf = BeartypeConf(is_pep484_tower=True)
        -strict = partial(jaxtyped, typechecker=beartype(conf=conf))
        -def checked(f):
        -    if DEBUG:
        -        f = strict(f)
        -    return f
        -maybe = checked if DEBUG else lambda f: f
         def logged(f):
             register(f)
        -    return strict(f)
        +    return f
        -@maybe
         @logged
         def f(): ...
        -f = beartype(f)
        -g = beartype(a or b).x
        +g = (a or b).x
    """,
}


def sides(diff):
    lines = [line[8:] for line in diff.split("\n")[1:-1]]
    return ("".join(f"{line[1:]}\n" for line in lines if line[:1] != other) for other in "+-")


def strip(project, *arguments):
    return project.run("strip-checkers", *arguments)


@pytest.mark.parametrize("name", REWRITES)
def test_all_takes_off_each_form_and_a_second_run_finds_none(project, name):
    before, after = sides(REWRITES[name])
    project.write("a.py", before)
    assert strip(project, "--all", ".").code == 0
    assert project.read("a.py").decode() == after.lstrip("\n")
    assert strip(project, "--all", ".") == (0, "Found no runtime checker.\n", "")


def test_only_a_checker_that_cannot_fail_goes_and_the_others_are_listed(project):
    kept = f"""
        {CHECKER}        def lost(x: Float[Tensor, "n d"]) -> Float[Tensor, "n"]: return mystery(x)
        {CHECKER}        def called(x: Float[Tensor, "n"]) -> Float[Tensor, "n"]: return x
        called(load())
        @vmapped
        {CHECKER}        def wrapped(x: Float[Tensor, "n"]) -> Float[Tensor, "n"]: return x
        class Net:
            {CHECKER}            def forward(self, x: Float[Tensor, "n"]) -> Float[Tensor, "n"]: return x
        @beartype
        def plain(name: str): ...
    """
    project.write("a.py", CHECKED + dedent(kept))
    code, out, _ = strip(project, "a.py")
    assert (code, project.read("a.py").decode()) == (0, IMPORTS + TOTAL + dedent(kept))
    reasons = ["`lost`: it is not proven", "`called`: not every use", "`wrapped`: ", "`Net.forward`: it is a method"]
    reasons += ["`plain`: it has no shape", "Removed 1 checker from 1 file, and kept 5. 5 can be removed with --all."]
    assert all(reason in line for reason, line in zip(reasons, out.splitlines(), strict=True))
    assert "Removed 0 checkers" in strip(project, "a.py").out


def test_a_hook_goes_only_if_nothing_that_it_checks_can_fail(project):
    project.write("run.py", HOOK)
    project.write("net.py", GOOD.replace("x.sum(1)", "mystery(x)"))
    assert "run.py:2: kept the import hook: it checks `total`, and it is not proven" in strip(project, ".").out
    project.write("net.py", GOOD + "def named(name: str): ...\n")
    assert "other types than arrays: those of 1 function" in strip(project, ".").out
    assert project.read("run.py") == b"import net\n"


def test_it_says_what_else_relied_on_a_checker(project):
    project.write("a.py", CHECKED.replace('"n d"]', '"n d"], scale: float, mask: Tensor | None'))
    project.write("b.py", IMPORTS + CHECKER + 'def f(x): assert isinstance(x, Float[Tensor, "n+1"])\n')
    project.write("test_a.py", "import jaxtyping\nraises(jaxtyping.TypeCheckError)\n")
    assert strip(project, "--all", ".").out.splitlines()[:3] == [
        "a.py:4: removed the checker of `total`, which also guarded other types than arrays: `scale`",
        "b.py:4: kept the checker of `f`: an `isinstance` in it needs the sizes that the checker binds",
        "test_a.py:2: this expects the error of a checker, which may no longer be raised",
    ]


def test_a_name_from_another_module_goes_with_its_last_use(project):
    project.write("checks.py", ALIAS)
    project.write("one.py", USER)
    project.write("relay.py", "from checks import typecheck as tc\n")
    project.write("two.py", "from relay import *\n@tc\ndef f(): ...\n")
    project.write("three.py", "import checks\n@checks.typecheck\ndef f(): ...\n")
    assert "checks.py:3: kept `jaxtyped`" in strip(project, "--all", "checks.py", "one.py", "relay.py").out
    assert (project.read("checks.py").decode(), project.read("one.py")) == (ALIAS, b"def f(): ...\n")
    assert strip(project, "--all", ".").out == "Removed 2 checkers from 4 files, and kept 0.\n"
    assert project.read("checks.py") == project.read("relay.py") == b""


@pytest.mark.parametrize(("name", "more"), [("checks.py", '__all__ = ["typecheck"]\n'), ("checks/__init__.py", "")])
def test_an_exported_name_stays(project, name, more):
    project.write(name, ALIAS + more)
    project.write("one.py", USER)
    assert "Removed 1 checker from 1 file, and kept 1." in strip(project, "--all", ".").out
    assert project.read(name).decode() == ALIAS + more


def test_a_file_that_cannot_be_rewritten_keeps_what_it_imports_and_the_rest_go_on(project, monkeypatch):
    def full_disk(path, data, write=fixes.write_atomically):
        if path.endswith("one.py"):
            raise OSError(28, os.strerror(28))
        write(path, data)

    monkeypatch.setattr(fixes, "write_atomically", full_disk)
    for name, text in {"checks.py": ALIAS, "one.py": USER, "broken.py": "def (\n", "z.py": CHECKED}.items():
        project.write(name, text)
    code, out, err = strip(project, "--all", ".")
    assert code == 1 and "Could not rewrite 2 files." in out
    assert "one.py: not rewritten: No space left" in err and "broken.py: not rewritten: " in err
    assert [project.read(name).decode() for name in ("checks.py", "one.py", "z.py")] == [ALIAS, USER, GOOD]


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: ("\ufeff" + text.replace("\n", "\r\n")).encode(),
        lambda text: text.replace("\n", "\r").encode(),
        lambda text: ("# coding: latin-1\n# caf\xe9\n" + text.rstrip()).encode("latin-1"),
        lambda text: text.replace("    ", "\t").replace("def", "\fdef").replace("Tensor\n", "Tensor\r\n").encode(),
    ],
)
def test_a_file_stays_as_it_was_saved(project, saved):
    project.write("a.py", saved(CHECKED + HOOK))
    strip(project, "--all", ".")
    assert project.read("a.py") == saved(GOOD + "import net\n")


def test_a_diff_changes_no_file_and_shows_a_linked_one_once(project):
    os.symlink(project.write("a.py", CHECKED), project.root / "b.py")
    code, out, err = strip(project, "--diff", "a.py", "b.py")
    assert (code, err) == (1, "Would remove 1 checker from 1 file, and keep 0.\n")
    assert out.count(f"-{CHECKER}") == 1 and project.read("a.py").decode() == CHECKED


def test_a_notebook_keeps_its_other_magics(project):
    magics = "%load_ext autoreload\n%load_ext jaxtyping\n%jaxtyping.typechecker beartype.beartype\n%autoreload 2"
    project.write("a.ipynb", notebook(magics, IMPORTS, "%%time\n" + CHECKER + TOTAL, HOOK + "    !ls"))
    assert strip(project, "--all", ".").code == 0
    after = "%load_ext autoreload\n%autoreload 2", GOOD.removesuffix(TOTAL), "%%time\n" + TOTAL, "import net\n!ls"
    assert json.loads(project.read("a.ipynb")) == json.loads(notebook(*after))


OPTION = "--jaxtyping-packages=net,beartype.beartype(conf=beartype.BeartypeConf(is_pep484_tower=True))"


@pytest.mark.parametrize(
    ("name", "before", "after"),
    [
        ("pyproject.toml", f'addopts = "{OPTION}"', 'addopts = ""'),
        ("pyproject.toml", f"addopts = '-q {OPTION} -x'  # {OPTION}", f"addopts = '-q -x'  # {OPTION}"),
        ("pyproject.toml", "addopts = \"-q --jaxtyping-packages='a,b.c(d=1, e=2)'\"", 'addopts = "-q"'),
        ("pyproject.toml", f'addopts = [\r\n  "-q",\r\n  "{OPTION}",\r\n]', 'addopts = [\r\n  "-q",\r\n]'),
        ("pyproject.toml", 'addopts = ["-q", "--jaxtyping-packages", "net,a.b"]', 'addopts = ["-q"]'),
        ("pyproject.toml", f'addopts = """\n  -q \\\n  {OPTION} \\\n  -x"""', 'addopts = """\n  -q \\\n  -x"""'),
        ("pytest.ini", f"addopts =\n  {OPTION}\n  -q\n; {OPTION}", f"addopts =\n  -q\n; {OPTION}"),
        ("setup.cfg", "addopts = --typeguard-packages net -q", "addopts = -q"),
    ],
)
def test_the_option_of_pytest_goes(project, name, before, after):
    project.write("src/net.py", GOOD)
    project.write(name, f"[pytest]\n{before}\n")
    assert "its file is not among the given paths" in strip(project, "--all", "src").out
    assert strip(project, "--all", ".").out == "Removed 1 checker from 1 file, and kept 0.\n"
    assert project.read(name).decode() == f"[pytest]\n{after}\n"
