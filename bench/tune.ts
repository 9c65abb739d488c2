/** `tunesmith tune` on public data, given only the files and the budget. It takes over an hour, so it runs only when named. */

import { execFile } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { range } from "../src/domain/collections.ts";
import { collect } from "../src/domain/page.ts";
import { Pcg64 } from "../src/domain/random.ts";
import { BIN, finishRun, memoryGb, watchHealth, withService } from "./service.ts";
import { banking77, jsonl, nl2bash, restaurants8k } from "./tasks.ts";

const CASES = {
  banking77: () => tune(banking77("train"), banking77("test"), 5),
  "banking77-30": () => tune(banking77("train"), banking77("test"), 30),
  restaurants: () => tune(restaurants8k("train_3"), restaurants8k("test"), 10, requireValidReplies),
  nl2bash: () => tune(nl2bash(), undefined, 30),
  large: () => tune(manyRows(200_000), undefined, 2),
  swapped,
  shuffled,
  coverage,
};

export async function tuneTasks({ only }) {
  for (const [name, run] of Object.entries(CASES)) {
    if (only !== undefined && !only.split(",").includes(name)) continue;
    console.log(`\ntune: ${name}`);
    await run();
  }
}

/** Times the command from its start to its exit. Download the models first, since the budget leaves that out. */
function tune(rows, test, minutes: number, check = async (_client, _result) => {}) {
  return withService([], async ({ url, folder, pid, client }) => {
    const file = (name, content) => {
      writeFileSync(join(folder, name), jsonl(content));
      return join(folder, name);
    };
    const files = [file("train.jsonl", rows), ...(test ? ["--test", file("test.jsonl", test)] : [])];
    const health = await watchHealth(url);
    const began = performance.now();
    const command = promisify(execFile)(process.execPath, [
      BIN,
      "tune",
      ...files,
      "--minutes",
      String(minutes),
      "--server",
      url,
    ]);
    command.child.stderr.pipe(process.stderr);
    console.log((await command).stdout.split("Try next")[0]);
    const seconds = (performance.now() - began) / 1000;
    console.log(
      `${seconds.toFixed(0)} s of ${60 * minutes}; ${memoryGb(pid).toFixed(1)} GB; /healthz took at most ${await health.stop()} ms.`,
    );
    await check(client, (await client.run("t001")).result);
    if (seconds > 66 * minutes) throw new Error("The run took over 110% of its budget.");
  });
}

async function requireValidReplies(client, result) {
  const slots = ["date", "time", "people", "first_name", "last_name"];
  const samples = await collect(client.samples(result.eval));
  const fits = ([slot, value]) => slots.includes(slot) && typeof value === "string";
  if (!samples.every(({ output }) => Object.entries(JSON.parse(output)).every(fits)))
    throw new Error("A reply is not valid.");
  console.log(`All ${samples.length} replies are valid.`);
}

/** BANKING77's rows many times over, each with a few words of another row added. They are for timing, not for scoring. */
function manyRows(count: number) {
  const [rows, random] = [banking77("train"), new Pcg64(0)];
  const pick = () => rows[random.upTo(rows.length - 1)];
  return range(count).map((id) => {
    const { input, target } = pick();
    return { id, input: `${input} ${pick().input.split(" ").slice(0, 4).join(" ")}`, target };
  });
}

function swapped() {
  const [rows, random] = [banking77("train"), new Pcg64(0)];
  const labels = [...new Set(rows.map(({ target }) => target))];
  const wrong = new Set(random.permutation(rows.length).slice(0, Math.round(0.05 * rows.length)));
  const other = (label) => labels.filter((each) => each !== label)[random.upTo(labels.length - 2)];
  const noisy = rows.map((row, id) => (wrong.has(id) ? { ...row, target: other(row.target) } : row));
  return tune(noisy, banking77("test"), 5, async (client) => {
    const suspects = await collect(client.suspects("t001"));
    const found = suspects.slice(0, 0.1 * rows.length).filter(({ row_id }) => wrong.has(row_id));
    const corrected = found.filter(({ row_id, likely }) => likely === rows[row_id].target);
    console.log(
      `Of ${wrong.size} swapped rows, ${found.length} are among the first suspects, up to a tenth of the rows. ` +
        `${corrected.length} of those have their true label as the likely one. There are ${suspects.length} suspects.`,
    );
    if (found.length < 0.8 * wrong.size) throw new Error("Under 80% of the swapped rows were found.");
  });
}

function shuffled() {
  const rows = banking77("train");
  const targets = new Pcg64(0).shuffle(rows.map(({ target }) => target));
  return tune(
    rows.map((row, id) => ({ ...row, target: targets[id] })),
    undefined,
    1,
    async (_, { learned }) => {
      if (learned) throw new Error("It claims to have learned shuffled labels.");
    },
  );
}

/** Each run gets 600 random rows of 12 intents, and its winner is then scored on the other rows of those intents. */
function coverage() {
  const all = [...banking77("train"), ...banking77("test")];
  const intents = [...new Set(all.map(({ target }) => target))].filter((label) => /card/.test(label)).slice(0, 12);
  const pool = all.filter(({ target }) => intents.includes(target));
  return withService([], async ({ client }) => {
    let held = 0;
    for (const seed of range(100)) {
      const rows = new Pcg64(seed).shuffle(pool);
      await client.addDataset({ name: "rows", content: jsonl(rows.slice(0, 600)) });
      await client.addDataset({ name: "fresh", content: jsonl(rows.slice(600)) });
      const settings = { candidates: ["nearest", "linear"], embedding_models: [], seed };
      const { spec, result } = await finishRun(client, { kind: "tune", dataset: "rows", ...settings });
      const fresh = await finishRun(client, {
        kind: "eval",
        model: result.model,
        dataset: "fresh",
        columns: spec.columns,
      });
      const [[low, high], { mean }] = [result.test.ci95, fresh.result.scores.exact];
      if (low <= mean && mean <= high) held++;
    }
    console.log(`The interval held the score on ${pool.length - 600} fresh rows in ${held} of 100 runs.`);
    if (held < 89) throw new Error("The intervals are too narrow.");
  });
}
