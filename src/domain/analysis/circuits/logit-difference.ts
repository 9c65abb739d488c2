import type { Tokens } from "../../chat/tokens.ts";
import { chunks } from "../../collections.ts";
import type { CaseWith } from "../case.ts";
import type {
  ActivationEdit,
  ActivationTrace,
  GradientRequest,
  InspectedModel,
  TraceRequest,
} from "../inspected-model.ts";
import { FINAL_NORM } from "../model-structure.ts";
import { addScaled, dot, type NdArray, sliceOf, zeros } from "../nd-array.ts";
import type { OperationContext } from "../ops/operation.ts";
import { hooksAt } from "./components.ts";

/** The tokens sent in one inspector call: enough for efficient matrix products, while limiting memory. */
const TOKENS_PER_CALL = 512;

export type CaseWithAnswers = CaseWith<"correct" | "incorrect">;
export type InspectionContext = Pick<OperationContext, "inspector" | "signal">;

export async function traceOf(
  { inspector, signal }: InspectionContext,
  request: TraceRequest,
): Promise<ActivationTrace> {
  const [trace] = await inspector.run([request], signal);
  return trace as ActivationTrace;
}

export function activationAt({ activations }: ActivationTrace, hook: string): NdArray {
  return activations[hook] as NdArray;
}

export function gradientAt({ gradients }: ActivationTrace, hook: string): NdArray {
  return gradients[hook] as NdArray;
}

/** Builds the trace request for the logits of a case's two answers after `tokens`. */
export function answerLogitsRequest({ correct, incorrect }: CaseWithAnswers, tokens: Tokens): TraceRequest {
  return { tokens, logits: { positions: [-1], tokens: [correct.token, incorrect.token] } };
}

export function logitDiffOf({ logits }: ActivationTrace): number {
  const [right = Number.NaN, wrong = Number.NaN] = logits?.data ?? [];
  return right - wrong;
}

/** Returns the gradient seeds of the logit difference, and the constant that the final norm's bias adds to it. */
export async function logitDiffSeeds(
  inspector: InspectedModel,
  { tokens, correct, incorrect }: CaseWithAnswers,
): Promise<{ seeds: GradientRequest["seeds"]; bias: number }> {
  const { directions, biases } = await inspector.logitDirections([correct.token, incorrect.token]);
  const seed = zeros(tokens.length, inspector.structure.width);
  addScaled(sliceOf(seed, -1).data, sliceOf(directions, 0).data, 1);
  addScaled(sliceOf(seed, -1).data, sliceOf(directions, 1).data, -1);
  const [right = 0, wrong = 0] = biases.data;
  return { seeds: { [FINAL_NORM]: seed }, bias: right - wrong };
}

/** Returns the dot product of two activations at one position, for one head or for the whole vector. */
export function dotAt(a: NdArray, b: NdArray, position: number, head?: number): number {
  const part = (array: NdArray): Float32Array =>
    head === undefined ? sliceOf(array, position).data : sliceOf(sliceOf(array, position), head).data;
  return dot(part(a), part(b));
}

/**
 * Returns the logit difference under each set of edits. Every inspector call names all the edited hooks, with empty
 * edits if needed, so that the calls share one compiled program.
 */
export async function sweep(
  { inspector, signal }: InspectionContext,
  request: TraceRequest,
  trials: readonly (readonly ActivationEdit[])[],
  onShareDone?: (share: number) => Promise<void>,
): Promise<number[]> {
  const idle = hooksAt(trials.flat()).map((hook): ActivationEdit => ({ hook, type: "zero", positions: [] }));
  const size = Math.ceil(TOKENS_PER_CALL / request.tokens.length);
  const differences: number[] = [];
  for (const batch of chunks(trials, size)) {
    const requests = batch.map((edits, index) => ({ ...request, edits: index === 0 ? [...idle, ...edits] : edits }));
    differences.push(...(await inspector.run(requests, signal)).map(logitDiffOf));
    await onShareDone?.(differences.length / trials.length);
  }
  return differences;
}

/** Returns a callback that reports progress in hundredths of a case, since one case can take minutes. */
export function progressWithin({ progress, cases }: OperationContext, index: number): (share: number) => Promise<void> {
  return (share) => progress(Math.floor(100 * (index + share)), 100 * cases.length);
}
