import * as vscode from "vscode";
import { pythonEnvironments } from "./python";
import { Server } from "./server";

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

/** Where the value in force is set, since a change further out would do nothing. */
async function toggleHints(): Promise<void> {
  const settings = vscode.workspace.getConfiguration("shapelsp", vscode.window.activeTextEditor?.document.uri);
  const values = settings.inspect<boolean>("inlayHints");
  let target = vscode.ConfigurationTarget.Global;
  if (values?.workspaceFolderValue !== undefined) {
    target = vscode.ConfigurationTarget.WorkspaceFolder;
  } else if (values?.workspaceValue !== undefined) {
    target = vscode.ConfigurationTarget.Workspace;
  }
  await settings.update("inlayHints", !settings.get("inlayHints", true), target);
}
