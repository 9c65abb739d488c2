import { isRecord } from "../../../domain/collections.ts";
import type { PipelineResult } from "../../../domain/data/pipelines/pipeline-spec.ts";
import type { RunKindName } from "../../../domain/runs/kind-names.ts";
import type { EvalResult, GroupSummary, OutcomeCounts, ScoreSummary } from "../../../domain/runs/results.ts";
import type { Run, RunResult, TrainingRun } from "../../../domain/runs/run.ts";
import {
  formatCost,
  formatCount,
  formatLatency,
  formatPercent,
  scoreFormatFor,
} from "../../../domain/text/quantities.ts";
import type { CheckpointEval } from "../../../domain/training/checkpoint-evals.ts";
import { describePerplexity } from "../../../domain/training/text/describe-perplexity.ts";
import { metricInWords } from "../../../domain/tuning/conclusion.ts";
import type { TuneResult } from "../../../domain/tuning/tune-result.ts";
import { describedTable, table } from "../table.ts";

export function formatScore({ mean, ci95, n }: ScoreSummary): string {
  if (mean === null) return "nothing was scored";
  const show = scoreFormatFor([mean]).value;
  const interval = ci95 === null ? "" : `95% CI ${show(ci95[0])} to ${show(ci95[1])}, `;
  return `${show(mean)} (${interval}n = ${n})`;
}

/** Formats a run's result as a table, or returns an empty string if the run has no result yet. */
export function formatResult(run: Run): string {
  if (run.result === null) return "";
  if (run.kind === "analysis") return table(analysisRows(run.result));
  if (run.kind === "pipeline") return table(pipelineRows(run.id, run.result));
  if (run.kind === "tune") return formatTune(run.result);
  if (run.kind === "eval") return formatEval(run.result);
  const rows = [["model", run.result.model], ["steps", run.result.steps], ...trainingRows(run)];
  return table(rows.filter(([, value]) => value !== undefined));
}

/** The rows that are particular to a kind of training. A row's value is undefined if the run did not measure it. */
function trainingRows({ kind, result }: TrainingRun): [label: string, value: string | undefined][] {
  if (result === null) return [];
  const fixed = (value: number | null): string | undefined => value?.toFixed(4);
  switch (kind) {
    case "sft": {
      const { train_mean_nll, test_nll, perplexity, best, stopped_early: stop } = result;
      return [
        ["last batch's loss", fixed(train_mean_nll)],
        ["held-out loss", fixed(test_nll)],
        ...(perplexity ? describePerplexity(perplexity) : []),
        ["best", best && `${best.model}, after ${best.step} steps: ${fixed(best.test_nll)}`],
        ["stopped early", stop && `after ${stop.step} of ${stop.planned_steps} steps`],
        ["because", stop?.reason],
      ];
    }
    case "dpo":
      return [
        ["last batch's loss", fixed(result.dpo_loss)],
        ["held-out loss", fixed(result.test_dpo_loss)],
        ["held-out accuracy", result.test_accuracy === null ? undefined : formatPercent(result.test_accuracy)],
      ];
    case "grpo":
      return [
        ["last batch's reward", fixed(result.reward)],
        ["held-out reward", fixed(result.test_reward)],
      ];
    case "distill":
      return [
        ["last batch's KL", fixed(result.teacher_kl)],
        ["held-out KL before", fixed(result.initial_test_teacher_kl)],
        ["held-out KL after", fixed(result.test_teacher_kl)],
      ];
  }
}

function formatEval({ scores, counts, outcomes, groups = {}, usage }: EvalResult): string {
  const tally = Object.entries(counts).map(([name, count]) => `${count} ${name}`);
  const rows = Object.entries(scores).flatMap(([name, score]) => [
    [name, formatScore(score)],
    ...unparsedRow(outcomes?.[name]),
  ]);
  const cached = usage.cached > 0 ? `, with ${usage.cached} replies from the cache` : "";
  const cost = usage.cost === 0 && !cached ? [] : [["cost", formatCost(usage.cost) + cached]];
  const breakdowns = Object.entries(groups).map(([column, values]) => formatGroups(column, values));
  return [table([...rows, ["samples", tally.join(", ")], ...cost]), ...breakdowns].join("\n\n");
}

