import type { VNode } from "preact";
import { useEffect } from "preact/hooks";
import type { Cell } from "../../../../domain/evaluation/leaderboards/leaderboard.ts";
import { cellsOf, standingsOf } from "../../../../domain/evaluation/leaderboards/standings.ts";
import { isActive } from "../../../client/event-streams.ts";
import { html } from "../../../drawing/markup.ts";
import { TEST_NOTE } from "../../../scorecards/differences.ts";
import { breakdowns, INTERVAL_NOTE, usageTable } from "../../../scorecards/scores.ts";
import { overview, scorerSection } from "../../../scorecards/standings.ts";
import { client } from "../../api.ts";
import { useAction, useResource } from "../../hooks.ts";
import { href } from "../../router.ts";
import { Drawn } from "../../ui/drawn.tsx";
import { ErrorNotice, Loaded } from "../../ui/loaded.tsx";
import { Page } from "../../ui/page.tsx";
import { Status } from "../../ui/status.tsx";
import { type Column, Table } from "../../ui/table.tsx";
import { Warnings } from "../../ui/warnings.tsx";
import { Exports } from "./parts.tsx";

const POLL_MS = 2000;

export function LeaderboardView({ id }: { id: string }): VNode {
  const resource = useResource((api) => api.leaderboard(id), [id]);
  const { data: board, reload } = resource;
  const live = board !== undefined && isActive(board);
  const steer = useAction(() => (live ? client().cancelLeaderboard(id) : client().resumeLeaderboard(id)).then(reload));

  // Each answer costs the service a test of every pair, so a finished board is not asked for again.
  useEffect(() => {
    const timer = live ? setTimeout(reload, POLL_MS) : undefined;
    return () => clearTimeout(timer);
  }, [board, live, reload]);

  const subtitle = board && (
    <>
      <Status status={board.status} /> {id} · each model is tested against {board.models[0]}
    </>
  );
  const actions = board && board.status !== "succeeded" && (
    <button type="button" disabled={steer.busy} onClick={() => steer.run()}>
      {live ? "Cancel" : "Resume"}
    </button>
  );
  return (
    <Page title={board?.name ?? `Leaderboard ${id}`} subtitle={subtitle} actions={actions}>
      <ErrorNotice error={steer.error} />
      <Loaded resource={resource}>
        {(board) => (
          <>
            {board.evals.length > 1 && <Drawn markup={html`${overview(board)}`} />}
            {board.evals.map((name) => (
              <EvalPanel key={name} name={name} cells={cellsOf(board, name)} baseline={board.models[0] ?? ""} />
            ))}
            <Drawn markup={html`${INTERVAL_NOTE}${TEST_NOTE}`} />
            {!live && (
              <Exports
                name={id}
                formats={["html", "markdown", "csv"]}
                load={(api, format) => api.exportLeaderboard(id, format)}
              />
            )}
          </>
        )}
      </Loaded>
    </Page>
  );
}

function EvalPanel({ name, cells, baseline }: { name: string; cells: readonly Cell[]; baseline: string }): VNode {
  const baselineRun = cells.find(({ model }) => model === baseline)?.run;
  const columns: readonly Column<Cell>[] = [
    { header: "Model", cell: ({ model }) => model },
    { header: "Run", cell: ({ run }) => <a href={href(`/evals/${run}`)}>{run}</a> },
    { header: "Status", cell: ({ status }) => <Status status={status} /> },
    {
      header: `Against ${baseline}`,
      cell: ({ run, against_baseline }) =>
        against_baseline && <a href={href("/compare", { baseline: baselineRun, candidate: run })}>Changed rows</a>,
    },
  ];
  const troubles = cells.flatMap(({ model, error, warnings }) =>
    [...(error ? [error.message] : []), ...warnings].map((message) => `${model}: ${message}`),
  );
  const scored = cells.some(({ result }) => result !== null);
  return (
    <section class="panel task">
      <h2>{name}</h2>
      <Warnings messages={troubles} />
      <Drawn markup={html`${standingsOf(cells).map((standings) => scorerSection(standings, baseline))}`} />
      <Table label={`Runs of ${name}`} columns={columns} rows={cells} />
      {scored && <Drawn markup={html`<h3>Counts and cost</h3>${usageTable(cells)}${breakdowns(cells)}`} />}
    </section>
  );
}
