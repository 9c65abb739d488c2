import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { existsSync, mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { canIsolate, LOOPBACK_ONLY } from "../test/reference/support/loopback.ts";
import { pythonEnv } from "../test/reference/support/python.ts";
import { EVAL_SPEC, evalCases, instantProvider, RIGHT_SHARE, toJsonl } from "./eval-inputs.ts";
import { Skipped } from "./inputs.ts";
import type { BenchOptions } from "./race.ts";
import { finishRun, memoryGb, withService } from "./service.ts";

const PROMPTFOO = join(import.meta.dirname, "../.cache/node/promptfoo");
/** promptfoo needs a newer Node than we do. */
const PROMPTFOO_PACKAGES = ["promptfoo@0.126.0", "node@22.22.0"];

export const inspectPython = () => pythonEnv("inspect-ai", ["inspect-ai==0.3.298", "openai==3.76.1"]);

export function promptfooCommand() {
  const command = ["node/bin/node", "promptfoo/dist/src/entrypoint.js"].map((path) =>
    join(PROMPTFOO, "node_modules", path),
  );
  if (command.every((path) => existsSync(path))) return command;
  mkdirSync(PROMPTFOO, { recursive: true });
  writeFileSync(join(PROMPTFOO, "package.json"), "{}");
  execFileSync("npm", ["install", "--loglevel=error", ...PROMPTFOO_PACKAGES], { cwd: PROMPTFOO, stdio: "inherit" });
  return command;
}

/** Installs the peers, then races them where there is no network to report to or to wait for. `only` names one. */
export async function evalsBesidePeers({ rounds, only }: BenchOptions & { only?: string }) {
  if (!canIsolate()) {
    throw new Skipped("needs Linux's unshare and ip, to keep the peers on loopback");
  }
  const installers = { promptfoo: promptfooCommand, "inspect-ai": inspectPython };
  if (only && !(only in installers))
    throw new Error(`No peer ${only}. There are: ${Object.keys(installers).join(", ")}.`);
  const peers = only ? [only] : Object.keys(installers);
  for (const peer of peers) await installers[peer]();
  const race = [process.execPath, "--import", "tsx", join(import.meta.dirname, "eval-race.ts"), String(rounds)];
  execFileSync("unshare", [...LOOPBACK_ONLY, ...race, ...peers], { stdio: "inherit" });
}

/** Each size in a fresh service, from submitting the run to its result. */
export async function evalScaling() {
  console.log("\nEvals of growing size against an instant provider");
  const provider = await instantProvider();
  const rows = {};
  try {
    for (const count of [10_000, 30_000, 100_000]) {
      rows[count] = await withService(provider.overrides, async ({ client, pid }) => {
        await client.addDataset({ name: "cases", content: toJsonl(evalCases(count)) });
        const start = performance.now();
        const { result } = await finishRun(client, { ...EVAL_SPEC, model: "instant:echo", dataset: "cases" });
        const ms = performance.now() - start;
        assert.deepEqual([result.scores.exact.n, result.scores.exact.mean], [count, RIGHT_SHARE]);
        return {
          seconds: Number((ms / 1000).toFixed(1)),
          "ms a case": Number((ms / count).toFixed(3)),
          "peak MB": Math.round(1000 * memoryGb(pid)),
        };
      });
    }
  } finally {
    provider.close();
  }
  console.table(rows);
}
