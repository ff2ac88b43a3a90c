// The providers that a Python language server's client registers. All but rename speak only about one file.

const vscode = require("vscode");

const FILE = { language: "python", pattern: "**/shared.py" };
const START = new vscode.Range(0, 0, 0, 6);

function provideRenameEdits(document, position, name) {
  const edit = new vscode.WorkspaceEdit();
  edit.replace(document.uri, document.getWordRangeAtPosition(position), name);
  return edit;
}

function prepareRename(document, position) {
  if (document.lineAt(position).text.slice(0, position.character).split('"').length % 2 === 0) {
    throw new Error("A string cannot be renamed.");
  }
  return document.getWordRangeAtPosition(position);
}

exports.serve = ({ preparesRename }) => {
  const { languages } = vscode;
  const problems = languages.createDiagnosticCollection();
  const problem = Object.assign(new vscode.Diagnostic(START, "their problem"), { source: "theirs", code: "unused" });
  problems.set(vscode.Uri.joinPath(vscode.workspace.workspaceFolders[0].uri, "shared.py"), [problem]);
  return vscode.Disposable.from(
    problems,
    languages.registerRenameProvider("python", { provideRenameEdits, ...(preparesRename && { prepareRename }) }),
    languages.registerHoverProvider(FILE, { provideHover: () => new vscode.Hover("their hover") }),
    languages.registerDefinitionProvider(FILE, { provideDefinition: ({ uri }) => new vscode.Location(uri, START) }),
    languages.registerCompletionItemProvider(FILE, { provideCompletionItems: () => [{ label: "their word" }] }),
    languages.registerCodeActionsProvider(FILE, {
      provideCodeActions: () => [new vscode.CodeAction("their fix", vscode.CodeActionKind.QuickFix)],
    }),
    languages.registerInlayHintsProvider(FILE, {
      provideInlayHints: ({ lineCount }) => [new vscode.InlayHint(START.end, `their hint of ${lineCount} lines`)],
    }),
    languages.registerDocumentSemanticTokensProvider(
      FILE,
      { provideDocumentSemanticTokens: () => new vscode.SemanticTokens(new Uint32Array([0, 0, 6, 0, 0])) },
      new vscode.SemanticTokensLegend(["keyword"]),
    ),
  );
};
