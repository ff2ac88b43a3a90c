// The connection to the server.

import * as path from "node:path";
import * as vscode from "vscode";
import {
  DocumentDiagnosticRequest,
  type DynamicFeature,
  LanguageClient,
  RevealOutputChannelOn,
  SemanticTokensRegistrationType,
  type StaticFeature,
} from "vscode-languageclient/node";
import { type Candidate, expand } from "./locate";
import { anotherChecksSyntax, selectedInterpreter } from "./python";

export const PYTHON_DOCUMENTS = ["file", "untitled", "vscode-notebook-cell"].map((scheme) => ({
  scheme,
  language: "python",
}));

// VS Code takes a document's semantic tokens from one provider only, so ours would wipe out Pylance's: `Colors` draws
// them instead. Pushed diagnostics arrive sooner than pulled ones, and also for the tabs that are hidden.
const LEFT_OUT: string[] = [SemanticTokensRegistrationType.method, DocumentDiagnosticRequest.method];

export class Client extends LanguageClient {
  constructor({ command, args }: Candidate, cwd: string | undefined, log: vscode.LogOutputChannel) {
    super(
      "shapelsp",
      "shapelsp",
      { command, args: [...args, "server"], options: { cwd } },
      {
        documentSelector: PYTHON_DOCUMENTS,
        outputChannel: log,
        revealOutputChannelOn: RevealOutputChannelOn.Never,
        middleware: {
          // Outside a dim string the client would refuse the rename, and so keep another extension from doing it.
          prepareRename: (document, position, token, next) =>
            Promise.resolve(next(document, position, token)).catch(() => undefined),
          workspace: {
            configuration: ({ items }) =>
              Promise.all(items.map(({ scopeUri }) => options(log, scopeUri ? vscode.Uri.parse(scopeUri) : undefined))),
          },
        },
      },
    );
  }

  override registerFeature(feature: StaticFeature | DynamicFeature<unknown>): void {
    if (!("registrationType" in feature && LEFT_OUT.includes(feature.registrationType.method))) {
      super.registerFeature(feature);
    }
  }
}

/** The server's options for one workspace folder, or for the files outside all of them. */
async function options(log: vscode.LogOutputChannel, folder: vscode.Uri | undefined) {
  const settings = vscode.workspace.getConfiguration("shapelsp", folder);
  const base = (folder ?? vscode.workspace.workspaceFolders?.[0]?.uri)?.fsPath;
  const python = expand(settings.get("python", ""), base);
  const isRelative = base !== undefined && /[/\\]|^\./.test(python);
  return {
    python: (isRelative ? path.resolve(base, python) : python) || (await selectedInterpreter(log, folder)),
    inlayHints: settings.get("inlayHints", true),
    syntaxErrors: settings.get<boolean | null>("syntaxErrors") ?? !anotherChecksSyntax(),
  };
}
