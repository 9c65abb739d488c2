import { type EvalReport, titleOf } from "../../domain/evaluation/exports/eval-report.ts";
import type { EvalSample } from "../../domain/evaluation/sample.ts";
import { Pcg64 } from "../../domain/random.ts";
import { formatCount } from "../../domain/text/quantities.ts";
import { collapsible } from "../drawing/blocks.ts";
import { type HtmlContent, html, type Markup } from "../drawing/markup.ts";
import { breakdowns, INTERVAL_NOTE, scoreCharts, usageTable } from "../scorecards/scores.ts";
import { runWarnings, specSection, standalonePage } from "./report-page.ts";
import { sampleCard } from "./sample-cards.ts";

const SAMPLES_PER_CATEGORY = 25;
const CATEGORIES = ["Failed", "Unscored", "Short of full marks", "Full marks"] as const;

export async function evalPage(report: EvalReport): Promise<string> {
  const { run, spec } = report;
  const result = run.result;
  const entries = [{ model: spec.model, result }];
  return standalonePage(titleOf(report), [
    html`<p class="muted">${spec.dataset} · ${run.created_at.slice(0, 10)}</p>`,
    runWarnings(run),
    result && [html`<h2>Scores</h2>`, scoreCharts(result), INTERVAL_NOTE, breakdowns(entries)],
    result && [html`<h2>Counts and cost</h2>`, usageTable(entries)],
    html`<h2>Samples</h2>`,
    await sampleSections(report.samples()),
    html`<h2>Settings</h2>`,
    specSection("The resolved spec", run),
  ]);
}

/** Draws a seeded random selection from each category of samples, because a sorted file's first rows are all alike. */
async function sampleSections(samples: AsyncIterable<EvalSample>): Promise<HtmlContent> {
  const random = new Pcg64(0);
  const categories = new Map(CATEGORIES.map((name) => [name, { seen: 0, cards: [] as Markup[] }]));
  for await (const sample of samples) {
    const category = categories.get(categoryOf(sample));
    if (!category) continue;
    const slot = ++category.seen <= SAMPLES_PER_CATEGORY ? category.seen - 1 : random.next32() % category.seen;
    if (slot < SAMPLES_PER_CATEGORY) category.cards[slot] = sampleCard(sample);
  }
  return Array.from(categories)
    .filter(([, { seen }]) => seen > 0)
    .map(([name, { seen, cards }], i) => {
      const drawn = seen > cards.length && `${cards.length} drawn at random from `;
      return collapsible(html`${name} <small>${drawn}${formatCount(seen)}</small>`, cards, { open: i === 0 });
    });
}

function categoryOf({ status, scores }: EvalSample): (typeof CATEGORIES)[number] {
  if (status !== "scored") return status === "failed" ? "Failed" : "Unscored";
  return Object.values(scores).every(({ value }) => value === 1) ? "Full marks" : "Short of full marks";
}
