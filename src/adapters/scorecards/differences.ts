import { conclusionOf } from "../../domain/statistics/conclusion.ts";
import type { PairedTestResult } from "../../domain/statistics/paired.ts";
import { formatCount, formatInterval, formatPValue, type ScoreFormat } from "../../domain/text/quantities.ts";
import { type IntervalEstimate, intervalChart, stackedBar } from "../drawing/charts.ts";
import { html, type Markup } from "../drawing/markup.ts";

export type ComparisonLabels = readonly [baseline: string, candidate: string];

const TONES = { better: "good", worse: "bad", unclear: "muted" } as const;
const WORDS = { better: "is better than", worse: "is worse than", unclear: "cannot be told apart from" };

export function differenceChart(
  tests: readonly (readonly [label: string, test: PairedTestResult])[],
  unit: ScoreFormat,
): Markup {
  const estimates = tests.map(([label, test]): IntervalEstimate => {
    const text =
      test.delta !== null &&
      html`<b>${unit.change(test.delta)}</b> <small>${formatInterval(test.ci95, unit.change)}</small>`;
    return { label, value: test.delta, interval: test.ci95, text, tone: TONES[conclusionOf(test)] };
  });
  return intervalChart(estimates, { tick: (tick) => `${tick > 0 ? "+" : ""}${unit.tick(tick).replace("%", "")}` });
}

export function conclusionText(
  test: PairedTestResult,
  [baseline, candidate]: ComparisonLabels,
  unit: ScoreFormat,
): Markup {
  const { n, delta, ci95, p_value, improved, regressed } = test;
  if (delta === null || p_value === null)
    return html`<p>${candidate} and ${baseline} have no scored row in common.</p>`;
  const conclusion = conclusionOf(test);
  const evidence = `95% interval ${formatInterval(ci95, unit.change)}, ${formatPValue(p_value)}`;
  return html`<p><b>${candidate}</b> <b class="${TONES[conclusion]}">${WORDS[conclusion]}</b> ${baseline}: ${unit.change(delta)}${unit.suffix} (${evidence}).<br><span class="muted">Of ${formatCount(n)} rows, ${formatCount(improved)} improved and ${formatCount(regressed)} got worse.</span></p>`;
}

/** Draws one scorer's difference between two runs, and how many rows changed each way. */
export function differenceFigures(test: PairedTestResult, unit: ScoreFormat): Markup {
  const label = `Difference${unit.suffix && `, in${unit.suffix}`}`;
  return html`${differenceChart([[label, test]], unit)}${changeBar(test)}`;
}

function changeBar({ n, improved, regressed }: PairedTestResult): Markup {
  return stackedBar([
    { label: "improved", count: improved, tone: "good" },
    { label: "got worse", count: regressed, tone: "bad" },
    { label: "unchanged", count: n - improved - regressed, tone: "muted" },
  ]);
}

export const PAIRED_TEST_NOTE = html`<p><small>Differences are paired by row, and tested by exact McNemar when scores are 0 or 1, else by bootstrap. "Better" and "worse" mean p &lt; 0.05, not corrected for the number of tests.</small></p>`;
