/** `npm run bench -- [names] [--rounds N] [--only CASE] [--folder DOCUMENTS]`. Leave the machine otherwise idle. */

import { cpus, totalmem } from "node:os";
import { parseArgs } from "node:util";
import { constraintCost } from "./constraints.ts";
import { defaultsBesideSweep } from "./defaults.ts";
import { evalScaling, evalsBesidePeers } from "./evals.ts";
import { firstStep } from "./first-step.ts";
import { webGpu } from "./gpu.ts";
import { grpoStep } from "./grpo.ts";
import { importJsonl } from "./import.ts";
import { Skipped } from "./inputs.ts";
import { pastLimits } from "./limits.ts";
import { load } from "./load.ts";
import { maintenance } from "./maintenance.ts";
import { matmulRate } from "./matmul.ts";
import { peakMemory, steadyMemory } from "./memory.ts";
import { patching } from "./patching.ts";
import { precisionAccuracy, precisionCost } from "./precision.ts";
import { rawText } from "./raw-text.ts";
import { renderChats } from "./rendering.ts";
import { sampling } from "./sampling.ts";
import { scoring } from "./scoring.ts";
import { sharding } from "./sharding.ts";
import { sftBanking77, sftLong } from "./training.ts";
import { tuneTasks } from "./tune.ts";
import { webPage } from "./web.ts";

const BENCHMARKS = {
  "import-jsonl": importJsonl,
  limits: pastLimits,
  matmul: matmulRate,
  "first-step": firstStep,
  "sft-banking77": sftBanking77,
  rendering: renderChats,
  "sft-long": sftLong,
  "raw-text": rawText,
  sampling,
  scoring,
  constraints: constraintCost,
  grpo: grpoStep,
  precision: precisionCost,
  "precision-accuracy": precisionAccuracy,
  "peak-memory": peakMemory,
  "steady-memory": steadyMemory,
  webgpu: webGpu,
  evals: evalsBesidePeers,
  "evals-scaling": evalScaling,
  sharding,
  patching,
  maintenance,
  web: webPage,
  load,
  defaults: defaultsBesideSweep,
  tune: tuneTasks,
};
const ONLY_BY_NAME = ["defaults", "tune", "precision-accuracy", "scoring"];

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: { rounds: { type: "string", default: "3" }, only: { type: "string" }, folder: { type: "string" } },
});
const unknown = positionals.filter((name) => !(name in BENCHMARKS));
if (unknown.length > 0) throw new Error(`No benchmark ${unknown}. There are: ${Object.keys(BENCHMARKS).join(", ")}.`);

const memory = `${Math.round(totalmem() / 2 ** 30)} GiB`;
console.log(`${cpus().length} x ${cpus()[0].model}, ${memory}, ${process.platform}, Node ${process.version}`);
const usual = Object.keys(BENCHMARKS).filter((name) => !ONLY_BY_NAME.includes(name));
for (const name of positionals.length > 0 ? positionals : usual) {
  try {
    await BENCHMARKS[name]({ rounds: Number(values.rounds), only: values.only, folder: values.folder });
  } catch (error) {
    if (!(error instanceof Skipped)) throw error;
    console.log(`\nSkipped ${name}: it ${error.message}.`);
  }
}
