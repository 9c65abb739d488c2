import { spawn } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { text } from "node:stream/consumers";
import { expect, test } from "vitest";
import { describeInput, faultOf, inputOf } from "./campaign.ts";
import { TARGETS } from "./targets.ts";

const QUICK = { seed: 1, cases: 100, longEvery: 34, longBytes: 20_000 };
const LONG = { seed: Number(process.env.TUNESMITH_FUZZ), cases: 6000, longEvery: 40, longBytes: 200_000 };
const HANG_MS = 30_000;

test.for(Object.entries(TARGETS))("%s: any input gives a result or a TunesmithError", async ([, target]) => {
  // A target that refused its own samples would be fuzzed no further than its first check.
  for (const sample of target.samples) await target.read(sample);
  for (let index = 0; index < QUICK.cases; index++) {
    const input = inputOf(target, QUICK, index);
    const fault = await faultOf(target, input);
    expect(fault && `${describeInput(input)}: ${fault}`).toBeUndefined();
  }
});

// `TUNESMITH_FUZZ=SEED npx vitest run test/fuzz` adds these.
test.for(Number.isInteger(LONG.seed) ? Object.keys(TARGETS) : [])(
  "%s: a long campaign finds no crash, hang or heap of 512 MB",
  { timeout: 1_800_000 },
  async (name) => {
    const script = ["--import", "tsx", join(import.meta.dirname, "child.ts"), name, JSON.stringify(LONG)];
    const child = spawn(process.execPath, ["--max-old-space-size=512", ...script]);
    let watchdog;
    let index = 0;
    createInterface(child.stdout).on("line", (line) => {
      index = Number(line);
      watchdog = watchdog?.refresh() ?? setTimeout(() => child.kill("SIGKILL"), HANG_MS);
    });
    const [said, [code]] = await Promise.all([text(child.stderr), once(child, "close")]);
    clearTimeout(watchdog);

    const culprit = () => `case ${index}, ${describeInput(inputOf(TARGETS[name], LONG, index))}`;
    expect(code === 0 ? undefined : `${culprit()}: ${said || "it hung"}`).toBeUndefined();
  },
);
