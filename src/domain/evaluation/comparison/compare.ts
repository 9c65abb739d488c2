import { yieldToRequests } from "../../event-loop.ts";
import type { PinnedModels } from "../../models/pinned-model.ts";
import { isChatOnly } from "../../models/pinned-model.ts";
import type { RunStatus } from "../../runs/run.ts";
import { needsTarget, optionsOf, type ScorerSpec, scorerName } from "../../scoring/scorers/scorers.ts";
import { pairedTest, scoreChange, UNTESTED } from "../../statistics/paired.ts";
import type { EvalSpec } from "../eval-spec.ts";
import { scoreStands } from "../missing-scores.ts";
import type { Comparison, FlipQuery, ScoreComparison } from "./comparison.ts";
import { differences } from "./differences.ts";
import { pairRows, type RowPairs, type ScoreColumns, type ScoredRows } from "./rows.ts";
import { warningsFor } from "./warnings.ts";

/** One of the two eval runs. */
export interface Side {
  readonly id: string;
  readonly status: RunStatus;
  readonly spec: EvalSpec;
  /** The model's and the judges'. */
  readonly models: PinnedModels;
  /** The spec of the run that trained the model, if it is a checkpoint. */
  readonly training?: object;
  readonly rows: ScoredRows;
  /** How many of its replies came from the cache. */
  readonly cached?: number;
}

export interface RowChange {
  readonly scorer: string;
  readonly delta: number;
  readonly baseline: ShownRow;
  readonly candidate: ShownRow;
}

/** A row's score, and the index of the repeat that best shows how it differs from the other run's. */
export interface ShownRow {
  readonly value: number;
  readonly sample: number;
}

export async function compare(baseline: Side, candidate: Side): Promise<Comparison> {
  const pairs = await pairsOf(baseline, candidate);
  const shared = sharedScorers(baseline, candidate);
  const scores: [string, ScoreComparison][] = [];
  for (const name of shared) {
    const same_scorer = differences(scoring(baseline, name), scoring(candidate, name)).length === 0;
    scores.push([name, { ...(await compareScore(pairs, name, baseline, candidate)), same_scorer }]);
  }
  const findings = {
    baseline: describe(baseline),
    candidate: describe(candidate),
    shared_rows: pairs.baseline.length,
    scores: Object.fromEntries(scores),
    missing_scores: baseline.spec.scorers.map(scorerName).filter((name) => !shared.includes(name)),
    spec_differences: differences(spelledOut(baseline.spec), spelledOut(candidate.spec)),
    training_differences:
      baseline.training && candidate.training ? differences(baseline.training, candidate.training) : null,
  };
  return { ...findings, warnings: [...warningsFor(findings), ...[baseline, candidate].flatMap(cacheWarnings)] };
}

/** Counts the rows whose score changed, and gives those from `start` to `end`, from the worst drop to the best gain. */
export async function changedRows(
  baseline: Side,
  candidate: Side,
  { scorer: wanted, change }: Pick<FlipQuery, "scorer" | "change">,
  { start, end }: { start: number; end: number },
): Promise<{ total: number; rows: RowChange[] }> {
  const pairs = await pairsOf(baseline, candidate);
  const scorers = wanted === undefined ? sharedScorers(baseline, candidate) : [wanted];
  const forEachChange = async (visit: (delta: number, scorer: string, pair: number) => void): Promise<void> => {
    for (const scorer of scorers) {
      await yieldToRequests();
      const [before, after] = [scoresOf(baseline, scorer).value, scoresOf(candidate, scorer).value];
      pairs.baseline.forEach((row, pair) => {
        const delta = scoreChange(before[row] as number, after[pairs.candidate[pair] as number] as number);
        if ((delta > 0 && change !== "regressed") || (delta < 0 && change !== "improved")) visit(delta, scorer, pair);
      });
    }
  };

  // Only the sizes of the changes are sorted. That gives the place of the first change of each size in the range.
  const sizes = new Float64Array(scorers.length * pairs.baseline.length);
  let total = 0;
  await forEachChange((delta) => {
    sizes[total++] = delta;
  });
  await yieldToRequests();
  const sorted = sizes.subarray(0, total).sort();
  const places = new Map<number, number>();
  for (const [i, delta] of sorted.subarray(start, end).entries()) {
    if (!places.has(delta)) places.set(delta, i === 0 ? sorted.indexOf(delta) : start + i);
  }
  const rows = new Array<RowChange>(sorted.subarray(start, end).length);
  await forEachChange((delta, scorer, pair) => {
    const place = places.get(delta);
    if (place === undefined) return;
    places.set(delta, place + 1);
    if (place < start || place >= end) return;
    rows[place - start] = {
      scorer,
      delta,
      baseline: shownRow(scoresOf(baseline, scorer), pairs.baseline[pair] as number, delta < 0),
      candidate: shownRow(scoresOf(candidate, scorer), pairs.candidate[pair] as number, delta > 0),
    };
  });
  return { total, rows };
}

