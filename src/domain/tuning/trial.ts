import { groupBy } from "../collections.ts";
import type { PinnedChatModel } from "../models/pinned-model.ts";
import { BEST_CHECKPOINT, checkpointModel, runOfCheckpoint } from "../runs/checkpoint.ts";
import type { ScoreSummary } from "../runs/results.ts";
import { sum } from "../statistics/moments.ts";
import type { CandidateResult } from "./tune-result.ts";

/** One round of one candidate, as it is stored among a tune run's samples. */
export type Trial = {
  readonly index: number;
  readonly candidate: string;
  /** What the round used, such as "n-grams". It is different for each round of a candidate. */
  readonly method: string;
  readonly trained: boolean;
  readonly seconds: number;
  /** The seconds that the run had used when the round ended. */
  readonly elapsed: number;
} & ({ readonly skipped: string } | TrialOutcome);

export type TrialOutcome = {
  readonly skipped?: undefined;
  /** The name by which the candidate's model can be used, such as t001-linear. */
  readonly name: string;
  readonly model: PinnedChatModel;
  /** How many rows the model learned from. */
  readonly rows: number;
  readonly validation: ScoreSummary;
  readonly speed: MeasuredSpeed;
  readonly cost_per_1000: number | null;
  /** The seconds that fitting the model again would take, if it is cheap enough to refit. */
  readonly fit_seconds?: number;
  /** The titles that the model took from earlier ones. A later trial may take them in turn. */
  readonly titles: readonly Title[];
  /** The model was fitted again with the validation rows, so `validation` is its score from before that. */
  readonly refitted?: true;
};

export interface MeasuredSpeed {
  /** The time for one request by itself. */
  readonly latency_ms: number | null;
  /** With many requests at once. */
  readonly rows_per_second: number;
}

/** `candidate` is the best of its candidate's rounds, `baseline` the best untrained model, and `winner` the best. */
export type Title = "candidate" | "baseline" | "winner";

/** The validation rows that a model must answer to take a title from another. On fewer, it could be ahead by luck. */
export function enoughRows(validationRows: number): number {
  return Math.min(30, validationRows);
}

export type ScoredTrial = Trial & TrialOutcome;

export function scoredTrials(trials: readonly Trial[]): ScoredTrial[] {
  return trials.filter((trial): trial is ScoredTrial => trial.skipped === undefined);
}

export function holderOf(trials: readonly Trial[], title: Title, candidate?: string): ScoredTrial | undefined {
  return scoredTrials(trials).findLast(
    (trial) => trial.titles.includes(title) && (title !== "candidate" || trial.candidate === candidate),
  );
}

/** The best model so far. Until a candidate that may win has been scored, it is the baseline. */
export function winnerOf(trials: readonly Trial[]): ScoredTrial | undefined {
  return holderOf(trials, "winner") ?? holderOf(trials, "baseline");
}

/** Maps each model name of a tune run, such as t001-best or t001-linear, to its trial. */
export function trialsByModel(run: string, trials: readonly Trial[]): Map<string, ScoredTrial> {
  const winner = winnerOf(trials);
  const kept = scoredTrials(trials).filter(({ titles }) => titles.includes("candidate"));
  return new Map([
    ...(winner ? [[checkpointModel(run, BEST_CHECKPOINT), winner] as const] : []),
    ...kept.map((trial) => [trial.name, trial] as const),
  ]);
}

/** The tune run that a model name such as t001-best points into, whether or not that model exists. */
export function runOfTunedModel(model: string): string | undefined {
  return /^(t\d{3,})(-[a-z\d]+)?$/.exec(model)?.[1];
}

/** The training or tune run that a model name points into, whether or not that model exists. */
export function runOfModel(model: string): string | undefined {
  return runOfCheckpoint(model) ?? runOfTunedModel(model);
}

/** Sums up each candidate by its best round, or by why its first round was skipped. */
export function candidateResults(trials: readonly Trial[], validationRows: number): CandidateResult[] {
  return Array.from(
    groupBy(trials, ({ candidate }) => candidate),
    ([name, rounds]) => {
      const [{ trained, skipped }] = rounds as [Trial];
      const best = holderOf(trials, "candidate", name);
      const isCut = best !== undefined && best.validation.n < enoughRows(validationRows);
      return {
        name,
        model: best?.name ?? null,
        method: best
          ? best.method + (isCut ? ", too slow to answer enough rows to count" : "")
          : `not tried: ${skipped}`,
        trained,
        validation: best?.validation ?? null,
        seconds: sum(rounds.map(({ seconds }) => seconds)),
        latency_ms: best?.speed.latency_ms ?? null,
        cost_per_1000: best?.cost_per_1000 ?? null,
      };
    },
  );
}
