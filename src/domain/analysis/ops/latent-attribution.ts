import { z } from "zod";
import { groupBy } from "../../collections.ts";
import { meanOf } from "../../statistics/moments.ts";
import { invalidSpec } from "../../validation.ts";
import { casesWith } from "../case.ts";
import {
  answerLogitsRequest,
  type CaseWithAnswers,
  type InspectionContext,
  logitDiffOf,
  logitDiffSeeds,
  sweep,
  traceOf,
} from "../circuits/logit-difference.ts";
import type { Figure } from "../figure.ts";
import type { ActivationEdit } from "../inspected-model.ts";
import { addScaled, dot, type Matrix, type NdArray, rowsFrom, sliceOf, zeros } from "../nd-array.ts";
import {
  decode,
  encode,
  inputsOf,
  latentCell,
  neuronpediaLink,
  normalize,
  type SparseDictionary,
} from "../sae/dictionary.ts";
import { checkSource, loadOneDictionary, multiplyOn, oneDictionaryOptions, sourceInputs } from "../sae/load.ts";
import { defineOperation, operationOptions } from "./operation.ts";

const options = operationOptions("latent_attribution", {
  ...oneDictionaryOptions,
  position: z
    .int()
    .default(-1)
    .describe("The token position whose latents are scored. A negative one counts from the end"),
  ablate: z.boolean().default(true).describe("Also measure each effect, which takes a pass for each live latent"),
  top: z.int().positive().max(200).default(20).describe("How many latents the summary lists"),
});

const MOST_POINTS = 500;

/** A latent's effects, averaged over all prompts (0 where it does not fire). `active` and `flips` count prompts. */
interface EffectTotals {
  readonly gradient: number;
  readonly ablation: number | null;
  readonly active: number;
  readonly flips: number;
}

export const latentAttribution = defineOperation({
  options,
  inputs: (source) => ["correct", "incorrect", ...sourceInputs(source)],

  async check({ position, ...source }, checkContext) {
    await checkSource(source, checkContext);
    const short = checkContext.cases.find(({ tokens }) => tokens.at(position) === undefined);
    if (!short) return;
    throw invalidSpec(`${short.where} has ${short.tokens.length} tokens, so no position ${position}.`);
  },

  async run({ position, ablate, top, ...choice }, context) {
    const dictionary = await loadOneDictionary(choice, context);
    const cases: (CaseLatentEffects & { where: string })[] = [];
    for (const each of casesWith(context.cases, "correct", "incorrect")) {
      const settings = { position: position < 0 ? position + each.tokens.length : position, ablates: ablate };
      cases.push({ where: each.where, ...(await attributeLatents(dictionary, each, settings, context)) });
      await context.progress(cases.length, context.cases.length);
    }

    const totalOf = (effects: readonly LatentEffect[]): EffectTotals => ({
      gradient: effects.reduce((sum, { gradient }) => sum + gradient, 0) / cases.length,
      ablation: ablate ? effects.reduce((sum, { ablation }) => sum + (ablation ?? 0), 0) / cases.length : null,
      active: effects.length,
      flips: effects.filter(({ flips }) => flips).length,
    });
    const effects = cases.flatMap(({ latents }) => latents);
    const byLatent = groupBy(effects, ({ latent }) => latent);
    const size = ({ ablation, gradient }: EffectTotals): number => Math.abs(ablation ?? gradient);
    const latents = [...byLatent]
      .map(([latent, effects]) => ({ latent, ...totalOf(effects), neuronpedia: neuronpediaLink(dictionary, latent) }))
      .sort((a, b) => size(b) - size(a));
    const error = totalOf(cases.map(({ error }) => error));
    return {
      summary: {
        hook: dictionary.outputHook,
        logit_diff: meanOf(cases.map(({ logit_diff }) => logit_diff)),
        live_latents: latents.length,
        top: latents.slice(0, top),
        error,
      },
      data: { latents, cases },
      figures: [tableOf(dictionary, latents.slice(0, top), error), ...(ablate ? [scatterOf(latents)] : [])],
    };
  },
});

type LatentEffectTotals = EffectTotals & { readonly latent: number };

