import { conclusionOf } from "../../domain/statistics/conclusion.ts";
import type { PairedTest } from "../../domain/statistics/paired.ts";
import { count, pValue, span, type Unit } from "../../domain/text/quantities.ts";
import { type Estimate, intervalChart, shareBar } from "../drawing/charts.ts";
import { html, type Markup } from "../drawing/markup.ts";

export type Labels = readonly [baseline: string, candidate: string];

const TONES = { better: "good", worse: "bad", unclear: "muted" } as const;
const WORDS = { better: "is better than", worse: "is worse than", unclear: "cannot be told apart from" };

export function differenceChart(tests: readonly (readonly [label: string, test: PairedTest])[], unit: Unit): Markup {
  const estimates = tests.map(([label, test]): Estimate => {
    const text =
      test.delta !== null && html`<b>${unit.change(test.delta)}</b> <small>${span(test.ci95, unit.change)}</small>`;
    return { label, value: test.delta, interval: test.ci95, text, tone: TONES[conclusionOf(test)] };
  });
  return intervalChart(estimates, { tick: (tick) => `${tick > 0 ? "+" : ""}${unit.tick(tick).replace("%", "")}` });
}

export function finding(test: PairedTest, [baseline, candidate]: Labels, unit: Unit): Markup {
  const { n, delta, ci95, p_value, improved, regressed } = test;
  if (delta === null || p_value === null)
    return html`<p>${candidate} and ${baseline} have no scored row in common.</p>`;
  const conclusion = conclusionOf(test);
  const evidence = `95% interval ${span(ci95, unit.change)}, ${pValue(p_value)}`;
  return html`<p><b>${candidate}</b> <b class="${TONES[conclusion]}">${WORDS[conclusion]}</b> ${baseline}: ${unit.change(delta)}${unit.suffix} (${evidence}).<br><span class="muted">Of ${count(n)} rows, ${count(improved)} improved and ${count(regressed)} got worse.</span></p>`;
}

export function changeBar({ n, improved, regressed }: PairedTest): Markup {
  return shareBar([
    { label: "improved", count: improved, tone: "good" },
    { label: "got worse", count: regressed, tone: "bad" },
    { label: "unchanged", count: n - improved - regressed, tone: "muted" },
  ]);
}

export const TEST_NOTE = html`<p><small>Differences are paired by row, and tested by exact McNemar when scores are 0 or 1, else by bootstrap. "Better" and "worse" mean p &lt; 0.05, not corrected for the number of tests.</small></p>`;
