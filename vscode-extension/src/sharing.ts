// Keeps out of the way of other Python servers.

import * as vscode from "vscode";
import { type Middleware, PrepareRenameRequest } from "vscode-languageclient/node";
import type { Client } from "./client";
import { LATE, within } from "./waiting";

// Hovers apart, VS Code shows no provider's answer until it has them all, so a server that is busy or stuck would hide
// the others'.
const PATIENCE_MILLISECONDS = 3_000;

async function promptly<T>(answer: vscode.ProviderResult<T>): Promise<T | null | undefined> {
  const given = await within(PATIENCE_MILLISECONDS, answer);
  return given === LATE ? undefined : given;
}

export function sharing(client: () => Client): Middleware {
  const answeredLate = new WeakMap<vscode.TextDocument, number>(); // the version
  const isAxis = async (document: vscode.TextDocument, position: vscode.Position, token: vscode.CancellationToken) => {
    const place = client().code2ProtocolConverter.asTextDocumentPositionParams(document, position);
    return Boolean(await promptly(client().sendRequest(PrepareRenameRequest.type, place, token)).catch(() => false));
  };
  return {
    provideCompletionItem: (document, position, context, token, next) =>
      promptly(next(document, position, context, token)),
    provideDefinition: (document, position, token, next) => promptly(next(document, position, token)),
    provideDocumentHighlights: (document, position, token, next) => promptly(next(document, position, token)),
    provideReferences: (document, position, context, token, next) => promptly(next(document, position, context, token)),

    // Fixes on saving are waited for: nobody would notice that they were dropped, and VS Code offers to skip them.
    provideCodeActions(document, range, context, token, next) {
      const actions = next(document, range, context, token);
      return context.only?.intersects(vscode.CodeActionKind.SourceFixAll) ? actions : promptly(actions);
    },

    // Nobody asks twice for hints, so a late answer has VS Code do that. The second time it waits, or it might never end.
    async provideInlayHints(document, range, token, next) {
      const { version } = document;
      const hints = Promise.resolve(next(document, range, token));
      const given = await (answeredLate.get(document) === version ? hints : within(PATIENCE_MILLISECONDS, hints));
      if (given !== LATE) {
        return given;
      }
      const askAgain = () => {
        answeredLate.set(document, version);
        client().refreshHints(document);
      };
      hints.then(askAgain, askAgain);
      return undefined;
    },

    // Outside a dim string the client would refuse the rename, and so keep another extension from doing it.
    prepareRename: (document, position, token, next) =>
      promptly(next(document, position, token)).catch(() => undefined),

    // VS Code hands a refused rename to the next provider, which would take the axis for a plain word.
    async provideRenameEdits(document, position, name, token, next) {
      if (!(await isAxis(document, position, token))) {
        return undefined;
      }
      try {
        return await next(document, position, name, token);
      } catch (error) {
        if (!token.isCancellationRequested) {
          void vscode.window.showInformationMessage(withoutLinks(error instanceof Error ? error.message : `${error}`));
        }
        return new vscode.WorkspaceEdit();
      }
    },
  };
}

/** In a notification `[label](command:…)` is a link that runs the command, and nothing escapes it. */
function withoutLinks(text: string): string {
  return text.replaceAll("](", "] (");
}
