import type { VNode } from "preact";
import { useMemo, useState } from "preact/hooks";
import { type ChartLine, type ChartPoint, colourClass, lineChart, lineSwatch } from "../../../../drawing/line-chart.ts";
import { html } from "../../../../drawing/markup.ts";
import { fittedScaleOver, percent, stepScale } from "../../../../drawing/scale.ts";
import { useQuery } from "../../../router.ts";
import { FilterSelect } from "../../../ui/forms.tsx";
import { MarkupView } from "../../../ui/markup-view.tsx";
import { EmptyState, ErrorNotice, Loading } from "../../../ui/notices.tsx";
import { CHARTS, curvesOf, describeChart, formatMetric, formatPoint, metricNames } from "./curves.ts";
import { useMetrics } from "./use-metrics.ts";

/** Shows the standard metric charts with the runs overlaid, and one more chart of a metric that the user chooses. */
export function MetricCharts({ ids, pollMs }: { ids: readonly string[]; pollMs: number }): VNode {
  const { histories, error } = useMetrics(ids, pollMs);
  const [extra] = useQuery("metric");
  const charts = useMemo(
    () =>
      [...CHARTS, ...(extra ? [{ title: extra, metrics: [extra] }] : [])]
        .map((chart) => ({ title: chart.title, curves: histories ? curvesOf(chart, histories) : [] }))
        .filter(({ curves }) => curves.length > 0),
    [histories, extra],
  );

  if (!histories) return <Loading />;
  if (charts.length === 0)
    return error ? <ErrorNotice error={error} /> : <EmptyState>No steps have been taken yet.</EmptyState>;
  return (
    <>
      <ErrorNotice error={error} />
      <div class="charts">
        {charts.map((chart) => (
          <MetricChart key={chart.title} {...chart} />
        ))}
      </div>
      <div class="toolbar">
        <FilterSelect label="Another metric" param="metric" options={metricNames(histories)} unset="None" />
        <small>Drag across a chart to zoom in, and double-click to zoom out.</small>
      </div>
    </>
  );
}

type StepRange = readonly [first: number, last: number];

/** The most points drawn for one line: about two for each pixel of the widest chart. */
const MAX_VERTICES = 2000;

/**
 * A line chart of one metric by step. Pointing at a step shows its values in the legend, dragging zooms in,
 * double-clicking zooms out, and clicking a legend entry hides or shows its line.
 */
function MetricChart({ title, curves }: { title: string; curves: readonly ChartLine[] }): VNode {
  const [zoom, setZoom] = useState<StepRange>();
  const [hidden, setHidden] = useState<readonly string[]>([]);
  const [cursor, setCursor] = useState<number>();
  const [dragStart, setDragStart] = useState<number>();
  const [first, last] = zoom ?? [0, Math.max(1, ...curves.map(({ points }) => points.at(-1)?.x ?? 0))];

  // Drawing reads every step, so it must not be repeated each time the pointer moves.
  const { lines, x, y, markup } = useMemo(() => {
    const lines = curves
      .filter(({ name }) => !hidden.includes(name))
      .map((line) => ({ ...line, points: pointsAround(line.points, [first, last]) }));
    const inRange = lines.flatMap(({ points }) => points.filter(({ x }) => x >= first && x <= last));
    const x = { scale: stepScale(first, last), format: String };
    const y = { scale: fittedScaleOver(inRange.map((point) => point.y ?? Number.NaN)), format: formatMetric };
    return { lines, x, y, markup: html`<div class="plot"><svg>${lineChart(lines, x, y, MAX_VERTICES)}</svg></div>` };
  }, [curves, hidden, first, last]);

  const stepAt = ({ clientX, currentTarget }: PointerEvent): number => {
    const { left, width } = (currentTarget as Element).getBoundingClientRect();
    return Math.round(first + (last - first) * Math.min(1, Math.max(0, (clientX - left) / width)));
  };
  const zoomTo = (range: StepRange | undefined): void => {
    setZoom(range);
    setCursor(undefined);
  };
  const startDrag = (event: PointerEvent): void => {
    if (event.button !== 0) return;
    (event.currentTarget as Element).setPointerCapture(event.pointerId);
    setDragStart(stepAt(event));
  };
  const endDrag = (event: PointerEvent): void => {
    const [from = 0, to = 0] = [dragStart ?? stepAt(event), stepAt(event)].sort((a, b) => a - b);
    if (from < to) zoomTo([from, to]);
    setDragStart(undefined);
  };
  const toggle = (name: string): void =>
    setHidden(hidden.includes(name) ? hidden.filter((other) => other !== name) : [...hidden, name]);
  const shownPoint = ({ points }: ChartLine): ChartPoint | undefined =>
    cursor === undefined ? points.at(-1) : points.find((point) => point.x === cursor);
  const left = (step: number): string => percent(x.scale.place(step));

  return (
    <figure class="metric-chart">
      <figcaption>{title}</figcaption>
      <div class={zoom ? "drawn zoomed" : "drawn"} role="img" aria-label={describeChart(title, curves)}>
        <MarkupView markup={markup} />
        <svg
          class="cursor"
          aria-hidden="true"
          onPointerMove={(event) => setCursor(stepAt(event))}
          onPointerLeave={() => setCursor(undefined)}
          onPointerDown={startDrag}
          onPointerUp={endDrag}
          onPointerCancel={() => setDragStart(undefined)}
          onDblClick={() => zoomTo(undefined)}
        >
          {cursor !== undefined && (
            <>
              {dragStart !== undefined && (
                <rect
                  x={left(Math.min(dragStart, cursor))}
                  width={percent(Math.abs(cursor - dragStart) / (last - first))}
                  height="100%"
                />
              )}
              <line x1={left(cursor)} x2={left(cursor)} y2="100%" />
              {lines.map((line) => {
                const value = shownPoint(line)?.y;
                if (typeof value !== "number") return null;
                return (
                  <circle
                    key={line.name}
                    class={colourClass(line.colour)}
                    cx={left(cursor)}
                    cy={percent(1 - y.scale.place(value))}
                    r="4"
                  />
                );
              })}
            </>
          )}
        </svg>
      </div>
      <div class="chart-legend">
        <span>step: {cursor ?? "latest"}</span>
        {curves.map((line) => (
          <button
            key={line.name}
            type="button"
            aria-pressed={!hidden.includes(line.name)}
            onClick={() => toggle(line.name)}
          >
            <MarkupView markup={lineSwatch(line)} />
            {line.name}: {formatPoint(shownPoint(line))}
          </button>
        ))}
      </div>
    </figure>
  );
}

/** Returns the points in the range and the nearest one on each side, so that a sparse line still crosses the chart. */
function pointsAround(points: readonly ChartPoint[], [first, last]: StepRange): readonly ChartPoint[] {
  return points.filter((_, i) => (points[i + 1]?.x ?? Infinity) > first && (points[i - 1]?.x ?? -Infinity) < last);
}
