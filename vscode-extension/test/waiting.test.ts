import assert from "node:assert/strict";
import { test } from "node:test";
import { setImmediate } from "node:timers/promises";
import { LATE, Latest, unlessAborted, within } from "../src/waiting";

const never = new Promise<void>(() => {});

test("only the newest job counts, and it starts once the one in hand has cleaned up", async () => {
  const events: unknown[] = [];
  const jobs = new Latest((error) => events.push(error));
  void jobs.run(async (signal) => {
    events.push("hanging");
    await unlessAborted(signal, never).finally(async () => events.push(await setImmediate("cleaned up")));
  });
  await setImmediate();
  void jobs.run(async () => void events.push("overtaken"));
  await jobs.run(async () => void events.push("newest"));
  assert.deepEqual(events, ["hanging", "cleaned up", "newest"]);
});

test("a job's failure is reported, and the next one runs", async () => {
  const events: unknown[] = [];
  const jobs = new Latest((error) => events.push(error));
  await jobs.run(() => Promise.reject("failed"));
  await jobs.run(async () => void events.push("next"));
  assert.deepEqual(events, ["failed", "next"]);
});

test("a wait ends with its answer, its time or its signal", async () => {
  assert.equal(await within(60_000, Promise.resolve(1)), 1);
  assert.equal(await within(0, never), LATE);
  await assert.rejects(unlessAborted(AbortSignal.abort(), never), { name: "AbortError" });
});
