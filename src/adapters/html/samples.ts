import type { Flip } from "../../domain/evaluation/comparison/comparison.ts";
import { questionOf } from "../../domain/evaluation/exports/eval-report.ts";
import { type EvalSample, targetsOf } from "../../domain/evaluation/sample.ts";
import type { Score } from "../../domain/scoring/score.ts";
import { facts } from "../drawing/blocks.ts";
import { html, type Markup } from "../drawing/markup.ts";
import { excerpt } from "../scorecards/excerpt.ts";

export function sampleCard(sample: EvalSample): Markup {
  return card(sample, [
    ["Reasoning", sample.reasoning ? excerpt(sample.reasoning) : null],
    ["Reply", sample.output !== null && reply(sample)],
    ["Error", sample.error && excerpt(sample.error)],
    ...Object.entries(sample.scores).map(([name, score]) => [name, verdict(score)] as const),
  ]);
}

export function flipCard({ scorer, baseline, candidate }: Flip, labels: readonly [string, string]): Markup {
  const side = ({ score, sample }: Flip["baseline"]): Markup =>
    html`${reply(sample)}\n<small>${scorer}</small> ${verdict({ ...sample.scores[scorer], value: score })}`;
  return card(baseline.sample, [
    [labels[0], side(baseline)],
    [labels[1], side(candidate)],
  ]);
}

function card(sample: EvalSample, rest: Parameters<typeof facts>[0]): Markup {
  const target = excerpt(targetsOf(sample).join("\n"));
  const asked = [[`Row ${sample.row_id}`, excerpt(questionOf(sample))] as const, ["Target", target || null] as const];
  return html`<div class="card">${facts([...asked, ...rest])}</div>`;
}

function reply({ output, truncated }: EvalSample): Markup {
  return html`${output ? excerpt(output) : html`<small>(empty)</small>`}${truncated && html` <small>(truncated)</small>`}`;
}

function verdict({ value, extracted, reason }: Score): Markup {
  const tone = value === 1 ? "good" : value === 0 ? "bad" : "";
  const notes = [extracted && `Read as: ${excerpt(extracted)}`, reason && excerpt(reason)].filter(Boolean);
  return html`<b class="${tone}">${value === null ? "unscored" : Number(value.toFixed(3))}</b> <small>${notes.join(" · ")}</small>`;
}
