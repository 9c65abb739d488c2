import type { VNode } from "preact";
import type { Checkpoint } from "../../../../../domain/runs/checkpoint.ts";
import type { TrainingRun } from "../../../../../domain/runs/run.ts";
import { scoreFormatFor } from "../../../../../domain/text/quantities.ts";
import type { CheckpointEval } from "../../../../../domain/training/checkpoint-evals.ts";
import { href } from "../../../router.ts";
import { StatusBadge } from "../../../ui/labels.tsx";
import { PagedTable } from "../../../ui/paged-list.tsx";
import type { TableColumn } from "../../../ui/table.tsx";
import { ModelLinks } from "../actions.tsx";
import { formatMetric } from "../charts/curves.ts";

export function Checkpoints({ run, pollMs }: { run: TrainingRun; pollMs: number }): VNode {
  const best = run.kind === "sft" ? run.result?.best : undefined;
  const name = ({ model, step }: Checkpoint): VNode => (
    <span class="unbroken">
      {model} {step === best?.step && <span class="status succeeded">best</span>}
    </span>
  );
  return (
    <>
      <PagedTable<Checkpoint>
        load={(api, page) => api.checkpoints(run.id).page(page)}
        deps={[run.id]}
        label="Checkpoints"
        pollMs={pollMs}
        empty="No checkpoint has been saved yet."
        columns={[
          { header: "Model", cell: name },
          { header: "Steps", numeric: true, cell: ({ step }) => step },
          ...(run.kind === "sft" && run.spec.save_best ? [HELD_OUT_LOSS] : []),
          { header: "Use it", numeric: true, cell: ({ model }) => <ModelLinks model={model} /> },
        ]}
      />
      {run.spec.evals !== undefined && (
        <>
          <h2>Evals of the checkpoints</h2>
          <PagedTable
            load={(api, page) => api.checkpointEvals(run.id).page(page)}
            deps={[run.id]}
            label="Evals of the checkpoints"
            pollMs={pollMs}
            columns={EVALS}
          />
        </>
      )}
    </>
  );
}

const HELD_OUT_LOSS: TableColumn<Checkpoint> = {
  header: "Held-out loss",
  numeric: true,
  cell: ({ test_nll }) => (test_nll === undefined ? "–" : formatMetric(test_nll)),
};

const EVALS: readonly TableColumn<CheckpointEval>[] = [
  { header: "Model", cell: ({ model }) => model },
  { header: "Eval", cell: (each) => <a href={href(`/evals/${each.run}`)}>{each.eval}</a> },
  { header: "Status", cell: ({ status }) => <StatusBadge status={status} /> },
  {
    header: "Scores",
    cell: ({ scores }) =>
      Object.entries(scores ?? {})
        .map(([name, { mean }]) => `${name} ${mean === null ? "–" : scoreFormatFor([mean]).value(mean)}`)
        .join(", "),
  },
];
