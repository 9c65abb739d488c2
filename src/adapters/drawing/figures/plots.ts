import type { FigureOf } from "../../../domain/analysis/figure.ts";
import { chartGrid, colourClass, lineChart, lineSwatch } from "../line-chart.ts";
import { type HtmlContent, html, type Markup } from "../markup.ts";
import { type AxisScale, percent, scaleOver, tightScaleOver } from "../scale.ts";
import { legend, signClass } from "./colour.ts";
import {
  formatValue,
  isFiniteNumber,
  largest,
  magnitude,
  showWhitespace,
  truncate,
  truncationNote,
} from "./formatting.ts";

/** Series also differ by dash pattern or marker, for readers who cannot tell the colours apart. */
const DASHES = ["none", "7 3", "2 3", "9 3 2 3", "4 4"];
const MARKS = ["●", "▲", "■", "◆", "▼"];
const MAX_SERIES = 12;
const MAX_POINTS = 2000;
const MAX_NAMED_TICKS = 5;

export function linePlot(figure: FigureOf<"lines">): HtmlContent {
  const { xTicks } = figure;
  const lines = figure.series
    .slice(0, MAX_SERIES)
    .map((series, i) => ({ ...series, colour: i, dash: DASHES[i % DASHES.length] }));
  const points = lines.flatMap((line) => line.points);
  const x = xTicks
    ? { scale: categoryScale(xTicks.length), format: (index: number) => showWhitespace(xTicks[index] ?? "", 12) }
    : { scale: tightScaleOver(points.map((point) => point.x)), format: formatValue };
  const y = { scale: scaleOver(points.map((point) => point.y ?? 0)), format: formatValue };
  return [
    legend(lines.map((line) => [lineSwatch(line), showWhitespace(line.name)])),
    withAxisLabels(figure, lineChart(lines, x, y)),
    truncationNote(lines.length, figure.series.length, "first", "series"),
  ];
}

function categoryScale(count: number): AxisScale {
  const stride = Math.ceil(count / MAX_NAMED_TICKS) || 1;
  return {
    ticks: Array.from({ length: Math.ceil(count / stride) }, (_, i) => i * stride),
    place: (value) => (count > 1 ? value / (count - 1) : 0.5),
  };
}

export function scatterPlot(figure: FigureOf<"scatter">): HtmlContent {
  const known = figure.points.flatMap(({ x, y, ...rest }) =>
    isFiniteNumber(x) && isFiniteNumber(y) ? [{ ...rest, x, y }] : [],
  );
  const points = largest(known, MAX_POINTS, ({ x, y }) => magnitude(x) + magnitude(y));
  const [xs, ys] = [points.map(({ x }) => x), points.map(({ y }) => y)];
  const x = scaleOver(figure.diagonal ? [...xs, ...ys] : xs);
  const y = figure.diagonal ? x : scaleOver(ys);
  const groups = [...new Set(points.map(({ group }) => group))];
  const marks = points.map((point) => {
    const i = groups.indexOf(point.group);
    const tip = `${showWhitespace(point.label ?? point.group ?? "")} (${formatValue(point.x)}, ${formatValue(point.y)})`;
    return html`<text class="mark ${colourClass(i)}" x="${percent(x.place(point.x))}" y="${percent(1 - y.place(point.y))}">${MARKS[i % MARKS.length]}<title>${tip}</title></text>`;
  });
  const keys = groups
    .slice(0, MAX_SERIES)
    .map(
      (group, i) =>
        group && html`<span class="${colourClass(i)}">${MARKS[i % MARKS.length]}</span>${showWhitespace(group)}`,
    );
  const diagonal = figure.diagonal && html`<line class="zero" y1="100%" x2="100%" stroke-dasharray="4 4"/>`;
  return [
    legend([...keys, diagonal && "On the dashed line, the two are equal"]),
    withAxisLabels(figure, [
      chartGrid({ scale: x, format: formatValue }, { scale: y, format: formatValue }),
      diagonal,
      marks,
    ]),
    truncationNote(points.length, known.length, "outermost", "points"),
  ];
}

function withAxisLabels({ xLabel, yLabel }: FigureOf<"lines" | "scatter">, plot: HtmlContent): Markup {
  return html`<div class="plot"><small>${yLabel}</small><svg role="img" aria-label="${truncate(`${yLabel} by ${xLabel}`, 200)}">${plot}</svg><small>${xLabel}</small></div>`;
}

const MAX_BARS = 80;

export function barChart({ bars, valueLabel }: FigureOf<"bars">): HtmlContent {
  const shown = largest(bars, MAX_BARS, ({ value }) => magnitude(value));
  const scale = tightScaleOver(shown.map(({ value }) => value ?? 0));
  const zero = scale.place(0);
  const rows = shown.map(({ label, value }) => {
    const end = scale.place(value ?? 0);
    const bar =
      isFiniteNumber(value) &&
      html`<rect class="${signClass(value)}" x="${percent(Math.min(zero, end))}" width="${percent(Math.abs(end - zero))}" y="15%" height="70%"/>`;
    return html`<span>${showWhitespace(label, 60)}</span><span>${formatValue(value)}</span><svg aria-hidden="true">${bar}<line class="zero" x1="${percent(zero)}" x2="${percent(zero)}" y2="100%"/></svg>`;
  });
  return [
    legend([valueLabel]),
    html`<div class="bars">${rows}</div>`,
    truncationNote(shown.length, bars.length, "largest", "values"),
  ];
}
