import { z } from "zod";
import { Pcg64 } from "../../random.ts";
import { invalidSpec } from "../../validation.ts";
import type { AnalysisCase } from "../case.ts";
import { skipFirstOption } from "../sae/activations.ts";
import { SAE_OUTPUT } from "../sae/load.ts";
import { type OperationDefinition, operationOptions } from "./operation.ts";

const size = z.int().positive();

const options = operationOptions("train_sae", {
  hook: z.string().min(1).optional().describe("The hook that the dictionary reads, such as blocks.2.hook_resid_pre"),
  output_hook: z
    .string()
    .min(1)
    .optional()
    .describe("Another hook to predict, which makes the dictionary a transcoder"),
  every_mlp: z
    .boolean()
    .default(false)
    .describe("Train a transcoder for the MLP of each layer, instead of giving `hook`"),
  latents: size
    .max(2 ** 17)
    .optional()
    .describe("The number of latents. Four times the hook's width by default"),
  k: size.default(32).describe("How many latents fire on a token"),
  steps: size.max(1_000_000).default(500),
  batch_size: size.max(8192).default(512).describe("The number of tokens in a batch"),
  learning_rate: z.number().positive().default(0.003),
  max_tokens: size.default(100_000).describe("Texts are sampled until they total this many tokens"),
  test_share: z.number().gt(0).lt(1).default(0.1).describe("The share of the sampled texts that is held out"),
  skip_first: skipFirstOption,
});
export type TrainSaeOptions = z.output<typeof options>;

/** The options and checks of `train_sae`. Its training loop, which saves and resumes, is in app/analysis. */
export const trainSae = {
  options,
  outputs: [SAE_OUTPUT],

  check(options, { cases }) {
    const { hook, output_hook, every_mlp, latents, k } = options;
    if (every_mlp ? (hook ?? output_hook) : !hook) throw invalidSpec("Give either `hook` or `every_mlp: true`.");
    if (latents !== undefined && k > latents) throw invalidSpec(`k is ${k}, and there are only ${latents} latents.`);
    splitCorpus(options, cases, 0);
  },
} satisfies OperationDefinition<TrainSaeOptions>;

export interface TrainTestSplit {
  readonly train: readonly AnalysisCase[];
  readonly heldOut: readonly AnalysisCase[];
}

/** Splits texts into training and held-out sets, after removing duplicates so that no text is in both. */
export function splitCorpus(options: TrainSaeOptions, cases: readonly AnalysisCase[], seed: number): TrainTestSplit {
  const skip = Number(options.skip_first);
  const distinct = new Map(cases.filter(({ tokens }) => tokens.length > skip).map((each) => [each.text, each]));
  if (distinct.size < 2) {
    throw invalidSpec("Training needs at least two different texts of more than one token, as one is held out.");
  }
  const used: AnalysisCase[] = [];
  let tokens = 0;
  for (const each of new Pcg64(seed).shuffle([...distinct.values()])) {
    if (tokens >= options.max_tokens && used.length >= 2) break;
    used.push(each);
    tokens += each.tokens.length - skip;
  }
  const held = Math.min(used.length - 1, Math.ceil(used.length * options.test_share));
  return { heldOut: used.slice(0, held), train: used.slice(held) };
}
