/** A user's program that embeds the service. It runs without vitest installed, and must end by itself. */

import { readFileSync } from "node:fs";
import { startService, TunesmithError } from "tunesmith";
import { mockProvider } from "tunesmith/testing";

const listeners = (): number[] => ["SIGINT", "SIGTERM", "uncaughtException"].map((name) => process.listenerCount(name));
const before = listeners();

const service = await startService({
  dataDir: "embedded",
  config: {},
  providers: { fake: mockProvider((_messages) => "billing") },
});
const { client } = service;
await client.addDataset({ name: "tickets", content: [{ text: "Charged twice", team: "billing" }] });
const rows = { dataset: "tickets", columns: { input: "text", target: "team" } };

// The pattern is matched in a pool of processes, and training runs in the engine's process. Closing must end them all.
const { id } = await client.startRun({
  kind: "eval",
  model: "fake:any",
  ...rows,
  scorers: [{ type: "pattern", pattern: "^b" }],
});
const run = await client.wait(id);
const training = await client.startRun({ kind: "sft", base_model: "builtin/tiny", ...rows, epochs: 2 });
const { model } = (await client.wait(training.id)).result;

const endless = await client.startRun({ kind: "sft", base_model: "builtin/tiny", ...rows, epochs: 10_000 });
const waiting = client.wait(endless.id).catch((error: unknown) => error instanceof TunesmithError && error.code);
for await (const { event } of client.events(endless.id)) if (event === "metrics") break;
const addedListeners = listeners().join() !== before.join();
await service.close();

const children = readFileSync(`/proc/${process.pid}/task/${process.pid}/children`, "utf8");
console.log(
  JSON.stringify({ score: run.result.scores.pattern?.mean, model, waiting: await waiting, addedListeners, children }),
);

/** These are only compiled. */
export async function mistakes(): Promise<void> {
  // @ts-expect-error A misspelt key.
  await client.startRun({ kind: "sft", base_model: "builtin/tiny", dataset: "tickets", epoch: 2 });
  await client.startRun({
    kind: "eval",
    model: "fake:any",
    dataset: "tickets",
    // @ts-expect-error A misspelt key inside another.
    columns: { input: "text", taget: "team" },
  });
  // @ts-expect-error A key of another kind.
  await client.startRun({ kind: "eval", model: "fake:any", dataset: "tickets", epochs: 2 });
  // @ts-expect-error A misspelt key of a reward.
  await client.startRun({ kind: "grpo", base_model: "m", dataset: "d", rewards: [{ type: "exact", wieght: 2 }] });
  // @ts-expect-error An eval's result has no checkpoint.
  run.result.model;
  // @ts-expect-error A misspelt key of the config.
  await startService({ config: { runs: { concurency: 1 } } });
  // @ts-expect-error An adapter of another port.
  await startService({ ports: { vectorStore: mockProvider("") } });

  await client.startRun({ kind: "eval", model: "m", scorers: ["exact", "mine"] } as const);
  for await (const sample of client.samples(id)) sample.output satisfies string | null;
  const any = await client.wait("v001");
  if (any.kind === "tune") any.result.test.mean satisfies number | null;
}
