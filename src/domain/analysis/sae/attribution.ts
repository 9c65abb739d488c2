import {
  answerLogitsRequest,
  type CaseWithAnswers,
  type InspectionContext,
  logitDiffOf,
  logitDiffSeeds,
  sweep,
  traceOf,
} from "../circuits/logit-difference.ts";
import type { ActivationEdit } from "../inspected-model.ts";
import { addScaled, dot, type Matrix, type NdArray, rowsFrom, sliceOf, zeros } from "../nd-array.ts";
import { decode, encode, inputsOf, normalize, type SparseDictionary } from "./dictionary.ts";
import { multiplyOn } from "./load.ts";

/** How much a latent, or the reconstruction error, adds to the logit difference. */
export interface LatentEffect {
  /** The estimated effect: the vector that the latent writes, times the gradient. */
  readonly gradient: number;
  /** The measured effect: how far the logit difference falls without the latent. Null if ablation was off. */
  readonly ablation: number | null;
  /** Whether the other answer wins once the latent is ablated. */
  readonly flips: boolean;
}

export interface CaseLatentEffects {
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
  const { seeds } = await logitDiffSeeds(context.inspector, question);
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
