import { type EvalReport, titleOf } from "../../domain/evaluation/exports/eval-report.ts";
import type { EvalSample } from "../../domain/evaluation/sample.ts";
import { Pcg64 } from "../../domain/random.ts";
import { evalResultSchema } from "../../domain/runs/results.ts";
import { formatCount } from "../../domain/text/quantities.ts";
import { folded, warnings } from "../drawing/blocks.ts";
import { standalonePage } from "../drawing/document.ts";
import { type Content, html, type Markup } from "../drawing/markup.ts";
import { breakdowns, INTERVAL_NOTE, scoreCharts, usageTable } from "../scorecards/scores.ts";
import { sampleCard } from "./samples.ts";
import { specOf } from "./specs.ts";

const SAMPLES_PER_SHELF = 25;
const SHELVES = ["Failed", "Unscored", "Short of full marks", "Full marks"] as const;

export async function evalPage(report: EvalReport): Promise<string> {
  const { run, spec } = report;
  const result = evalResultSchema.nullable().parse(run.result);
  const entries = [{ model: spec.model, result }];
  const stopped = result ? [] : [`The run ${run.error ? `failed. ${run.error.message}` : `is ${run.status}.`}`];
  return standalonePage(titleOf(report), [
    html`<p class="muted">${spec.dataset} · ${run.created_at.slice(0, 10)}</p>`,
    warnings([...stopped, ...run.warnings]),
    result && [html`<h2>Scores</h2>`, scoreCharts(result), INTERVAL_NOTE, breakdowns(entries)],
    result && [html`<h2>Counts and cost</h2>`, usageTable(entries)],
    html`<h2>Samples</h2>`,
    await shelves(report.samples()),
    html`<h2>Settings</h2>`,
    specOf("The resolved spec", run),
  ]);
}

/** A seeded draw from each kind of sample, since the first rows of a sorted file would all be alike. */
async function shelves(samples: AsyncIterable<EvalSample>): Promise<Content> {
  const random = new Pcg64(0);
  const stock = new Map(SHELVES.map((name) => [name, { seen: 0, cards: [] as Markup[] }]));
  for await (const sample of samples) {
    const shelf = stock.get(shelfOf(sample));
    if (!shelf) continue;
    const slot = ++shelf.seen <= SAMPLES_PER_SHELF ? shelf.seen - 1 : random.next32() % shelf.seen;
    if (slot < SAMPLES_PER_SHELF) shelf.cards[slot] = sampleCard(sample);
  }
  return Array.from(stock)
    .filter(([, { seen }]) => seen > 0)
    .map(([name, { seen, cards }], i) => {
      const drawn = seen > cards.length && `${cards.length} drawn at random from `;
      return folded(html`${name} <small>${drawn}${formatCount(seen)}</small>`, cards, { open: i === 0 });
    });
}

function shelfOf({ status, scores }: EvalSample): (typeof SHELVES)[number] {
  if (status !== "scored") return status === "failed" ? "Failed" : "Unscored";
  return Object.values(scores).every(({ value }) => value === 1) ? "Full marks" : "Short of full marks";
}
