"""Compares what shapelsp says of a kernel with what Pallas and Triton do."""

import os
import re
import textwrap

from support.inference import outcomes
from support.oracle import expand

from shapelsp.rules import RULE_NAMES, load_rule
from shapelsp.shapes import dtypes

for _name in RULE_NAMES:
    load_rule(_name)


def snippets(text, step):
    """One for each line and each choice of its `{...|...}` options. ` ; ` starts a new line, and a `>` indents it.

    Only one in `step` is taken, unless `KERNELS=all` is set.
    """
    lines = [code for line in text.strip().splitlines() for code in expand(line.strip())]
    lines = lines if os.environ.get("KERNELS") == "all" else lines[::step]
    return [re.sub(r"(?m)^>+", lambda marks: "    " * len(marks[0]), line.replace(" ; ", "\n")) for line in lines]


def filled(template, snippet):
    return re.sub(r"( +)SNIPPET", lambda match: textwrap.indent(snippet, match[1]), template)


def disagreement(program, real):
    """`real` is the library's refusal, or else the dtype and shape of the variable `y`, or None if there is none."""
    found = outcomes(program).values()
    findings = [event.message for each in found for event in each.events]
    if isinstance(real, Exception):
        return None if findings else f"no finding for {type(real).__name__}: {str(real)[-200:]}"
    if findings:
        return f"false alarm: {findings[0]}"
    line = max((at for at, text in enumerate(program.split("\n"), 1) if text.lstrip().startswith("y = ")), default=0)
    notes = [note.text for each in found for note in each.notes if note.kind == "variable" and note.span.line == line]
    if real is None:
        return None
    if not (match := re.fullmatch(r"(\w+)\[([\d ]*)\]", notes[0] if notes else "")):
        return f"inferred {notes} for {real}"
    allowed = {"pointer"} if match[1] == "Pointer" else dtypes.JAXTYPING[match[1]].names
    agrees = real[0] in allowed and real[1] == tuple(map(int, match[2].split()))
    return None if agrees else f"inferred {notes} for {real}"
