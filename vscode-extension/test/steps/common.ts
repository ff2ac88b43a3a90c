import * as fs from "node:fs";
import * as path from "node:path";
import { required, type Workbench } from "../code-server";
import { eventually } from "../watching";

export const RUNNING = /^\s*shapelsp\s*$/;
/** Those of `shared.py`. */
export const BOTH_PROBLEMS = ["shapelsp: return-shape", "theirs: unused"];

export async function step(title: string, body: () => Promise<unknown>): Promise<void> {
  const start = Date.now();
  await body();
  console.log(`ok: ${title} (${((Date.now() - start) / 1000).toFixed(1)} s)`);
}

export function startsFile(editor: Workbench): string {
  return path.join(editor.scratch, "starts");
}

/** Gives the project an environment that runs the shapelsp under test, and notes each time that it does. */
export function install(editor: Workbench, environment: string): string {
  const python = path.join(editor.folder, environment, "bin", "python");
  const quoted = (word: string) => `'${word.replaceAll("'", "'\\''")}'`;
  const note = `echo "$$ $0 $*" >> ${quoted(startsFile(editor))}`;
  fs.mkdirSync(path.dirname(python), { recursive: true });
  fs.writeFileSync(python, `#!/bin/sh\n${note}\nexec ${quoted(required("SHAPELSP_PYTHON"))} "$@"\n`, { mode: 0o755 });
  return python;
}

/** The real servers that have been started, oldest first. */
export function servers(editor: Workbench): { id: number; python: string }[] {
  const lines = fs.readFileSync(startsFile(editor), "utf8").matchAll(/^(\d+) (.*) -P -m shapelsp server$/gm);
  return [...lines].map(([, id, python = ""]) => ({ id: Number(id), python }));
}

/** Waits until a change has led to a new server, and to no other process. Returns its interpreter. */
export async function replacedBy(editor: Workbench, change: () => Promise<unknown>): Promise<string | undefined> {
  const before = servers(editor).length;
  await change();
  await eventually(() => servers(editor).length > before);
  await editor.status(RUNNING);
  await eventually(() => editor.programs().join() === `${servers(editor).at(-1)?.id}`);
  return servers(editor).at(-1)?.python;
}

/** Sets it to each value in turn. */
export function setServerCommand(editor: Workbench, values: unknown[], inWorkspace = false): Promise<void> {
  return editor.inHost(
    async (api, values, inWorkspace) => {
      for (const value of values) {
        await api.workspace.getConfiguration("shapelsp").update("serverCommand", value ?? undefined, !inWorkspace);
      }
    },
    values,
    inWorkspace,
  );
}
