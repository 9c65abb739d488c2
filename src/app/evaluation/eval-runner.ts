import { inject, injectable } from "inversify";
import { groupsOf } from "../../domain/evaluation/eval-case.ts";
import type { EvalSpec } from "../../domain/evaluation/eval-spec.ts";
import { missingScoreReason } from "../../domain/evaluation/outcomes.ts";
import { type EvalSample, evalSampleSchema } from "../../domain/evaluation/sample.ts";
import { collect, cursorFrom, paged } from "../../domain/page.ts";
import type { Sample } from "../../domain/runs/run.ts";
import type { ScorerSpec } from "../../domain/scoring/scorers/scorers.ts";
import type { RunStore } from "../../ports/run-store.ts";
import { Datasets } from "../data/datasets/datasets.ts";
import { CircuitBreaker } from "../models/calls/circuit-breaker.ts";
import { ChatModels } from "../models/chat-models.ts";
import type { ItemProcessor, Shard } from "../runs/item-processor.ts";
import type { WorkerRunContext } from "../runs/run-context.ts";
import { type LoadedScorers, ScorerLoader } from "../scoring/scoring.ts";
import { TOKENS } from "../tokens.ts";
import { FailureLimit } from "./failure-limit.ts";
import { NamedEvals } from "./named-evals.ts";
import { savedReplies } from "./regrade.ts";
import { answerWith, type SampleAnswerer, type SampleInput, scoreAndSave } from "./run-sample.ts";
import { SolverLoader } from "./solvers.ts";

/** One sample that an eval must run. A shard has its items in order. */
export interface EvalItem {
  readonly index: number;
  readonly rowId: number;
}

/** An eval's circuit breakers: one for the calls to its model, and one for the calls to its judges. */
export interface EvalBreakers {
  readonly model: CircuitBreaker;
  readonly judges: CircuitBreaker;
}

/** Runs an eval's samples: gets each reply, scores it and saves it. */
@injectable()
export class EvalRunner {
  constructor(
    @inject(TOKENS.runStore) private readonly runs: RunStore,
    @inject(ChatModels) private readonly chats: ChatModels,
    @inject(Datasets) private readonly datasets: Datasets,
    @inject(NamedEvals) private readonly evals: NamedEvals,
    @inject(SolverLoader) private readonly solvers: SolverLoader,
    @inject(ScorerLoader) private readonly scoring: ScorerLoader,
  ) {}

  /** The processor stores each sample itself and has no outputs, so a worker that dies loses only its calls in flight. */
  async open(
    spec: EvalSpec,
    run: WorkerRunContext,
    breakers: EvalBreakers = { model: new CircuitBreaker(), judges: new CircuitBreaker() },
  ): Promise<ItemProcessor<EvalItem, void>> {
    const dataset = await this.datasets.get(spec.dataset);
    const failureLimit = new FailureLimit(Math.min(dataset.rows, spec.limit ?? dataset.rows) * spec.repeats);
    const replies = await this.openReplies(spec, run, breakers.model);
    const scorers = await this.openScorers(spec, run, breakers.judges).catch(async (error: unknown) => {
      await replies.close();
      throw error;
    });

    async function runSample(
      input: SampleInput,
      answered: EvalSample | undefined,
      shard: Shard<EvalItem>,
    ): Promise<string | undefined> {
      const sample = answered ?? (await replies.answer(input, shard.signal));
      const groups = spec.group_by.length > 0 ? groupsOf(input.row, spec.group_by) : undefined;
      const saved = await scoreAndSave({ ...sample, groups }, input.row.values, scorers, breakers.judges, shard);
      return missingScoreReason(saved, spec.scorers);
    }

    return {
      concurrency: spec.concurrency,
      tasksOf: async (shard) => {
        const { items, signal } = shard;
        const ids = items.map(({ rowId }) => rowId);
        const [rows, { finished, unscored }] = await Promise.all([
          collect(this.datasets.scan(dataset, ids)),
          savedProgress(this.samplesAmong(items, run.id), spec.scorers),
        ]);
        return items.map(({ index }, at) => async () => {
          const row = rows[at];
          if (!row) throw new Error(`${spec.dataset} has lost a row.`);
          if (finished.has(index)) return;
          const input = { index, row, repeat: index % spec.repeats };
          await failureLimit.watch(() => runSample(input, unscored.get(index), shard), signal);
        });
      },
      close: () => scorers.close().finally(replies.close),
    };
  }

  private async openReplies(
    spec: EvalSpec,
    run: WorkerRunContext,
    breaker: CircuitBreaker,
  ): Promise<{ answer: SampleAnswerer; close(): Promise<void> }> {
    if (spec.replies_from !== undefined) {
      return { answer: savedReplies(spec.replies_from, spec, this.runs), close: async () => {} };
    }
    const charge = { runId: run.id, maxCost: spec.max_cost };
    const solve = await this.solvers.open(spec, { ...charge, signal: run.signal });
    const model = await this.chats.open(
      spec.model,
      await run.model(spec.model),
      { ...charge, cache: spec.cache },
      run.fetching,
    );
    return { answer: answerWith(model, solve, spec, breaker), close: () => model.close() };
  }

  private async openScorers(spec: EvalSpec, run: WorkerRunContext, breaker: CircuitBreaker): Promise<LoadedScorers> {
    const { customScorers } = await this.evals.codeOf(spec);
    const { model: subject, seed, cache, max_cost: maxCost } = spec;
    return this.scoring.open(spec.scorers, run, { subject, seed, cache, maxCost, customScorers, breaker });
  }

  private async *samplesAmong(items: readonly EvalItem[], run: string): AsyncGenerator<Sample> {
    const [first, last] = [items[0]?.index ?? 0, items.at(-1)?.index ?? 0];
    const pages = paged(
      ({ limit, cursor }) => this.runs.samples(run, { limit: Math.min(limit, last - first + 1), cursor }),
      cursorFrom(first),
    );
    for await (const sample of pages) {
      if (sample.index > last) return;
      yield sample;
    }
  }
}

/** What earlier attempts at an eval have stored, by sample index. */
interface SavedProgress {
  /** The samples that have a reply and all their scores, so a resumed eval skips them. */
  readonly finished: ReadonlySet<number>;
  /** The samples that failed, or that lack a score which they should have. */
  readonly lost: ReadonlySet<number>;
  /** The lost samples that have a reply, and so need only to be scored. */
  readonly unscored: ReadonlyMap<number, EvalSample>;
}

export async function savedProgress(
  samples: AsyncIterable<Sample>,
  scorers: readonly ScorerSpec[],
): Promise<SavedProgress> {
  const [finished, lost] = [new Set<number>(), new Set<number>()];
  const unscored = new Map<number, EvalSample>();
  for await (const stored of samples) {
    const sample = stored.status === "scored" ? undefined : evalSampleSchema.parse(stored);
    if (!sample || missingScoreReason(sample, scorers) === undefined) finished.add(stored.index);
    else lost.add(sample.index);
    if (sample?.output != null && lost.has(sample.index)) unscored.set(sample.index, sample);
  }
  return { finished, lost, unscored };
}
