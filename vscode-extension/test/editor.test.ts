// A user's first minutes, with the packaged extension in a real VS Code. Each step builds on the one before.

import assert from "node:assert/strict";
import * as fs from "node:fs";
import * as path from "node:path";
import { setTimeout } from "node:timers/promises";
import { PATIENCE, required, Workbench } from "./code-server";

const editor = new Workbench();
const starts = path.join(editor.scratch, "starts");

/** Gives the project an environment that runs the shapelsp under test, and notes each time that it does. */
function install(environment: string): void {
  const python = path.join(editor.folder, environment, "bin", "python");
  const quoted = (word: string) => `'${word.replaceAll("'", "'\\''")}'`;
  const script = `#!/bin/sh\necho "$$ $*" >> ${quoted(starts)}\nexec ${quoted(required("SHAPELSP_PYTHON"))} "$@"\n`;
  fs.mkdirSync(path.dirname(python), { recursive: true });
  fs.writeFileSync(python, script, { mode: 0o755 });
}

function serverIds(): number[] {
  const lines = fs.readFileSync(starts, "utf8").split("\n");
  return lines.filter((line) => line.endsWith(" server")).map((line) => Number.parseInt(line, 10));
}

async function eventually(condition: () => boolean): Promise<void> {
  for (const deadline = Date.now() + PATIENCE; !condition(); await setTimeout(250)) {
    assert.ok(Date.now() < deadline, `never true: ${condition}`);
  }
}

async function step(title: string, body: () => Promise<unknown>): Promise<void> {
  await body();
  console.log(`ok: ${title}`);
}

async function main(): Promise<void> {
  fs.cpSync("test/workspace", editor.folder, { recursive: true });
  install(".venv");
  fs.cpSync("test/python-stand-in", path.join(editor.extensions, "ms-python.python-0.0.0"), { recursive: true });
  await editor.start(path.resolve("shapelsp.vsix"));
  const { page } = editor;
  const status = (text: RegExp) => page.locator(".statusbar-item", { hasText: text }).waitFor();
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
    await status(/shapelsp: off/);
    assert.ok(!fs.existsSync(starts));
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
    await status(/shapelsp: not found/);
  });
  await step("it finds the server in .venv", async () => {
    install(".venv");
    await editor.command("shapelsp: Restart Server");
    await status(/^\s*shapelsp\s*$/);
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
      await editor.until(editor.line(result), async () => {
        await editor.until(input, async () => {
          await goTo(place);
          await page.keyboard.press("F2");
        });
        await input.fill(name);
        await input.press("Enter");
      });
    }
  });
  await step("a notebook's cell is checked", async () => {
    await editor.command("View: Show Explorer");
    await editor.open("notes.ipynb");
    await page.locator(".notebookOverlay .squiggly-error").first().waitFor({ state: "attached" });
    await editor.line("grid: Float").waitFor();
  });
  await step("selecting an interpreter replaces the server by that one's", async () => {
    install("other");
    const earlier = serverIds();
    await editor.command("Select the Other Interpreter");
    await eventually(() => serverIds().length > earlier.length && !earlier.some((id) => fs.existsSync(`/proc/${id}`)));
    await status(/^\s*shapelsp\s*$/);
    await eventually(() => /from \.venv\): shapelsp.*from the selected interpreter\): shapelsp/s.test(editor.output()));
  });
  await step("no fault was logged", async () => {
    assert.doesNotMatch(editor.output(), /Traceback|\[error\]/);
  });
}

main()
  .catch(async (error) => {
    process.exitCode = 1;
    console.error(error, `\nThe extension's output:\n${editor.output()}`);
    await editor.page?.screenshot({ path: "build/failure.png" });
  })
  .finally(() => editor.stop());
