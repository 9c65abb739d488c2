import { type ChartPoint, chartGrid, colourClass, lineChart, lineSwatch } from "../line-chart.ts";
import { type Content, html, type Markup } from "../markup.ts";
import { percent, type Scale, scaleOver, tightScaleOver } from "../scale.ts";
import { legend } from "./colour.ts";
import { clip, digits, isKnown, largest, magnitude, shortfall, type Value, visible } from "./text.ts";

interface Axes {
  readonly xLabel: string;
  readonly yLabel: string;
}

export interface Lines extends Axes {
  readonly series: readonly { readonly name: string; readonly points: readonly ChartPoint[] }[];
  readonly xTicks?: readonly string[] | undefined;
}

export interface Scatter extends Axes {
  readonly points: readonly {
    readonly x: Value;
    readonly y: Value;
    readonly label?: string | undefined;
    readonly group?: string | undefined;
  }[];
  readonly diagonal?: boolean | undefined;
}

/** Colour is never the only difference between two series. */
const DASHES = ["none", "7 3", "2 3", "9 3 2 3", "4 4"];
const MARKS = ["●", "▲", "■", "◆", "▼"];
const MAX_SERIES = 12;
const MAX_POINTS = 2000;
const MAX_NAMED_TICKS = 5;

export function linePlot(figure: Lines): Content {
  const { xTicks } = figure;
  const lines = figure.series
    .slice(0, MAX_SERIES)
    .map((series, i) => ({ ...series, colour: i, dash: DASHES[i % DASHES.length] }));
  const points = lines.flatMap((line) => line.points);
  const x = xTicks
    ? { scale: namedScale(xTicks.length), format: (index: number) => visible(xTicks[index] ?? "", 12) }
    : { scale: tightScaleOver(points.map((point) => point.x)), format: digits };
  const y = { scale: scaleOver(points.map((point) => point.y ?? 0)), format: digits };
  return [
    legend(lines.map((line) => [lineSwatch(line), visible(line.name)])),
    withAxisLabels(figure, lineChart(lines, x, y)),
    shortfall(lines.length, figure.series.length, "first", "series"),
  ];
}

function namedScale(count: number): Scale {
  const stride = Math.ceil(count / MAX_NAMED_TICKS) || 1;
  return {
    ticks: Array.from({ length: Math.ceil(count / stride) }, (_, i) => i * stride),
    place: (value) => (count > 1 ? value / (count - 1) : 0.5),
  };
}

export function scatterPlot(figure: Scatter): Content {
  const known = figure.points.flatMap(({ x, y, ...rest }) => (isKnown(x) && isKnown(y) ? [{ ...rest, x, y }] : []));
  const points = largest(known, MAX_POINTS, ({ x, y }) => magnitude(x) + magnitude(y));
  const [xs, ys] = [points.map(({ x }) => x), points.map(({ y }) => y)];
  const x = scaleOver(figure.diagonal ? [...xs, ...ys] : xs);
  const y = figure.diagonal ? x : scaleOver(ys);
  const groups = [...new Set(points.map(({ group }) => group))];
  const marks = points.map((point) => {
    const i = groups.indexOf(point.group);
    const tip = `${visible(point.label ?? point.group ?? "")} (${digits(point.x)}, ${digits(point.y)})`;
    return html`<text class="mark ${colourClass(i)}" x="${percent(x.place(point.x))}" y="${percent(1 - y.place(point.y))}">${MARKS[i % MARKS.length]}<title>${tip}</title></text>`;
  });
  const keys = groups
    .slice(0, MAX_SERIES)
    .map(
      (group, i) => group && html`<span class="${colourClass(i)}">${MARKS[i % MARKS.length]}</span>${visible(group)}`,
    );
  const diagonal = figure.diagonal && html`<line class="zero" y1="100%" x2="100%" stroke-dasharray="4 4"/>`;
  return [
    legend([...keys, diagonal && "On the dashed line, the two are equal"]),
    withAxisLabels(figure, [chartGrid({ scale: x, format: digits }, { scale: y, format: digits }), diagonal, marks]),
    shortfall(points.length, known.length, "outermost", "points"),
  ];
}

function withAxisLabels({ xLabel, yLabel }: Axes, plot: Content): Markup {
  return html`<div class="plot"><small>${yLabel}</small><svg role="img" aria-label="${clip(`${yLabel} by ${xLabel}`, 200)}">${plot}</svg><small>${xLabel}</small></div>`;
}
