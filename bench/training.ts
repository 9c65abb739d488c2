import { readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { parse } from "csv-parse/sync";
import { FolderTokenizerLoader } from "../src/adapters/tokenizers/folder-tokenizer-loader.ts";
import { chunks } from "../src/domain/collections.ts";
import { splitRows } from "../src/domain/data/datasets/split.ts";
import { createRenderer } from "../src/domain/models/renderers/renderers.ts";
import { Pcg64 } from "../src/domain/random.ts";
import { BatchPlan } from "../src/domain/training/batches.ts";
import { MODEL, modelFolder, publicFile, torchDtypes, torchPeer } from "./inputs.ts";
import { type BenchOptions, race } from "./race.ts";
import { finishRun, memoryGb, withService } from "./service.ts";

/** The same chats for both sides, with the keys of our spec that shape their tokens. */
interface Workload {
  readonly chats: readonly object[][];
  readonly spec: { batch_size: number; renderer: string; train_on: string; max_length?: number };
}

const bankingRows = () =>
  new Pcg64(0).shuffle(parse(readFileSync(publicFile("banking77/train.csv")), { columns: true }));

/** `only` is the start of the name of one of TRL's settings. */
export async function sftBanking77({ only = "", ...options }: BenchOptions & { only?: string }) {
  const chats = bankingRows()
    .slice(0, 8 * 32)
    .map(({ text, category }) => exchange(text, category));
  const work = { chats, spec: { batch_size: 32, renderer: "chat_template", train_on: "all_assistant_messages" } };
  const settings = {
    "the same batches": {},
    "the same batches without padding": { padding_free: true },
    "sorted by length": { sorted: true },
  };
  const chosen = Object.entries(settings).filter(([name]) => name.startsWith(only));
  await raceTrl("SFT on 256 rows of BANKING77, in batches of 32", work, Object.fromEntries(chosen), options);
}

/** With one example a step there is no prefix to share and no padding to avoid, and every token is trained. */
export async function sftLong(options: BenchOptions) {
  const essays = [...chunks(bankingRows(), 150)].slice(0, 5).map((rows) => rows.map(({ text }) => text).join(" "));
  const chats = essays.map((essay) => exchange("Go on.", essay));
  const work = { chats, spec: { batch_size: 1, renderer: "role_colon", train_on: "all_tokens", max_length: 1024 } };
  await raceTrl("SFT on 5 examples of 1,024 tokens, one a step", work, { "the same batches": {} }, options);
}

function exchange(question, answer) {
  return [
    { role: "user", content: question },
    { role: "assistant", content: answer },
  ];
}

async function raceTrl(title, work: Workload, settings, options: BenchOptions) {
  const variants = (await torchDtypes()).flatMap((dtype) =>
    Object.entries(settings).map(([name, setting]) => [
      `TRL, ${dtype}, ${name}`,
      () => trl(work, { dtype, ...setting }),
    ]),
  );
  await race(title, { tunesmith: () => ours(work), ...Object.fromEntries(variants) }, { ...options, heats: true });
}

/** From the request to the saved adapter, over REST, with the model not yet loaded. */
function ours({ chats, spec }: Workload) {
  return withService([], async ({ client, url, pid }) => {
    const content = chats.map((messages) => JSON.stringify({ messages })).join("\n");
    const stepEnds = [];
    const start = performance.now();
    await client.addDataset({ name: "chats", content });
    const run = finishRun(
      client,
      { kind: "sft", base_model: MODEL, dataset: "chats", epochs: 1, learning_rate: 5e-4, ...spec },
      ({ event }) => {
        if (event === "metrics") stepEnds.push(performance.now() / 1000);
      },
    ).then(() => (performance.now() - start) / 1000);
    const slowest = await slowestHealthCheck(url, run);
    const timing = { seconds: await run, stepEnds, peakGb: memoryGb(pid) };
    return { ...figures(chats.length, spec.batch_size, timing), "slowest /healthz, ms": slowest };
  });
}

async function slowestHealthCheck(url, work) {
  let slowest = 0;
  const ended = work.then(() => true);
  while (!(await Promise.race([ended, sleep(200, false)]))) {
    const start = performance.now();
    await (await fetch(`${url}/healthz`)).text();
    slowest = Math.max(slowest, performance.now() - start);
  }
  return slowest;
}

/** Timed from after Python's imports to the saved adapter. It is handed our tokens, so it pays nothing to make them. */
async function trl({ chats, spec }: Workload, { sorted = false, ...setting }) {
  const model = await modelFolder();
  const renderer = createRenderer(spec.renderer, await new FolderTokenizerLoader().load(model));
  const plan = new BatchPlan(splitRows(chats, 0, 0).train, { batchSize: spec.batch_size, epochs: 1, dropLast: false });
  const rows = [...plan.from(0)]
    .flatMap((batch) => batch.rows)
    .map((chat) => renderer.supervisedExample(chat, spec.train_on))
    .map(({ tokens, weights }) => ({ tokens: tokens.slice(0, spec.max_length), weights }));
  // Longest first, so that the step which the steady rate leaves out is the peer's slowest.
  if (sorted) rows.sort((a, b) => b.tokens.length - a.tokens.length);
  const timing = await torchPeer("trl_sft.py", { model, rows, batch_size: spec.batch_size, ...setting });
  return figures(chats.length, spec.batch_size, timing);
}

function figures(examples, batchSize, { seconds, stepEnds, peakGb }) {
  return {
    "examples/s": examples / seconds,
    "after step 1": (examples - batchSize) / (stepEnds.at(-1) - stepEnds[0]),
    "peak GB": peakGb,
  };
}
