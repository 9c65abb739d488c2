import { z } from "zod";
import { invalidSpec } from "../../validation.ts";
import type { AnalysisCase } from "../case.ts";
import type { Figure } from "../figure.ts";
import { zeros } from "../nd-array.ts";
import { type ActivationRows, countRows, readRows, skipFirstOption } from "../sae/activations.ts";
import {
  decode,
  encode,
  latentCell,
  latentCount,
  neuronpediaLink,
  type SparseCode,
  type SparseDictionary,
} from "../sae/dictionary.ts";
import { checkSource, loadOneDictionary, multiplyOn, oneDictionaryOptions, sourceInputs } from "../sae/load.ts";
import { ReconstructionTally } from "../sae/reconstruction.ts";
import { defineOperation, type OperationContext, operationOptions } from "./operation.ts";

const options = operationOptions("sae_latents", {
  ...oneDictionaryOptions,
  latents: z
    .array(z.int().nonnegative())
    .min(1)
    .max(200)
    .optional()
    .describe("Show these latents instead of the `top` ones"),
  top: z.int().positive().max(200).default(12).describe("How many latents to show, ranked by their summed activation"),
  examples: z.int().positive().max(50).default(5).describe("How many top-activating texts to show for each latent"),
  skip_first: skipFirstOption,
});

/** The number of tokens shown before and after an example's peak activation. */
const [BEFORE, AFTER] = [24, 8];

interface PeakActivation {
  readonly of: AnalysisCase;
  readonly position: number;
  readonly value: number;
}

interface LatentStatistics {
  readonly latent: number;
  tokens: number;
  total: number;
  /** The latent's strongest activations, highest first. */
  readonly peaks: PeakActivation[];
}

export const saeLatents = defineOperation({
  options,
  inputs: sourceInputs,

  async check(options, checkContext) {
    await checkSource(options, checkContext);
    if (countRows(checkContext.cases, Number(options.skip_first)) > 0) return;
    throw invalidSpec("Every text is one token long. Set skip_first: false, or prepend_bos: true.");
  },

  async run(options, context) {
    const dictionary = await loadOneDictionary(options, context);
    const [count, skip] = [latentCount(dictionary), Number(options.skip_first)];
    const unknown = options.latents?.find((latent) => latent >= count);
    if (unknown !== undefined) {
      throw invalidSpec(`There is no latent ${unknown}. They run from 0 to ${count - 1}.`);
    }

    const tally = new ReconstructionTally(dictionary.decoderBias.length);
    const activities = Array.from(
      { length: count },
      (_, latent): LatentStatistics => ({ latent, tokens: 0, total: 0, peaks: [] }),
    );
    let done = 0;
    for await (const [each, codes] of codesOf(dictionary, context.cases, skip, context, tally)) {
      record(activities, each, codes, skip, options.examples);
      await context.progress(++done, context.cases.length);
    }
    const live = activities.filter(({ tokens }) => tokens > 0).sort((a, b) => b.total - a.total);
    const shown =
      options.latents?.map((latent) => activities[latent] as LatentStatistics) ?? live.slice(0, options.top);

    // Only peak activations were kept, so the few texts that are shown are run again to get every token's.
    const examples = new Map<AnalysisCase, readonly SparseCode[]>();
    const texts = new Set(shown.flatMap(({ peaks }) => peaks.map(({ of }) => of)));
    for await (const [each, codes] of codesOf(dictionary, [...texts], skip, context)) examples.set(each, codes);

    const { fit } = tally;
    const describe = ({ latent, tokens, total, peaks }: LatentStatistics) => ({
      latent,
      frequency: tokens / fit.tokens,
      mean: total / (tokens || 1),
      max: peaks[0]?.value ?? 0,
      neuronpedia: neuronpediaLink(dictionary, latent),
      examples: peaks.map(({ of, position, value }) => ({
        where: of.where,
        position,
        token: of.pieces[position],
        value,
      })),
    });
    const frequency = zeros(count);
    frequency.data.set(activities.map(({ tokens }) => tokens / fit.tokens));
    return {
      summary: { hook: dictionary.hook, latents: count, ...fit, shown: shown.map(({ latent }) => latent) },
      data: { live: live.map(describe) },
      tensors: { frequency },
      figures: [
        {
          kind: "table",
          title: `Latents of ${dictionary.hook}`,
          caption: `${fit.live_latents} of ${count} latents fired on these texts, ${fit.l0.toFixed(1)} on a token on average.`,
          columns: ["Latent", "Share of tokens", "Mean when it fires", "Largest", "Fires most on"],
          rows: shown.map(describe).map(({ latent, frequency, mean, max, examples }) => {
            const tokens = [...new Set(examples.map(({ token = "" }) => token))];
            return [latentCell(dictionary, latent), frequency, mean, max, { tokens }];
          }),
        },
        ...shown.filter(({ tokens }) => tokens > 0).map((activity) => examplesFigure(activity, examples, skip)),
      ],
    };
  },
});

/** Yields each case with the sparse code of each of its positions after the first `skip`. */
async function* codesOf(
  dictionary: SparseDictionary,
  cases: readonly AnalysisCase[],
  skip: number,
  context: OperationContext,
  tally?: ReconstructionTally,
): AsyncGenerator<[AnalysisCase, SparseCode[]]> {
  for await (const reading of readRows([dictionary], cases, skip, context)) {
    const { inputs, targets } = reading.rows[0] as ActivationRows;
    const codes = await encode(dictionary, inputs, multiplyOn(context));
    tally?.add(codes, decode(dictionary, codes, inputs), targets);
    for (const each of reading.cases) yield [each, codes.splice(0, each.tokens.length - skip)];
  }
}

function record(
  activities: readonly LatentStatistics[],
  of: AnalysisCase,
  codes: readonly SparseCode[],
  skip: number,
  keep: number,
): void {
  const peaks = new Map<LatentStatistics, PeakActivation>();
  codes.forEach((code, row) => {
    for (const { latent, value } of code) {
      const activity = activities[latent] as LatentStatistics;
      activity.tokens++;
      activity.total += value;
      if (value > (peaks.get(activity)?.value ?? 0)) peaks.set(activity, { of, position: row + skip, value });
    }
  });
  for (const [activity, peak] of peaks) {
    activity.peaks.push(peak);
    activity.peaks.sort((a, b) => b.value - a.value).splice(keep);
  }
}

function examplesFigure(
  { latent, peaks }: LatentStatistics,
  codes: ReadonlyMap<AnalysisCase, readonly SparseCode[]>,
  skip: number,
): Figure {
  return {
    kind: "tokens",
    title: `Latent ${latent}`,
    caption:
      "The texts on which it fires most strongly. What the coloured tokens have in common is what it stands for.",
    scale: "sequential",
    valueLabel: "Activation",
    rows: peaks.map(({ of, position }) => {
      const tokens = of.pieces.map((text, at) => {
        const code = codes.get(of)?.[at - skip];
        return { text, value: code ? (code.find((entry) => entry.latent === latent)?.value ?? 0) : null };
      });
      return { label: of.where, tokens: tokens.slice(Math.max(0, position - BEFORE), position + AFTER + 1) };
    }),
  };
}
