// A notebook that starts with a Markdown cell.

import type * as vscode from "vscode";
import type { Workbench } from "../code-server";
import { eventually } from "../watching";
import { step } from "./common";

/** The hovers on the axis in the last cell. */
function axisHover(editor: Workbench): Promise<string> {
  return editor.inHost(async (api) => {
    const uri = api.window.activeNotebookEditor?.notebook.getCells().at(-1)?.document.uri;
    const command = "vscode.executeHoverProvider";
    const hovers = await api.commands.executeCommand<vscode.Hover[]>(command, uri, new api.Position(3, 34));
    return `${hovers.flatMap(({ contents }) => contents.map((part) => (part as vscode.MarkdownString).value))}`;
  });
}

export async function notebooks(editor: Workbench): Promise<void> {
  const cellNumber = async () => /cell \d+/.exec(await axisHover(editor))?.[0];

  await step("a notebook's cell is checked", async () => {
    await editor.command("View: Show Explorer");
    await editor.open("notes.ipynb");
    await editor.page.locator(".notebookOverlay .squiggly-error").first().waitFor({ state: "attached" });
    await editor.line("grid: Float").waitFor();
  });
  await step("Markdown cells count in a cell's number, and deleted ones do not", async () => {
    await eventually(cellNumber, "cell 4");
    await editor.inHost((api) => {
      const edit = new api.WorkspaceEdit();
      const { uri } = (api.window.activeNotebookEditor as vscode.NotebookEditor).notebook;
      edit.set(uri, [api.NotebookEdit.deleteCells(new api.NotebookRange(2, 3))]);
      return api.workspace.applyEdit(edit);
    });
    await eventually(cellNumber, "cell 3");
  });
}
