import { inject, injectable } from "inversify";
import type { PipelineRequest, StoredPipeline } from "../../../domain/data/pipelines/pipeline-spec.ts";
import type { PipelineResult } from "../../../domain/data/pipelines/result.ts";
import { type FlowingRow, pipelineRowSchema } from "../../../domain/data/pipelines/row.ts";
import { definitionOf } from "../../../domain/data/pipelines/steps/steps.ts";
import { TaskGroup } from "../../concurrency/task-group.ts";
import type { Dispatcher, ItemProcessor } from "../../runs/item-processor.ts";
import type { PreparedRun, RunKind } from "../../runs/kinds.ts";
import type { RunContext, RunView } from "../../runs/run-context.ts";
import { Dispatchers, ITEMS_PER_CALL } from "../../runs/sharding/dispatchers.ts";
import { Datasets } from "../datasets/datasets.ts";
import type { RetryPass } from "./cached-calls.ts";
import { PreparePipeline } from "./prepare-pipeline.ts";
import { PipelineProgress, ReplyTally } from "./progress.ts";
import { type OpenSource, PipelineSources } from "./sources.ts";
import {
  asksModels,
  labelOf,
  type ModelSteps,
  type PipelineItem,
  StepRunner,
  stepRow,
  stepSet,
} from "./step-runner.ts";
import { Workspace } from "./workspace.ts";
import { writeOutput } from "./write-output.ts";

type Rows = AsyncIterable<FlowingRow>;

/** Makes a dataset by taking rows through a list of steps. */
@injectable()
export class PipelineKind implements RunKind<"pipeline"> {
  readonly name = "pipeline";
  readonly idPrefix = "p";

  constructor(
    @inject(PreparePipeline) private readonly preparePipeline: PreparePipeline,
    @inject(PipelineSources) private readonly sources: PipelineSources,
    @inject(StepRunner) private readonly steps: StepRunner,
    @inject(Workspace) private readonly workspace: Workspace,
    @inject(Datasets) private readonly datasets: Datasets,
    @inject(Dispatchers) private readonly dispatchers: Dispatchers,
  ) {}

  prepare(request: PipelineRequest): Promise<PreparedRun<StoredPipeline>> {
    return this.preparePipeline.prepare(request);
  }

  async execute(spec: StoredPipeline, run: RunContext): Promise<PipelineResult> {
    const { workspace, datasets } = this;
    await this.dispatchers.dropOldShards(run);
    const source = await this.sources.open(spec);
    const number = await workspace.passesMade(run.id);
    const spoiled = number > 0 ? await spoiledReplies(run) : new Map<string, number>();
    const passOf = ({ id }: FlowingRow): RetryPass => ({ number, spoiled: spoiled.get(id) });
    const usage = new ReplyTally(run.id);
    const progress = new PipelineProgress(
      run,
      source.taken,
      () => modelSteps.calls.delay ?? `${usage.totals.calls} calls`,
    );
    const modelSteps: ModelSteps = await this.steps.openModelSteps(spec, run, progress.announce);
    const lanes = new TaskGroup(spec.concurrency * ITEMS_PER_CALL, run.signal);
    const dispatcher = this.dispatchers.open(run, modelSteps, { signal: lanes.signal });
    try {
      progress.report();
      const rows = await this.connect(source, spec, { run, lanes, dispatcher, progress, usage, passOf });
      const partial = source.taken < source.size;
      const onLastRow = (): Promise<void> => workspace.endPass(run.id, number);
      const output = await writeOutput(rows, { name: spec.output, partial, onLastRow }, { run, lanes, datasets });
      await progress.finish();
      const { worth, ...totals } = usage.totals;
      const estimate = partial ? scaled(source, { ...output.counts, calls: totals.calls, cost: worth }) : undefined;
      return { ...output, partial, usage: totals, estimate };
    } finally {
      await lanes.stop();
      await dispatcher.stop();
      await modelSteps.close();
      await workspace.clearSpools(run);
    }
  }

  openProcessor(spec: StoredPipeline, run: RunView): Promise<ItemProcessor> {
    return this.steps.openModelSteps(spec, run);
  }

  isIncomplete(result: PipelineResult): boolean {
    return result.counts.failed > 0;
  }

  /** Chains the steps, and returns the rows as they leave the last one. No step runs until the rows are read. */
  private async connect(source: OpenSource, spec: StoredPipeline, execution: PipelineExecution): Promise<Rows> {
    const { run, lanes, progress } = execution;
    const tools = await this.steps.toolsFor(spec, run);
    let rows = source.rows();
    for (const [index, step] of spec.steps.entries()) {
      const label = labelOf(step, index);
      const definition = definitionOf(step);
      const perRow = asksModels(step) ? undefined : await definition.perRow?.(step, tools);
      const wholeSet = await definition.wholeSet?.(step, tools);
      if (asksModels(step)) rows = dispatched(rows, { index, label }, execution);
      if (perRow) {
        // Expanding waits for nothing, and each row in progress can become thousands.
        const width = step.type === "expand" ? 1 : undefined;
        rows = lanes.flatMap(rows, (row) => stepRow(row, { label, work: perRow }, lanes.signal), width);
      }
      if (wholeSet) {
        const before = rows;
        rows = stepSet(() => this.workspace.spool(run, index, before), { label, work: wholeSet }, lanes.signal);
      }
      if (asksModels(step) || index === spec.steps.length - 1) rows = progress.watch(rows);
    }
    return rows;
  }
}

/** What the steps of one attempt at a pipeline share. */
interface PipelineExecution {
  readonly run: RunContext;
  readonly lanes: TaskGroup;
  readonly dispatcher: Dispatcher;
  readonly progress: PipelineProgress;
  readonly usage: ReplyTally;
  readonly passOf: (row: FlowingRow) => RetryPass;
}

/** The rows as they leave a step that any worker may have taken them through. */
async function* dispatched(
  rows: Rows,
  { index, label }: { index: number; label: string },
  { dispatcher, usage, passOf }: PipelineExecution,
): Rows {
  async function* items(): AsyncGenerator<PipelineItem> {
    for await (const row of rows) yield { row, pass: passOf(row) };
  }
  for await (const made of dispatcher.map<FlowingRow[]>(index, items())) {
    // The rows made from one row all list its calls.
    for (const call of made[0]?.calls ?? []) if (call.step === label && call.reply !== null) usage.count(call);
    yield* made;
  }
}

/** Of each failed row, the last reply that was its own: to ask again for a parent's would change its siblings. */
async function spoiledReplies(run: RunContext): Promise<Map<string, number>> {
  const seeds = new Map<string, number>();
  for await (const sample of run.samples()) {
    if (sample.status !== "failed") continue;
    const { id, calls } = pipelineRowSchema.parse(sample);
    const last = calls.at(-1);
    if (last?.row === id && last.reply !== null) seeds.set(id, last.settings.seed);
  }
  return seeds;
}

function scaled(
  { size, taken }: OpenSource,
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
