// Servers that misbehave, and the way back to one that works.

import assert from "node:assert/strict";
import * as fs from "node:fs";
import * as path from "node:path";
import type { Workbench } from "../code-server";
import { eventually } from "../watching";
import { BOTH_PROBLEMS, RUNNING, replacedBy, setServerCommand, step } from "./common";

function faulty(editor: Workbench, fault: string) {
  const notes = path.join(editor.scratch, fault);
  fs.writeFileSync(notes, "");
  return {
    command: [process.execPath, path.resolve("test/faulty-server/main.js"), fault, notes],
    runs: () => fs.readFileSync(notes, "utf8").split("\n").length - 1,
  };
}

/** Waits until the faulty server has come as far as its fault, and nothing is left of what ran before it. */
async function switchTo(editor: Workbench, fault: string, change?: () => Promise<unknown>): Promise<void> {
  const before = editor.programs();
  const { command, runs } = faulty(editor, fault);
  await (change ? change() : setServerCommand(editor, [command]));
  await eventually(() => runs() > 0);
  await eventually(() => editor.programs().filter((id) => before.includes(id)), []);
}

export async function lifecycle(editor: Workbench): Promise<void> {
  const python = path.join(editor.folder, ".venv", "bin", "python");
  const correct = [python, "-P", "-m", "shapelsp"];
  // Not awaited, as the command lasts until the server has started.
  const restart = () => editor.inHost((api) => void api.commands.executeCommand("shapelsp.restart"));

  for (const [fault, runs, message] of [
    ["exits at once", 1, "did not start"],
    ["refuses initialize", 1, "did not start"],
    ["crashes", 5, "keeps stopping"],
  ] as const) {
    await step(`a server that ${fault} gets one message, and leaves no process`, async () => {
      const server = faulty(editor, fault);
      await setServerCommand(editor, [server.command]);
      await eventually(server.runs, runs);
      await editor.status(/shapelsp: stopped/);
      await eventually(() => editor.notifications(), [`The shapelsp server ${message}. Its output says why.`]);
      await eventually(() => editor.programs(), []);
      await editor.execute("notifications.clearAll");
    });
  }
  await step("a server that ignores shutdown gives way to the next", async () => {
    await switchTo(editor, "ignores shutdown");
    await editor.status(RUNNING);
    await switchTo(editor, "hangs in initialize");
  });
  await step("a command that hangs gives way to a restart, and to the next", async () => {
    await switchTo(editor, "hangs in initialize", restart);
    await switchTo(editor, "hangs at once");
    await switchTo(editor, "hangs at once", restart);
    await editor.status(/shapelsp: starting/);
  });
  await step("correcting a command that hangs starts the server, however quick the changes", async () => {
    const wrong = ["hangs in initialize", "hangs at once"].map((fault) => faulty(editor, fault).command);
    assert.equal(await replacedBy(editor, () => setServerCommand(editor, [...wrong, correct])), python);
    await eventually(() => editor.problems("shared.py"), BOTH_PROBLEMS);
    assert.deepEqual(await editor.notifications(), []);
  });
}

/** Ends in a window on the given workspace, where `serverCommand` names no command. */
export async function deactivation(editor: Workbench, workspace: string): Promise<void> {
  await step("closing the window ends a server that ignores shutdown", async () => {
    const { command } = faulty(editor, "ignores shutdown");
    await switchTo(editor, "ignores shutdown", () => setServerCommand(editor, [command], true));
    const before = editor.programs();
    assert.equal(before.length, 2);
    await editor.openWorkspace(path.join(editor.folder, workspace));
    await eventually(() => editor.programs().filter((id) => before.includes(id)), []);
    fs.rmSync(path.join(editor.folder, ".vscode"), { recursive: true });
  });
}
