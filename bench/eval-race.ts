/** Started by evals.ts in a network namespace. Each contender is timed from its process's start to its exit. */

import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { EVAL_SPEC, evalCases, instantProvider, RIGHT_SHARE, toJsonl } from "./eval-inputs.ts";
import { inspectPython, promptfooCommand } from "./evals.ts";
import { race } from "./race.ts";
import { BIN } from "./service.ts";

const CASES = evalCases(2000);
const PEER_CONCURRENCY = [8, 32, 128];

const run = promisify(execFile);
const provider = await instantProvider();
const [rounds, ...peerNames] = process.argv.slice(2);
const python = peerNames.includes("inspect-ai") ? await inspectPython() : undefined;

/** In a fresh folder, so that nothing comes from a cache. `evaluate` gives the number of right answers. */
function contender(evaluate: (folder: string) => Promise<number>) {
  return async () => {
    const folder = mkdtempSync(join(tmpdir(), "tunesmith-bench-"));
    try {
      writeFileSync(join(folder, "cases.jsonl"), toJsonl(CASES));
      provider.calls = 0;
      const start = performance.now();
      const right = await evaluate(folder);
      const seconds = (performance.now() - start) / 1000;
      assert.deepEqual({ right, calls: provider.calls }, { right: RIGHT_SHARE * CASES.length, calls: CASES.length });
      return { "cases/s": CASES.length / seconds, seconds };
    } finally {
      rmSync(folder, { recursive: true });
    }
  };
}

async function tunesmith(cwd: string) {
  writeFileSync(join(cwd, "eval.json"), JSON.stringify({ ...EVAL_SPEC, dataset: "cases.jsonl" }));
  writeFileSync(join(cwd, "tunesmith.yaml"), `providers: { instant: { type: openai, base_url: "${provider.url}" } }`);
  const { stdout } = await run(process.execPath, [BIN, "eval", "run", "eval.json", "instant:echo", "--json"], { cwd });
  return JSON.parse(stdout).result.outcomes.exact.right;
}

async function promptfoo(cwd: string, concurrency: number) {
  const config = {
    prompts: ["{{question}}"],
    providers: [{ id: "openai:chat:echo", config: { apiBaseUrl: provider.url, apiKey: "none" } }],
    tests: CASES.map(({ question, answer }) => ({ vars: { question }, assert: [{ type: "equals", value: answer }] })),
  };
  writeFileSync(join(cwd, "promptfooconfig.json"), JSON.stringify(config));
  const off = ["TELEMETRY", "UPDATE", "SHARING", "REMOTE_GENERATION", "DEBUG_LOG"];
  const env = {
    ...Object.fromEntries(off.map((feature) => [`PROMPTFOO_DISABLE_${feature}`, "1"])),
    PROMPTFOO_CONFIG_DIR: cwd,
    PROMPTFOO_FAILED_TEST_EXIT_CODE: "0",
    PROMPTFOO_PASS_RATE_THRESHOLD: "0",
  };
  const [node, script] = promptfooCommand();
  const flags = ["--no-cache", "--no-table", "--no-progress-bar", "--max-concurrency", String(concurrency)];
  const { stdout } = await run(node, [script, "eval", ...flags], { cwd, env });
  return Number(/([\d,]+) passed/.exec(stdout)?.[1].replaceAll(",", ""));
}

function inspect(folder: string, concurrency: number) {
  const job = { cases: join(folder, "cases.jsonl"), logs: join(folder, "logs"), concurrency };
  const env = { INSTANT_BASE_URL: provider.url, INSTANT_API_KEY: "none", XDG_DATA_HOME: folder, NO_PROXY: "*" };
  return python.run<number>(join(import.meta.dirname, "peers/inspect_eval.py"), job, env);
}

const PEERS = { promptfoo, "inspect-ai": inspect };
const peers = peerNames.flatMap((name) =>
  PEER_CONCURRENCY.map((calls) => [`${name}, ${calls} at once`, contender((folder) => PEERS[name](folder, calls))]),
);
await race(
  `An eval of ${CASES.length} cases against an instant provider, with every sample stored`,
  { tunesmith: contender(tunesmith), ...Object.fromEntries(peers) },
  { rounds: Number(rounds), heats: true },
).finally(provider.close);
