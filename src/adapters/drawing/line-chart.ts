import { isFiniteNumber, type PlottedNumber } from "./figures/formatting.ts";
import { type HtmlContent, html, type Markup } from "./markup.ts";
import { type AxisScale, percent } from "./scale.ts";

export interface ChartPoint {
  readonly x: number;
  /** A value that is null or not finite leaves a gap in the line. */
  readonly y: PlottedNumber;
}

export interface ChartLine {
  readonly name: string;
  /** The points in order of x. */
  readonly points: readonly ChartPoint[];
  /** An index into the series colours, which repeat. */
  readonly colour: number;
  /** The value of SVG's `stroke-dasharray`. The line is solid by default. */
  readonly dash?: string | undefined;
}

export interface ChartAxis {
  readonly scale: AxisScale;
  format(value: number): string;
}

const COLOURS = 6;
/** A line with at most this many points gets a dot on each, to show where a sparse metric was measured. */
const MAX_DOTS = 64;

export const colourClass = (index: number): string => `c${index % COLOURS}`;

/**
 * Draws the grid, tick labels and lines of a chart, as the content of an `<svg>` of any size. The tick labels lie just
 * outside that element. The analysis figures, the web page's metric charts and scripts/curve.ts all use this function.
 */
export function lineChart(lines: readonly ChartLine[], x: ChartAxis, y: ChartAxis, maxVertices = 600): Markup {
  const paths = lines.map(
    (line) => html`<path ${strokeOf(line)} d="${pathData(downsample(line.points, maxVertices), x.scale, y.scale)}"/>`,
  );
  const dots = lines.map(({ name, points, colour }) =>
    (points.length > MAX_DOTS ? [] : points).map((point) => {
      const left = x.scale.place(point.x);
      if (!isFiniteNumber(point.y) || left < 0 || left > 1) return false;
      return html`<circle class="${colourClass(colour)}" cx="${percent(left)}" cy="${percent(1 - y.scale.place(point.y))}" r="3"><title>${name}, ${x.format(point.x)}: ${y.format(point.y)}</title></circle>`;
    }),
  );
  return html`${chartGrid(x, y)}<svg class="lines" viewBox="0 0 1000 1000" preserveAspectRatio="none">${paths}</svg>${dots}`;
}

/** Draws the horizontal grid lines and the tick labels of both axes. */
export function chartGrid(x: ChartAxis, y: ChartAxis): HtmlContent {
  const xTicks = x.scale.ticks.map(
    (tick) =>
      html`<text x="${percent(x.scale.place(tick))}" y="100%" dy="18" text-anchor="middle">${x.format(tick)}</text>`,
  );
  const yTicks = y.scale.ticks.map((tick) => {
    const top = percent(1 - y.scale.place(tick));
    return html`<line class="${tick === 0 ? "zero" : "grid"}" x2="100%" y1="${top}" y2="${top}"/><text x="-8" y="${top}" dy="4" text-anchor="end">${y.format(tick)}</text>`;
  });
  return [yTicks, xTicks];
}

/** Draws a short sample of a line for a legend. */
export function lineSwatch(line: ChartLine): Markup {
  return html`<svg aria-hidden="true"><path ${strokeOf(line)} d="M0 7h28"/></svg>`;
}

function strokeOf({ colour, dash = "none" }: ChartLine): Markup {
  return html`class="line ${colourClass(colour)}" stroke-dasharray="${dash}"`;
}

/** Splits the points into buckets and keeps the lowest and highest of each, so that a spike stays visible. */
function downsample(points: readonly ChartPoint[], maxVertices: number): readonly ChartPoint[] {
  if (points.length <= maxVertices) return points;
  const size = Math.ceil((2 * points.length) / maxVertices);
  return Array.from({ length: Math.ceil(points.length / size) }).flatMap((_, i) => {
    const bucket = points.slice(i * size, (i + 1) * size);
    const known = bucket.filter((point): point is { x: number; y: number } => isFiniteNumber(point.y));
    if (known.length === 0) return bucket.slice(0, 1);
    const lowest = known.reduce((best, point) => (point.y < best.y ? point : best));
    const highest = known.reduce((best, point) => (point.y >= best.y ? point : best));
    return known.filter((point) => point === lowest || point === highest);
  });
}

function pathData(points: readonly ChartPoint[], x: AxisScale, y: AxisScale): string {
  const commands = points.map((point, i) => {
    if (!isFiniteNumber(point.y)) return "";
    const command = isFiniteNumber(points[i - 1]?.y) ? "L" : "M";
    return `${command}${(1000 * x.place(point.x)).toFixed(1)} ${(1000 * (1 - y.place(point.y))).toFixed(1)}`;
  });
  return commands.join("");
}