function shownRow({ value, best, worst }: ScoreColumns, row: number, isHigher: boolean): ShownRow {
  return { value: value[row] as number, sample: (isHigher ? best : worst)[row] as number };
}

function scoresOf({ id, rows }: Side, scorer: string): ScoreColumns {
  const columns = rows.scores.get(scorer);
  if (!columns) throw new Error(`${id} has no scorer ${scorer}.`);
  return columns;
}

export function sharedScorers(baseline: Side, candidate: Side): string[] {
  const names = candidate.spec.scorers.map(scorerName);
  return baseline.spec.scorers.map(scorerName).filter((name) => names.includes(name));
}

function cacheWarnings({ id, spec, models, cached }: Side): string[] {
  const model = models[spec.model];
  if (!cached || !spec.cache || spec.replies_from !== undefined || !model || !isChatOnly(model)) return [];
  return [`${cached} of ${id}'s replies came from the cache, and ${spec.model} may have changed since it gave them.`];
}

function pairsOf(baseline: Side, candidate: Side): Promise<RowPairs> {
  return pairRows(baseline.rows, candidate.rows, baseline.spec.dataset === candidate.spec.dataset);
}

async function compareScore(
  pairs: RowPairs,
  name: string,
  baseline: Side,
  candidate: Side,
): Promise<Omit<ScoreComparison, "same_scorer">> {
  await yieldToRequests();
  const [before, after] = [scoresOf(baseline, name), scoresOf(candidate, name)];
  const scored = {
    baseline: new Float64Array(pairs.baseline.length),
    candidate: new Float64Array(pairs.baseline.length),
  };
  let n = 0;
  const left_out = { baseline: 0, candidate: 0, both: 0 };
  let compared = 0;
  pairs.baseline.forEach((row, pair) => {
    const partner = pairs.candidate[pair] as number;
    const hasBefore = !Number.isNaN(before.value[row]);
    const hasAfter = !Number.isNaN(after.value[partner]);
    if (hasBefore && hasAfter) {
      scored.baseline[n] = before.value[row] as number;
      scored.candidate[n++] = after.value[partner] as number;
      // A repeat that either run lacks makes the row count for that much less.
      compared += Math.max(0, (before.share[row] as number) + (after.share[partner] as number) - 1);
    } else left_out[hasBefore ? "candidate" : hasAfter ? "baseline" : "both"]++;
  });
  const runs = [baseline, candidate].map((side) => ({ id: side.id, ...missingRows(side, name) }));
  const incomplete = runs.filter(({ missing, total }) => !scoreStands(missing, total)).map(({ id }) => id);
  const rows = Math.max(...runs.map(({ total }) => total));
  const test = await pairedTest(scored.baseline.subarray(0, n), scored.candidate.subarray(0, n));
  return {
    ...(incomplete.length > 0 ? { ...test, ...UNTESTED } : test),
    left_out,
    missing_share: rows > 0 ? 1 - compared / rows : 1,
    incomplete,
  };
}

/** In rows, of which a missing repeat is a part. */
function missingRows(side: Side, name: string): { missing: number; total: number } {
  const wantsTarget = side.spec.scorers.some((scorer) => scorerName(scorer) === name && needsTarget(scorer));
  const due = { missing: 0, total: 0 };
  scoresOf(side, name).share.forEach((share, row) => {
    if (wantsTarget && !side.rows.hasTarget[row]) return;
    due.missing = due.missing + 1 - share;
    due.total++;
  });
  return due;
}

/** All that decides a row's score, given its replies. A judge counts as what its name stood for, which a config can change. */
function scoring({ spec, models }: Side, name: string): unknown {
  const options = spec.scorers.filter((scorer) => scorerName(scorer) === name).map(withoutName);
  const pinned = JSON.stringify(options, (key, value: unknown) =>
    key === "model" && typeof value === "string" && Object.hasOwn(models, value)
      ? { ...models[value], server: undefined }
      : value,
  );
  return [JSON.parse(pinned), spec.reducer];
}

/** Scorers by name and with their defaults, so that neither their order nor the short form counts as a difference. */
function spelledOut(spec: EvalSpec): object {
  const scorers = spec.scorers.map((scorer) => [scorerName(scorer), withoutName(scorer)]);
  return { ...spec, scorers: Object.fromEntries(scorers) };
}

function withoutName(scorer: ScorerSpec): object {
  return { ...optionsOf(scorer), name: undefined };
}

function describe({ id, status, spec, rows, cached = 0 }: Side): Comparison["baseline"] {
  return { id, model: spec.model, dataset: spec.dataset, status, rows: rows.length, cached };
}
