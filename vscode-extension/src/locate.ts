// Finds the shapelsp program. Nothing here knows of VS Code.

import * as os from "node:os";
import * as path from "node:path";
import type { Readable } from "node:stream";
import { Program } from "./program";
import { LATE, unlessAborted, within } from "./waiting";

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
const KEPT_CHARACTERS = 4_000; // the wrong program may print without end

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
  signal: AbortSignal,
): Promise<(Candidate & { version: string }) | undefined> {
  for (const candidate of candidates(places)) {
    const said = await probe(candidate, places.folders[0], signal);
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

async function probe({ command, args }: Candidate, cwd: string | undefined, signal: AbortSignal): Promise<string> {
  signal.throwIfAborted();
  let program: Program | undefined;
  try {
    program = new Program(command, [...args, "--version"], cwd);
    const said = await unlessAborted(signal, within(PROBE_MILLISECONDS, answer(program)));
    return said === LATE ? `no answer in ${PROBE_MILLISECONDS / 1000} seconds` : said;
  } catch (error) {
    signal.throwIfAborted();
    return `failed: ${error}`;
  } finally {
    program?.kill();
  }
}

async function answer({ child, ended }: Program): Promise<string> {
  child.stdin.destroy(); // a program that asks a question gets no answer, and need not wait for one
  const [how, said, complaint] = await Promise.all([ended, lastLine(child.stdout), lastLine(child.stderr)]);
  if (child.pid === undefined) {
    return how;
  }
  return child.exitCode === 0 ? said : `failed: ${complaint || how}`;
}

async function lastLine(stream: Readable): Promise<string> {
  let tail = "";
  for await (const chunk of stream.setEncoding("utf8")) {
    tail = (tail + chunk).slice(-KEPT_CHARACTERS);
  }
  return tail.trim().split("\n").at(-1) ?? "";
}
