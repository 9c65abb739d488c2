import { checkStepColumns } from "../../../domain/data/pipelines/columns.ts";
import type { PipelineRequest, StoredPipeline } from "../../../domain/data/pipelines/pipeline-spec.ts";
import { checkCopies, checkRepeatedColumns } from "../../../domain/data/pipelines/size-limits.ts";
import { outdatedPrompts } from "../../../domain/data/pipelines/staleness.ts";
import type { StepSpec } from "../../../domain/data/pipelines/steps/steps.ts";
import { messageOf } from "../../../domain/errors.ts";
import { specError } from "../../../domain/validation.ts";
import type { PreparedRun, Toolbox } from "../../runs/run-kind.ts";
import { openSource } from "./flow/source.ts";
import { currentInputs } from "./inputs.ts";

export async function preparePipeline(request: PipelineRequest, tools: Toolbox): Promise<PreparedRun<StoredPipeline>> {
  const named = await tools.pipelines.resolve(request);
  await checkSchemas(named.steps, tools);
  const { inputs, models } = await currentInputs(named, tools, (document) => tools.workspace.documents.keep(document));
  const spec = { ...named, source: inputs.dataset === null ? named.source : { dataset: inputs.dataset }, inputs };
  const source = await openSource(spec, tools);
  checkStepColumns(spec.steps, source.columns);
  checkCopies(spec.steps, source.taken);
  await checkRepeatedColumns(spec.steps, source.rows);
  for (const [name, pinned] of Object.entries(models)) tools.chats.checkBudget(name, pinned, spec.max_cost);
  for (const pinned of Object.values(inputs.embedders ?? {})) tools.embeddings.checkBudget(pinned, spec.max_cost);
  const warnings = outdatedPrompts(models, inputs.documents).map(
    ({ message }) =>
      `${message}, so the output will be stale. Renew it with \`tunesmith prompts release\`, and run again.`,
  );
  return { spec, models, warnings };
}

/** Otherwise a bad one would show only once the steps before it had been paid for. */
async function checkSchemas(steps: readonly StepSpec[], { offloader }: Toolbox): Promise<void> {
  for (const [index, step] of steps.entries()) {
    try {
      if (step.type === "extract" && step.schema) await offloader.checkSchema(step.schema);
    } catch (error) {
      throw specError(`steps[${index}].schema`, messageOf(error));
    }
  }
}
