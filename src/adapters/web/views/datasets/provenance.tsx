import { Fragment, type VNode } from "preact";
import type { Message } from "../../../../domain/chat/message.ts";
import type { Dataset } from "../../../../domain/data/datasets/dataset.ts";
import type { PipelineCall, RowProvenance } from "../../../../domain/data/pipelines/row.ts";
import { useResource } from "../../hooks.ts";
import { href, useQuery } from "../../router.ts";
import { Messages } from "../../ui/messages.tsx";
import { ResourceView } from "../../ui/notices.tsx";
import { RowInput } from "./controls.tsx";
import { refOf } from "./dataset-names.ts";
import { CellValue } from "./rows.tsx";

export function Provenance({ dataset }: { dataset: Dataset }): VNode {
  const [row] = useQuery("row", "0");
  const ref = refOf(dataset);
  const provenance = useResource((api) => api.rowProvenance(ref, Number(row)), [ref, row]);
  return (
    <>
      <div class="toolbar">
        <RowInput dataset={dataset} label="Row" />
      </div>
      <ResourceView resource={provenance}>{drawProvenance}</ResourceView>
    </>
  );
}

function drawProvenance({ run, source, values, calls }: RowProvenance): VNode {
  return (
    <>
      <p>
        Run <a href={href(`/runs/${run}`)}>{run}</a> made this row from <code>{source}</code>
        {calls.length === 0 && ", without calling a model"}.
      </p>
      {calls.map(drawCall)}
      <h2>The row as written</h2>
      <dl class="facts">
        {Object.entries(values).map(([column, value]) => (
          <Fragment key={column}>
            <dt>{column}</dt>
            <dd>
              <CellValue value={value} />
            </dd>
          </Fragment>
        ))}
      </dl>
    </>
  );
}

function drawCall(call: PipelineCall): VNode {
  const { reasoning, reply, usage } = call;
  const thinking = reasoning ? [{ type: "thinking" as const, thinking: reasoning }] : [];
  const answer: Message = { role: "assistant", content: [...thinking, { type: "text", text: reply ?? "" }] };
  const facts = [
    call.model === call.resolved_model ? call.model : `${call.model} (${call.resolved_model})`,
    call.prompt_version && `prompt ${call.prompt_version}`,
    ...Object.entries(call.settings).map(([key, value]) => `${key} ${JSON.stringify(value)}`),
    usage && `${usage.input_tokens} tokens in, ${usage.output_tokens} out`,
    call.cost !== null && `$${call.cost.toPrecision(2)}`,
    `called by ${call.run}`,
  ];
  return (
    <section>
      <h2>{call.step}</h2>
      <small>{facts.filter(Boolean).join(" · ")}</small>
      <Messages messages={[...(call.messages as unknown as Message[]), answer]} />
    </section>
  );
}
