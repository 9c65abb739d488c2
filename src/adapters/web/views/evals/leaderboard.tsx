import type { VNode } from "preact";
import { useEffect } from "preact/hooks";
import type { Leaderboard, LeaderboardCell } from "../../../../domain/evaluation/leaderboards/leaderboard.ts";
import { cellsOf, standingsOf } from "../../../../domain/evaluation/leaderboards/standings.ts";
import { isFinished } from "../../../../domain/runs/kind-names.ts";
import { html } from "../../../drawing/markup.ts";
import { PAIRED_TEST_NOTE } from "../../../scorecards/differences.ts";
import { breakdowns, INTERVAL_NOTE, usageTable } from "../../../scorecards/scores.ts";
import { overviewTable, scorerSection } from "../../../scorecards/standings.ts";
import { client } from "../../api.ts";
import { useAction, useResource } from "../../hooks.ts";
import { href } from "../../router.ts";
import { StatusBadge } from "../../ui/labels.tsx";
import { MarkupView } from "../../ui/markup-view.tsx";
import { ErrorNotice, ResourceView, Warnings } from "../../ui/notices.tsx";
import { Page } from "../../ui/page.tsx";
import { Table, type TableColumn } from "../../ui/table.tsx";
import { ExportButtons } from "./controls.tsx";

const POLL_MS = 2000;

export function LeaderboardView({ id }: { id: string }): VNode {
  const resource = useResource((api) => api.leaderboard(id), [id]);
  const { data: board, reload } = resource;
  const live = board !== undefined && !isFinished(board.status);
  const cancelOrResume = useAction(() =>
    (live ? client().cancelLeaderboard(id) : client().resumeLeaderboard(id)).then(reload),
  );

  // Each request makes the service run every paired test, so a finished leaderboard is not polled.
  useEffect(() => {
    const timer = live ? setTimeout(reload, POLL_MS) : undefined;
    return () => clearTimeout(timer);
  }, [board, live, reload]);

  const subtitle = board && (
    <>
      <StatusBadge status={board.status} /> {id} · each model is tested against {board.models[0]}
    </>
  );
  const actions = board && board.status !== "succeeded" && (
    <button type="button" disabled={cancelOrResume.busy} onClick={() => cancelOrResume.run()}>
      {live ? "Cancel" : "Resume"}
    </button>
  );
  return (
    <Page title={board?.name ?? `Leaderboard ${id}`} subtitle={subtitle} actions={actions}>
      <ErrorNotice error={cancelOrResume.error} />
      <ResourceView resource={resource}>
        {(board) => (
          <>
            {board.evals.length > 1 && <MarkupView markup={html`${overviewTable(board)}`} />}
            {board.evals.map((name) => (
              <EvalPanel key={name} board={board} name={name} />
            ))}
            <MarkupView markup={html`${INTERVAL_NOTE}${PAIRED_TEST_NOTE}`} />
            {!live && (
              <ExportButtons
                name={id}
                formats={["html", "markdown", "csv"]}
                load={(api, format) => api.exportLeaderboard(id, format)}
              />
            )}
          </>
        )}
      </ResourceView>
    </Page>
  );
}

function EvalPanel({ board, name }: { board: Leaderboard; name: string }): VNode {
  const cells = cellsOf(board, name);
  const [baseline = ""] = board.models;
  const baselineRun = cells.find(({ model }) => model === baseline)?.run;
  const columns: readonly TableColumn<LeaderboardCell>[] = [
    { header: "Model", cell: ({ model }) => model },
    { header: "Run", cell: ({ run }) => <a href={href(`/evals/${run}`)}>{run}</a> },
    { header: "Status", cell: ({ status }) => <StatusBadge status={status} /> },
    {
      header: `Against ${baseline}`,
      cell: ({ run, against_baseline }) =>
        against_baseline && <a href={href("/compare", { baseline: baselineRun, candidate: run })}>Changed rows</a>,
    },
  ];
  const problems = cells.flatMap(({ model, error, warnings }) =>
    [...(error ? [error.message] : []), ...warnings].map((message) => `${model}: ${message}`),
  );
  const scored = cells.some(({ result }) => result !== null);
  return (
    <section class="panel task">
      <h2>{name}</h2>
      <Warnings messages={problems} />
      <MarkupView markup={html`${standingsOf(cells).map((standings) => scorerSection(standings, baseline))}`} />
      <Table label={`Runs of ${name}`} columns={columns} rows={cells} />
      {scored && <MarkupView markup={html`<h3>Counts and cost</h3>${usageTable(cells)}${breakdowns(cells)}`} />}
    </section>
  );
}
