import { setImmediate as nextTurn } from "node:timers/promises";
import { expect, test, vi } from "vitest";
import { openLibsql } from "../../../src/adapters/sql/libsql/libsql.ts";
import { SqlRunStore } from "../../../src/adapters/sql/runs/sql-run-store.ts";
import { RunEvents } from "../../../src/app/runs/run-events.ts";
import { TunesmithError } from "../../../src/domain/errors.ts";
import { collect } from "../../../src/domain/page.ts";

const SUCCEEDED = { status: "succeeded", result: {} } as const;

async function running() {
  const store = new SqlRunStore(await openLibsql(":memory:"));
  await store.create({ idPrefix: "e", spec: { kind: "sft" }, models: {}, warnings: [] });
  const attempt = await store.claim("e001");
  const events = new RunEvents(store, { get: (id) => store.find(id) });
  async function opened(afterStep?: string) {
    const stream = events.follow("e001", afterStep, new AbortController().signal);
    expect((await stream.next()).value[0].data.status).toBe("running");
    return stream;
  }
  return { store, attempt, events, opened };
}

const heard = async (stream) => (await collect(stream)).flat().map(({ data }) => data.step ?? data.status);

test("the streams of a run share each read, and one that lags holds up no other", async () => {
  const { store, attempt, opened } = await running();
  const [laggard, ahead, ...streams] = await Promise.all([undefined, "0", ...Array(20)].map(opened));
  for (const step of [0, 1]) await attempt.addMetrics({ step });
  await attempt.end(SUCCEEDED);
  const [find, metrics] = [vi.spyOn(store, "find"), vi.spyOn(store, "metrics")];
  expect(await Promise.all([ahead, ...streams].map(heard))).toEqual([
    [1, "succeeded"],
    ...Array(20).fill([0, 1, "succeeded"]),
  ]);
  expect([find.mock.calls.length, metrics.mock.calls.length]).toEqual([1, 2]);
  expect(await heard(laggard)).toEqual([0, 1, "succeeded"]);
});

test("a refresh has a waiting stream read its run within the same turn of the event loop", async () => {
  const { attempt, events, opened } = await running();
  const next = (await opened()).next();
  await attempt.end(SUCCEEDED);
  events.refresh("e001");
  const { value } = await Promise.race([next, nextTurn({ value: [] })]);
  expect(value.map(({ data }) => data.status)).toEqual(["succeeded"]);
});

test("a stream waits out a store that is away, and ends on any other failure", async () => {
  const { store, attempt, opened } = await running();
  const [patient, doomed] = [await opened(), await opened()];
  await attempt.addMetrics({ step: 0 });
  await attempt.end(SUCCEEDED);
  const away = new TunesmithError("storage_unavailable", "Away.");
  const find = vi.spyOn(store, "find").mockRejectedValueOnce(away);
  vi.spyOn(store, "metrics").mockRejectedValueOnce(away);
  expect(await heard(patient)).toEqual([0, "succeeded"]);
  find.mockRejectedValueOnce(new Error("A bug."));
  await expect(heard(doomed)).rejects.toThrow("A bug.");
});

test("a stream that starts far behind gets every step, and then the run", async () => {
  const { attempt, opened } = await running();
  const stream = await opened();
  const steps = Array.from({ length: 1001 }, (_, step) => step);
  for (const step of steps) await attempt.addMetrics({ step });
  await attempt.end(SUCCEEDED);
  expect(await heard(stream)).toEqual([...steps, "succeeded"]);
});
