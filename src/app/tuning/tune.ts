import { inject, injectable } from "inversify";
import { TimeSlice } from "../../domain/event-loop.ts";
import { toDollars } from "../../domain/models/calls/usage.ts";
import { collect, listAll } from "../../domain/page.ts";
import { BEST_CHECKPOINT, checkpointModel } from "../../domain/runs/checkpoint.ts";
import type { Score } from "../../domain/scoring/score.ts";
import { sum } from "../../domain/statistics/moments.ts";
import { concludeTune } from "../../domain/tuning/conclusion.ts";
import type { Example } from "../../domain/tuning/example.ts";
import type { Trial } from "../../domain/tuning/trial.ts";
import { candidateResults, winnerOf } from "../../domain/tuning/trial.ts";
import type { TuneResult } from "../../domain/tuning/tune-result.ts";
import type { TuneRequest, TuneSpec } from "../../domain/tuning/tune-spec.ts";
import { scorerOf } from "../../domain/tuning/tune-spec.ts";
import type { ArtifactStore } from "../../ports/artifact-store.ts";
import type { Clock } from "../../ports/clock.ts";
import type { TensorFiles } from "../../ports/tensor-files.ts";
import type { UsageStore } from "../../ports/usage-store.ts";
import { Datasets } from "../data/datasets/datasets.ts";
import { ChatModels } from "../models/chat-models.ts";
import { Models } from "../models/models.ts";
import { Predictors } from "../models/predictors.ts";
import { ProcessOffloader } from "../process-pool/offloader.ts";
import type { PreparedRun, RunKind } from "../runs/kinds.ts";
import type { RunContext } from "../runs/run-context.ts";
import type { LoadedScorers } from "../scoring/scoring.ts";
import { ScorerLoader } from "../scoring/scoring.ts";
import { TOKENS } from "../tokens.ts";
import { testFinalists } from "./final-test.ts";
import { learningCurve } from "./learning-curve.ts";
import { PrepareTune } from "./prepare-tune.ts";
import { ExampleEmbeddings } from "./race/example-embeddings.ts";
import type { Race } from "./race/race.ts";
import { splitData } from "./race/split-data.ts";
import type { ReplyScorer } from "./race/standings.ts";
import { Standings } from "./race/standings.ts";
import { TimeBudget } from "./race/time-budget.ts";
import { spareSeconds } from "./race/time-plan.ts";
import { refitFinalists, runRounds } from "./run-rounds.ts";
import { Suspects } from "./suspects.ts";

/** Finds the best model for a dataset within a budget of time, and tests it on rows that it has never seen. */
@injectable()
export class TuneKind implements RunKind<"tune"> {
  readonly name = "tune";
  readonly idPrefix = "t";

  constructor(
    @inject(PrepareTune) private readonly prepareTune: PrepareTune,
    @inject(Datasets) private readonly datasets: Datasets,
    @inject(Models) private readonly models: Models,
    @inject(ChatModels) private readonly chats: ChatModels,
    @inject(Predictors) private readonly predictors: Predictors,
    @inject(ScorerLoader) private readonly scorers: ScorerLoader,
    @inject(Suspects) private readonly suspects: Suspects,
    @inject(ProcessOffloader) private readonly offloader: ProcessOffloader,
    @inject(TOKENS.usageStore) private readonly usage: UsageStore,
    @inject(TOKENS.artifacts) private readonly artifacts: ArtifactStore,
    @inject(TOKENS.tensorFiles) private readonly tensorFiles: TensorFiles,
    @inject(TOKENS.clock) private readonly clock: Clock,
  ) {}

  prepare(request: TuneRequest): Promise<PreparedRun<TuneSpec>> {
    return this.prepareTune.prepare(request);
  }

  async execute(spec: TuneSpec, run: RunContext): Promise<TuneResult> {
    const trials = (await collect(run.samples())) as Trial[];
    const { stage, done } = run.record.progress;
    const usedEarlier = Math.max(trials.at(-1)?.elapsed ?? 0, stage === "tuning" ? done : 0);
    const scorers = await this.scorers.open([scorerOf(spec)], run, { seed: spec.seed });
    const budget = new TimeBudget(60 * spec.minutes, usedEarlier, this.clock, run);
    try {
      budget.show("splitting the rows");
      const score = replyScorer(scorers, run.signal);
      const race = await this.openRace(spec, run, budget, trials, score);
      await runRounds(race, this.chats);
      await refitFinalists(race);
      const tested = await testFinalists(race, score, await this.dollarsLeft(spec, run));
      const suspects = tested.learned ? await this.suspects.find(race) : null;
      const learning_curve = await learningCurve(race);
      await race.embeddings.removeFiles();

      const { train, validation, testRows, datasets } = race.data;
      const findings = {
        model: checkpointModel(run.id, BEST_CHECKPOINT),
        winner: winnerOf(trials)?.candidate ?? "",
        task: spec.task,
        metric: spec.metric,
        ...tested,
        candidates: candidateResults(trials, validation.length),
        learning_curve,
        suspects,
        datasets,
        rows: { train: train.length, validation: validation.length, test: testRows },
      };
      await budget.finish();
      return { ...findings, conclusion: concludeTune(findings), seconds: budget.elapsed };
    } finally {
      budget.stop();
      await scorers.close();
    }
  }

  private async openRace(
    spec: TuneSpec,
    run: RunContext,
    budget: TimeBudget,
    trials: Trial[],
    score: ReplyScorer,
  ): Promise<Race> {
    const { predictors, models, artifacts, tensorFiles } = this;
    const data = await splitData(spec, run, this.datasets, this.offloader.run);
    const standings = new Standings(trials, run, artifacts, { rows: data.validation, scorer: scorerOf(spec), score });
    const embeddings = new ExampleEmbeddings(run, budget, data.train, { predictors, artifacts, tensorFiles });
    const timing = { budget, data, standings };
    return { ...timing, spec, run, embeddings, predictors, models, spareSeconds: () => spareSeconds(timing) };
  }

  private async dollarsLeft({ max_cost }: TuneSpec, run: RunContext): Promise<number | undefined> {
    if (max_cost === undefined) return undefined;
    const entries = await listAll((page) => this.usage.list({ run_id: run.id }, page));
    return Math.max(0, max_cost - toDollars(sum(entries.map(({ nanodollars }) => nanodollars))));
  }
}

function replyScorer(scorers: LoadedScorers, signal: AbortSignal): ReplyScorer {
  return async (examples, replies) => {
    const slice = new TimeSlice();
    const scores: Score[] = [];
    for (const [at, output] of replies.entries()) {
      if (slice.isOver) await slice.next();
      const { prompt: input, target } = examples[at] as Example;
      scores.push(
        ...Object.values(await scorers.score({ input, output, targets: [target], choices: [], values: {} }, signal)),
      );
    }
    return scores;
  };
}
