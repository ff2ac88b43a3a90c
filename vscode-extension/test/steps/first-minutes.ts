// A user's first minutes, by mouse and keyboard.

import assert from "node:assert/strict";
import * as fs from "node:fs";
import * as path from "node:path";
import type { Workbench } from "../code-server";
import { install, RUNNING, startsFile, step } from "./common";

export async function firstMinutes(editor: Workbench): Promise<void> {
  const { page } = editor;
  const squiggle = page.locator(".squiggly-error, .squiggly-warning");
  const hint = editor.line("scores: Float[batch seq ctx] =");
  const hover = (text: string) => page.locator(".monaco-hover:not(.hidden)", { hasText: text });
  const goTo = async (place: string) => {
    const input = page.locator(".quick-input-box input");
    await page.keyboard.press("Escape");
    await editor.until(input, () => page.keyboard.press("Control+g"));
    await input.fill(`:${place}`);
    await page.locator(".quick-input-list", { hasText: `line ${place.split(":")[0]}` }).waitFor();
    await input.press("Enter");
    await input.waitFor({ state: "hidden" });
  };
  const showHover = async (place: string) => {
    await goTo(place);
    await page.keyboard.press("Control+k");
    await page.keyboard.press("Control+i");
  };

  await step("nothing runs in an untrusted workspace", async () => {
    await editor.open("attention.py");
    await editor.status(/shapelsp: off/);
    assert.ok(!fs.existsSync(startsFile(editor)));
  });
  await step("without a server, it says how to install one", async () => {
    fs.rmSync(path.join(editor.folder, ".venv"), { recursive: true });
    await page.locator(".statusbar-item", { hasText: "shapelsp: off" }).click();
    await page
      .locator(".workspace-trust-editor .monaco-button", { hasText: /^Trust/ })
      .first()
      .click();
    await page.locator(".notification-toast", { hasText: "pip install" }).waitFor();
    await page.locator(".workspace-trust-editor").waitFor();
    await editor.command("View: Close All Editors");
    await editor.open("attention.py");
    await editor.status(/shapelsp: not found/);
  });
  await step("it finds the server in .venv", async () => {
    install(editor, ".venv");
    await editor.command("shapelsp: Restart Server");
    await editor.status(RUNNING);
    await editor.command("Notifications: Clear All Notifications");
  });
  await step("a squiggle, an inlay hint and colored axes", async () => {
    await squiggle.first().waitFor({ state: "attached" });
    await hint.waitFor();
    const colored = editor
      .line('context: Float[Tensor, "batch ctx d"]')
      .locator("span[class*=TextEditorDecorationType]");
    await colored.first().waitFor();
    assert.deepEqual(await colored.allTextContents(), ["batch", "ctx", "d"]);
  });
  await step("hovers", async () => {
    await editor.command("View: Close Primary Side Bar");
    await editor.until(hover("from context, line 15"), () => showHover("20:34"));
    await editor.until(hover("shapelsp(return-shape)"), () => showHover("21:24"));
    await page.locator(".part.editor").first().screenshot({ path: "build/editor.png" });
  });
  await step("a quick fix makes the squiggle go", async () => {
    const fix = page.locator(".action-widget .monaco-list-row.focused", { hasText: "Rewrite the return annotation" });
    await editor.until(fix, async () => {
      await goTo("21:20");
      await page.keyboard.press("Control+.");
    });
    await page.keyboard.press("Enter");
    await editor.line('-> Float[Tensor, "batch seq d"]:').waitFor();
    await squiggle.first().waitFor({ state: "detached" });
  });
  await step("hints can be toggled", async () => {
    await editor.command("shapelsp: Toggle Shape Hints");
    await editor.line("scores = q").waitFor();
    await editor.command("shapelsp: Toggle Shape Hints");
    await hint.waitFor();
  });
  await step("it renames an axis, and leaves other names to the Python extension", async () => {
    for (const [place, name, result] of [
      ["14:33", "time", '-> Float[Tensor, "batch time d"]:'],
      ["2:24", "Real", "from jaxtyping import Real"],
    ] as const) {
      const input = page.locator(".rename-box input");
      await editor.execute("workbench.action.files.saveAll");
      await editor.until(editor.line(result), async () => {
        await editor.execute("workbench.action.files.revert"); // an attempt that timed out may have changed one word
        await editor.until(input, async () => {
          await goTo(place);
          await page.keyboard.press("F2");
        });
        await input.fill(name);
        await input.press("Enter");
      });
    }
  });
}
