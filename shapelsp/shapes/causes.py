"""Why something is not known."""

from __future__ import annotations

from enum import StrEnum
from typing import NamedTuple

_DECLARE = "annotate the variable that takes the result"


class Why(StrEnum):
    """The kinds of cause, each with the one edit that would help. Calling one gives a `Cause` of that kind."""

    PARAMETER = "annotate the parameter with its shape"
    ATTRIBUTE = "annotate the attribute in the class body, with its shape"
    CALLEE = "give the callee a return annotation with a shape"
    CALLABLE = "annotate it as `Callable[..., Float[...]]`, or with its class"
    LIBRARY = f"{_DECLARE}, or describe the function in a stub"
    MISSING = "install the package in the checked environment, or set `python` or `source-roots`"
    ARGUMENTS = f"{_DECLARE} of this operation"
    NOT_CONSTANT = f"pass a constant, or {_DECLARE}"
    INSIDE_RUN = "name the axes that it uses, outside `*name` or `...`"
    BRANCHES = "annotate the variable after the branches"
    LOOP = "annotate the variable after the loop"
    CONTAINER = "annotate the item where it is taken out"
    CHANGED = "annotate a variable that takes its value here"
    RESHAPED = "use the form of the operation that gives a new array"
    LANGUAGE = f"{_DECLARE} of this construct"
    BUDGET = "annotate the return of a function that this one calls, so that less has to be followed"
    NONE = "raise on this path, or add `| None` to the annotation"
    ARITHMETIC = "assert what the size is, or take it from a shape"
    UNDERIVED = "assert the shape before this"
    NUMBER = "make it an array, or add the number's type to the annotation"
    LIBRARY_OF_ARRAY = "convert the array, or name its class in the annotation"
    UNBOUND = "give a parameter an axis of that name, or put an int parameter in braces"
    PYTREE = "annotate the leaf where it is taken out of the tree"
    FINDING = "mend the operation that fails"
    NO_RETURN = "make a path return, or drop the return annotation"
    CHILD_NAME = "name the submodule by a constant"
    FLAX_VARIABLES = "annotate the parameter where it is read"

    def __call__(self, text: str) -> Cause:
        return Cause(text, self)


class Cause(NamedTuple):
    """Code decides by `why`. The text is for people, and is the same wherever the same thing is lost."""

    text: str
    why: Why


FINDING = Why.FINDING("a finding")
