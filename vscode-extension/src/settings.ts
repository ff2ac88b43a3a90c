// Reads the settings, and leads to the place where each is in force: a change further out would do nothing.

import * as path from "node:path";
import * as vscode from "vscode";
import { expand } from "./locate";
import { anotherChecksSyntax, selectedInterpreter } from "./python";

/** Empty if it is not set, and undefined if it is no list of words. */
export function serverCommand(): string[] | undefined {
  const words: unknown[] = [vscode.workspace.getConfiguration("shapelsp").get("serverCommand") || []].flat();
  if (!words.every((word) => typeof word === "string")) {
    return undefined;
  }
  return words[0] ? words : []; // the settings editor can leave an empty word behind
}

/** A remote window ignores this setting among the user's own, and the settings editor hides it there. */
export async function openServerCommand(): Promise<void> {
  let command = vscode.env.remoteName ? "openRemoteSettings" : "openGlobalSettings";
  if (vscode.workspace.getConfiguration("shapelsp").inspect("serverCommand")?.workspaceValue !== undefined) {
    command = "openWorkspaceSettings";
  }
  await vscode.commands.executeCommand(`workbench.action.${command}`, { query: "shapelsp.serverCommand" });
}

/** The server's options for one workspace folder, or for the files outside all of them. */
export async function serverOptions(log: vscode.LogOutputChannel, folder: vscode.Uri | undefined) {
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

export async function toggleHints(): Promise<void> {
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
