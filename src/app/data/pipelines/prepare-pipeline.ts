import { inject, injectable } from "inversify";
import type { PipelineRequest, StoredPipeline } from "../../../domain/data/pipelines/pipeline-spec.ts";
import { outdatedPrompts } from "../../../domain/data/pipelines/staleness.ts";
import { checkCopies, checkRepeatedColumns, checkStepColumns } from "../../../domain/data/pipelines/step-checks.ts";
import type { StepSpec } from "../../../domain/data/pipelines/steps/steps.ts";
import { messageOf } from "../../../domain/errors.ts";
import { specError } from "../../../domain/validation.ts";
import { ChatModels } from "../../models/chat-models.ts";
import { Embeddings } from "../../models/embeddings.ts";
import { ProcessOffloader } from "../../process-pool/offloader.ts";
import type { PreparedRun } from "../../runs/kinds.ts";
import { InputResolver } from "./inputs.ts";
import { NamedPipelines } from "./named-pipelines.ts";
import { SourceDocuments } from "./source-documents.ts";
import { PipelineSources } from "./sources.ts";

/** Checks a pipeline at submission, and pins what it reads. */
@injectable()
export class PreparePipeline {
  constructor(
    @inject(NamedPipelines) private readonly pipelines: NamedPipelines,
    @inject(InputResolver) private readonly inputs: InputResolver,
    @inject(PipelineSources) private readonly sources: PipelineSources,
    @inject(SourceDocuments) private readonly documents: SourceDocuments,
    @inject(ChatModels) private readonly chats: ChatModels,
    @inject(Embeddings) private readonly embeddings: Embeddings,
    @inject(ProcessOffloader) private readonly offloader: ProcessOffloader,
  ) {}

  async prepare(request: PipelineRequest): Promise<PreparedRun<StoredPipeline>> {
    const named = await this.pipelines.resolve(request);
    await this.checkSchemas(named.steps);
    const { inputs, models } = await this.inputs.current(named, (document) => this.documents.saveCopy(document));
    const spec = { ...named, source: inputs.dataset === null ? named.source : { dataset: inputs.dataset }, inputs };
    const source = await this.sources.open(spec);
    checkStepColumns(spec.steps, source.columns);
    checkCopies(spec.steps, source.selected);
    await checkRepeatedColumns(spec.steps, source.rows);
    for (const [name, pinned] of Object.entries(models)) this.chats.checkBudget(name, pinned, spec.max_cost);
    for (const pinned of Object.values(inputs.embedders ?? {})) this.embeddings.checkBudget(pinned, spec.max_cost);
    const warnings = outdatedPrompts(models, inputs.documents).map(
      ({ message }) =>
        `${message}, so the output will be stale. Renew it with \`tunesmith prompts release\`, and run again.`,
    );
    return { spec, models, warnings };
  }

  /** Checks the JSON Schemas of `extract` steps now, before any earlier step has been paid for. */
  private async checkSchemas(steps: readonly StepSpec[]): Promise<void> {
    for (const [index, step] of steps.entries()) {
      try {
        if (step.type === "extract" && step.schema) await this.offloader.checkSchema(step.schema);
      } catch (error) {
        throw specError(`steps[${index}].schema`, messageOf(error));
      }
    }
  }
}
