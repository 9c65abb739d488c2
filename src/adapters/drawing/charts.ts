import { type HtmlContent, html, type Markup } from "./markup.ts";
import { type AxisScale, percent, scaleOver } from "./scale.ts";

export type StatusColour = "accent" | "good" | "bad" | "muted";

export interface IntervalEstimate {
  readonly label: HtmlContent;
  readonly value: number | null;
  readonly interval: readonly [number, number] | null;
  /** The value and interval as text, for readers who cannot see the chart or want more digits. */
  readonly text: HtmlContent;
  readonly tone?: StatusColour;
}

export interface BarSegment {
  readonly label: string;
  readonly count: number;
  readonly tone: StatusColour;
}

export interface ConfidenceIntervalAxis {
  tick(value: number): string;
  /** A value that the axis always includes, such as the highest possible score. */
  readonly top?: number;
}

/** Draws each estimate as a dot with its confidence interval, on one shared axis. */
export function intervalChart(estimates: readonly IntervalEstimate[], axis: ConfidenceIntervalAxis): Markup {
  const scale = scaleOver([
    axis.top ?? 0,
    ...estimates.flatMap(({ value, interval }) => [value ?? 0, ...(interval ?? [])]),
  ]);
  const rows = estimates.map(
    (estimate) =>
      html`<div class="row"><div class="label">${estimate.label}</div>${errorBar(estimate, scale)}<div class="figure">${estimate.text}</div></div>`,
  );
  const ticks = scale.ticks.map(
    (tick) => html`<text x="${percent(scale.place(tick))}" y="14">${axis.tick(tick)}</text>`,
  );
  return html`<div class="chart">${rows}<div class="row axis"><svg aria-hidden="true">${ticks}</svg></div></div>`;
}

function errorBar({ value, interval, tone = "accent" }: IntervalEstimate, scale: AxisScale): Markup {
  const x = (at: number): string => percent(scale.place(at));
  const grid = scale.ticks.map(
    (tick) => html`<line class="${tick === 0 ? "zero" : "grid"}" x1="${x(tick)}" x2="${x(tick)}" y2="100%"/>`,
  );
  const range = interval && html`<line class="range" x1="${x(interval[0])}" x2="${x(interval[1])}" y1="50%" y2="50%"/>`;
  const dot = value !== null && html`<circle cx="${x(value)}" cy="50%" r="4.5"/>`;
  return html`<svg class="${tone}" aria-hidden="true">${grid}${range}${dot}</svg>`;
}

/** Draws one bar, split in proportion to the counts, with a legend below. */
export function stackedBar(parts: readonly BarSegment[]): Markup {
  const total = parts.reduce((sum, { count }) => sum + count, 0) || 1;
  let before = 0;
  const pieces = parts.map(({ count, tone }) => {
    const x = percent(before / total);
    before += count;
    return html`<rect class="${tone}" x="${x}" width="${percent(count / total)}" height="100%"/>`;
  });
  const legend = parts.map(
    ({ label, count, tone }) => html`<li><i class="${tone}"></i>${count.toLocaleString("en-US")} ${label}</li>`,
  );
  return html`<div class="shares"><svg aria-hidden="true">${pieces}</svg><ul>${legend}</ul></div>`;
}
