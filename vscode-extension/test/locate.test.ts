import assert from "node:assert/strict";
import * as fs from "node:fs";
import * as os from "node:os";
import * as path from "node:path";
import { after, test } from "node:test";
import { locate, type Places } from "../src/locate";

const root = fs.mkdtempSync(path.join(os.tmpdir(), "shapelsp-locate-"));
after(() => fs.rmSync(root, { recursive: true }));

function program(name: string, script = "echo shapelsp 1.0"): string {
  const file = path.join(root, name);
  fs.mkdirSync(path.dirname(file), { recursive: true });
  fs.writeFileSync(file, `#!/bin/sh\n${script}\n`, { mode: 0o755 });
  return file;
}

async function origin(places: Partial<Places>, log: string[] = []): Promise<string | undefined> {
  return (await locate({ setting: [], interpreters: [], folders: [root], ...places }, (line) => log.push(line)))
    ?.origin;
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