function formatTune({ model, metric, candidates, suspects, conclusion }: TuneResult): string {
  const hasCosts = candidates.some(({ model, cost_per_1000 }) => model !== null && cost_per_1000 !== 0);
  const rows = candidates.map(({ name, model, validation, seconds, latency_ms, cost_per_1000 }) => [
    name,
    model,
    validation && formatScore(validation),
    `${Math.round(seconds)} s`,
    model && formatLatency(latency_ms),
    ...(hasCosts ? [model && formatCost(cost_per_1000)] : []),
  ]);
  const heading = ["CANDIDATE", "MODEL", `VALIDATION ${metricInWords(metric).toUpperCase()}`, "TIME", "LATENCY"];
  const scores = describedTable(
    [[...heading, ...(hasCosts ? ["COST OF 1,000"] : [])], ...rows],
    candidates.map(({ method }) => method),
  );
  const mislabelled = suspects
    ? [`${formatCount(suspects)} of the training labels may be wrong, or their rows just hard.`]
    : [];
  return `${scores}\n\n${[...conclusion, ...mislabelled, `The model is ${model}.`].join("\n")}`;
}

function unparsedRow(outcomes: OutcomeCounts | undefined): string[][] {
  if (!outcomes?.unparsed) return [];
  return [["", `no answer found in ${outcomes.unparsed} of the replies (${formatPercent(outcomes.unparsed_share)})`]];
}

export function formatGroups(column: string, groups: readonly GroupSummary[]): string {
  const rows = groups.map(({ value, scores }) => [value || "(blank)", ...Object.values(scores).map(formatScore)]);
  return table([[column, ...Object.keys(groups[0]?.scores ?? {})], ...rows]);
}

export function formatCheckpointScores(evals: readonly CheckpointEval[]): string {
  const rows = evals.flatMap(({ step, eval: name, run, status, scores }) =>
    scores
      ? Object.entries(scores).map(([scorer, score]) => [step, name, run, scorer, formatScore(score)])
      : [[step, name, run, null, status]],
  );
  return rows.length === 0 ? "" : table([["STEP", "EVAL", "RUN", "SCORER", "SCORE"], ...rows]);
}

function pipelineRows(id: string, { dataset, counts, partial, usage, estimate }: PipelineResult): string[][] {
  const tally = Object.entries(counts).map(([name, count]) => `${count} ${name}`);
  const rows = [
    ["dataset", dataset],
    ["rows", tally.join(", ") + (partial ? " (a trial, so partial)" : "")],
    ["calls", usage.reused > 0 ? `${usage.calls}, with ${usage.reused} from earlier runs` : String(usage.calls)],
    usage.cost !== 0 && ["cost", formatCost(usage.cost)],
    estimate && ["in full", `about ${estimate.written} rows from ${estimate.calls} calls`],
    estimate && estimate.cost !== 0 && ["full cost", formatCost(estimate.cost)],
    counts.failed > 0 && ["see why", `tunesmith pipeline rows ${id} --failed`],
  ];
  return rows.filter((row) => Array.isArray(row));
}

const ITEMS_SHOWN = 5;

/**
 * Returns a row for each key of each operation's summary. Long lists are shortened, and each record gets its own row.
 */
function analysisRows(result: Readonly<Record<string, unknown>>): string[][] {
  return Object.entries(result).flatMap(([name, summary]) =>
    Object.entries(isRecord(summary) ? summary : {})
      .flatMap(([key, value]) => linesOf(value).map((line, i) => [i === 0 ? key : "", line]))
      .map((row, i) => [i === 0 ? name : "", ...row]),
  );
}

function linesOf(value: unknown): string[] {
  return Array.isArray(value) && value.some(isRecord)
    ? value.slice(0, ITEMS_SHOWN).map(formatValue)
    : [formatValue(value)];
}

function formatValue(value: unknown): string {
  if (typeof value === "number") return String(Number.isInteger(value) ? value : Number(value.toPrecision(5)));
  if (Array.isArray(value)) {
    const more = value.length > ITEMS_SHOWN ? [`and ${value.length - ITEMS_SHOWN} more`] : [];
    return [...value.slice(0, ITEMS_SHOWN).map(formatValue), ...more].join(", ");
  }
  if (!isRecord(value)) return String(value ?? "-");
  return Object.entries(value)
    .map(([key, each]) => `${key} ${formatValue(each)}`)
    .join(", ");
}

/** Returns the result of a run that has succeeded, typed by the kind that the caller started it as. */
export function resultOf<Kind extends RunKindName>(run: Run, kind: Kind): RunResult<Kind> {
  if (run.kind !== kind || run.result === null) throw new Error(`${run.id} has no ${kind} result.`);
  return run.result as RunResult<Kind>;
}
