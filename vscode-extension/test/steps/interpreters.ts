// The interpreter that is selected in the Python extension.

import assert from "node:assert/strict";
import * as fs from "node:fs";
import * as path from "node:path";
import type { Workbench } from "../code-server";
import { eventually } from "../watching";
import { install, replacedBy, servers, setServerCommand, step } from "./common";

const MISMATCH = ["shapelsp: shape-mismatch"];

/** Returns the interpreter of an environment whose package `sizes` makes vectors of one length. `uses.py` needs 3. */
function environment(editor: Workbench, length: number): string {
  const name = `length ${length}`;
  const packages = path.join(editor.folder, name, "lib", "python3.11", "site-packages");
  const source = `from jaxtyping import Float\nfrom torch import Tensor\ndef make() -> Float[Tensor, "${length}"]: ...\n`;
  fs.mkdirSync(packages, { recursive: true });
  fs.writeFileSync(path.join(packages, "sizes.py"), source);
  fs.writeFileSync(path.join(editor.folder, name, "pyvenv.cfg"), "");
  return install(editor, name);
}

export async function interpreters(editor: Workbench): Promise<void> {
  const [three, four] = [environment(editor, 3), environment(editor, 4)];
  const select = (python: string) => editor.execute("standIn.select", "project", python);

  await step("the selected interpreter goes before .venv, even after one that never resolved", async () => {
    await editor.show("uses.py");
    await setServerCommand(editor, [[""]]); // which counts as none
    await select("hangs");
    await eventually(async () => Number(await editor.execute("standIn.unanswered")) > 0);
    assert.equal(await replacedBy(editor, () => select(four)), four);
    await eventually(() => editor.problems("uses.py"), MISMATCH);
  });
  await step("selecting another interpreter replaces the server, and changes the findings", async () => {
    assert.equal(await replacedBy(editor, () => select(three)), three);
    await editor.line("total: Float").waitFor();
    assert.deepEqual(await editor.problems("uses.py"), []);
  });
  await step("shapelsp.python goes before the selected interpreter, with the same server", async () => {
    const before = servers(editor).length;
    const set = (python?: string) =>
      editor.inHost(
        (api, python) => api.workspace.getConfiguration("shapelsp").update("python", python ?? undefined, true),
        python,
      );
    await set("./length 4");
    await eventually(() => editor.problems("uses.py"), MISMATCH);
    await set(undefined);
    await eventually(() => editor.problems("uses.py"), []);
    assert.equal(servers(editor).length, before);
  });
}

export async function severalFolders(editor: Workbench): Promise<void> {
  await step("each workspace folder is checked against its own interpreter", async () => {
    await editor.show("second/uses.py");
    await editor.inHost(
      (api, folder) => api.workspace.updateWorkspaceFolders(1, 0, { uri: api.Uri.file(folder) }),
      path.join(editor.folder, "second"),
    );
    await eventually(() => editor.inHost((api) => api.workspace.workspaceFolders?.length), 2);
    await editor.execute("standIn.select", "project", environment(editor, 3));
    await editor.execute("standIn.select", "second", environment(editor, 4));
    await eventually(() => editor.problems("second/uses.py"), MISMATCH);
    await editor.show("uses.py");
    await editor.line("total: Float").waitFor();
    assert.deepEqual(await editor.problems("uses.py"), []);
  });
}
