"""Answers to the editor's questions. Outside its own subjects the server answers None, so that another may speak."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial

from lsprotocol import types
from pygls.exceptions import JsonRpcException

from shapelsp.analysis.fixing import fixed_overlay
from shapelsp.ide.axis_names import Mention
from shapelsp.ide.renaming import RenameError, rename_axis
from shapelsp.server import actions, inlay
from shapelsp.server.buffers import Buffer
from shapelsp.server.checker import Stage
from shapelsp.server.diagnostics import diagnostic, diagnostics
from shapelsp.server.hover import as_plain_text, hover
from shapelsp.server.session import Session
from shapelsp.syntax.spans import Edit, Span

_LEGEND = types.SemanticTokensLegend(["typeParameter", "number", "operator"], ["declaration"])
_TOKENS = {
    "binding": (0, 1),
    "name": (0, 0),
    "number": (1, 0),
    "operator": (2, 0),
}  # a type and modifiers of the legend

_AtPosition = (
    types.DefinitionParams
    | types.ReferenceParams
    | types.DocumentHighlightParams
    | types.PrepareRenameParams
    | types.RenameParams
)


def register_requests(server: Session) -> None:
    kinds = [actions.QUICK_FIX, actions.ANNOTATE, actions.FIX_ALL, actions.ANNOTATE_FILE]
    handlers: list[tuple[str, Callable[..., object], object]] = [
        (types.TEXT_DOCUMENT_DIAGNOSTIC, pull_diagnostics, types.DiagnosticOptions(True, False, "shapelsp")),
        (types.TEXT_DOCUMENT_HOVER, show_hover, None),
        (types.TEXT_DOCUMENT_INLAY_HINT, inlay_hints, None),
        (types.TEXT_DOCUMENT_CODE_ACTION, code_actions, types.CodeActionOptions(kinds)),
        (types.TEXT_DOCUMENT_COMPLETION, complete, types.CompletionOptions(['"', "'", " ", "*", "#"])),
        (types.TEXT_DOCUMENT_DOCUMENT_HIGHLIGHT, highlight, None),
        (types.TEXT_DOCUMENT_DEFINITION, definition, None),
        (types.TEXT_DOCUMENT_REFERENCES, references, None),
        (types.TEXT_DOCUMENT_PREPARE_RENAME, prepare_rename, None),
        (types.TEXT_DOCUMENT_RENAME, rename, None),
        (types.TEXT_DOCUMENT_SEMANTIC_TOKENS_FULL, semantic_tokens, _LEGEND),
    ]
    for method, handler, options in handlers:
        server.handle(method, partial(handler, server), options)


async def pull_diagnostics(server: Session, params: types.DocumentDiagnosticParams) -> types.DocumentDiagnosticReport:
    uri = params.text_document.uri
    buffer = server.store.holding(uri)
    if buffer is None or (server.pulls and buffer.is_notebook):  # a cell's are pushed, as few editors pull them
        return types.RelatedFullDocumentDiagnosticReport([])
    # A client that cannot be told to ask again gets everything at once.
    result = await server.checker.result(buffer, Stage.DRAFT if server.pulls else Stage.PROJECT)
    return types.RelatedFullDocumentDiagnosticReport(diagnostics(result, server.options(buffer))[uri])


async def show_hover(server: Session, params: types.HoverParams) -> types.Hover | None:
    uri = params.text_document.uri
    if (buffer := server.store.holding(uri)) is None:
        return None
    line, column = buffer.place(uri, params.position)
    result = await server.checker.result(buffer, Stage.DRAFT)
    if result.view.fresh is not None and line not in result.view.fresh:
        result = await server.checker.result(buffer)
    if open_proofs := [proof for proof in result.view.proofs if proof.members and proof.span.contains(line, column)]:
        judged = await server.checker.ask(buffer, lambda analysis: analysis.verdicts(open_proofs))
        result = replace(result, view=replace(result.view, proofs=tuple(judged)))
    found = hover(result, line, column)
    if found is None:
        return None
    if types.MarkupKind.Markdown in (server.capability("text_document.hover.content_format") or ["markdown"]):
        content = types.MarkupContent(types.MarkupKind.Markdown, found.text)
    else:
        content = types.MarkupContent(types.MarkupKind.PlainText, as_plain_text(found.text))
    return types.Hover(content, buffer.location(found.span).range)


async def inlay_hints(server: Session, params: types.InlayHintParams) -> list[types.InlayHint] | None:
    uri = params.text_document.uri
    if (buffer := server.store.holding(uri)) is None:
        return None
    try:
        result = await server.checker.result(buffer)
    except JsonRpcException:
        # The editor would drop this cell's hints, and not ask again after an edit to another cell.
        if (later := server.store.holding(uri)) and later.document(uri) is buffer.document(uri):
            return await inlay_hints(server, params)
        raise
    if not server.options(buffer).inlay_hints:
        return []
    return list(inlay.hints(result, uri, _span(buffer, uri, params.range)))


async def code_actions(server: Session, params: types.CodeActionParams) -> list[types.CodeAction] | None:
    def wanted(kind: str) -> bool:
        only = params.context.only
        return only is None or any(f"{kind}.".startswith(f"{getattr(each, 'value', each)}.") for each in only)

    uri = params.text_document.uri
    if (buffer := server.store.holding(uri)) is None:
        return None
    selection = _span(buffer, uri, params.range)
    fixing_all = params.context.only is not None and wanted(actions.FIX_ALL)
    result = await server.checker.result(buffer)
    # What was carried over from before the last edit has no fixes.
    if result.loaded and (fixing_all or actions.touching(result.view.distant, selection)):
        result = await server.checker.result(buffer, Stage.PROJECT)
    offered = [
        *(actions.quick_fixes(result, selection) if wanted(actions.QUICK_FIX) else ()),
        *(actions.annotations(result, selection) if wanted(actions.ANNOTATE) else ()),
    ]
    if fixing_all and actions.has_safe_fixes(result):
        fixed = await server.checker.ask(buffer, lambda analysis: fixed_overlay(analysis, buffer.path, buffer.overlay))
        offered += actions.fix_all(buffer, fixed)
    # It follows every caller in the project, which is too much for each move of the cursor.
    if params.context.only is not None and wanted(actions.ANNOTATE_FILE) and not result.view.is_broken:
        from shapelsp.annotate.api import annotated_overlay

        question = partial(annotated_overlay, path=buffer.path, overlay=buffer.overlay)
        offered += actions.annotate_file(buffer, await server.checker.ask(buffer, question))
    return [
        types.CodeAction(
            title=action.title,
            kind=action.kind,
            diagnostics=[diagnostic(result, action.finding)] if action.finding else None,
            is_preferred=action.preferred or None,
            edit=_workspace_edit(server, buffer, action.edits),
        )
        for action in offered
    ]


def complete(server: Session, params: types.CompletionParams) -> types.CompletionList | None:
    uri = params.text_document.uri
    buffer = server.store.holding(uri)
    if buffer is None or (choices := buffer.axis_names.choices(*buffer.place(uri, params.position))) is None:
        return None
    replaced = buffer.location(choices.span).range
    items = [
        types.CompletionItem(
            label=name,
            kind=types.CompletionItemKind.TypeParameter,
            detail="axis in scope" if name in choices.in_scope else "axis elsewhere in this file",
            sort_text=f"{rank:04}",
            text_edit=types.TextEdit(replaced, name),
        )
        for rank, name in enumerate(choices.in_scope + choices.elsewhere)
    ]
    return types.CompletionList(False, items)


def highlight(server: Session, params: types.DocumentHighlightParams) -> list[types.DocumentHighlight] | None:
    if (found := _mention(server, params)) is None:
        return None
    buffer, mention = found
    binding, kinds = buffer.axis_names.binding(mention), types.DocumentHighlightKind
    return [
        types.DocumentHighlight(buffer.location(each.span).range, kinds.Write if each is binding else kinds.Read)
        for each in buffer.axis_names.occurrences(mention)
    ]


def definition(server: Session, params: types.DefinitionParams) -> types.Location | None:
    if (found := _mention(server, params)) is None:
        return None
    buffer, mention = found
    return buffer.location(buffer.axis_names.binding(mention).span)


def references(server: Session, params: types.ReferenceParams) -> list[types.Location] | None:
    if (found := _mention(server, params)) is None:
        return None
    buffer, mention = found
    skipped = None if params.context.include_declaration else buffer.axis_names.binding(mention)
    return [buffer.location(each.span) for each in buffer.axis_names.occurrences(mention) if each is not skipped]


def prepare_rename(server: Session, params: types.PrepareRenameParams) -> types.Range | None:
    found = _mention(server, params)
    return found[0].location(found[1].span).range if found else None


async def rename(server: Session, params: types.RenameParams) -> types.WorkspaceEdit | None:
    if (found := _mention(server, params)) is None:
        return None
    buffer, mention = found
    question = partial(rename_axis, names=buffer.axis_names, mention=mention, name=params.new_name)
    try:
        return _workspace_edit(server, buffer, await server.checker.ask(buffer, question))
    except RenameError as error:
        raise JsonRpcException(str(error), types.LSPErrorCodes.RequestFailed.value) from None


def semantic_tokens(server: Session, params: types.SemanticTokensParams) -> types.SemanticTokens | None:
    uri = params.text_document.uri
    if (buffer := server.store.holding(uri)) is None:
        return None
    data: list[int] = []
    previous = types.Position(0, 0)
    for span, kind in buffer.axis_names.pieces():
        if (location := buffer.location(span)).uri == uri:
            start, end = location.range.start, location.range.end
            column = start.character - (previous.character if start.line == previous.line else 0)
            data += [start.line - previous.line, column, end.character - start.character, *_TOKENS[kind]]
            previous = start
    return types.SemanticTokens(data)


def _mention(server: Session, params: _AtPosition) -> tuple[Buffer, Mention] | None:
    uri = params.text_document.uri
    buffer = server.store.holding(uri)
    mention = buffer.axis_names.at(*buffer.place(uri, params.position)) if buffer else None
    return (buffer, mention) if buffer and mention else None


def _span(buffer: Buffer, uri: str, selection: types.Range) -> Span:
    return Span(buffer.path, *buffer.place(uri, selection.start), *buffer.place(uri, selection.end))


def _workspace_edit(server: Session, buffer: Buffer, edits: Iterable[Edit]) -> types.WorkspaceEdit:
    """With versions where the client takes them, so that it refuses an edit to text that has changed since."""
    by_document = buffer.text_edits(edits).items()
    if not server.capability("workspace.workspace_edit.document_changes"):
        return types.WorkspaceEdit(changes={document.uri: changes for document, changes in by_document})
    return types.WorkspaceEdit(
        document_changes=[
            types.TextDocumentEdit(
                types.OptionalVersionedTextDocumentIdentifier(document.uri, document.version), changes
            )
            for document, changes in by_document
        ]
    )
