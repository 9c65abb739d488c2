import type { StoredPipeline } from "../../../domain/data/pipelines/pipeline-spec.ts";
import type { FlowingRow } from "../../../domain/data/pipelines/row.ts";
import { definitionOf } from "../../../domain/data/pipelines/steps/steps.ts";
import type { RunView } from "../../runs/run-context.ts";
import type { Toolbox } from "../../runs/run-kind.ts";
import type { Hand } from "../../runs/sharding/hand.ts";
import { Caller, type Pass } from "./flow/caller.ts";
import { asksModels, labelOf, stepRow } from "./flow/step-rows.ts";
import { stepTools } from "./flow/step-tools.ts";

/** A row on its way into a step. A part's stage is that step's index. */
export interface PipelineItem {
  readonly row: FlowingRow;
  readonly pass: Pass;
}

/** Takes rows through the steps that ask models. The other steps are quick, and stay with the leader. */
export async function openPipelineHand(
  spec: StoredPipeline,
  run: RunView,
  tools: Toolbox,
  caller = new Caller(spec, run, tools),
): Promise<Hand<PipelineItem, FlowingRow[]>> {
  const given = await stepTools(spec, run, tools);
  const works = await Promise.all(
    spec.steps.map((step) => asksModels(step) && definitionOf(step).perRow?.(step, given)),
  );
  await caller.open();
  return {
    concurrency: spec.concurrency,
    async tasksOf({ stage, items, signal, keepReply }) {
      const [step, work] = [spec.steps[stage], works[stage]];
      if (!step || !work) throw new Error(`steps[${stage}] is not one that workers share.`);
      const label = labelOf(step, stage);
      return items.map(
        ({ row, pass }) =>
          () =>
            stepRow(row, { label, work }, caller, { pass, signal, keepReply }),
      );
    },
    close: () => caller.close(),
  };
}
