import { setTimeout as sleep } from "node:timers/promises";
import { Client } from "undici";
import { parseEvents } from "../src/adapters/client/event-streams.ts";
import { collect } from "../src/domain/page.ts";
import { memoryGb, withService } from "./service.ts";

const CLIENTS = 200;
const READING_P99_MS = 250;
const STREAMS = 100;
const SECONDS_A_ROUND = 10;
const MEAN_PAUSE_MS = { "each client about once a second": 1000, "flat out": 0 };

const data = { dataset: "words", columns: { input: "text", target: "label" } };
/** Tiny steps are the hardest on the service: each is a commit, and an event on every stream. */
const TRAINING = { kind: "sft", base_model: "builtin/tiny", ...data, batch_size: 4, epochs: 1000 };
const EVAL = { kind: "eval", model: "builtin/tiny", ...data, scorers: ["exact"], generation: { max_tokens: 4 } };

const table = (salt, rows) =>
  `text,label\n${Array.from({ length: rows }, (_, row) => `word ${row} of list ${salt},${row % 7}\n`).join("")}`;

/** Each kind of request, with its share in twenty. */
const MIX = {
  "get a run": [6, () => ({ path: "/v1/runs/e001" })],
  "list 20 runs": [4, () => ({ path: "/v1/runs?limit=20" })],
  "100 metrics": [3, () => ({ path: "/v1/runs/e001/metrics" })],
  "100 rows": [3, () => ({ path: "/v1/datasets/words/rows" })],
  "list 20 datasets": [2, () => ({ path: "/v1/datasets?limit=20" })],
  "upload 200 rows": [1, (n) => ({ method: "POST", path: `/v1/datasets?name=list-${n}`, body: table(n, 200) })],
  "submit an eval": [
    1,
    (n) => ({ method: "POST", path: "/v1/runs", body: JSON.stringify({ ...EVAL, limit: 4, seed: n }) }),
  ],
};

/** Clients and event streams in this process, against a service that is training in another. */
export async function load({ rounds }) {
  for (const [pace, pauseMs] of Object.entries(MEAN_PAUSE_MS)) {
    console.log(`\n${CLIENTS} clients and ${STREAMS} event streams during training: ${pace}`);
    // The log is on, as in production. The queue's bound is lifted, so that no submission is refused cheaply.
    const settings = ["log.level=info", "runs.max_queued=1000000"];
    await withService(settings, (service) => underLoad(service, pauseMs, rounds * SECONDS_A_ROUND), {
      logToFile: true,
    });
  }
}

async function underLoad({ url, client, pid }, pauseMs: number, seconds: number) {
  await client.addDataset({ name: "words", content: table("a", 1000) });
  const { id } = await client.startRun(TRAINING);
  for await (const { event, data } of client.events(id)) if (event === "metrics" && data.step >= 100) break;
  const stepsASecond = async (during: Promise<unknown>) => {
    const [start, before] = [performance.now(), (await client.run(id)).progress.done];
    await during;
    return ((await client.run(id)).progress.done - before) / ((performance.now() - start) / 1000);
  };
  const alone = await stepsASecond(sleep(3000));

  const streams = Promise.all(Array.from({ length: STREAMS }, () => stepsHeard(url, id)));
  const start = performance.now();
  const traffic = Promise.all(
    Array.from({ length: CLIENTS }, (_, n) => browse(url, n, pauseMs, start + seconds * 1000)),
  );
  const loaded = await stepsASecond(Promise.race([traffic, streams]));
  const answers = (await traffic).flat();
  const elapsed = (performance.now() - start) / 1000;
  // Fails unless it is still training.
  await client.cancelRun(id);

  const steps = (await collect(client.metrics(id))).map(({ step }) => step).join();
  const broken = (await streams).filter((heard) => heard.join() !== steps).length;
  const failed = answers.filter(({ status }) => status >= 300);
  const kinds = Object.keys(MIX).map((kind) => [kind, answers.filter((each) => each.kind === kind)]);
  console.table(Object.fromEntries([["all", answers], ...kinds].map(([kind, some]) => [kind, summary(some, elapsed)])));
  console.log(`Training steps a second: ${alone.toFixed(1)} alone, ${loaded.toFixed(1)} under load.`);
  console.log(`Peak memory, with the engine: ${memoryGb(pid).toFixed(2)} GB.`);
  console.log(`${failed.length} of ${answers.length} requests failed. ${broken} streams missed or repeated a step.`);
  for (const { kind, status, text } of failed.slice(0, 5)) console.log(`  ${kind}: ${status} ${text}`);
  const readingMs = summary(
    answers.filter(({ kind }) => kind === "get a run"),
    elapsed,
  )["p99 ms"];
  if (readingMs > READING_P99_MS) console.log(`The p99 of reading a run is over ${READING_P99_MS} ms.`);
  if (failed.length > 0 || broken > 0 || readingMs > READING_P99_MS) process.exitCode = 1;
}

/** One client on a connection of its own, going round the mix from its own place in it. */
async function browse(url: string, number: number, pauseMs: number, until: number) {
  const turns = Object.entries(MIX).flatMap(([kind, [share, make]]) => Array(share).fill({ kind, make }));
  const connection = new Client(url);
  const answers = [];
  for (let turn = 0; ; turn++) {
    if (pauseMs > 0) await sleep(2 * pauseMs * Math.random());
    const start = performance.now();
    if (start > until) break;
    // Seven has no factor in common with twenty, so every kind comes up, and not in runs.
    const { kind, make } = turns[(number + 7 * turn) % turns.length];
    const { statusCode: status, body } = await connection.request({ method: "GET", ...make(turn * CLIENTS + number) });
    const bytes = await body.arrayBuffer();
    answers.push({ kind, status, ms: performance.now() - start, text: status >= 300 && String(Buffer.from(bytes)) });
  }
  await connection.close();
  return answers;
}

/** Without the client's reconnecting, which would hide a stream that broke. */
async function stepsHeard(url: string, id: string) {
  const connection = new Client(url);
  const { body } = await connection.request({ method: "GET", path: `/v1/runs/${id}/events` });
  const steps = [];
  for await (const message of parseEvents(body.map(String))) {
    if (message.event === "metrics") steps.push(Number(message.id));
  }
  await connection.close();
  return steps;
}

function summary(answers, seconds: number) {
  const times = answers.map(({ ms }) => ms).sort((a, b) => a - b);
  const at = (share: number) => Number(times[Math.ceil(share * times.length) - 1].toPrecision(3));
  return { "a second": Math.round(times.length / seconds), "p50 ms": at(0.5), "p95 ms": at(0.95), "p99 ms": at(0.99) };
}
