import { z } from "zod";
import { isRecord } from "../../collections.ts";
import { TunesmithError } from "../../errors.ts";
import { anyDifference, confusionMatrix, kappa, spearman, squaredDifference } from "../../statistics/agreement.ts";
import { meanOf } from "../../statistics/moments.ts";
import type { Score } from "../score.ts";
import { optionsOf, type ScorerSpec, scaleOf } from "../scorers/scorers.ts";
import { gradeRange } from "./rubric-options.ts";

const WORST_SHOWN = 10;
/** With more distinct ratings than this, the ratings are continuous and a confusion matrix is useless. */
const MAX_LEVELS = 101;
/** Matches a decimal comma, as in "3,5", which many spreadsheets write. "1,000" is ambiguous and is not matched. */
const DECIMAL_COMMA = /^(-?\d+),(\d{1,2})$/;
const YES_OR_NO = { true: 1, yes: 1, pass: 1, correct: 1, false: 0, no: 0, fail: 0, incorrect: 0 };

export const agreementRequestSchema = z.strictObject({
  column: z.string().min(1).describe("The column with the ratings"),
  scorer: z
    .string()
    .min(1)
    .optional()
    .describe("The scorer to compare with the ratings. Not needed if the run has only one"),
  dataset: z
    .string()
    .min(1)
    .optional()
    .describe("The dataset with the ratings and an `index` or `row_id` column. By default the run's dataset"),
});
export type AgreementRequest = z.infer<typeof agreementRequestSchema>;

export const agreementSchema = z.object({
  scorer: z.string(),
  column: z.string(),
  n: z.int().describe("Rated items that have a score"),
  left_out: z.object({
    unrated: z.int().describe("Items of the run without a rating"),
    unscored: z.int().describe("Rated items without a score"),
  }),
  exact: z.number().describe("The share of items whose rating and score are equal"),
  kappa: z.number().nullable().describe("Cohen's kappa. Null if all ratings and scores have the same value"),
  weighted_kappa: z.number().nullable().describe("Cohen's kappa with quadratic weights"),
  spearman: z.number().nullable().describe("Spearman's correlation. Null if the ratings or the scores are constant"),
  confusion: z.object({
    levels: z.array(z.number()),
    counts: z.array(z.array(z.int())).describe("A row for each rating, and a column for each score"),
  }),
  disagreements: z
    .array(z.object({ index: z.int(), row_id: z.int(), rating: z.number(), score: z.number() }))
    .describe("The largest disagreements first. `index` is that of the item's first scored sample"),
});
export type ScorerAgreement = z.infer<typeof agreementSchema>;

/** A rated sample, or a rated row with the scores of all its repeats. */
export interface RatedItem {
  readonly index: number;
  readonly row_id: number;
  readonly rating: number;
  readonly scores: readonly ItemScore[];
}

/** One score of a rated item. For a rubric, `onScale` is the grade on the judge's own scale, such as 1 to 5. */
export interface ItemScore {
  readonly value: number;
  readonly onScale: number;
}

export function itemScoreOf({ value, details }: Score): ItemScore | undefined {
  if (value === null) return undefined;
  return { value, onScale: isRecord(details) && typeof details.score === "number" ? details.score : value };
}

/** Parses a rating: a number, a yes or no, or one of the rubric's grades. Undefined for anything else. */
export function readRating(cell: unknown, scorer: ScorerSpec): number | undefined {
  const options = optionsOf(scorer);
  const grades = options.type === "rubric" ? options.grades : undefined;
  const text = String(cell).trim().toLowerCase();
  const named = [grades ?? {}, YES_OR_NO].flatMap(Object.entries).find(([word]) => word.toLowerCase() === text);
  const rating = named?.[1] ?? Number(text.replace(DECIMAL_COMMA, "$1.$2"));
  return typeof cell !== "object" && Number.isFinite(rating) ? rating : undefined;
}

export function measureAgreement(
  items: readonly RatedItem[],
  scorer: ScorerSpec,
): Omit<ScorerAgreement, "scorer" | "column" | "left_out"> {
  const ratings = [...new Set(items.map(({ rating }) => rating))];
  const { read, nearest } = unitsFor(scorer, ratings);
  const rated = items.map(({ scores, ...item }) => ({
    ...item,
    score: meanOf(scores.map(read)),
  }));
  const pairs = rated.map(({ rating, score }) => [rating, nearest(score)] as const);
  if (new Set(pairs.flat()).size > MAX_LEVELS) {
    throw new TunesmithError("invalid_data", `There are over ${MAX_LEVELS} different marks. Round the ratings.`);
  }
  const confusion = confusionMatrix(pairs);
  const differing = rated.filter(({ rating, score }) => nearest(score) !== rating);
  const gap = ({ rating, score }: { rating: number; score: number }): number => Math.abs(rating - score);
  return {
    n: rated.length,
    exact: (rated.length - differing.length) / rated.length,
    kappa: kappa(confusion, anyDifference),
    weighted_kappa: kappa(confusion, squaredDifference),
    spearman: spearman(rated.map(({ rating, score }) => [rating, score])),
    confusion,
    disagreements: differing.sort((a, b) => gap(b) - gap(a)).slice(0, WORST_SHOWN),
  };
}

/** Converts scores to the ratings' units. A rubric uses its own scale, unless the ratings are passes and fails. */
function unitsFor(
  scorer: ScorerSpec,
  ratings: readonly number[],
): { read(score: ItemScore): number; nearest(score: number): number } {
  const options = optionsOf(scorer);
  const binary = ratings.every((rating) => rating === 0 || rating === 1);
  const rubric = options.type === "rubric" && !(binary && options.threshold !== undefined) ? options : undefined;
  const [min, max] = rubric ? gradeRange(rubric) : [scaleOf(scorer).min, scaleOf(scorer).max];
  const stray = ratings.find((rating) => rating < min || rating > max);
  if (stray !== undefined) {
    const advice = rubric && binary ? "Give the rubric a threshold, to compare passes." : "Rate on the same scale.";
    throw new TunesmithError(
      "invalid_data",
      `There is a rating of ${stray}, and scores go from ${min} to ${max}. ${advice}`,
    );
  }
  const grades = Object.values(rubric?.grades ?? {});
  const levels = [...grades, ...ratings, ...[min, max].filter(Number.isFinite)].sort((a, b) => b - a);
  const closest = (score: number): number =>
    levels.reduce((best, level) => (Math.abs(level - score) < Math.abs(best - score) ? level : best));
  return {
    read: (score) => (rubric ? score.onScale : score.value),
    nearest: levels.every(Number.isInteger) ? Math.round : closest,
  };
}