function tableOf(dictionary: SparseDictionary, latents: readonly LatentEffectTotals[], error: EffectTotals): Figure {
  const cells = ({ ablation, gradient, active, flips }: EffectTotals) => [
    ablation,
    gradient,
    active,
    ablation === null ? null : flips,
  ];
  return {
    kind: "table",
    title: `Latents of ${dictionary.outputHook} that move the answer`,
    caption:
      "Each one's mean effect on the logit difference: above zero it helps the correct answer. The error is what the " +
      "dictionary misses. If its effect is large, the latents tell only part of the story.",
    columns: ["Latent", "By ablation", "By gradient", "Prompts where it fires", "Answers that flip without it"],
    rows: [
      ...latents.map((total) => [latentCell(dictionary, total.latent), ...cells(total)]),
      ["error", ...cells(error)],
    ],
  };
}

function scatterOf(latents: readonly LatentEffectTotals[]): Figure {
  return {
    kind: "scatter",
    title: "Estimated against measured effects",
    caption: "A point for each latent. Near the diagonal, the gradient's cheap estimate can be trusted.",
    xLabel: "By ablation",
    yLabel: "By gradient",
    diagonal: true,
    points: latents
      .slice(0, MOST_POINTS)
      .map(({ latent, ablation, gradient }) => ({ x: ablation, y: gradient, label: `${latent}` })),
  };
}

/** How much a latent, or the reconstruction error, adds to the logit difference. */
interface LatentEffect {
  /** The estimated effect: the vector that the latent writes, times the gradient. */
  readonly gradient: number;
  /** The measured effect: how far the logit difference falls without the latent. Null if ablation was off. */
  readonly ablation: number | null;
  /** Whether the other answer wins once the latent is ablated. */
  readonly flips: boolean;
}

interface CaseLatentEffects {
  readonly logit_diff: number;
  readonly latents: readonly (LatentEffect & { readonly latent: number; readonly activation: number })[];
  /** The effect of the part of the activation that the dictionary does not reconstruct. */
  readonly error: LatentEffect;
}

/**
 * Returns the effect of each latent that fires at one position. An ablation subtracts that latent's contribution from
 * the true activation, so the reconstruction error and the other latents stay as they are.
 */
export async function attributeLatents(
  dictionary: SparseDictionary,
  question: CaseWithAnswers,
  { position, ablates }: { readonly position: number; readonly ablates: boolean },
  context: InspectionContext,
): Promise<CaseLatentEffects> {
  const { hook, outputHook } = dictionary;
  const head = outputHook === hook ? dictionary.head : undefined;
  const request = answerLogitsRequest(question, question.tokens);
  const { seeds } = await logitDiffSeeds(context, question);
  const read = [...new Set([hook, outputHook])];
  const trace = await traceOf(context, { ...request, read, backward: { seeds, of: [outputHook] } });

  const there = (array: NdArray | undefined, head?: number): Matrix =>
    rowsFrom(inputsOf({ head }, array as NdArray), position, 1);
  const input = there(trace.activations[hook], dictionary.head);
  const [code = []] = await encode(dictionary, input, multiplyOn(context));
  const error = there(trace.activations[outputHook], head).data.slice();
  addScaled(error, decode(dictionary, [code], input).data, -1);
  const { scale } = normalize(dictionary, input.data);
  const parts = code.map(({ latent, value }) =>
    sliceOf(dictionary.decoder, latent).data.map((weight) => weight * value * scale),
  );
  parts.push(error);

  const without = (part: Float32Array): ActivationEdit[] => {
    const values = zeros(...(trace.activations[outputHook] as NdArray).dims.slice(1));
    addScaled(head === undefined ? values.data : sliceOf(values, head).data, part, -1);
    return [{ type: "add", hook: outputHook, positions: [position], values }];
  };
  const ablated = ablates ? await sweep(context, request, parts.map(without)) : [];

  const [base, slope] = [logitDiffOf(trace), there(trace.gradients[outputHook], head).data];
  const effects = parts.map((part, i): LatentEffect => {
    const left = ablated[i];
    const ablation = left === undefined ? null : base - left;
    return { gradient: dot(part, slope), ablation, flips: left !== undefined && left > 0 !== base > 0 };
  });
  return {
    logit_diff: base,
    latents: code.map(({ latent, value }, i) => ({ latent, activation: value, ...(effects[i] as LatentEffect) })),
    error: effects.at(-1) as LatentEffect,
  };
}
