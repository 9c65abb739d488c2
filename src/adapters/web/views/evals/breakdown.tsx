import type { VNode } from "preact";
import type { EvalResult, GroupSummary } from "../../../../domain/runs/results.ts";
import { html } from "../../../drawing/markup.ts";
import { breakdowns } from "../../../scorecards/scores.ts";
import { useResource } from "../../hooks.ts";
import { useQuery } from "../../router.ts";
import { Drawn } from "../../ui/drawn.tsx";
import { Field } from "../../ui/field.tsx";
import { Empty, Loaded } from "../../ui/loaded.tsx";
import type { EvalRun } from "./eval-runs.ts";

/** The spec's `group_by` columns come with the result. The service works out any other when asked. */
export function Breakdown({ run: { id, spec }, result }: { run: EvalRun; result: EvalResult }): VNode {
  const [by, setBy] = useQuery("by", spec.group_by[0]);
  const dataset = useResource((api) => api.dataset(spec.dataset), [spec.dataset]);
  const stored = result.groups?.[by];
  const asked = useResource(by && !stored ? (api) => api.breakdown(id, by) : undefined, [id, by]);
  const draw = (groups: GroupSummary[]): VNode => {
    const entry = { model: "Score", result: { ...result, groups: { [by]: groups } } };
    return <Drawn markup={html`${breakdowns([entry], Infinity)}`} />;
  };
  return (
    <>
      <div class="toolbar">
        <Field label="Column">
          <select value={by} onChange={({ currentTarget }) => setBy(currentTarget.value)}>
            {!by && <option value="">Choose a column</option>}
            {[...new Set([...spec.group_by, ...(dataset.data?.columns ?? [])])].map((column) => (
              <option key={column}>{column}</option>
            ))}
          </select>
        </Field>
      </div>
      {!by && <Empty>Choose a column to see the score for each of its values.</Empty>}
      {by && (stored ? draw(stored) : <Loaded resource={asked}>{draw}</Loaded>)}
    </>
  );
}
