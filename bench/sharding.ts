import assert from "node:assert/strict";
import { createClient } from "../src/adapters/client/client.ts";
import { cluster } from "../test/integration/support/cluster.ts";
import { postgresServer, query } from "../test/integration/support/postgres-server.ts";
import { makeBucket, s3Server } from "../test/integration/support/s3-server.ts";
import { EVAL_SPEC, evalCases, instantProvider, toJsonl } from "./eval-inputs.ts";
import { type BenchOptions, race } from "./race.ts";
import { BIN, finishRun } from "./service.ts";

/** So slow that three workers and their servers, on one small machine, wait for the provider and not the CPU. */
const LATENCY_MS = 500;
const CALLS = 1200;
const TERMS = { concurrency: 16, cache: false };

const generate = (prompt: string, as: string) => ({ type: "generate", model: "slow:echo", prompt, as });
const SPECS = {
  "An eval": { ...EVAL_SPEC, ...TERMS, model: "slow:echo", dataset: "cases" },
  "A pipeline that asks, deduplicates and asks again": {
    kind: "pipeline",
    ...TERMS,
    source: { dataset: "half" },
    steps: [generate("{{ question }}", "first"), { type: "deduplicate" }, generate("Again: {{ first }}", "second")],
    output: "out",
  },
};

/** Real worker processes on PostgreSQL and an S3 server, from submitting a run to reading its result. */
export async function sharding(options: BenchOptions) {
  const cleanups = [];
  try {
    const provider = await instantProvider({ delayMs: LATENCY_MS });
    cleanups.push(provider.close);
    const postgres = await postgresServer();
    cleanups.push(postgres.stop);
    const s3 = await s3Server();
    cleanups.push(s3.stop);

    async function team(workers: number) {
      await query(postgres.url, `create database team_${workers}`);
      const database = new URL(`/team_${workers}`, postgres.url).href;
      const config = { providers: { slow: { type: "openai", base_url: provider.url } } };
      const nodes = cluster({ database, bucket: await makeBucket(s3), config, bin: BIN });
      cleanups.push(nodes.close);
      const [{ url }] = await Promise.all([nodes.api(), ...Array.from({ length: workers }, () => nodes.worker())]);
      const client = createClient({ url });
      await client.addDataset({ name: "cases", content: toJsonl(evalCases(CALLS)) });
      await client.addDataset({ name: "half", content: toJsonl(evalCases(CALLS / 2)) });
      return client;
    }
    const [three, one] = [await team(3), await team(1)];

    for (const [title, spec] of Object.entries(SPECS)) {
      let expected;
      const on = (client) => async () => {
        provider.calls = 0;
        const start = performance.now();
        const { result } = await finishRun(client, spec);
        const seconds = (performance.now() - start) / 1000;
        const outcome = { ...result, usage: { ...result.usage, mean_latency_ms: undefined } };
        expected ??= outcome;
        assert.deepEqual([outcome, provider.calls], [expected, CALLS]);
        return { "calls a second": CALLS / seconds, seconds };
      };
      const terms = `${CALLS} calls of ${LATENCY_MS} ms, ${TERMS.concurrency} at once on each worker`;
      await race(`${title}: ${terms}`, { "three workers": on(three), "one worker": on(one) }, options);
    }
  } finally {
    for (const cleanup of cleanups.reverse()) await cleanup();
  }
}
