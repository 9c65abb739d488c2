import { isRecord } from "../../collections.ts";
import { yieldToRequests } from "../../event-loop.ts";
import { isChatOnly, type PinnedModels } from "../../models/pinned-model.ts";
import type { RunStatus } from "../../runs/run.ts";
import { optionsOf, type ScorerSpec, scorerName } from "../../scoring/scorers/scorers.ts";
import { UNTESTED } from "../../statistics/paired.ts";
import type { EvalSpec } from "../eval-spec.ts";
import { isWithinMissingLimit, MAX_MISSING_PERCENT } from "../missing-scores.ts";
import { compareRows } from "../score-summaries.ts";
import type { Comparison, ScoreComparison, SpecDifference } from "./comparison.ts";
import { pairRows, type RowPairs, type ScoreColumns, type ScoredRows } from "./rows.ts";

export interface ComparedRun {
  readonly id: string;
  readonly status: RunStatus;
  readonly spec: EvalSpec;
  /** The run's pinned models: the evaluated model and any judges. */
  readonly models: PinnedModels;
  /** The spec of the run that trained the model, if it is a checkpoint. */
  readonly training?: object;
  readonly rows: ScoredRows;
  /** How many of the run's replies came from the cache. */
  readonly cached?: number;
}

export async function compare(baseline: ComparedRun, candidate: ComparedRun): Promise<Comparison> {
  const pairs = await pairsOf(baseline, candidate);
  const shared = sharedScorers(baseline, candidate);
  const scores: [string, ScoreComparison][] = [];
  for (const name of shared) {
    const same_scorer = differences(scoringSettings(baseline, name), scoringSettings(candidate, name)).length === 0;
    scores.push([name, { ...(await compareScore(pairs, name, baseline, candidate)), same_scorer }]);
  }
  const findings = {
    baseline: describe(baseline),
    candidate: describe(candidate),
    shared_rows: pairs.baseline.length,
    changed_replies: pairs.baseline.filter(
      (row, pair) => baseline.rows.replies[row] !== candidate.rows.replies[pairs.candidate[pair] as number],
    ).length,
    scores: Object.fromEntries(scores),
    missing_scores: baseline.spec.scorers.map(scorerName).filter((name) => !shared.includes(name)),
    spec_differences: differences(normalizedSpec(baseline.spec), normalizedSpec(candidate.spec)),
    training_differences:
      baseline.training && candidate.training ? differences(baseline.training, candidate.training) : null,
  };
  return { ...findings, warnings: [...warningsFor(findings), ...[baseline, candidate].flatMap(cacheWarnings)] };
}

export function scoresOf({ id, rows }: ComparedRun, scorer: string): ScoreColumns {
  const columns = rows.scores.get(scorer);
  if (!columns) throw new Error(`${id} has no scorer ${scorer}.`);
  return columns;
}

export function sharedScorers(baseline: ComparedRun, candidate: ComparedRun): string[] {
  const names = candidate.spec.scorers.map(scorerName);
  return baseline.spec.scorers.map(scorerName).filter((name) => names.includes(name));
}

function cacheWarnings({ id, spec, models, cached }: ComparedRun): string[] {
  const model = models[spec.model];
  if (!cached || !spec.cache || spec.replies_from !== undefined || !model || !isChatOnly(model)) return [];
  return [`${cached} of ${id}'s replies came from the cache, and ${spec.model} may have changed since it gave them.`];
}

export function pairsOf(baseline: ComparedRun, candidate: ComparedRun): Promise<RowPairs> {
  return pairRows(baseline.rows, candidate.rows, baseline.spec.dataset === candidate.spec.dataset);
}

async function compareScore(
  pairs: RowPairs,
  name: string,
  baseline: ComparedRun,
  candidate: ComparedRun,
): Promise<Omit<ScoreComparison, "same_scorer">> {
  await yieldToRequests();
  const [before, after] = [scoresOf(baseline, name), scoresOf(candidate, name)];
  const scored = {
    baseline: new Int32Array(pairs.baseline.length),
    candidate: new Int32Array(pairs.baseline.length),
  };
  let n = 0;
  const left_out = { baseline: 0, candidate: 0, both: 0 };
  let compared = 0;
  pairs.baseline.forEach((row, pair) => {
    const partner = pairs.candidate[pair] as number;
    const hasBefore = !Number.isNaN(before.value[row]);
    const hasAfter = !Number.isNaN(after.value[partner]);
    if (hasBefore && hasAfter) {
      scored.baseline[n] = row;
      scored.candidate[n++] = partner;
      // A row counts as only partly compared if either run lacks some of its repeats.
      compared += Math.max(0, (before.share[row] as number) + (after.share[partner] as number) - 1);
    } else left_out[hasBefore ? "candidate" : hasAfter ? "baseline" : "both"]++;
  });
  const runs = [baseline, candidate].map((side) => ({ id: side.id, ...missingRows(side, name) }));
  const incomplete = runs.filter(({ missing, total }) => !isWithinMissingLimit(missing, total)).map(({ id }) => id);
  const rows = Math.max(...runs.map(({ total }) => total));
  const test = await compareRows(before, after, {
    baseline: scored.baseline.subarray(0, n),
    candidate: scored.candidate.subarray(0, n),
  });
  return {
    ...(incomplete.length > 0 ? { ...test, ...UNTESTED } : test),
    left_out,
    missing_share: rows > 0 ? 1 - compared / rows : 1,
    incomplete,
  };
}

