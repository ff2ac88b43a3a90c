// Finds the shapelsp program. Nothing here knows of VS Code.

import { execFile } from "node:child_process";
import * as os from "node:os";
import * as path from "node:path";

export interface Candidate {
  command: string;
  args: string[];
  origin: string;
}

export interface Places {
  setting: string[];
  interpreters: string[];
  folders: string[];
}

const PROBE_MILLISECONDS = 120_000;

/** In the order to try. A command in the settings is the only one: running another would hide a mistake in it. */
export function candidates({ setting, interpreters, folders }: Places): Candidate[] {
  const [command, ...args] = setting.map((word) => expand(word, folders[0]));
  if (command) {
    return [{ command, args, origin: "the setting shapelsp.serverCommand" }];
  }
  const python = process.platform === "win32" ? "Scripts/python.exe" : "bin/python";
  // -P keeps the workspace's own modules from hiding those of the standard library.
  const module = ["-P", "-m", "shapelsp"];
  return [
    ...[...new Set(interpreters)].map((command) => ({ command, args: module, origin: "the selected interpreter" })),
    ...folders.map((folder) => ({ command: path.join(folder, ".venv", python), args: module, origin: ".venv" })),
    { command: "shapelsp", args: [], origin: "PATH" },
  ];
}

/** The first candidate that says it is shapelsp. `log` is told why each one before it was passed over. */
export async function locate(
  places: Places,
  log: (line: string) => void,
): Promise<(Candidate & { version: string }) | undefined> {
  for (const candidate of candidates(places)) {
    const said = await probe(candidate, places.folders[0]);
    log(`${[candidate.command, ...candidate.args].join(" ")} (from ${candidate.origin}): ${said}`);
    if (/^shapelsp \S+$/.test(said)) {
      return { ...candidate, version: said };
    }
  }
  return undefined;
}

export function expand(word: string, folder: string | undefined): string {
  return word.replace(/^~(?=[/\\])/, () => os.homedir()).replace(/\$\{workspaceFolder\}/g, () => folder ?? ".");
}

function probe({ command, args }: Candidate, cwd: string | undefined): Promise<string> {
  const lastLine = (text: string) => text.trim().split("\n").at(-1) ?? "";
  return new Promise<string>((resolve) => {
    execFile(command, [...args, "--version"], { cwd, timeout: PROBE_MILLISECONDS }, (error, stdout, stderr) => {
      if (error) {
        resolve(error.code === "ENOENT" ? "not found" : `failed: ${lastLine(stderr) || lastLine(error.message)}`);
      } else {
        resolve(lastLine(stdout));
      }
    });
  }).catch((error) => `failed: ${error}`);
}
