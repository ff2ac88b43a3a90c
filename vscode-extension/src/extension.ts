import * as vscode from "vscode";
import { pythonEnvironments } from "./python";
import { Server } from "./server";
import { toggleHints } from "./settings";

let server: Server | undefined;

export function activate(context: vscode.ExtensionContext): void {
  const log = vscode.window.createOutputChannel("shapelsp", { log: true });
  const started = new Server(log);
  server = started;
  let isFollowing = false;
  // The Python extension can turn up late: when it is installed, or when the workspace becomes trusted.
  const followInterpreter = async () => {
    const environments = vscode.workspace.isTrusted ? await pythonEnvironments(log) : undefined;
    if (environments && !isFollowing) {
      isFollowing = true;
      context.subscriptions.push(environments.onDidChangeActiveEnvironmentPath(() => started.restart()));
    }
  };
  const begin = () => Promise.all([started.restart(), followInterpreter()]);
  context.subscriptions.push(
    log,
    vscode.commands.registerCommand("shapelsp.restart", () => started.restart()),
    vscode.commands.registerCommand("shapelsp.toggleHints", toggleHints),
    vscode.commands.registerCommand("shapelsp.showOutput", () => log.show(true)),
    vscode.window.onDidChangeActiveTextEditor(() => started.showStatus()),
    vscode.workspace.onDidGrantWorkspaceTrust(begin),
    vscode.workspace.onDidChangeWorkspaceFolders(() => started.reconsider()),
    vscode.extensions.onDidChange(() => Promise.all([started.reconsider(), followInterpreter()])),
    vscode.workspace.onDidChangeConfiguration((change) => {
      if (change.affectsConfiguration("shapelsp.serverCommand")) {
        void started.restart();
      }
    }),
  );
  void begin();
}

export function deactivate(): Promise<void> | undefined {
  return server?.dispose();
}