/** How many rows a scorer should have scored, and how many it did not. A missing repeat counts as part of a row. */
function missingRows(side: ComparedRun, name: string): { missing: number; total: number } {
  const { share: shares, untargeted } = scoresOf(side, name);
  const due = { missing: 0, total: 0 };
  shares.forEach((share, row) => {
    if (untargeted[row]) return;
    due.missing = due.missing + 1 - share;
    due.total++;
  });
  return due;
}

/** The settings that turn replies into a row's score. Judges appear as pinned models, because names can move. */
function scoringSettings({ spec, models }: ComparedRun, name: string): unknown {
  const options = spec.scorers.filter((scorer) => scorerName(scorer) === name).map(withoutName);
  const pinned = JSON.stringify(options, (key, value: unknown) =>
    key === "model" && typeof value === "string" && Object.hasOwn(models, value)
      ? { ...models[value], server: undefined }
      : value,
  );
  return [JSON.parse(pinned), spec.reducer];
}

/** Keys a spec's scorers by name and fills in defaults, so that order and shorthand are not differences. */
function normalizedSpec(spec: EvalSpec): object {
  const scorers = spec.scorers.map((scorer) => [scorerName(scorer), withoutName(scorer)]);
  return { ...spec, scorers: Object.fromEntries(scorers) };
}

function withoutName(scorer: ScorerSpec): object {
  return { ...optionsOf(scorer), name: undefined };
}

function describe({ id, status, spec, rows, cached = 0 }: ComparedRun): Comparison["baseline"] {
  return { id, model: spec.model, dataset: spec.dataset, status, rows: rows.length, cached };
}

/** Lists the values at which two specs differ. Lists are compared item by item only if they have the same length. */
function differences(baseline: unknown, candidate: unknown, path = ""): SpecDifference[] {
  const below = (key: string | number): string => (path === "" ? String(key) : `${path}.${key}`);
  if (isRecord(baseline) && isRecord(candidate)) {
    const keys = Object.keys({ ...baseline, ...candidate });
    return keys.flatMap((key) => differences(baseline[key], candidate[key], below(key)));
  }
  if (Array.isArray(baseline) && Array.isArray(candidate) && baseline.length === candidate.length) {
    return baseline.flatMap((item, i) => differences(item, candidate[i], below(i)));
  }
  const leaf = { key: path, baseline: baseline ?? null, candidate: candidate ?? null };
  return leaf.baseline === leaf.candidate ? [] : [leaf];
}

type ComparisonWithoutWarnings = Omit<Comparison, "warnings">;

const FEW_ROWS = 30;

/** The spec keys that change the test itself. The system prompt is not listed, because it is part of what is tested. */
const SETTINGS = ["columns", "solvers", "generation", "repeats"];

/** The reasons to doubt that a difference in score is a difference between the models. */
function warningsFor(findings: ComparisonWithoutWarnings): string[] {
  const { baseline, candidate, scores, missing_scores, spec_differences } = findings;
  const settings = spec_differences.map(({ key }) => key).filter((key) => SETTINGS.includes(key.split(".")[0] ?? ""));
  return [
    baseline.id === candidate.id && `${baseline.id} is being compared with itself.`,
    ...[baseline, candidate].map(
      ({ id, status }) => status !== "succeeded" && `${id} is ${status}, so only its samples so far are compared.`,
    ),
    baseline.dataset !== candidate.dataset &&
      `The datasets differ (${baseline.dataset} and ${candidate.dataset}), so rows are paired by question and target.`,
    overlapWarning(findings),
    settings.length > 0 && `The runs differ in ${settings.join(", ")}, which can move scores whatever the model.`,
    missing_scores.length > 0 &&
      `${candidate.id} was not scored by ${missing_scores.join(", ")}. Regrade its replies to compare them.`,
    ...Object.entries(scores).flatMap(([name, score]) => scoreWarnings(name, score, findings)),
  ].filter((warning) => typeof warning === "string");
}

function overlapWarning({ baseline, candidate, shared_rows }: ComparisonWithoutWarnings): string | false {
  if (shared_rows === Math.max(baseline.rows, candidate.rows) && shared_rows > 0) return false;
  const sizes = `${baseline.id} has ${baseline.rows} and ${candidate.id} has ${candidate.rows}`;
  const shared = shared_rows === 0 ? "no rows" : `only ${shared_rows} of their rows`;
  return `The runs share ${shared}: ${sizes}. Give both the same dataset, limit and seed.`;
}

function scoreWarnings(
  name: string,
  { n, left_out, same_scorer, incomplete }: ScoreComparison,
  findings: ComparisonWithoutWarnings,
): (string | false)[] {
  const { baseline, candidate, shared_rows } = findings;
  return [
    !same_scorer && `${name} has other options, another judge or another reducer in each run. Regrade one to match.`,
    incomplete.length > 0 &&
      `${name} is not compared, as it lacks over ${MAX_MISSING_PERCENT} of its scores in ${incomplete.join(" and ")}.`,
    !isWithinMissingLimit(shared_rows - n, shared_rows) &&
      `${name} leaves out ${shared_rows - n} of ${shared_rows} shared rows as unscored or failed: ` +
        `${left_out.baseline} in ${baseline.id}, ${left_out.candidate} in ${candidate.id} and ${left_out.both} in both.`,
    n > 0 && n < FEW_ROWS && `${name} rests on few rows (${n}), so only a large change can show.`,
  ];
}
