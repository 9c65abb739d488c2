import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { parse } from "csv-parse/sync";
import { Pcg64 } from "../src/domain/random.ts";
import { toJsonl } from "./eval-inputs.ts";
import { MODEL, modelFolder, publicFile } from "./inputs.ts";
import { type BenchOptions, median } from "./race.ts";
import { BIN } from "./service.ts";

/** A step has one row, so that its end, which the command reports, comes soon after its start, which it does not. */
const SPEC = { kind: "sft", base_model: MODEL, dataset: "rows.jsonl", batch_size: 1, max_steps: 2 };

/** Each stage ends when the command first prints such a line. It learns of a run's progress ten times a second. */
const STAGES = {
  "start and upload": /^Added /,
  "check the rows": /^Started /,
  "open the trainer": /^training /,
  "load, compile and step": /^training [1-9]/,
};

/** From `tunesmith train run` in a new folder, with no server running, to the end of the first step. */
export async function firstStep({ rounds, only }: BenchOptions & { only?: string }) {
  console.log("\nSeconds from the command to the end of a first step on one row, with the model downloaded");
  await modelFolder();
  const sizes = only ? [Number(only)] : [256, 100_000];
  const files = sizes.map(bankingChats);
  const runs = sizes.map(() => []);
  for (let round = 0; round < rounds; round++) {
    for (const [i, file] of files.entries()) runs[i].push(await timeStages(file));
  }
  const medians = (times) =>
    Object.fromEntries(Object.keys(times[0]).map((key) => [key, +median(times.map((each) => each[key])).toFixed(2)]));
  console.table(Object.fromEntries(sizes.map((size, i) => [`${size} rows`, medians(runs[i])])));
}

/** BANKING77 has 10,003 rows, so each question gets a number, and no two are the same. */
function bankingChats(count: number) {
  const rows = new Pcg64(0).shuffle(parse(readFileSync(publicFile("banking77/train.csv")), { columns: true }));
  const chats = Array.from({ length: count }, (_, n) => {
    const { text, category } = rows[n % rows.length];
    const messages = [
      { role: "user", content: `Ticket ${n}: ${text}` },
      { role: "assistant", content: category },
    ];
    return { messages };
  });
  return toJsonl(chats);
}

async function timeStages(rows: string) {
  const cwd = mkdtempSync(join(tmpdir(), "tunesmith-bench-"));
  try {
    writeFileSync(join(cwd, "rows.jsonl"), rows);
    writeFileSync(join(cwd, "sft.json"), JSON.stringify(SPEC));
    const start = performance.now();
    const command = spawn(process.execPath, [BIN, "train", "run", "sft.json"], {
      cwd,
      stdio: ["ignore", "ignore", "pipe"],
    });
    const lines = [];
    createInterface(command.stderr).on("line", (text) => lines.push({ text, at: (performance.now() - start) / 1000 }));
    const [code] = await once(command, "close");
    if (code !== 0) throw new Error(`The command failed:\n${lines.map(({ text }) => text).join("\n")}`);

    const ends = Object.values(STAGES).map((pattern) => lines.find(({ text }) => pattern.test(text)).at);
    const stages = Object.keys(STAGES).map((stage, i) => [stage, ends[i] - (ends[i - 1] ?? 0)]);
    return { total: ends.at(-1), ...Object.fromEntries(stages) };
  } finally {
    rmSync(cwd, { recursive: true });
  }
}
