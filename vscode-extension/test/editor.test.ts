// The packaged extension in a real VS Code. Each step builds on the one before.

import assert from "node:assert/strict";
import * as fs from "node:fs";
import * as path from "node:path";
import { Workbench } from "./code-server";
import { install, step } from "./steps/common";
import { firstMinutes } from "./steps/first-minutes";
import { interpreters, severalFolders } from "./steps/interpreters";
import { deactivation, lifecycle } from "./steps/lifecycle";
import { neighbors } from "./steps/neighbors";
import { notebooks } from "./steps/notebooks";
import { settings } from "./steps/settings";

const editor = new Workbench();

async function main(): Promise<void> {
  fs.cpSync("test/workspace", editor.folder, { recursive: true });
  install(editor, ".venv");
  await editor.start(path.resolve("shapelsp.vsix"));
  await firstMinutes(editor);
  await notebooks(editor);
  await step("no fault was logged", async () => assert.doesNotMatch(editor.output(), /Traceback|\[error\]/));
  await neighbors(editor);
  await settings(editor);
  await lifecycle(editor);
  await interpreters(editor);
  await deactivation(editor, "both.code-workspace");
  await severalFolders(editor);
}

main()
  .catch(async (error) => {
    process.exitCode = 1;
    console.error(error, `\nThe extension's output:\n${editor.output()}`);
    await editor.page?.screenshot({ path: "build/failure.png" });
  })
  .finally(() => editor.stop());
