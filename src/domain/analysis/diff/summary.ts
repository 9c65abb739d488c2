import { sharedPrefixLength, type Tokenizer } from "../../chat/tokens.ts";
import { meanOf } from "../../statistics/moments.ts";
import type { DecodedToken } from "../logits.ts";
import {
  countedShifts,
  type DiffGroupMeasurements,
  type NextTokenPrediction,
  type PredictionShift,
  type TextWithPredictionShifts,
} from "./measure.ts";
import type { ModuleChange } from "./weights.ts";

export interface TextGroupDiff {
  /** The group's name as used in sentences, such as `the training rows`. */
  readonly name: string;
  readonly summary: TextGroupSummary;
  readonly texts: readonly TextWithPredictionShifts[];
}

/** All the measurements of a diff between two models, from which its findings and figures are made. */
export interface ModelDiff {
  readonly base: string;
  readonly tuned: string;
  /** The user's texts or the training data. Absent if no data was given and neither model is a checkpoint. */
  readonly data?: TextGroupDiff | undefined;
  readonly unrelated: TextGroupDiff;
  /** The weight changes. Null if the base weights differ, as the adapters are then not the whole difference. */
  readonly modules: readonly ModuleChange[] | null;
}

export function groupsOf({ data, unrelated }: ModelDiff): TextGroupDiff[] {
  return data ? [data, unrelated] : [unrelated];
}

export function isIdentical(diff: ModelDiff): boolean {
  const still = ({ relative }: { relative: number }): boolean => relative === 0;
  const unmoved = ({ summary }: TextGroupDiff): boolean => summary.kl === 0 && summary.layers.every(still);
  return groupsOf(diff).every(unmoved) && (diff.modules ?? []).every(still);
}

const MOVED_TOKENS = 8;
const CONTEXT_TOKENS = 24;

export interface DecodedDiffPrediction extends DecodedToken {
  readonly actual_probability: number;
}

export interface DivergentToken {
  readonly example: string;
  readonly position: number;
  /** The last few tokens before this position, decoded. */
  readonly context: string;
  readonly actual: string;
  readonly kl: number;
  readonly before: DecodedDiffPrediction;
  readonly after: DecodedDiffPrediction;
}

/**
 * How two models' predictions differ on a group of texts. Means are over the compared tokens of all the texts together.
 */
export interface TextGroupSummary {
  readonly texts: number;
  readonly tokens: number;
  readonly kl: number;
  /** The share of tokens at which the two models' likeliest tokens differ. */
  readonly flipped: number;
  /** The share of positions at which each model's likeliest token is the actual next token. */
  readonly correct: { readonly before: number; readonly after: number };
  /** The mean negative log-likelihood of the actual tokens under each model. */
  readonly nll: { readonly before: number; readonly after: number };
  /** The texts, sorted from the largest mean KL divergence to the smallest. */
  readonly examples: readonly { readonly label: string; readonly text: string; readonly kl: number }[];
  /** The positions with the largest KL divergence, at most one per text so that no text fills the list. */
  readonly moved_tokens: readonly DivergentToken[];
  readonly layers: readonly { readonly relative: number; readonly favours: readonly string[] }[];
}

export function summarise(
  group: DiffGroupMeasurements,
  favoured: readonly number[][],
  tokenizer: Tokenizer,
): TextGroupSummary {
  const { texts } = group;
  const shifts = texts.flatMap(countedShifts);
  const opening = sharedOpening(texts);
  const actual = texts.flatMap(({ tokens, counted }) => counted.map((index) => tokens[index]));
  const ofBoth = (score: (prediction: NextTokenPrediction, index: number) => number) => ({
    before: meanOf(shifts.map(({ before }, index) => score(before, index))),
    after: meanOf(shifts.map(({ after }, index) => score(after, index))),
  });
  return {
    texts: texts.length,
    tokens: shifts.length,
    kl: meanKl(shifts),
    flipped: meanOf(shifts.map(({ before, after }) => Number(before.token !== after.token))),
    correct: ofBoth(({ token }, index) => Number(token === actual[index])),
    nll: ofBoth((prediction) => -Math.log(prediction.actual)),
    examples: mostMoved(texts).map((text) => ({
      label: text.label,
      text: tokenizer.decode(text.tokens),
      kl: meanKl(countedShifts(text)),
    })),
    moved_tokens: texts
      .map((text) => movedToken(text, opening, tokenizer))
      .filter(({ kl }) => kl > 0)
      .sort((a, b) => b.kl - a.kl)
      .slice(0, MOVED_TOKENS),
    layers: group.relative.map((relative, layer) => ({
      relative,
      favours: (favoured[layer] ?? []).map((token) => tokenizer.decode([token])),
    })),
  };
}

export function mostMoved(texts: readonly TextWithPredictionShifts[]): TextWithPredictionShifts[] {
  return texts.toSorted((a, b) => meanKl(countedShifts(b)) - meanKl(countedShifts(a)));
}

/** Returns the length of the uncounted prefix that all the texts share, such as a system prompt. */
export function sharedOpening([first, ...others]: readonly TextWithPredictionShifts[]): number {
  if (!first || others.length === 0) return 0;
  return [first, ...others].reduce(
    (length, { tokens, counted }) => Math.min(length, sharedPrefixLength(first.tokens, tokens), (counted[0] ?? 1) - 1),
    first.tokens.length,
  );
}

export function meanKl(shifts: readonly PredictionShift[]): number {
  return meanOf(shifts.map(({ kl }) => kl));
}

function movedToken(
  { label, tokens, counted, shifts }: TextWithPredictionShifts,
  opening: number,
  tokenizer: Tokenizer,
): DivergentToken {
  const shiftAt = (index: number): PredictionShift => shifts[index - 1] as PredictionShift;
  const position = counted.reduce((best, index) => (shiftAt(index).kl > shiftAt(best).kl ? index : best));
  const { kl, before, after } = shiftAt(position);
  const guess = ({ token, probability, actual }: NextTokenPrediction): DecodedDiffPrediction => ({
    token: tokenizer.decode([token]),
    probability,
    actual_probability: actual,
  });
  return {
    example: label,
    position,
    context: tokenizer.decode(tokens.slice(Math.max(opening, position - CONTEXT_TOKENS), position)),
    actual: tokenizer.decode(tokens.slice(position, position + 1)),
    kl,
    before: guess(before),
    after: guess(after),
  };
}
