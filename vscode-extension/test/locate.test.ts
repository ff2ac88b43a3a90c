import assert from "node:assert/strict";
import * as fs from "node:fs";
import * as os from "node:os";
import * as path from "node:path";
import { after, test } from "node:test";
import { locate, type Places } from "../src/locate";
import { eventually, processesIn } from "./watching";

const root = fs.realpathSync(fs.mkdtempSync(path.join(os.tmpdir(), "shapelsp-locate-")));
after(() => fs.rmSync(root, { recursive: true }));

function program(name: string, script = "echo shapelsp 1.0"): string {
  const file = path.join(root, name);
  fs.mkdirSync(path.dirname(file), { recursive: true });
  fs.writeFileSync(file, `#!/bin/sh\n${script}\n`, { mode: 0o755 });
  return file;
}

async function origin(
  places: Partial<Places>,
  log: string[] = [],
  signal = new AbortController().signal,
): Promise<string | undefined> {
  const all = { setting: [], interpreters: [], folders: [root], ...places };
  return (await locate(all, (line) => log.push(line), signal))?.origin;
}

test("each place goes before the next", async () => {
  process.env.PATH = path.join(root, "on path");
  assert.equal(await origin({}), undefined);
  program("on path/shapelsp");
  assert.equal(await origin({}), "PATH");
  program(".venv/bin/python");
  assert.equal(await origin({}), ".venv");
  const interpreters = [program("selected/python")];
  assert.equal(await origin({ interpreters }), "the selected interpreter");
  program("tools/own");
  // biome-ignore lint/suspicious/noTemplateCurlyInString: this is how a setting names the folder
  for (const command of ["${workspaceFolder}/tools/own", "tools/own"]) {
    assert.equal(await origin({ interpreters, setting: [command] }), "the setting shapelsp.serverCommand");
  }
});

test("an interpreter without shapelsp is passed over, and the log says why", async () => {
  const log: string[] = [];
  program(".venv/bin/python");
  const interpreters = [program("bare/python", "echo No module named shapelsp >&2; exit 1")];
  assert.equal(await origin({ interpreters }, log), ".venv");
  assert.match(log[0] ?? "", /No module named shapelsp/);
});

test("a wrong setting is not papered over", async () => {
  program(".venv/bin/python");
  assert.equal(await origin({ setting: [program("other", "echo Python 3.12")] }), undefined);
  assert.equal(await origin({ setting: ["no-such-program"] }), undefined);
});

test("the log says why a command is not shapelsp", async () => {
  fs.writeFileSync(path.join(root, "plain"), "");
  for (const [command, why] of [
    ["no-such-program", /: not found$/],
    [path.join(root, "plain"), /EACCES/],
    ["a\0b", /failed: .*null bytes/],
    [program("silent", "exit 7"), /failed: exit code 7$/],
    [program("asking", "read answer || exit 8"), /failed: exit code 8$/],
  ] as const) {
    const log: string[] = [];
    assert.equal(await origin({ setting: [command] }, log), undefined);
    assert.match(log.join("\n"), why);
  }
});

test("a search that hangs can be given up, and leaves no process", async () => {
  const search = new AbortController();
  const found = origin({ setting: [program("hanging", "trap '' TERM; /bin/sleep 600 & wait")] }, [], search.signal);
  await eventually(() => processesIn(root).length === 2);
  search.abort();
  await assert.rejects(found, { name: "AbortError" });
  await eventually(() => processesIn(root).length === 0);
});

test("what a command leaves running ends with it", async () => {
  assert.ok(await origin({ setting: [program("leaving", "/bin/sleep 600 & echo shapelsp 1.0")] }));
  await eventually(() => processesIn(root).length === 0);
});
