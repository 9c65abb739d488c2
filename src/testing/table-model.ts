/**
 * The language model of the mock back end. Its logits are looked up in a table, by the text so far and by the last few
 * tokens of that text. So it learns its training rows by heart, and gives any other prompt one of their replies.
 */
import { hash } from "node:crypto";
import type { Tokens } from "../domain/chat/tokens.ts";
import { getOrCreate } from "../domain/collections.ts";
import { TunesmithError } from "../domain/errors.ts";
import type { AdamParams } from "../ports/trainer.ts";

/** The tokens of `builtin/tiny`: 256 bytes and three control tokens, of which the last ends a reply. */
export const VOCABULARY = 259;
const RECENT_TOKENS = 8;
/** Weights are multiplied by these, so that a few steps at an ordinary learning rate are enough to learn a row. */
const GAINS = { whole: 1000, recent: 10 };

/** One row of the table, with its own state of Adam. A step replaces a row, so copies of a table can share rows. */
interface Row {
  readonly weights: Float64Array;
  readonly adam?: { readonly steps: number; readonly mean: Float64Array; readonly square: Float64Array };
}

export type Table = ReadonlyMap<string, Row>;
export type Gradients = Map<string, Float64Array>;

/** The rows of the table that predict the next token, each with its gain. */
export type Context = readonly (readonly [key: string, gain: number])[];

export function checkTokens(tokens: Tokens): void {
  const unknown = tokens.find((token) => !(token >= 0 && token < VOCABULARY));
  if (unknown !== undefined)
    throw new TunesmithError("invalid_request", `The token ${unknown} is not in the vocabulary.`);
}

/** The context after the first `length` tokens. */
export function contextOf(tokens: Tokens, length = tokens.length): Context {
  const text = Uint16Array.from(tokens.slice(0, length));
  return [
    [hash("sha1", Buffer.from(text.buffer), "base64"), GAINS.whole],
    [text.slice(-RECENT_TOKENS).join(), GAINS.recent],
  ];
}

export function nextLogprobs(table: Table, context: Context): Float64Array {
  const logits = new Float64Array(VOCABULARY);
  for (const [key, gain] of context) addScaled(logits, table.get(key)?.weights ?? [], gain);
  const top = Math.max(...logits);
  const logTotal = Math.log(logits.reduce((sum, logit) => sum + Math.exp(logit - top), 0));
  return logits.map((logit) => logit - top - logTotal);
}

/** Adds the gradient of a loss whose derivative by the target's logprob is `slope`. */
export function addGradient(
  into: Gradients,
  context: Context,
  logprobs: Float64Array,
  target: number,
  slope: number,
): void {
  const byLogit = logprobs.map((logprob, token) => slope * (Number(token === target) - Math.exp(logprob)));
  for (const [key, gain] of context)
    addScaled(
      getOrCreate(into, key, () => new Float64Array(VOCABULARY)),
      byLogit,
      gain,
    );
}

/** One step of Adam on the rows that have a gradient, without clipping or weight decay. */
export function adamStep(table: Table, gradients: Gradients, { learningRate, beta1, beta2, eps }: AdamParams): Table {
  const next = new Map(table);
  for (const [key, gradient] of gradients) {
    const { weights, adam } = table.get(key) ?? {};
    const steps = (adam?.steps ?? 0) + 1;
    const mean = gradient.map((value, i) => beta1 * (adam?.mean[i] ?? 0) + (1 - beta1) * value);
    const square = gradient.map((value, i) => beta2 * (adam?.square[i] ?? 0) + (1 - beta2) * value ** 2);
    const [meanScale, squareScale] = [1 - beta1 ** steps, 1 - beta2 ** steps];
    const updated = mean.map(
      (value, i) =>
        (weights?.[i] ?? 0) - (learningRate * value) / meanScale / (Math.sqrt((square[i] ?? 0) / squareScale) + eps),
    );
    next.set(key, { weights: updated, adam: { steps, mean, square } });
  }
  return next;
}

export function withoutOptimizer(table: Table): Table {
  return new Map(Array.from(table, ([key, { weights }]) => [key, { weights }]));
}

function addScaled(target: Float64Array, values: ArrayLike<number>, scale: number): void {
  for (let i = 0; i < values.length; i++) target[i] = (target[i] ?? 0) + scale * (values[i] ?? 0);
}
