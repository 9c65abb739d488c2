import { splitRows } from "../src/domain/data/datasets/split.ts";
import { collect } from "../src/domain/page.ts";
import { BatchPlan } from "../src/domain/training/batches.ts";
import { MODEL, modelFolder, torchDtypes, torchPeer } from "./inputs.ts";
import { type BenchOptions, race } from "./race.ts";
import { finishRun, memoryGb, withService } from "./service.ts";

const SETTINGS = { batch_size: 2, group_size: 8, generation: { max_tokens: 32, temperature: 1 } };

// Stories outlast the token limit, so both sides write about as much. Overlap with common words differs from one reply
// to the next, so no group is constant, and neither side has a gradient that it could skip.
const TARGET = "once upon time in small town there was who lived with her his and of to on day he she it had that";
const ROWS = ["a lighthouse", "a baker", "a lost dog", "a night train", "an old map", "a snowy village"].map(
  (topic) => ({ prompt: `Write a long story about ${topic}.`, target: TARGET }),
);

interface Rollout {
  readonly step: number;
  readonly tokens: number;
  /** Its advantage is not zero. */
  readonly trained: boolean;
}

export async function grpoStep(options: BenchOptions) {
  const settings = {
    "one pass a step": {},
    "one pass a group": { passes: SETTINGS.batch_size },
    "static cache": { cache: "static" },
    "continuous batching": { continuous: true },
  };
  const variants = (await torchDtypes()).flatMap((dtype) =>
    Object.entries(settings).map(([name, setting]) => [`TRL, ${dtype}, ${name}`, () => trl({ dtype, ...setting })]),
  );
  const { batch_size, group_size, generation } = SETTINGS;
  const title = `GRPO steps of ${batch_size} prompts x ${group_size} rollouts x ${generation.max_tokens} tokens, after the first`;
  await race(title, { tunesmith: ours, ...Object.fromEntries(variants) }, { ...options, heats: true });
}

/** Over REST, so storing the rollouts and saving the final adapter count against us. */
function ours() {
  return withService([], async ({ client, pid }) => {
    await client.addDataset({ name: "stories", content: JSON.stringify(ROWS) });
    const data = { dataset: "stories", columns: { input: "prompt", target: "target" } };
    const spec = { kind: "grpo", base_model: MODEL, ...data, ...SETTINGS, rewards: ["f1"], learning_rate: 1e-5 };
    const stepEnds = [];
    const { id } = await finishRun(client, spec, ({ event }) => {
      if (event === "metrics") stepEnds.push(performance.now() / 1000);
    });
    const samples = await collect(client.samples(id));
    const rollouts = samples.map(({ step, tokens, advantage }) => ({ step, tokens, trained: Boolean(advantage) }));
    return figures({ stepEnds, rollouts, peakGb: memoryGb(pid) });
  });
}

async function trl(setting: object) {
  const plan = new BatchPlan(splitRows(ROWS, 0, 0).train, {
    batchSize: SETTINGS.batch_size,
    epochs: 1,
    dropLast: false,
  });
  const rows = [...plan.from(0)].flatMap((batch) => batch.rows);
  return figures(await torchPeer("trl_grpo.py", { model: await modelFolder(), rows, ...SETTINGS, ...setting }));
}

/** The first step, which loads and compiles, is left out. */
function figures({ stepEnds, rollouts, peakGb }: { stepEnds: number[]; rollouts: Rollout[]; peakGb: number }) {
  const steps = stepEnds.length - 1;
  const timed = rollouts.filter(({ step }) => step > 0);
  const tokensAStep = (some: Rollout[]) => some.reduce((sum, { tokens }) => sum + tokens, 0) / steps;
  return {
    "steps/min": (60 * steps) / (stepEnds.at(-1) - stepEnds[0]),
    "tokens sampled a step": tokensAStep(timed),
    "with an advantage": tokensAStep(timed.filter(({ trained }) => trained)),
    "peak GB": peakGb,
  };
}
