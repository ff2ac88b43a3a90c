// Settings that are wrong, and the way to mend them.

import assert from "node:assert/strict";
import * as fs from "node:fs";
import * as path from "node:path";
import type { Workbench } from "../code-server";
import { eventually } from "../watching";
import { BOTH_PROBLEMS, install, setServerCommand, step } from "./common";

export async function settings(editor: Workbench): Promise<void> {
  const { page } = editor;
  const openSetting = async (message: string, tab: string) => {
    await editor.status(/shapelsp: not found/);
    const notification = page.locator(".notifications-center .notification-list-item", { hasText: message });
    await editor.until(notification, () => editor.execute("notifications.showList"));
    await notification.getByRole("button", { name: "Open Setting" }).click();
    await page.locator(".settings-tabs-widget .action-label.checked", { hasText: tab }).waitFor();
    await page.locator('.setting-item-contents[data-key="shapelsp.serverCommand"]').waitFor();
    await editor.execute("workbench.action.closeActiveEditor");
    await editor.show("shared.py");
  };

  await step("faulty settings get a short message on their line, which goes once they are mended", async () => {
    const file = path.join(editor.folder, "pyproject.toml");
    const write = (setting: string) => fs.writeFileSync(file, `[tool.shapelsp]\n${setting}\n`);
    const faults = () =>
      editor.inHost(
        (api, file) =>
          api.languages.getDiagnostics(api.Uri.file(file)).map(({ range, message }) => [range.start.line, message]),
        file,
      );
    write('ignore = ["return-shapes"]');
    await eventually(faults, [[1, "in `ignore`, unknown rule `return-shapes`; did you mean `return-shape`?"]]);
    await eventually(() => editor.problems("shared.py"), BOTH_PROBLEMS);
    write('ignore = ["return-shape"]');
    await eventually(faults, []);
    await eventually(() => editor.problems("shared.py"), ["theirs: unused"]);
    write("");
    await eventually(() => editor.problems("shared.py"), BOTH_PROBLEMS);
    assert.deepEqual(await editor.notifications(), []);
  });
  await step('with a malformed command in the workspace, "Open Setting" shows that one', async () => {
    await setServerCommand(editor, [["shapelsp", 1]], true);
    await openSetting("must be a list of words", "Workspace");
  });
  await step('with no server, "Open Setting" shows the setting of the remote machine', async () => {
    fs.rmSync(path.join(editor.folder, ".venv"), { recursive: true });
    await setServerCommand(editor, [null], true);
    await openSetting("is not installed", "Remote");
    install(editor, ".venv");
    await editor.execute("notifications.clearAll");
  });
}
