import { inject, injectable } from "inversify";
import type { StoredPipeline } from "../../../domain/data/pipelines/pipeline-spec.ts";
import type { InFlightRow, StepInputRow } from "../../../domain/data/pipelines/row.ts";
import {
  FilteredRow,
  KeyedChildRows,
  type RowContext,
  type RowOutcome,
  type RowStep,
  type StepServices,
  type WholeSetStep,
} from "../../../domain/data/pipelines/steps/step.ts";
import { definitionOf, type StepSpec } from "../../../domain/data/pipelines/steps/steps.ts";
import { hasCode } from "../../../domain/errors.ts";
import { ChatModels } from "../../models/chat-models.ts";
import { Embeddings } from "../../models/embeddings.ts";
import { ProcessOffloader } from "../../process-pool/offloader.ts";
import type { ItemProcessor } from "../../runs/item-processor.ts";
import type { WorkerRunContext } from "../../runs/run-context.ts";
import { CollectionSearch } from "../retrieval/retrieval.ts";
import { CachedCalls, type CallListeners, type RowRetryRound, type StepContext } from "./cached-calls.ts";
import { digest } from "./digest.ts";
import { NamedPipelines } from "./named-pipelines.ts";
import { PipelineStorage } from "./pipeline-storage.ts";

export function labelOf(step: StepSpec, index: number): string {
  return `steps[${index}] ${step.type}`;
}

export function callsModels(step: StepSpec): boolean {
  return Boolean(definitionOf(step).models?.(step).length);
}

/** Runs one step on one row. A row that was already filtered or failed passes through, to be recorded at the end. */
export async function runRowStep(
  row: InFlightRow,
  { label, work }: { label: string; work: RowStep },
  signal: AbortSignal,
  /** Given only for a step that calls models. */
  models?: Omit<StepContext, "signal"> & { readonly calls: CachedCalls },
): Promise<InFlightRow[]> {
  if (row.status !== "written") return [row];
  const withCalls = { ...row, calls: [...row.calls] };
  const asked: ReturnType<RowContext["ask"]>[] = [];
  const ask: RowContext["ask"] = (model, ...request) => {
    if (!models) throw new Error(`${label} asked the model "${model}", which it does not list among its models.`);
    const answer = models.calls.ask(
      { ...models, signal, step: label, row: row.id, calls: withCalls.calls },
      model,
      ...request,
    );
    asked.push(answer);
    return answer;
  };
  try {
    return rowsFrom(await work({ id: row.id, values: row.values }, { ask, signal }), withCalls, label);
  } catch (error) {
    if (!hasCode(error, "invalid_data")) throw error;
    return [{ ...withCalls, status: "failed", step: label, reason: error.message }];
  } finally {
    // When one of several calls fails the row, the others are still paid for, so they are recorded too.
    await Promise.allSettled(asked);
  }
}

function rowsFrom(outcome: RowOutcome, row: InFlightRow, step: string): InFlightRow[] {
  if (outcome instanceof FilteredRow) return [{ ...row, status: "filtered", step, reason: outcome.reason }];
  if (outcome instanceof KeyedChildRows) return keyedRows(outcome, row);
  if (!isList(outcome)) return [{ ...row, values: outcome }];
  if (outcome.length === 0) return [{ ...row, status: "filtered", step, reason: "The step made no rows from it." }];
  return outcome.map((values, ordinal) => ({ ...row, id: `${row.id}.${ordinal}`, parent: row.id, values }));
}

function keyedRows({ column, children }: KeyedChildRows, row: InFlightRow): InFlightRow[] {
  const copies = new Map<unknown, number>();
  return children.map((values) => {
    const copy = copies.get(values[column]) ?? 0;
    copies.set(values[column], copy + 1);
    return { ...row, id: `${row.id}.${digest([values[column], copy])}`, parent: row.id, values };
  });
}

const isList: (outcome: RowOutcome) => outcome is readonly StepInputRow["values"][] = Array.isArray;

/** Runs a step that must see all the rows together, such as `deduplicate`. */
export async function* runWholeSetStep(
  spool: () => Promise<() => AsyncIterable<InFlightRow>>,
  { label, work }: { label: string; work: WholeSetStep },
  signal: AbortSignal,
): AsyncGenerator<InFlightRow> {
  const spooled = await spool();
  const reasons = await work(async function* () {
    for await (const { id, values, status } of spooled()) {
      signal.throwIfAborted();
      if (status === "written") yield { id, values };
    }
  });
  for await (const row of spooled()) {
    const reason = reasons.get(row.id);
    yield reason === undefined ? row : { ...row, status: "filtered", step: label, reason };
  }
}

/** A row that is waiting for a step that calls models. The `stage` of its shard is that step's index. */
export interface PipelineItem {
  readonly row: InFlightRow;
  readonly pass: RowRetryRound;
}

/** Processes rows at the steps that call models. The other steps are quick, so they are never sharded. */
export interface ModelStepProcessor extends ItemProcessor<PipelineItem, InFlightRow[]> {
  readonly calls: CachedCalls;
}

/** Opens the models and services that a pipeline's steps need. */
@injectable()
export class StepRunner {
  constructor(
    @inject(NamedPipelines) private readonly pipelines: NamedPipelines,
    @inject(ChatModels) private readonly chats: ChatModels,
    @inject(Embeddings) private readonly embeddings: Embeddings,
    @inject(CollectionSearch) private readonly retrieval: CollectionSearch,
    @inject(PipelineStorage) private readonly storage: PipelineStorage,
    @inject(ProcessOffloader) private readonly offloader: ProcessOffloader,
  ) {}

  /** Returns the services that a run's steps may use, other than its chat models. */
  async servicesFor(spec: StoredPipeline, run: WorkerRunContext): Promise<StepServices> {
    const { embeddings, retrieval } = this;
    const callOptions = { ...run.fetching, runId: run.id, maxCost: spec.max_cost };
    return {
      seed: spec.seed,
      signal: run.signal,
      customSteps: await this.pipelines.codeOf(spec),
      async embed(name, texts) {
        const pinned = spec.inputs.embedders?.[name];
        if (!pinned) throw new Error(`A step embedded with "${name}", which it does not list among its embedders.`);
        return (await embeddings.embed(pinned, texts, callOptions)).vectors;
      },
      search(settings, text) {
        const revision = spec.inputs.collections?.[settings.collection];
        const collection = revision ? `${settings.collection}@${revision}` : settings.collection;
        return retrieval.search({ ...settings, collection }, text, callOptions);
      },
      checkJson: this.offloader.checkJson,
    };
  }

  /** Opens the processor for the steps that call models. */
  async openModelSteps(
    spec: StoredPipeline,
    run: WorkerRunContext,
    listeners?: CallListeners,
  ): Promise<ModelStepProcessor> {
    const services = await this.servicesFor(spec, run);
    const rowSteps = await Promise.all(
      spec.steps.map((step) => callsModels(step) && definitionOf(step).perRow?.(step, services)),
    );
    const calls = new CachedCalls(spec, run, this.chats, this.storage, listeners);
    await calls.open();
    return {
      calls,
      concurrency: spec.concurrency,
      async tasksOf({ stage, items, signal, keepReply }) {
        const [step, work] = [spec.steps[stage], rowSteps[stage]];
        if (!step || !work) throw new Error(`steps[${stage}] calls no model.`);
        const label = labelOf(step, stage);
        return items.map(
          ({ row, pass }) =>
            () =>
              runRowStep(row, { label, work }, signal, { calls, pass, keepReply }),
        );
      },
      close: () => calls.close(),
    };
  }
}
