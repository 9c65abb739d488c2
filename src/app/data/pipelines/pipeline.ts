import {
  type PipelineRequest,
  pipelineRequestSchema,
  type StoredPipeline,
} from "../../../domain/data/pipelines/pipeline-spec.ts";
import type { PipelineResult } from "../../../domain/data/pipelines/result.ts";
import { type Call, type FlowingRow, pipelineRowSchema } from "../../../domain/data/pipelines/row.ts";
import { definitionOf } from "../../../domain/data/pipelines/steps/steps.ts";
import type { RunContext } from "../../runs/run-context.ts";
import type { RunKind, Toolbox } from "../../runs/run-kind.ts";
import { Crew } from "../../runs/sharding/crew.ts";
import { Caller, type Pass } from "./flow/caller.ts";
import { Gauge } from "./flow/gauge.ts";
import { Lanes } from "./flow/lanes.ts";
import { ReplyTally } from "./flow/reply-tally.ts";
import { type OpenSource, openSource } from "./flow/source.ts";
import { asksModels, labelOf, stepRow, stepSet } from "./flow/step-rows.ts";
import { stepTools } from "./flow/step-tools.ts";
import { writeOutput } from "./flow/write-output.ts";
import { openPipelineHand, type PipelineItem } from "./pipeline-hand.ts";
import { preparePipeline } from "./prepare-pipeline.ts";

type Rows = AsyncIterable<FlowingRow>;

/** Rows in progress at a step, for each call in flight. With fewer, one slow reply would soon idle the other calls. */
const ROWS_PER_CALL = 4;

export const pipeline: RunKind<PipelineRequest, StoredPipeline> = {
  idPrefix: "p",
  schema: pipelineRequestSchema,
  prepare: preparePipeline,

  async execute(spec, run, tools): Promise<PipelineResult> {
    const { workspace } = tools;
    // First, so that no helper of an earlier attempt keeps a reply unseen.
    await run.site?.parts.clear(run.site.attempt);
    const source = await openSource(spec, tools);
    const number = await workspace.passesMade(run.id);
    const spoiled = number > 0 ? await spoiledReplies(run) : new Map<string, number>();
    const passOf = ({ id }: FlowingRow): Pass => ({ number, spoiled: spoiled.get(id) });
    const lanes = new Lanes(spec.concurrency * ROWS_PER_CALL, run.signal);
    const usage = new ReplyTally(run.id);
    const gauge = new Gauge(run, source.taken, () => caller.delay ?? `${usage.totals.calls} calls`);
    const caller: Caller = new Caller(spec, run, tools, gauge.announce);
    const onReply = (call: Call): void => {
      usage.count(call);
      gauge.report();
    };
    let crew: Crew | undefined;
    try {
      if (run.site)
        crew = new Crew(run.site, await openPipelineHand(spec, run, tools, caller), { signal: lanes.signal });
      else await caller.open();
      gauge.report();
      const rows = await connect(source, spec, { run, tools, lanes, crew, caller, gauge, passOf, onReply });
      const partial = source.taken < source.size;
      const onLastRow = (): Promise<void> => workspace.endPass(run.id, number);
      const output = await writeOutput(rows, { name: spec.output, partial, onLastRow }, { run, lanes, ...tools });
      await gauge.finish();
      const { worth, ...totals } = usage.totals;
      const estimate = partial ? scaled(source, { ...output.counts, calls: totals.calls, cost: worth }) : undefined;
      return { ...output, partial, usage: totals, estimate };
    } finally {
      await lanes.stop();
      await crew?.stop();
      await caller.close();
      await workspace.clearSpools(run);
    }
  },

  openHand: openPipelineHand,

  isIncomplete: (result) => (result as PipelineResult).counts.failed > 0,
};

interface Machinery {
  readonly run: RunContext;
  readonly tools: Toolbox;
  readonly lanes: Lanes;
  /** Only where other workers can help. */
  readonly crew: Crew | undefined;
  readonly caller: Caller;
  readonly gauge: Gauge;
  readonly passOf: (row: FlowingRow) => Pass;
  readonly onReply: (call: Call) => void;
}

/** The rows as they leave the last step. Nothing flows until they are read. */
async function connect(source: OpenSource, spec: StoredPipeline, machinery: Machinery): Promise<Rows> {
  const { run, tools, lanes, crew, caller, gauge, passOf, onReply } = machinery;
  const given = await stepTools(spec, run, tools);
  const terms = { signal: lanes.signal, keepReply: tools.workspace.keepReply, onReply };
  let rows = source.rows();
  for (const [index, step] of spec.steps.entries()) {
    const label = labelOf(step, index);
    const definition = definitionOf(step);
    const perRow = await definition.perRow?.(step, given);
    const wholeSet = await definition.wholeSet?.(step, given);
    if (crew && asksModels(step)) rows = spread(rows, { index, label }, crew, machinery);
    else if (perRow) {
      // Expanding waits for nothing, and each row in progress can become thousands.
      const width = step.type === "expand" ? 1 : undefined;
      rows = lanes.flatMap(
        rows,
        (row) => stepRow(row, { label, work: perRow }, caller, { ...terms, pass: passOf(row) }),
        width,
      );
    }
    if (wholeSet) {
      const before = rows;
      const spool = () => tools.workspace.spool(run, index, before);
      rows = stepSet(spool, { label, work: wholeSet }, lanes.signal);
    }
    if (asksModels(step) || index === spec.steps.length - 1) rows = gauge.watch(rows);
  }
  return rows;
}

/** The rows as they leave a step that any worker may have taken them through. */
async function* spread(
  rows: Rows,
  { index, label }: { index: number; label: string },
  crew: Crew,
  { passOf, onReply }: Machinery,
): Rows {
  async function* items(): AsyncGenerator<PipelineItem> {
    for await (const row of rows) yield { row, pass: passOf(row) };
  }
  for await (const made of crew.map<FlowingRow[]>(index, items())) {
    // The rows made from one row all list its calls.
    for (const call of made[0]?.calls ?? []) if (call.step === label && call.reply !== null) onReply(call);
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
