// Beside another Python language server, in `shared.py`.

import assert from "node:assert/strict";
import type * as vscode from "vscode";
import type { Workbench } from "../code-server";
import { eventually } from "../watching";
import { BOTH_PROBLEMS, replacedBy, servers, step } from "./common";

const OURS = { hints: /cols rows/, actions: /Ignore return-shape/, words: /cols/, places: /4:33/ };
const THEIRS = { hints: /their hint/, actions: /their fix/, words: /their word/, places: /0:0/ };

/** What VS Code gathers from all providers, as text. */
function gather(editor: Workbench): Promise<Record<string, string>> {
  return editor.inHost(async (api) => {
    const uri = api.window.activeTextEditor?.document.uri;
    const ask = <T>(what: string, where: unknown) =>
      api.commands.executeCommand<T>(`vscode.execute${what}Provider`, uri, where);
    const axis = new api.Position(4, 71);
    const [hints, actions, words, places] = await Promise.all([
      ask<vscode.InlayHint[]>("InlayHint", new api.Range(0, 0, 7, 0)),
      ask<vscode.CodeAction[]>("CodeAction", new api.Range(6, 11, 6, 12)),
      ask<vscode.CompletionList>("CompletionItem", axis),
      ask<vscode.Location[]>("Definition", axis),
    ]);
    return {
      hints: `${hints.map(({ label }) => label)}`,
      actions: `${actions.map(({ title }) => title)}`,
      words: `${words.items.map(({ label }) => label)}`,
      places: `${places.map(({ range }) => `${range.start.line}:${range.start.character}`)}`,
    };
  });
}

/** Hovers over the axis, until the hover shows all of these. */
function hover(editor: Workbench, ...texts: string[]): Promise<void> {
  const widget = editor.page.locator(".monaco-hover:not(.hidden)");
  return editor.until(
    texts.reduce((found, hasText) => found.filter({ hasText }), widget),
    () =>
      editor.inHost(async (api) => {
        await api.commands.executeCommand("editor.action.hideHover");
        (api.window.activeTextEditor as vscode.TextEditor).selection = new api.Selection(4, 34, 4, 34);
        await api.commands.executeCommand("editor.action.showHover");
      }),
  );
}

function missing(gathered: Record<string, string>, expected: Record<string, RegExp>): string[] {
  return Object.entries(expected).flatMap(([kind, pattern]) => (pattern.test(gathered[kind] ?? "") ? [] : [kind]));
}

/** How many places a rename would change. The other server changes one, and the axis stands in two. */
function renamed(editor: Workbench, what: "axis" | "variable", name = "other"): Promise<number> {
  return editor.inHost(
    async (api, what, name) => {
      const uri = api.window.activeTextEditor?.document.uri as vscode.Uri;
      const position = what === "axis" ? new api.Position(4, 34) : new api.Position(5, 4);
      const command = "vscode.executeDocumentRenameProvider";
      return (await api.commands.executeCommand<vscode.WorkspaceEdit>(command, uri, position, name)).get(uri).length;
    },
    what,
    name,
  );
}

export async function neighbors(editor: Workbench): Promise<void> {
  // Of two providers, VS Code asks first the one that came last.
  for (const [last, start] of [
    ["the other", () => editor.execute("standIn.restartServer", { preparesRename: true })],
    ["ours", () => replacedBy(editor, () => editor.execute("shapelsp.restart"))],
  ] as const) {
    await step(`both servers are heard when ${last} starts last`, async () => {
      await editor.show("shared.py");
      await start();
      await eventually(() => editor.problems("shared.py"), BOTH_PROBLEMS);
      await eventually(async () => missing(await gather(editor), OURS), []);
      assert.deepEqual(missing(await gather(editor), THEIRS), []);
      await hover(editor, "their hover", "rows");
      await eventually(() => renamed(editor, "axis"), 2);
      assert.equal(await renamed(editor, "variable"), 1);
      const legend = await editor.inHost((api) =>
        api.commands.executeCommand<vscode.SemanticTokensLegend>(
          "vscode.provideDocumentSemanticTokensLegend",
          api.window.activeTextEditor?.document.uri,
        ),
      );
      assert.deepEqual(legend.tokenTypes, ["keyword"]);
    });
  }
  await step("a rename that we refuse is not handed on, and the name stays text", async () => {
    await editor.execute("notifications.clearAll");
    await eventually(() => renamed(editor, "axis", "[a](command:b)"), 0);
    await eventually(async () => `${await editor.notifications()}`.startsWith("`[a] (command:b)` cannot name an axis"));
    await editor.execute("notifications.clearAll");
  });
  await step("a server that is stuck hides nothing of the other's, and its hints come once it goes on", async () => {
    const id = Number(servers(editor).at(-1)?.id);
    process.kill(id, "SIGSTOP");
    await editor.inHost((api) =>
      api.window.activeTextEditor?.edit((text) => text.insert(new api.Position(7, 0), "z = torch.zeros(5)\n")),
    );
    const drawn = editor.line("their hint of 9 lines").waitFor();
    const [gathered, places] = await Promise.all([
      gather(editor),
      renamed(editor, "variable"),
      drawn,
      hover(editor, "their hover"),
    ]);
    assert.deepEqual([missing(gathered, THEIRS), places], [[], 1]);
    process.kill(id, "SIGCONT");
    await editor.line("z: Float").waitFor();
  });
}
