// What other Python extensions know or do.

import * as vscode from "vscode";
import { LATE, within } from "./waiting";

/** The part of the Python extension's API that is used. */
interface Environments {
  getActiveEnvironmentPath(resource?: vscode.Uri): { path: string };
  resolveEnvironment(environment: { path: string }): Promise<{ executable: { uri?: vscode.Uri } } | undefined>;
  onDidChangeActiveEnvironmentPath: vscode.Event<unknown>;
}

const PATIENCE_MILLISECONDS = 60_000; // its first search for environments can be slow
const SYNTAX_CHECKERS = [
  "ms-python.python",
  "ms-python.vscode-pylance",
  "ms-pyright.pyright",
  "detachhead.basedpyright",
  "charliermarsh.ruff",
  "astral-sh.ty",
  "meta.pyrefly",
];

export function anotherChecksSyntax(): boolean {
  return SYNTAX_CHECKERS.some((id) => vscode.extensions.getExtension(id));
}

/** Undefined if the Python extension is absent or broken. */
export async function pythonEnvironments(log: vscode.LogOutputChannel): Promise<Environments | undefined> {
  try {
    const api = await vscode.extensions.getExtension<{ environments?: Environments }>("ms-python.python")?.activate();
    return api?.environments;
  } catch (error) {
    log.warn(`The Python extension did not start: ${error}`);
    return undefined;
  }
}

/** Empty if there is none. */
export async function selectedInterpreter(log: vscode.LogOutputChannel, resource?: vscode.Uri): Promise<string> {
  try {
    const resolving = pythonEnvironments(log).then((environments) =>
      environments?.resolveEnvironment(environments.getActiveEnvironmentPath(resource)),
    );
    const resolved = await within(PATIENCE_MILLISECONDS, resolving);
    if (resolved === LATE) {
      throw new Error(`no answer in ${PATIENCE_MILLISECONDS / 1000} seconds`);
    }
    return resolved?.executable.uri?.fsPath ?? "";
  } catch (error) {
    log.warn(`The Python extension named no interpreter: ${error}`);
    return "";
  }
}
