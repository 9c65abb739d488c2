import { inject, injectable } from "inversify";
import { applyThinkPolicy } from "../../../domain/chat/think-tags.ts";
import { pinnedRef } from "../../../domain/data/datasets/dataset.ts";
import { faultsOfRow } from "../../../domain/data/datasets/findings.ts";
import { pairColumnsSchema, toPairOfChats } from "../../../domain/data/datasets/preferences.ts";
import type { RowValues, SourceRow } from "../../../domain/data/datasets/row.ts";
import { recognisedChat, shapeOfRow } from "../../../domain/data/datasets/shapes.ts";
import type { PipelineRequest, PipelineResult, StoredPipeline } from "../../../domain/data/pipelines/pipeline-spec.ts";
import {
  type InFlightRow,
  type PipelineRow,
  type PipelineRowStatus,
  pipelineRowSchema,
} from "../../../domain/data/pipelines/row.ts";
import { definitionOf } from "../../../domain/data/pipelines/steps/steps.ts";
import { hasCode, TunesmithError } from "../../../domain/errors.ts";
import { TaskGroup } from "../../concurrency/task-group.ts";
import type { Dispatcher, ItemProcessor } from "../../runs/item-processor.ts";
import type { PreparedRun, RunKind } from "../../runs/kinds.ts";
import type { RunContext, WorkerRunContext } from "../../runs/run-context.ts";
import { Dispatchers, ITEMS_PER_CALL } from "../../runs/sharding/dispatchers.ts";
import { Datasets } from "../datasets/datasets.ts";
import type { RowRetryRound } from "./cached-calls.ts";
import { PipelineStorage } from "./pipeline-storage.ts";
import { PreparePipeline } from "./prepare-pipeline.ts";
import { PipelineProgress, UsageCounter } from "./progress.ts";
import { type PipelineSource, PipelineSources } from "./sources.ts";
import {
  callsModels,
  labelOf,
  type ModelStepProcessor,
  type PipelineItem,
  runRowStep,
  runWholeSetStep,
  StepRunner,
} from "./step-runner.ts";

type RowStream = AsyncIterable<InFlightRow>;

/** Makes a dataset by taking rows through a list of steps. */
@injectable()
export class PipelineKind implements RunKind<"pipeline"> {
  readonly name = "pipeline";
  readonly idPrefix = "p";

  constructor(
    @inject(PreparePipeline) private readonly preparePipeline: PreparePipeline,
    @inject(PipelineSources) private readonly sources: PipelineSources,
    @inject(StepRunner) private readonly steps: StepRunner,
    @inject(PipelineStorage) private readonly storage: PipelineStorage,
    @inject(Datasets) private readonly datasets: Datasets,
    @inject(Dispatchers) private readonly dispatchers: Dispatchers,
  ) {}

  prepare(request: PipelineRequest): Promise<PreparedRun<StoredPipeline>> {
    return this.preparePipeline.prepare(request);
  }

  async execute(spec: StoredPipeline, run: RunContext): Promise<PipelineResult> {
    const { storage, datasets } = this;
    await this.dispatchers.dropOldShards(run);
    const source = await this.sources.open(spec);
    const number = await storage.completedPasses(run.id);
    const failedSeeds = number > 0 ? await failedReplySeeds(run) : new Map<string, number>();
    const passOf = ({ id }: InFlightRow): RowRetryRound => ({ number, spoiled: failedSeeds.get(id) });
    const usage = new UsageCounter(run.id);
    // `usage` counts the calls of all workers, but only as their rows leave a step, which a slow row holds up.
    let localCalls = 0;
    const progress = new PipelineProgress(
      run,
      source.selected,
      () => modelSteps.calls.delay ?? `${Math.max(localCalls, usage.totals.calls)} calls`,
    );
    const modelSteps: ModelStepProcessor = await this.steps.openModelSteps(spec, run, {
      onDelay: progress.reportNowAndLater,
      onReply() {
        localCalls++;
        progress.report();
      },
    });
    const tasks = new TaskGroup(spec.concurrency * ITEMS_PER_CALL, run.signal);
    const dispatcher = this.dispatchers.open(run, modelSteps, { signal: tasks.signal });
    try {
      progress.report();
      const rows = await this.connect(source, spec, { run, tasks, dispatcher, progress, usage, passOf });
      const partial = source.selected < source.size;
      const onLastRow = (): Promise<void> => storage.endPass(run.id, number);
      const output = await writeOutput(rows, { name: spec.output, partial, onLastRow }, { run, tasks, datasets });
      await progress.finish();
      const { worth, ...totals } = usage.totals;
      const estimate = partial
        ? estimateFullRun(source, { ...output.counts, calls: totals.calls, cost: worth })
        : undefined;
      return { ...output, partial, usage: totals, estimate };
    } finally {
      await tasks.stop();
      await dispatcher.stop();
      await modelSteps.close();
      await storage.clearSpools(run);
    }
  }

  openProcessor(spec: StoredPipeline, run: WorkerRunContext): Promise<ItemProcessor> {
    return this.steps.openModelSteps(spec, run);
  }

  isIncomplete(result: PipelineResult): boolean {
    return result.counts.failed > 0;
  }

