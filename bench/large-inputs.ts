import assert from "node:assert/strict";
import { createClient } from "../src/adapters/client/client.ts";
import { hashEmbedder } from "../src/adapters/engine/embedding/hash-embedder.ts";
import { TOKENS } from "../src/app/tokens.ts";
import { dot } from "../src/domain/analysis/nd-array.ts";
import { chunks } from "../src/domain/collections.ts";
import { NearDuplicateIndex } from "../src/domain/data/pipelines/steps/near-duplicate-index.ts";
import { BUILTIN_EMBEDDER } from "../src/domain/models/embedding-model.ts";
import { Pcg64 } from "../src/domain/random.ts";
import { createScorer } from "../src/domain/scoring/scorers/scorers.ts";
import { startService } from "../src/service.ts";
import { EVAL_SPEC, evalCases, instantProvider, toJsonl } from "./eval-inputs.ts";
import { Skipped } from "./inputs.ts";
import { publicTexts } from "./public-texts.ts";
import { finishRun, memoryGb, watchHealth, withService } from "./service.ts";

const [SMALL, LARGE] = [10_000, 100_000];
const THRESHOLD = 0.9;
/** The exact search is too slow for every row of the larger set. */
const CHECKED_ROWS = 2500;
const TARGETS = { growth: 15, recall: 0.95, peakMb: 300, healthMs: 250 };

function check(isMet: boolean, miss: string) {
  if (isMet) return;
  console.error(`Missed: ${miss}`);
  process.exitCode = 1;
}

/** The search is timed alone, since embedding takes linear time and would hide how it grows. Then a service runs it. */
export async function nearDuplicateSearch() {
  const texts = publicTexts(LARGE);
  const { vectors } = await hashEmbedder.embed(texts);
  // The first search only warms up the compiler.
  const [, small, large] = [SMALL, SMALL, LARGE].map((count) => search(vectors.slice(0, count)));
  const rows = {};
  for (const { twins, seconds } of [small, large]) {
    const { pairs, recall } = recallOf(twins, vectors);
    rows[twins.length] = {
      "CPU seconds": Number(seconds.toFixed(2)),
      dropped: twins.filter((twin) => twin >= 0).length,
      "pairs checked": pairs,
      "found, %": Number((100 * recall).toFixed(1)),
    };
    check(recall >= TARGETS.recall, `over ${twins.length} rows the search found ${recall} of the pairs`);
  }
  const growth = large.seconds / small.seconds;
  console.log(
    `\nNear-duplicate search at a cosine of ${THRESHOLD}: ten times the rows take ${growth.toFixed(1)} times as long`,
  );
  console.table(rows);
  check(growth <= TARGETS.growth, `the time grew more than ${TARGETS.growth} times`);

  await withService([], async ({ url, client }) => {
    await client.addDataset({ name: "texts", content: toJsonl(texts.map((text) => ({ text }))) });
    const steps = [{ type: "deduplicate", threshold: THRESHOLD, embedder: BUILTIN_EMBEDDER }];
    const health = await watchHealth(url);
    const start = performance.now();
    const { result } = await finishRun(client, {
      kind: "pipeline",
      source: { dataset: "texts" },
      steps,
      output: "kept",
    });
    const [seconds, slowest] = [(performance.now() - start) / 1000, await health.stop()];
    assert.equal(result.counts.filtered, rows[LARGE].dropped);
    console.log(`As a pipeline it took ${seconds.toFixed(0)} s, and /healthz at most ${slowest.toFixed(0)} ms.`);
    check(slowest <= TARGETS.healthMs, "/healthz was slow during the pipeline");
  });
}

/** For each row, the kept row that it was dropped for, or -1. */
function search(vectors: readonly Float32Array[]) {
  const start = process.cpuUsage();
  const index = new NearDuplicateIndex(THRESHOLD);
  const kept: number[] = [];
  const twins = vectors.map((vector, row) => {
    const twin = index.findOrKeep(vector);
    if (!twin) kept.push(row);
    return twin ? kept[twin.index] : -1;
  });
  const { user, system } = process.cpuUsage(start);
  return { twins, seconds: (user + system) / 1e6 };
}

/** Compares a random sample of the rows with every row kept before them. Only the very same twin counts as found. */
function recallOf(twins: readonly number[], vectors: readonly Float32Array[]) {
  let [pairs, found] = [0, 0];
  for (const row of new Pcg64(1).permutation(twins.length).slice(0, CHECKED_ROWS)) {
    for (let earlier = 0; earlier < row; earlier++) {
      if (twins[earlier] >= 0 || dot(vectors[row], vectors[earlier]) < THRESHOLD) continue;
      pairs++;
      if (twins[row] === earlier) found++;
      break;
    }
  }
  return { pairs, recall: found / pairs };
}

