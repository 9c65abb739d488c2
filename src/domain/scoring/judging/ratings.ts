import type { Dataset } from "../../data/datasets/dataset.ts";
import { findCell, findColumn, isBlank, lineError, type SourceRow } from "../../data/datasets/row.ts";
import { TunesmithError } from "../../errors.ts";
import { didYouMean } from "../../text/nearest.ts";
import type { Score } from "../score.ts";
import { type ScorerSpec, scorerName } from "../scorers/scorers.ts";
import {
  type AgreementRequest,
  type ItemScore,
  itemScoreOf,
  measureAgreement,
  type RatedItem,
  readRating,
  type ScorerAgreement,
} from "./agreement.ts";

const JOIN_KEYS = ["index", "row_id"] as const;

interface ScoredRun {
  readonly id: string;
  readonly scorers: readonly ScorerSpec[];
  readonly samples: AsyncIterable<{ index: number; row_id: number; scores: Record<string, Score> }>;
}

/** The dataset that holds the ratings: the one that the request names, or else the run's own. */
interface RatingsDataset {
  readonly dataset: Dataset;
  readonly rows: AsyncIterable<SourceRow & { readonly id: number }>;
}

/** Joins a column of ratings to a run's samples, and measures how well one of its scorers agrees with them. */
export async function agreementWithRatings(
  { id, scorers, samples }: ScoredRun,
  { dataset, rows }: RatingsDataset,
  request: AgreementRequest,
): Promise<ScorerAgreement> {
  const scorer = chooseScorer(scorers, request.scorer);
  const name = scorerName(scorer);
  const column = findColumn(request.column, dataset.columns);
  if (column === undefined) {
    const advice = didYouMean(request.column, dataset.columns) || ` It has: ${dataset.columns.join(", ")}.`;
    throw new TunesmithError("invalid_request", `${dataset.name} has no column "${request.column}".${advice}`);
  }
  const joinKey = request.dataset === undefined ? undefined : joinKeyOf(dataset);
  const ratings = await readRatings(rows, { column, joinKey, scorer });

  const seen = new Set<number>();
  const items = new Map<number, RatedItem & { scores: ItemScore[] }>();
  for await (const sample of samples) {
    const key = sample[joinKey ?? "row_id"];
    const rating = ratings.get(key);
    const score = itemScoreOf(sample.scores[name] ?? { value: null });
    seen.add(key);
    if (rating === undefined || !score) continue;
    const item = items.get(key) ?? { index: sample.index, row_id: sample.row_id, rating, scores: [] };
    item.scores.push(score);
    items.set(key, item);
  }
  if (items.size === 0) {
    throw new TunesmithError(
      "invalid_data",
      `No sample of ${id} has both a ${name} score and a rating in "${column}".`,
    );
  }
  const unrated = [...seen].filter((key) => !ratings.has(key)).length;
  const left_out = { unrated, unscored: seen.size - unrated - items.size };
  return { scorer: name, column, left_out, ...measureAgreement([...items.values()], scorer) };
}

function chooseScorer(scorers: readonly ScorerSpec[], name: string | undefined): ScorerSpec {
  const [chosen, ...others] = scorers.filter((scorer) => name === undefined || scorerName(scorer) === name);
  if (chosen && others.length === 0) return chosen;
  throw new TunesmithError("invalid_request", `scorer: name one of ${scorers.map(scorerName).join(", ")}.`);
}

/** The column that joins ratings to samples. By row order, a sorted sheet would silently rate the wrong replies. */
function joinKeyOf({ name, columns }: Dataset): (typeof JOIN_KEYS)[number] {
  const key = JOIN_KEYS.find((each) => findColumn(each, columns) !== undefined);
  if (key) return key;
  throw new TunesmithError("invalid_data", `${name} needs an "index" or "row_id" column, to say what each row rates.`);
}

async function readRatings(
  rows: RatingsDataset["rows"],
  { column, joinKey, scorer }: { column: string; joinKey: string | undefined; scorer: ScorerSpec },
): Promise<Map<number, number>> {
  const ratings = new Map<number, number>();
  for await (const { id, line, values } of rows) {
    const cell = values[column];
    if (isBlank(cell)) continue;
    const rating = readRating(cell, scorer);
    if (rating === undefined) {
      throw lineError(line, `${JSON.stringify(cell)} is not a rating. Use a number, yes or no, or a rubric's grade.`);
    }
    const written = joinKey === undefined ? id : findCell(values, joinKey);
    const key = isBlank(written) ? Number.NaN : Number(written);
    if (!Number.isInteger(key)) throw lineError(line, `"${joinKey}" must be a whole number.`);
    if (ratings.has(key)) throw lineError(line, `${joinKey} ${key} is rated twice. Keep one rating.`);
    ratings.set(key, rating);
  }
  return ratings;
}
