import { type ComponentChildren, type ComponentType, h, type VNode } from "preact";
import { useErrorBoundary } from "preact/hooks";
import { asError } from "../api.ts";
import { ErrorNotice } from "../ui/notices.tsx";
import { Page } from "../ui/page.tsx";
import { matchPath } from "../urls.ts";
import { AnalysisList } from "../views/analysis/analysis-list.tsx";
import { AnalysisView } from "../views/analysis/analysis-view.tsx";
import { DatasetList } from "../views/datasets/dataset-list.tsx";
import { DatasetView } from "../views/datasets/dataset-view.tsx";
import { CompareView } from "../views/evals/compare.tsx";
import { EvalList } from "../views/evals/eval-list.tsx";
import { EvalView } from "../views/evals/eval-view.tsx";
import { LeaderboardView } from "../views/evals/leaderboard.tsx";
import { NewRun } from "../views/new-run/new-run.tsx";
import { Playground } from "../views/playground/playground.tsx";
import { RunList } from "../views/runs/run-list.tsx";
import { RunView } from "../views/runs/run-view.tsx";

/** The view for each path. A view's props are the path's decoded `:name` segments: `"/runs/:id"` gives `{ id }`. */
const ROUTES: Readonly<Record<string, (props: never) => ComponentChildren>> = {
  "/": RunList,
  "/runs/:id": RunView,
  "/new": NewRun,
  "/playground": Playground,
  "/evals": EvalList,
  "/evals/:id": EvalView,
  "/leaderboards/:id": LeaderboardView,
  "/compare": CompareView,
  "/datasets": DatasetList,
  "/datasets/:dataset": DatasetView,
  "/analysis": AnalysisList,
  "/analysis/:id": AnalysisView,
};

export function CurrentView({ path }: { path: string }): VNode {
  const [crash, reset] = useErrorBoundary((error) => console.error(error));
  if (crash) {
    return (
      <Page title="This view failed" subtitle="The fault is in the page. Your runs and data are not affected.">
        <ErrorNotice error={asError(crash)} retry={reset} />
      </Page>
    );
  }
  for (const [pattern, view] of Object.entries(ROUTES)) {
    const params = matchPath(pattern, path);
    if (params) return <>{h(view as ComponentType<object>, params)}</>;
  }
  return (
    <Page title="Page not found">
      <p>
        There is nothing at <code>{path}</code>. <a href="#/">Go to the runs</a>.
      </p>
    </Page>
  );
}
