// Draws the server's semantic tokens as decorations, on top of whatever colors the rest of the file.

import * as vscode from "vscode";
import { type LanguageClient, SemanticTokensRequest } from "vscode-languageclient/node";
import { PYTHON_DOCUMENTS } from "./client";

const PAUSE_MILLISECONDS = 250;
const THEME_COLORS = { typeParameter: "axisName", number: "axisNumber", operator: "axisOperator" };

export class Colors implements vscode.Disposable {
  private readonly styles = Object.entries(THEME_COLORS).map(([token, color]) => ({
    token,
    style: vscode.window.createTextEditorDecorationType({ color: new vscode.ThemeColor(`shapelsp.${color}`) }),
  }));
  private readonly listeners = [
    vscode.window.onDidChangeVisibleTextEditors(() => this.schedule()),
    vscode.workspace.onDidChangeConfiguration(() => this.schedule()),
    vscode.workspace.onDidChangeTextDocument(({ document }) => isPython(document) && this.schedule()),
  ];
  private timer: NodeJS.Timeout | undefined;

  constructor(private readonly client: LanguageClient) {}

  schedule(): void {
    clearTimeout(this.timer);
    this.timer = setTimeout(() => {
      for (const editor of vscode.window.visibleTextEditors.filter(({ document }) => isPython(document))) {
        this.paint(editor).catch((error) => this.client.outputChannel.debug(`No colors: ${error}`));
      }
    }, PAUSE_MILLISECONDS);
  }

  dispose(): void {
    clearTimeout(this.timer);
    vscode.Disposable.from(...this.listeners, ...this.styles.map(({ style }) => style)).dispose();
  }

  private async paint(editor: vscode.TextEditor): Promise<void> {
    const { document } = editor;
    const version = document.version;
    const wanted = vscode.workspace.getConfiguration("shapelsp", document).get("colorAxes", true);
    const textDocument = this.client.code2ProtocolConverter.asTextDocumentIdentifier(document);
    const tokens =
      wanted && this.client.isRunning()
        ? await this.client.sendRequest(SemanticTokensRequest.type, { textDocument })
        : null;
    if (document.version !== version) {
      return;
    }
    const legend = this.client.initializeResult?.capabilities.semanticTokensProvider?.legend.tokenTypes ?? [];
    const found = [...decode(tokens?.data ?? [])];
    for (const { token, style } of this.styles) {
      editor.setDecorations(
        style,
        found.filter(({ type }) => legend[type] === token).map(({ range }) => range),
      );
    }
  }
}

function isPython(document: vscode.TextDocument): boolean {
  return vscode.languages.match(PYTHON_DOCUMENTS, document) > 0;
}

function* decode(data: number[]): Generator<{ range: vscode.Range; type: number }> {
  let line = 0;
  let column = 0;
  for (let at = 0; at < data.length; at += 5) {
    const [down = 0, right = 0, length = 0, type = 0] = data.slice(at, at + 4);
    line += down;
    column = down ? right : column + right;
    yield { range: new vscode.Range(line, column, line, column + length), type };
  }
}
