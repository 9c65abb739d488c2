import type { Dataset } from "../../../domain/datasets/dataset.ts";
import { findCell, findColumn, isBlank, lineError } from "../../../domain/datasets/row.ts";
import { TunesmithError } from "../../../domain/errors.ts";
import { evalSpecSchema } from "../../../domain/evaluation/eval-spec.ts";
import {
  type Agreement,
  type AgreementRequest,
  type Mark,
  markOf,
  measureAgreement,
  type RatedItem,
  readRating,
} from "../../../domain/evaluation/judging/agreement.ts";
import { evalSampleSchema } from "../../../domain/evaluation/sample.ts";
import { type ScorerSpec, scorerName } from "../../../domain/evaluation/scorers/scorers.ts";
import { didYouMean } from "../../../domain/nearest.ts";
import { paged } from "../../../domain/page.ts";
import type { StoredRow } from "../../../ports/dataset-store.ts";
import type { Datasets } from "../../datasets/datasets.ts";
import type { Runs } from "../../runs/runs.ts";

const JOIN_KEYS = ["index", "row_id"] as const;

/** How well one of a run's scorers agrees with a column of ratings. */
export async function agreementOf(
  runs: Runs,
  datasets: Datasets,
  id: string,
  request: AgreementRequest,
): Promise<Agreement> {
  const run = await runs.get(id);
  if (run.kind !== "eval") throw new TunesmithError("invalid_request", `Run ${id} is not an eval, so has no scorers.`);
  const spec = evalSpecSchema.parse(run.spec);
  const scorer = chooseScorer(spec.scorers, request.scorer);
  const name = scorerName(scorer);
  const dataset = await datasets.get(request.dataset ?? spec.dataset);
  const column = findColumn(request.column, dataset.columns);
  if (column === undefined) {
    const advice = didYouMean(request.column, dataset.columns) || ` It has: ${dataset.columns.join(", ")}.`;
    throw new TunesmithError("invalid_request", `${dataset.name} has no column "${request.column}".${advice}`);
  }
  const joinKey = request.dataset === undefined ? undefined : joinKeyOf(dataset);
  const rows = paged((page) => datasets.rows(dataset, page));
  const ratings = await readRatings(rows, { column, joinKey, scorer });

  const seen = new Set<number>();
  const items = new Map<number, RatedItem & { marks: Mark[] }>();
  for await (const stored of paged((page) => runs.samples(id, page))) {
    const sample = evalSampleSchema.parse(stored);
    const key = sample[joinKey ?? "row_id"];
    const rating = ratings.get(key);
    const mark = markOf(sample.scores[name] ?? { value: null });
    seen.add(key);
    if (rating === undefined || !mark) continue;
    const item = items.get(key) ?? { index: sample.index, row_id: sample.row_id, rating, marks: [] };
    item.marks.push(mark);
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

/** Never by position: a sorted or shortened sheet would silently rate the wrong replies. */
function joinKeyOf({ name, columns }: Dataset): (typeof JOIN_KEYS)[number] {
  const key = JOIN_KEYS.find((each) => findColumn(each, columns) !== undefined);
  if (key) return key;
  throw new TunesmithError("invalid_data", `${name} needs an "index" or "row_id" column, to say what each row rates.`);
}

async function readRatings(
  rows: AsyncIterable<StoredRow>,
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
