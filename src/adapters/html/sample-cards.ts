import type { ScoreFlip } from "../../domain/evaluation/comparison/comparison.ts";
import { questionOf, shownReply, shownTargets } from "../../domain/evaluation/exports/eval-report.ts";
import type { EvalSample } from "../../domain/evaluation/sample.ts";
import type { Score } from "../../domain/scoring/score.ts";
import type { PairedTestResult } from "../../domain/statistics/paired.ts";
import { formatCount } from "../../domain/text/quantities.ts";
import { collapsible, definitionList } from "../drawing/blocks.ts";
import { type HtmlContent, html, type Markup } from "../drawing/markup.ts";
import type { ComparisonLabels } from "../scorecards/differences.ts";
import { excerpt } from "../scorecards/excerpt.ts";

export function sampleCard(sample: EvalSample): Markup {
  return card(sample, [
    ["Reasoning", sample.reasoning ? excerpt(sample.reasoning) : null],
    ["Reply", sample.output !== null && drawReply(sample)],
    ["Error", sample.error && excerpt(sample.error)],
    ...Object.entries(sample.scores).map(([name, score]) => [name, drawScore(score)] as const),
  ]);
}

export function flipCard({ scorer, baseline, candidate }: ScoreFlip, labels: readonly [string, string]): Markup {
  const side = ({ score, sample }: ScoreFlip["baseline"]): Markup =>
    html`${drawReply(sample)}\n<small>${scorer}</small> ${drawScore({ ...sample.scores[scorer], value: score })}`;
  return card(baseline.sample, [
    [labels[0], side(baseline)],
    [labels[1], side(candidate)],
  ]);
}

function card(sample: EvalSample, rest: Parameters<typeof definitionList>[0]): Markup {
  const target = excerpt(shownTargets(sample).join("\n"));
  const asked = [[`Row ${sample.row_id}`, excerpt(questionOf(sample))] as const, ["Target", target || null] as const];
  return html`<div class="card">${definitionList([...asked, ...rest])}</div>`;
}

function drawReply(sample: EvalSample): Markup {
  const [output, { truncated }] = [shownReply(sample), sample];
  return html`${output ? excerpt(output) : html`<small>(empty)</small>`}${truncated && html` <small>(truncated)</small>`}`;
}

function drawScore({ value, extracted, reason }: Score): Markup {
  const tone = value === 1 ? "good" : value === 0 ? "bad" : "";
  const notes = [extracted && `Read as: ${excerpt(extracted)}`, reason && excerpt(reason)].filter(Boolean);
  return html`<b class="${tone}">${value === null ? "unscored" : Number(value.toFixed(3))}</b> <small>${notes.join(" · ")}</small>`;
}

/** Lists the rows whose score changed. Regressions come first, because a better mean hides them. */
export function flipLists(
  flips: readonly ScoreFlip[],
  tests: readonly PairedTestResult[],
  labels: ComparisonLabels,
  open = false,
): HtmlContent {
  return (["regressed", "improved"] as const).map((change) => {
    const cards = flips.filter((flip) => flip.change === change).map((flip) => flipCard(flip, labels));
    const total = tests.reduce((sum, test) => sum + test[change], 0);
    const title = `Where ${labels[1]} ${change === "improved" ? "improved" : "got worse"}`;
    const summary = html`${title} <small>${cards.length} of ${formatCount(total)} changed scores</small>`;
    return cards.length > 0 && collapsible(summary, cards, { open: open && change === "regressed" });
  });
}