/** Every reader of two whole evals, one after another in a service that has done nothing else. */
export async function largeComparison() {
  if (process.platform !== "linux") throw new Skipped("needs Linux's /proc");
  const read = async ({ url, pid }) => {
    const pair = "baseline=v001&candidate=v002";
    const acrossDatasets = "baseline=v001&candidate=v003";
    const paths = {
      comparison: `/v1/comparisons?${pair}`,
      "comparison across datasets": `/v1/comparisons?${acrossDatasets}`,
      "changed rows": `/v1/comparisons/flips?${pair}&limit=100&cursor=50000`,
      Markdown: `/v1/comparisons/markdown?${pair}`,
      HTML: `/v1/comparisons/html?${pair}`,
      leaderboard: "/v1/leaderboards/b001",
      "leaderboard as HTML": "/v1/leaderboards/b001/export?format=html",
    };
    const rows = { "at rest": { "peak MB so far": Math.round(1000 * memoryGb(pid)) } };
    for (const [name, path] of Object.entries(paths)) {
      const health = await watchHealth(url);
      const start = performance.now();
      const response = await fetch(url + path);
      const body = await response.text();
      const [seconds, slowest] = [(performance.now() - start) / 1000, await health.stop()];
      assert.equal(response.status, 200, body);
      if (name.startsWith("comparison")) {
        const { exact, f1, chrf, macro_f1 } = JSON.parse(body).scores;
        assert.deepEqual([chrf.n, macro_f1.n], [LARGE, LARGE]);
        assert.deepEqual([exact.n, exact.test, f1.n, f1.test], [LARGE, "mcnemar", LARGE, "bootstrap"]);
      }
      const peak = Math.round(1000 * memoryGb(pid));
      rows[name] = { "peak MB so far": peak, seconds: Number(seconds.toFixed(1)), "/healthz, ms": Math.round(slowest) };
      check(peak < TARGETS.peakMb, `${name} took the service to ${peak} MB`);
      check(slowest <= TARGETS.healthMs, `/healthz was slow during ${name}`);
    }
    console.log(`\nComparing evals of ${LARGE} rows`);
    console.table(rows);
  };
  await withService([], read, { prepare: storeLargeEvals });
}

/** Scores with counts, of which the stored samples each get one: chrF of short texts, and macro F1 over 1,000 classes. */
async function corpusScorePool(random: Pcg64) {
  const [chrf, macroF1] = (["chrf", "macro_f1"] as const).map((type) => createScorer(type, {}));
  const pool = [];
  for (let i = 0; i < 5000; i++) {
    const answer = {
      output: `the class ${random.upTo(1) ? i % 1000 : random.upTo(999)}`,
      targets: [`the class ${i % 1000}`],
    };
    pool.push({ chrf: await chrf(answer), macro_f1: await macroF1(answer) });
  }
  return pool;
}

/** Runs three evals of one row, two of them on a leaderboard, and then stores many more samples in each. */
async function storeLargeEvals(dataDir: string) {
  const provider = await instantProvider();
  let store;
  const service = await startService({
    dataDir,
    port: 0,
    resume: true,
    overrides: ["log.level=warn", ...provider.overrides],
    rebind: (container) => {
      store = container.get(TOKENS.runStore);
    },
  });
  try {
    const client = createClient({ url: service.url });
    for (const name of ["cases", "other"]) await client.addDataset({ name, content: toJsonl(evalCases(1)) });
    const task = { columns: EVAL_SPEC.columns, scorers: ["exact", "f1", "chrf", "macro_f1"] };
    await client.startLeaderboard({ models: ["instant:a", "instant:b"], evals: [{ ...task, dataset: "cases" }] });
    await finishRun(client, { ...task, kind: "eval", model: "instant:c", dataset: "other" });
    const random = new Pcg64(0);
    const corpusScores = await corpusScorePool(random);
    for (const id of ["v001", "v002", "v003"]) {
      for await (const _event of client.events(id));
      const { result } = await client.run(id);
      const [sample] = (await store.samples(id, { limit: 1 })).data;
      await store.requeue(id, { evenIfSucceeded: true });
      const attempt = await store.claim(id);
      for (const some of chunks([...evalCases(LARGE).entries()], 1000)) {
        await attempt.addSamples(
          some.map(([index, { question, answer }]) => ({
            ...sample,
            index,
            row_id: index,
            key: `${sample.key}${index}`,
            input: [{ role: "user", content: question }],
            target: answer,
            scores: {
              exact: { value: random.upTo(1) },
              f1: { value: random.random() },
              ...corpusScores[random.upTo(corpusScores.length - 1)],
            },
          })),
        );
      }
      await attempt.end({ status: "succeeded", result: { ...result, counts: { ...result.counts, scored: LARGE } } });
    }
  } finally {
    await service.close();
    provider.close();
  }
}
