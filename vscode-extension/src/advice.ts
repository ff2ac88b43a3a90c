// What the user is told when no server runs. A notification cannot be taken back, so each failure gets only one.

import * as vscode from "vscode";
import { openServerCommand } from "./settings";

const MESSAGES = {
  missing:
    'shapelsp is not installed. Run "pip install ." in a clone of shapelsp, with the Python (3.11 or later) of ' +
    "your project, or name the program in the setting shapelsp.serverCommand.",
  malformed: 'The setting shapelsp.serverCommand must be a list of words, such as ["uv", "run", "shapelsp"].',
  wrong: "The setting shapelsp.serverCommand does not run shapelsp. Correct it, or remove it.",
  unstarted: "The shapelsp server did not start. Its output says why.",
  crashing: "The shapelsp server keeps stopping. Its output says why.",
};

export type Failure = keyof typeof MESSAGES;

export async function advise(failure: Failure): Promise<void> {
  const actions: Record<string, () => unknown> = {
    "Try Again": () => vscode.commands.executeCommand("shapelsp.restart"),
    "Open Setting": openServerCommand,
    "Show Output": () => vscode.commands.executeCommand("shapelsp.showOutput"),
  };
  const chosen = await vscode.window.showWarningMessage(MESSAGES[failure], ...Object.keys(actions));
  await actions[chosen ?? ""]?.();
}
