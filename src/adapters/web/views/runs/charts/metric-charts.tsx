import type { VNode } from "preact";
import { useMemo } from "preact/hooks";
import { useQuery } from "../../../router.ts";
import { FilterSelect } from "../../../ui/forms.tsx";
import { EmptyState, ErrorNotice, Loading } from "../../../ui/notices.tsx";
import { CHARTS, curvesOf, metricNames } from "./curves.ts";
import { MetricChart } from "./metric-chart.tsx";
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