  /** Chains the steps, and returns the rows as they leave the last one. No step runs until the rows are read. */
  private async connect(
    source: PipelineSource,
    spec: StoredPipeline,
    execution: PipelineExecution,
  ): Promise<RowStream> {
    const { run, tasks, progress } = execution;
    const services = await this.steps.servicesFor(spec, run);
    let rows = source.rows();
    for (const [index, step] of spec.steps.entries()) {
      const label = labelOf(step, index);
      const definition = definitionOf(step);
      const perRow = callsModels(step) ? undefined : await definition.perRow?.(step, services);
      const wholeSet = await definition.wholeSet?.(step, services);
      if (callsModels(step)) rows = dispatchStep(rows, { index, label }, execution);
      if (perRow) {
        // `expand` takes one row at a time, because it does no I/O and each row in progress can become thousands.
        const width = step.type === "expand" ? 1 : undefined;
        rows = tasks.flatMap(rows, (row) => runRowStep(row, { label, work: perRow }, tasks.signal), width);
      }
      if (wholeSet) {
        const before = rows;
        rows = runWholeSetStep(() => this.storage.spool(run, index, before), { label, work: wholeSet }, tasks.signal);
      }
      if (callsModels(step) || index === spec.steps.length - 1) rows = progress.watch(rows);
    }
    return rows;
  }
}

/** The objects that all steps share during one execution of a pipeline run. */
interface PipelineExecution {
  readonly run: RunContext;
  readonly tasks: TaskGroup;
  readonly dispatcher: Dispatcher;
  readonly progress: PipelineProgress;
  readonly usage: UsageCounter;
  readonly passOf: (row: InFlightRow) => RowRetryRound;
}

/** Sends rows through a step that calls models, on whichever workers are available, and yields the resulting rows. */
async function* dispatchStep(
  rows: RowStream,
  { index, label }: { index: number; label: string },
  { dispatcher, usage, passOf }: PipelineExecution,
): RowStream {
  async function* items(): AsyncGenerator<PipelineItem> {
    for await (const row of rows) yield { row, pass: passOf(row) };
  }
  for await (const made of dispatcher.map<InFlightRow[]>(index, items())) {
    // All rows that were made from one input row list the same calls, so only the first row's are counted.
    for (const call of made[0]?.calls ?? []) if (call.step === label && call.reply !== null) usage.count(call);
    yield* made;
  }
}

/**
 * Returns the seed of each failed row's last reply, by row id. A reply that belongs to a row's parent is left out,
 * because requesting it again would change the row's siblings too.
 */
async function failedReplySeeds(run: RunContext): Promise<Map<string, number>> {
  const seeds = new Map<string, number>();
  for await (const sample of run.samples()) {
    if (sample.status !== "failed") continue;
    const { id, calls } = pipelineRowSchema.parse(sample);
    const last = calls.at(-1);
    if (last?.row === id && last.reply !== null) seeds.set(id, last.settings.seed);
  }
  return seeds;
}

function estimateFullRun(
  { size, selected: taken }: PipelineSource,
  { written, calls, cost }: { written: number; calls: number; cost: number | null },
): PipelineResult["estimate"] {
  const factor = size / taken;
  return {
    source_rows: size,
    written: Math.round(written * factor),
    calls: Math.round(calls * factor),
    cost: cost === null ? null : Number((cost * factor).toPrecision(6)),
  };
}

/** Stores every row as a sample of the run, and saves the rows that were not filtered or failed as a dataset. */
async function writeOutput(
  rows: RowStream,
  { name, partial, onLastRow }: { name: string; partial: boolean; onLastRow(): Promise<void> },
  { run, tasks, datasets }: { run: RunContext; tasks: TaskGroup; datasets: Datasets },
): Promise<Pick<PipelineResult, "dataset" | "counts">> {
  const counts = { written: 0, failed: 0, filtered: 0 };
  const firstReason: Partial<Record<PipelineRowStatus, string>> = {};
  let total = 0;

  async function record(finished: InFlightRow): Promise<PipelineRow[]> {
    const fault = finished.status === "written" ? outputFault(finished.values) : undefined;
    const row: InFlightRow = fault ? { ...finished, status: "failed", step: "output", reason: fault } : finished;
    const sample = { index: total++, ...row, output_row: row.status === "written" ? counts.written : null };
    counts[row.status]++;
    firstReason[row.status] ??= `The first, at ${row.step}: ${row.reason}`;
    await run.addSample(sample);
    return [sample];
  }

  async function* written(): AsyncGenerator<SourceRow> {
    for await (const { output_row, values } of tasks.flatMap(rows, record)) {
      if (output_row !== null) yield { line: output_row + 1, values };
    }
    // A retried row can displace a later duplicate and all its children, so an earlier pass may have had more rows.
    await run.dropSamples(total);
    await onLastRow();
    if (counts.written > 0) return;
    const outcomes = `${counts.failed} failed and ${counts.filtered} were filtered`;
    throw new TunesmithError(
      "invalid_data",
      `No row is left: ${outcomes}. ${firstReason.failed ?? firstReason.filtered}`,
    );
  }

  const origin = { type: "pipeline", run: run.id, partial } as const;
  const dataset = await datasets.save({ name, origin, rows: written(), by: run.attemptId });
  await run.retract((warning) => /^\d+ of \d+ rows failed/.test(warning));
  if (counts.failed > 0) {
    await run.warn(`${counts.failed} of ${total} rows failed, and were left out. ${firstReason.failed}`);
  }
  return { dataset: pinnedRef(dataset), counts };
}

/** Explains what is wrong with an output row whose columns mark it as a chat or a preference pair, if anything is. */
function outputFault(values: RowValues): string | undefined {
  const row = { line: 1, values };
  const shape = shapeOfRow(row);
  if (!shape) return undefined;
  try {
    const pair = shape === "preference" ? toPairOfChats(row, pairColumnsSchema.parse({})) : undefined;
    const chats = pair ? [pair.chosen, pair.rejected] : [recognisedChat(row)];
    for (const chat of chats) applyThinkPolicy(chat, "allow");
    return undefined;
  } catch (error) {
    if (!hasCode(error, "invalid_data")) throw error;
    return `It is not a valid ${shape} row: ${faultsOfRow(error, row).join(" ")}`;
  }
}
