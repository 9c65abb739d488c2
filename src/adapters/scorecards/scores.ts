import type { EvalResult, ScoreSummary } from "../../domain/runs/results.ts";
import {
  formatCost,
  formatCount,
  formatInterval,
  formatLatency,
  type ScoreFormat,
  scoreFormatFor,
} from "../../domain/text/quantities.ts";
import { collapsible, table } from "../drawing/blocks.ts";
import { type IntervalEstimate, intervalChart, stackedBar } from "../drawing/charts.ts";
import { type HtmlContent, html, type Markup } from "../drawing/markup.ts";
import { excerpt } from "./excerpt.ts";

/** A model's label and the result of its eval run, which is null until the run succeeds. */
export interface ModelEvalResult {
  readonly model: string;
  readonly result: EvalResult | null;
}

const MAX_GROUPS = 100;
const GROUPS_SHOWN_UNFOLDED = 12;
const MAX_GROUP_NAME = 80;

export function scoreEstimate(
  label: HtmlContent,
  score: ScoreSummary | undefined,
  unit: ScoreFormat,
): IntervalEstimate {
  if (!score || score.mean === null) return { label, value: null, interval: null, text: html`<small>no score</small>` };
  const text = html`<b>${unit.value(score.mean)}</b> <small>${formatInterval(score.ci95, unit.value)}</small>`;
  return { label, value: score.mean, interval: score.ci95, text };
}

/** Draws each scorer's mean, and its shares of right, wrong and unscored samples. */
export function scoreCharts({ scores, outcomes, counts }: EvalResult): HtmlContent {
  return Object.entries(scores).map(([name, score]) => {
    const unit = scoreFormatFor([score.mean]);
    const label = html`<b>${name}</b> <small>${formatCount(score.n)} rows</small>`;
    const chart = intervalChart([scoreEstimate(label, score, unit)], unit);
    const outcome = outcomes?.[name];
    if (!outcome || outcome.right + outcome.wrong === 0) return chart;
    const { right, wrong, unscored } = outcome;
    const partial = counts.scored + counts.unscored - right - wrong - unscored;
    const parts = [
      { label: "right", count: right, tone: "good" },
      { label: "in between", count: partial, tone: "accent" },
      { label: "wrong", count: wrong, tone: "bad" },
      { label: "unscored or failed", count: unscored + counts.failed, tone: "muted" },
    ] as const;
    return [chart, stackedBar(parts.filter((part) => part.count > 0))];
  });
}

export function usageTable(entries: readonly ModelEvalResult[]): Markup {
  const rows = entries.flatMap(({ model, result }) => {
    if (!result) return [];
    const { counts, usage } = result;
    const lost = [counts.unscored, counts.failed, counts.truncated].map((n) =>
      n > 0 ? html`<b>${formatCount(n)}</b>` : html`<span class="muted">0</span>`,
    );
    const cost = html`${formatCost(usage.cost)}${usage.cached > 0 && html`<small>${formatCount(usage.cached)} cached</small>`}`;
    const tokens = [usage.input_tokens, usage.output_tokens].map(formatCount);
    return [[model, formatCount(counts.scored), ...lost, cost, formatLatency(usage.mean_latency_ms), ...tokens]];
  });
  return table(
    ["Model", "Scored", "Unscored", "Failed", "Truncated", "Cost", "Latency", "Tokens in", "Tokens out"],
    rows,
  );
}

/** Draws a table for each `group_by` column and scorer. The groups in which the last model is weakest come first. */
export function breakdowns(entries: readonly ModelEvalResult[], foldAbove = GROUPS_SHOWN_UNFOLDED): Markup[] {
  const scored = entries.filter(({ result }) => result !== null);
  const last = scored.at(-1)?.result;
  return Object.entries(last?.groups ?? {}).flatMap(([column, groups]) =>
    Object.keys(last?.scores ?? {}).map((scorer) => {
      const byModel = scored.map(
        ({ result }) => new Map(result?.groups?.[column]?.map(({ value, scores }) => [value, scores[scorer]])),
      );
      const unit = scoreFormatFor(groups.map(({ scores }) => scores[scorer]?.mean));
      const weakest = [...groups].sort((a, b) => (a.scores[scorer]?.mean ?? 0) - (b.scores[scorer]?.mean ?? 0));
      const rows = weakest
        .slice(0, MAX_GROUPS)
        .map(({ value, scores }) => [
          excerpt(value, MAX_GROUP_NAME),
          formatCount(scores[scorer]?.n ?? 0),
          ...byModel.map((summaries) => scoreEstimate(value, summaries.get(value), unit).text),
        ]);
      const shown = groups.length > MAX_GROUPS ? `the weakest ${MAX_GROUPS} of ` : "";
      return collapsible(
        html`${scorer} by ${column} <small>${shown}${formatCount(groups.length)} groups, weakest first</small>`,
        table([column, "Rows", ...scored.map(({ model }) => model)], rows),
        { open: groups.length <= foldAbove },
      );
    }),
  );
}

export const INTERVAL_NOTE = html`<p><small>A dot is a score, and its bar the 95% confidence interval. Unscored and failed samples are left out of the scores; truncated ones are scored if their answer had begun.</small></p>`;
