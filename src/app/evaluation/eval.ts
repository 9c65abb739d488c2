import { inject, injectable } from "inversify";
import { getOrCreate } from "../../domain/collections.ts";
import { EvalAggregator } from "../../domain/evaluation/aggregator.ts";
import type { EvalRequest, EvalSpec } from "../../domain/evaluation/eval-spec.ts";
import { isWithinMissingLimit, missingOf } from "../../domain/evaluation/missing-scores.ts";
import { missingScoreReason } from "../../domain/evaluation/outcomes.ts";
import { evalSampleSchema } from "../../domain/evaluation/sample.ts";
import type { EvalResult } from "../../domain/runs/results.ts";
import { selectRows } from "../../domain/runs/spec.ts";
import { scorerName } from "../../domain/scoring/scorers/scorers.ts";
import { Datasets } from "../data/datasets/datasets.ts";
import { CircuitBreaker } from "../models/calls/circuit-breaker.ts";
import type { ItemProcessor } from "../runs/item-processor.ts";
import type { PreparedRun, RunKind } from "../runs/kinds.ts";
import type { RunContext, WorkerRunContext } from "../runs/run-context.ts";
import { Dispatchers } from "../runs/sharding/dispatchers.ts";
import { type EvalBreakers, type EvalItem, EvalRunner, savedProgress } from "./eval-runner.ts";
import { tooManyLost } from "./failure-limit.ts";
import { PrepareEval } from "./prepare-eval.ts";

/** Puts a dataset's rows to a model, and scores the replies. */
@injectable()
export class EvalKind implements RunKind<"eval"> {
  readonly name = "eval";
  readonly idPrefix = "v";

  constructor(
    @inject(PrepareEval) private readonly prepareEval: PrepareEval,
    @inject(EvalRunner) private readonly runner: EvalRunner,
    @inject(Datasets) private readonly datasets: Datasets,
    @inject(Dispatchers) private readonly dispatchers: Dispatchers,
  ) {}

  prepare(request: EvalRequest): Promise<PreparedRun<EvalSpec>> {
    return this.prepareEval.prepare(request);
  }

  async execute(spec: EvalSpec, run: RunContext): Promise<EvalResult> {
    const ids = selectRows((await this.datasets.get(spec.dataset)).rows, spec);
    const total = ids.length * spec.repeats;
    await this.dispatchers.dropOldShards(run);
    const { finished, lost } = await savedProgress(run.samples(), spec.scorers);

    let done = finished.size;
    const report = (): Promise<void> =>
      run.progress({ stage: "evaluating", done, total, detail: breakers.model.reason ?? breakers.judges.reason });
    // A failure to report is ignored here, because saving the next sample will raise it again.
    const onDelay = (): void => void report().catch(() => {});
    const breakers: EvalBreakers = { model: new CircuitBreaker(onDelay), judges: new CircuitBreaker(onDelay) };
    const onProgress = (count: number): Promise<void> => {
      done = finished.size + count;
      return report();
    };

    const processor = await this.runner.open(spec, run, breakers);
    const dispatcher = this.dispatchers.open(run, processor, { signal: run.signal, onProgress });
    try {
      await dispatcher.forEach(items(ids, spec.repeats, (index) => !finished.has(index) && !lost.has(index)));
      // Samples that failed before come last. Otherwise a patch of bad rows would stop every attempt at the same place.
      await dispatcher.forEach(items(ids, spec.repeats, (index) => lost.has(index)));
    } finally {
      await dispatcher.stop();
      await processor.close();
    }
    return summariseRun(spec, run, total);
  }

  openProcessor(spec: EvalSpec, run: WorkerRunContext): Promise<ItemProcessor> {
    return this.runner.open(spec, run);
  }

  isIncomplete(result: EvalResult): boolean {
    return result.counts.failed > 0;
  }
}

function* items(ids: readonly number[], repeats: number, isWanted: (index: number) => boolean): Generator<EvalItem> {
  let index = 0;
  for (const rowId of ids) {
    for (let repeat = 0; repeat < repeats; repeat++, index++) {
      if (isWanted(index)) yield { index, rowId };
    }
  }
}

/**
 * Computes an eval's result from its stored samples, in order, so that it does not depend on timing or interruptions.
 * Throws if too many samples lack a score.
 */
async function summariseRun(spec: EvalSpec, run: RunContext, total: number): Promise<EvalResult> {
  const tally = new EvalAggregator(spec);
  let firstError: string | null = null;
  let firstUnscored: string | undefined;
  let unscored = 0;
  const firstLosses = new Map<string, string>();
  for await (const stored of run.samples()) {
    const sample = evalSampleSchema.parse(stored);
    tally.add(sample);
    firstError ??= sample.error;
    const whyUnscored = sample.status === "unscored" ? missingScoreReason(sample, spec.scorers) : undefined;
    if (whyUnscored !== undefined) unscored++;
    firstUnscored ??= whyUnscored;
    for (const scorer of spec.scorers) {
      const reason = missingScoreReason(sample, [scorer]);
      if (reason !== undefined) getOrCreate(firstLosses, scorerName(scorer), () => reason);
    }
  }
  const result = await tally.result();
  for (const [scorer, reason] of firstLosses) {
    const { missing, total: due } = missingOf(result, scorer);
    if (!isWithinMissingLimit(missing, due)) throw tooManyLost(`${missing} of ${due}`, reason);
  }
  const failures = `${result.counts.failed} of ${total} samples failed. The first error: ${firstError}`;
  await run.retract((warning) => /^\d+ of \d+ samples (failed|could not be scored)\./.test(warning));
  if (result.counts.failed > 0) await run.warn(failures);
  if (unscored > 0) await run.warn(`${unscored} of ${total} samples could not be scored. The first: ${firstUnscored}`);
  return result;
}
