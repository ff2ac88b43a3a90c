// The connection to one run of the server.

import * as vscode from "vscode";
import {
  CloseAction,
  DocumentDiagnosticRequest,
  type DynamicFeature,
  ErrorAction,
  InlayHintRequest,
  LanguageClient,
  RevealOutputChannelOn,
  SemanticTokensRegistrationType,
  type StaticFeature,
} from "vscode-languageclient/node";
import type { Program } from "./program";
import { serverOptions } from "./settings";
import { sharing } from "./sharing";
import { LATE, within } from "./waiting";

export const PYTHON_DOCUMENTS = ["file", "untitled", "vscode-notebook-cell"].map((scheme) => ({
  scheme,
  language: "python",
}));

// VS Code takes a document's semantic tokens from one provider only, so ours would wipe out Pylance's: `Colors` draws
// them instead. Pushed diagnostics arrive sooner than pulled ones, and also for the tabs that are hidden.
const LEFT_OUT: string[] = [SemanticTokensRegistrationType.method, DocumentDiagnosticRequest.method];
const START_MILLISECONDS = 120_000;
const STOP_MILLISECONDS = 2_000; // VS Code gives an extension five seconds to deactivate

/** Whatever breaks the connection ends the program, so that its owner has one thing to watch. */
export class Client extends LanguageClient {
  private isClosing = false;

  constructor(
    private readonly program: Program,
    log: vscode.LogOutputChannel,
  ) {
    const killing =
      <Action>(action: Action) =>
      () => {
        program.kill();
        return { action, handled: true };
      };
    super("shapelsp", "shapelsp", async () => program.child, {
      documentSelector: PYTHON_DOCUMENTS,
      outputChannel: log,
      revealOutputChannelOn: RevealOutputChannelOn.Never,
      initializationFailedHandler: () => false,
      errorHandler: { error: killing(ErrorAction.Continue), closed: killing(CloseAction.DoNotRestart) },
      middleware: {
        ...sharing(() => this),
        workspace: {
          configuration: ({ items }) =>
            Promise.all(
              items.map(({ scopeUri }) => serverOptions(log, scopeUri ? vscode.Uri.parse(scopeUri) : undefined)),
            ),
        },
      },
    });
  }

  /** Whether the server answered. If not, the log says why. */
  async open(): Promise<boolean> {
    const started = this.start().catch(() => undefined); // the library logs it
    if ((await within(START_MILLISECONDS, Promise.race([started, this.program.ended]))) === LATE) {
      this.error(`The server gave no answer in ${START_MILLISECONDS / 1000} seconds.`);
    }
    return this.isRunning();
  }

  /** Ends the server in any state. The library's `stop` refuses while it starts. */
  async close(): Promise<void> {
    this.isClosing = true;
    if (this.isRunning()) {
      this.dispose(STOP_MILLISECONDS).catch(() => undefined);
      if ((await within(STOP_MILLISECONDS, this.program.ended)) === LATE) {
        this.outputChannel.warn("The server did not stop when asked, and is killed.");
      }
    }
    this.program.kill();
  }

  refreshHints(document: vscode.TextDocument): void {
    this.getFeature(InlayHintRequest.method).getProvider(document)?.onDidChangeInlayHints.fire();
  }

  /** Only to the log: the library would show several notifications for one failure, even for one that we caused. */
  override error(message: string, data?: unknown): void {
    if (!this.isClosing) {
      super.error(message, data, false);
    }
  }

  override registerFeature(feature: StaticFeature | DynamicFeature<unknown>): void {
    if (!("registrationType" in feature && LEFT_OUT.includes(feature.registrationType.method))) {
      super.registerFeature(feature);
    }
  }
}
