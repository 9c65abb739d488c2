import type { VNode } from "preact";
import type { Message } from "../../../../../domain/chat/message.ts";
import type { PipelineRow, PipelineRowStatus } from "../../../../../domain/data/pipelines/row.ts";
import type { Run } from "../../../../../domain/runs/run.ts";
import { useRoute } from "../../../router.ts";
import { FilterSelect } from "../../../ui/forms.tsx";
import { Messages } from "../../../ui/messages.tsx";
import { PagedTable } from "../../../ui/paged-list.tsx";
import type { TableColumn } from "../../../ui/table.tsx";

const STATUS_CLASSES: Readonly<Record<PipelineRowStatus, string>> = {
  written: "succeeded",
  filtered: "",
  failed: "failed",
};

export function PipelineRows({ run, pollMs }: { run: Run; pollMs: number }): VNode {
  const { status } = useRoute().query;
  return (
    <div class="pipeline-rows">
      <div class="toolbar">
        <FilterSelect label="Status" param="status" options={Object.keys(STATUS_CLASSES)} />
      </div>
      <PagedTable
        load={(api, page) => api.pipelineRows(run.id, status as PipelineRowStatus | undefined).page(page)}
        deps={[run.id, status]}
        label="Rows"
        columns={COLUMNS}
        rowKey={({ index }) => index}
        pageSize={25}
        pollMs={pollMs}
        empty={status ? `No ${status} rows.` : "No rows yet."}
      />
    </div>
  );
}

const COLUMNS: readonly TableColumn<PipelineRow>[] = [
  {
    header: "Row",
    cell: ({ status, source }) => (
      <>
        <span class={`status ${STATUS_CLASSES[status]}`}>{status}</span>
        <small class="clamped">{source}</small>
      </>
    ),
  },
  { header: "Values", cell: (row) => <RowValues row={row} /> },
];

function RowValues({ row: { step, reason, values, calls } }: { row: PipelineRow }): VNode {
  return (
    <>
      {reason && <p class="text bad">{`${step}: ${reason}`}</p>}
      <dl class="facts">
        {Object.entries(values).flatMap(([name, value]) => [
          <dt key={`${name} name`}>{name}</dt>,
          <dd key={`${name} value`} class="text">
            {typeof value === "string" ? value : JSON.stringify(value)}
          </dd>,
        ])}
      </dl>
      {calls.map((call, index) => (
        <details key={index}>
          <summary class="muted">{`${call.step} · ${call.model}`}</summary>
          <Messages
            messages={[
              ...(call.messages as unknown as Message[]),
              { role: "assistant", content: call.reply ?? "(no reply)" },
            ]}
          />
        </details>
      ))}
    </>
  );
}
