"""What the user asks for: an expression and the inputs, read from text. Neither is ever run."""

import ast
import re
from typing import NamedTuple

from shapelsp.infer.values.hints import ArrayHint
from shapelsp.shapes import dtypes
from shapelsp.shapes.grammar import GrammarError, parse_dims
from shapelsp.syntax.parse import parse_expression

_INPUT = re.compile(r"\s*(?:([^\W\d]\w*)\s*=)?\s*(.*?)\s*", re.DOTALL)
_ARRAY = re.compile(r"(\w+)\s*\[(.*)\]", re.DOTALL)
_EXAMPLE = "write it as 'Float[b 3 64 64]', or as 'mask=Bool[b t]' for a keyword"


class BadRequest(Exception):
    """The file, the expression or an input cannot be used. The message says why."""


class Input(NamedTuple):
    name: str | None  # of a keyword
    value: ArrayHint | ast.expr  # the second for a constant


def read_expression(text: str) -> ast.expr:
    if (expression := parse_expression(text)) is None:
        raise BadRequest(f"`{text}` is not a Python expression; write one that builds the model, as in 'Net(10)'")
    return expression


def read_inputs(texts: list[str]) -> list[Input]:
    inputs = [_read_input(text) for text in texts]
    names = [each.name for each in inputs if each.name]
    if repeated := next((name for name in names if names.count(name) > 1), None):
        raise BadRequest(f"--input gives `{repeated}` twice")
    return inputs


def _read_input(text: str) -> Input:
    whole = _INPUT.fullmatch(text)
    assert whole is not None
    name, written = whole.groups()
    if (array := _ARRAY.fullmatch(written)) is None:
        constant = parse_expression(written)
        if constant is None or not isinstance(getattr(constant, "operand", constant), ast.Constant):
            raise BadRequest(f"--input `{text}` is neither an array nor a constant; {_EXAMPLE}")
        return Input(name, constant)
    kind, dims = array.groups()
    if kind not in dtypes.JAXTYPING:
        raise BadRequest(f"--input `{text}`: `{kind}` is not a jaxtyping dtype, such as Float, Int or Bool")
    try:
        tokens = parse_dims(dims)
    except GrammarError as error:
        raise BadRequest(f"--input `{text}`: {error}; {_EXAMPLE}") from None
    for token in tokens:
        if token.text.startswith("-") or (token.kind == "symbolic" and not _is_formula(token.text)):
            raise BadRequest(f"--input `{text}`: `{token.text}` is not a size")
    return Input(name, ArrayHint(dtypes.JAXTYPING[kind], (), tokens, dims))


def _is_formula(text: str) -> bool:
    formula = parse_expression(text)
    return formula is not None and all(
        isinstance(node, ast.BinOp | ast.Name | ast.operator | ast.Load) or type(getattr(node, "value", None)) is int
        for node in ast.walk(formula)
    )
