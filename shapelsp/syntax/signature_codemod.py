"""The libcst codemod that puts annotations into a signature."""

from collections.abc import Iterable, Mapping

import libcst as cst
from libcst.codemod import CodemodContext, ContextAwareTransformer
from libcst.metadata import MetadataWrapper, VisitorMetadataProvider

from shapelsp.syntax.edits import EditError
from shapelsp.syntax.entries import FunctionNode
from shapelsp.syntax.source import Source
from shapelsp.syntax.spans import Edit, Span

RETURN = "return"


class InferredAnnotations(VisitorMetadataProvider[str]):
    """Gives the outermost function, and each of its parameters, the annotation that was inferred for it."""

    @staticmethod
    def gen_cache(*_: object, **__: object) -> Mapping[str, object]:
        """libcst hands a cache only to a provider that could make one."""
        return {}

    def visit_FunctionDef(self, node: cst.FunctionDef) -> bool:
        assert isinstance(self.cache, Mapping)
        given = node.params
        for parameter in (*given.posonly_params, *given.params, *given.kwonly_params):
            if parameter.name.value in self.cache:
                self.set_metadata(parameter, self.cache[parameter.name.value])
        if RETURN in self.cache:
            self.set_metadata(node, self.cache[RETURN])
        return False


class _Annotate(ContextAwareTransformer):
    METADATA_DEPENDENCIES = (InferredAnnotations,)

    def visit_IndentedBlock(self, node: cst.IndentedBlock) -> bool:
        return False

    def leave_Param(self, original_node: cst.Param, updated_node: cst.Param) -> cst.Param:
        if (annotation := self._inferred(original_node)) is None:
            return updated_node
        equal = updated_node.equal
        if isinstance(equal, cst.AssignEqual) and equal.whitespace_before.empty and equal.whitespace_after.empty:
            equal = cst.AssignEqual()  # with spaces, as is usual after an annotation
        return updated_node.with_changes(annotation=annotation, equal=equal)

    def leave_FunctionDef(self, original_node: cst.FunctionDef, updated_node: cst.FunctionDef) -> cst.FunctionDef:
        return updated_node.with_changes(returns=self._inferred(original_node) or updated_node.returns)

    def _inferred(self, node: cst.CSTNode) -> cst.Annotation | None:
        text = self.get_metadata(InferredAnnotations, node, "")
        return cst.Annotation(cst.parse_expression(text)) if text else None


def annotate_signature(
    source: Source, function: FunctionNode, annotations: Mapping[str, str], insertions: Iterable[Edit] = ()
) -> list[Edit]:
    """One edit for each line that changes. Raises `EditError`.

    `annotations` is by parameter, and `RETURN`, for those that have none. `insertions` add to those that have one.
    The function is parsed by itself, so that a notebook's cell does as well as a module.
    """
    span = source.span(function)
    old = source.segment(span).split("\n")
    lines = list(old)
    for place, text in sorted(insertions, reverse=True):
        row, at = place.line - span.line, place.column - (span.column if place.line == span.line else 1)
        lines[row] = lines[row][:at] + text + lines[row][at:]
    try:
        wrapper = MetadataWrapper(cst.parse_module("\n".join(lines)), True, {InferredAnnotations: annotations})
        codemod = _Annotate(CodemodContext(wrapper=wrapper))
        with codemod.resolve(wrapper):
            new = wrapper.module.visit(codemod).code.split("\n")
    except (cst.ParserSyntaxError, cst.CSTValidationError, RecursionError):
        raise EditError(f"libcst cannot read `{function.name}`") from None
    edits = []
    for number, before, after in zip(range(span.line, function.body[0].lineno + 1), old, new):
        remaining = iter(after)
        if not all(character in remaining for character in before):
            raise EditError(f"libcst would change more than the annotations of `{function.name}`")
        if before != after:
            start = span.column if number == span.line else 1
            edits.append(Edit(Span(span.path, number, start, number, start + len(before)), after))
    return edits
