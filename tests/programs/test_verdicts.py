"""In `proofs/`, real jaxtyping refuses each function marked `# proof: refused` on some valid input.

It never refuses one marked `# proof: holds`. The code below `# --- proof ---` shows this.
"""

import pytest
from support.programs import load

from shapelsp.analysis import Analysis
from shapelsp.project.settings import load_settings

# Each rests on something that the annotations do not say.
CONDITIONAL = {
    "jax_axis_is_a_parameter",
    "jax_full_reduction_of_an_unknown_shape",
    "jax_generic_callable_alias",
    "torch_size_grows_by_a_step_in_a_loop",
}


@pytest.mark.parametrize("program", load("proofs"), ids=lambda program: program.name)
def test_what_holds_is_proven_and_what_is_refused_is_not(program, tmp_path):
    (tmp_path / "pyproject.toml").touch()
    (path := tmp_path / "program.py").write_text(program.text, encoding="utf-8")
    analysis = Analysis(load_settings(str(tmp_path)), cache=False)
    verdicts = {proof.span.line: proof.verdict for proof in analysis.verdicts(analysis.proofs(str(path)))}
    assert program.holds
    for line, holds in program.holds.items():
        if holds:
            assert verdicts[line] == ("conditional" if program.name in CONDITIONAL else "proven")
        else:
            assert verdicts[line] != "proven"
