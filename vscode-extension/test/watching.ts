// Waits for conditions, and looks at processes.

import assert from "node:assert/strict";
import * as fs from "node:fs";
import { setTimeout } from "node:timers/promises";
import { isDeepStrictEqual } from "node:util";

export const PATIENCE = 240_000; // milliseconds; on a loaded machine the workbench alone can take two minutes

export async function eventually(look: () => unknown, expected: unknown = true): Promise<void> {
  const deadline = Date.now() + PATIENCE;
  for (let seen = await look(); !isDeepStrictEqual(seen, expected); seen = await look()) {
    if (Date.now() > deadline) {
      assert.deepEqual(seen, expected, `never ${JSON.stringify(expected)} but ${JSON.stringify(seen)}: ${look}`);
    }
    await setTimeout(100);
  }
}

/** The ids of those that work in a scratch folder or below it, except the programs that are installed in `apart`. */
export function processesIn(folder: string, apart?: string): number[] {
  const isUnder = (link: string, above?: string) => above && `${fs.readlinkSync(link)}/`.startsWith(`${above}/`);
  const ids = fs.readdirSync("/proc").map(Number).filter(Number.isInteger);
  return ids.filter((id) => {
    try {
      return isUnder(`/proc/${id}/cwd`, folder) && !isUnder(`/proc/${id}/exe`, apart);
    } catch {
      return false; // it has ended, or is another user's
    }
  });
}
