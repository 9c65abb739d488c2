import type { VNode } from "preact";
import type { LeaderboardSummary } from "../../../../domain/evaluation/leaderboards/leaderboard.ts";
import { formatCount, scoreFormatFor } from "../../../../domain/text/quantities.ts";
import { intervalChart } from "../../../drawing/charts.ts";
import { html, type Markup } from "../../../drawing/markup.ts";
import { INTERVAL_NOTE, scoreEstimate } from "../../../scorecards/scores.ts";
import { href } from "../../router.ts";
import { StatusBadge, Timestamp } from "../../ui/labels.tsx";
import { MarkupView } from "../../ui/markup-view.tsx";
import { Page } from "../../ui/page.tsx";
import { PagedList, PagedTable } from "../../ui/paged-list.tsx";
import type { TableColumn } from "../../ui/table.tsx";
import { Tabs } from "../../ui/tabs.tsx";
import { PairPicker } from "./controls.tsx";
import { type EvalRun, type EvalTaskRuns, rankRuns, scorersOf, tasksOf } from "./eval-runs.ts";

const POLL_MS = 3000;

export function EvalList(): VNode {
  const tabs = [
    { id: "tasks", label: "By task", render: () => <Tasks /> },
    { id: "leaderboards", label: "Leaderboards", render: () => <Leaderboards /> },
  ];
  const actions = (
    <>
      <a class="button" href={href("/compare")}>
        Compare any two
      </a>
      <a class="button primary" href={href("/new", { kind: "eval" })}>
        New eval
      </a>
    </>
  );
  return (
    <Page title="Evals" actions={actions}>
      <Tabs tabs={tabs} />
    </Page>
  );
}

function Tasks(): VNode {
  const empty = "No evals yet. Run one on a base model and one on your checkpoint, and they are ranked here.";
  return (
    <PagedList<EvalRun>
      load={(api, page) => api.runs({ kind: "eval" }).page(page)}
      deps={[]}
      label="eval runs"
      pageSize={200}
      pollMs={POLL_MS}
      empty={empty}
    >
      {(runs) => (
        <>
          {tasksOf(runs).map((task) => (
            <TaskPanel key={task.name + task.dataset} task={task} />
          ))}
          <MarkupView markup={INTERVAL_NOTE} />
        </>
      )}
    </PagedList>
  );
}

function TaskPanel({ task: { name, dataset, runs } }: { task: EvalTaskRuns }): VNode {
  const scorers = scorersOf(runs);
  const [best, second] = rankRuns(runs, scorers[0] ?? "");
  const unscored = runs.filter(({ result }) => result === null);
  return (
    <section class="panel task">
      <h2>
        {name} <small>{dataset}</small>
      </h2>
      <MarkupView markup={html`${scorers.map((scorer) => ranking(rankRuns(runs, scorer), scorer))}`} />
      {unscored.map(({ id, spec, status, progress: { stage, done, total } }) => (
        <p key={id}>
          <a href={href(`/evals/${id}`)}>{spec.model}</a>{" "}
          <small>
            {id} {stage === "evaluating" && `· ${formatCount(done)} of ${formatCount(total)} samples`}
          </small>{" "}
          <StatusBadge status={status} />
        </p>
      ))}
      {best && second && <PairPicker runs={runs} suggested={{ baseline: second.id, candidate: best.id }} />}
    </section>
  );
}

function ranking(runs: readonly EvalRun[], scorer: string): Markup {
  const unit = scoreFormatFor(runs.map(({ result }) => result?.scores[scorer]?.mean));
  const estimates = runs.map(({ id, spec, result, warnings }) => {
    const score = result?.scores[scorer];
    const notes = [id, `${formatCount(score?.n ?? 0)} rows`, warnings.length > 0 && "has warnings"].filter(Boolean);
    const label = html`<a href="${href(`/evals/${id}`)}">${spec.model}</a><br><small>${notes.join(" · ")}</small>`;
    return scoreEstimate(label, score, unit);
  });
  return html`<h3>Score: ${scorer}</h3>${intervalChart(estimates, unit)}`;
}

const BOARD_COLUMNS: readonly TableColumn<LeaderboardSummary>[] = [
  { header: "Leaderboard", cell: ({ id, name }) => <a href={href(`/leaderboards/${id}`)}>{name ?? id}</a> },
  { header: "Status", cell: ({ status }) => <StatusBadge status={status} /> },
  { header: "Models", cell: ({ models }) => models.join(", ") },
  { header: "Evals", cell: ({ evals }) => evals.join(", ") },
  { header: "Created", numeric: true, cell: ({ created_at }) => <Timestamp at={created_at} /> },
];

function Leaderboards(): VNode {
  const empty = (
    <>
      No leaderboards yet. <code>tunesmith leaderboard run</code> runs several evals on several models.
    </>
  );
  return (
    <PagedTable
      load={(api, page) => api.leaderboards().page(page)}
      deps={[]}
      label="leaderboards"
      columns={BOARD_COLUMNS}
      pollMs={POLL_MS}
      empty={empty}
    />
  );
}
