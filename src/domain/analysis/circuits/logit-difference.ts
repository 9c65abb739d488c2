import type { Tokens } from "../../chat/tokens.ts";
import { chunks } from "../../collections.ts";
import type { CaseWith } from "../case.ts";
import type { ActivationEdit, ActivationTrace, GradientRequest, TraceRequest } from "../inspected-model.ts";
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

/**
 * Returns the gradient seeds of the logit difference after `tokens`, and the constant that the final norm's bias adds to
 * it. A soft cap on the logits is replaced by its tangent there, whose intercept is part of that constant.
 */
export async function logitDiffSeeds(
  context: InspectionContext,
  question: CaseWithAnswers,
  tokens = question.tokens,
): Promise<{ seeds: GradientRequest["seeds"]; bias: number }> {
  const { width, logitCap } = context.inspector.structure;
  const answers = [question.correct.token, question.incorrect.token];
  const { directions, biases } = await context.inspector.logitDirections(answers);
  const capped = logitCap ? (await traceOf(context, answerLogitsRequest(question, tokens))).logits : undefined;
  const seed = zeros(tokens.length, width);
  let bias = 0;
  for (const [answer, sign] of [1, -1].entries()) {
    const { slope, intercept } = tangentOfCap(capped?.data[answer] ?? 0, logitCap);
    addScaled(sliceOf(seed, -1).data, sliceOf(directions, answer).data, sign * slope);
    bias += sign * (slope * (biases.data[answer] ?? 0) + intercept);
  }
  return { seeds: { [FINAL_NORM]: seed }, bias };
}

/** Returns the tangent of cap * tanh(x / cap) where that equals `logit`. */
function tangentOfCap(logit: number, cap: number | undefined): { slope: number; intercept: number } {
  if (!cap) return { slope: 1, intercept: 0 };
  if (Math.abs(logit) >= cap) return { slope: 0, intercept: logit };
  const slope = 1 - (logit / cap) ** 2;
  return { slope, intercept: logit - slope * cap * Math.atanh(logit / cap) };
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
