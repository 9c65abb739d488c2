import type { PinnedChatModel } from "../../../domain/models/pinned-model.ts";
import type { Example } from "../../../domain/tuning/example.ts";
import type { TaskName, TuneSpec } from "../../../domain/tuning/tune-spec.ts";
import type { Race } from "../race/race.ts";

/** One way to get a model for a task. To add one, write it in this folder and list it in `candidates.ts`. */
export interface Candidate {
  readonly name: string;
  /** The end of its model's name, as in t001-linear. By default, `name`. */
  readonly suffix?: string;
  /** False if it needs no training, so that it can be the baseline. */
  readonly trained: boolean;
  readonly usesBaseModel?: boolean;
  /** Its calls count towards the run's `max_cost`. */
  readonly isRival?: boolean;
  /** The tasks that it suits. By default, all. */
  readonly tasks?: readonly TaskName[];
  /** Each round makes a model, and should do better than the one before. */
  rounds(spec: TuneSpec): readonly Round[];
}

export interface Round {
  /** What the round uses, in a few words. No two rounds of a candidate have the same. */
  readonly method: string;
  /** The rounds of all candidates run in rising order of this, so that the cheapest come first. */
  readonly order: number;
  /** Makes the model within `race.spareSeconds()`, or says why it does not. */
  build(race: Race): Promise<BuiltModel | Skipped>;
  /** For a model that is cheap to fit: fits it on other rows, for the learning curve and for the final refit. */
  fitOn?(race: Race, examples: readonly Example[], seconds: number): Promise<FittedPredictor>;
}

export interface BuiltModel {
  readonly model: PinnedChatModel;
  /** How many rows it learned from. */
  readonly rows: number;
  /** How long `fitOn` takes on the training rows. */
  readonly fit_seconds?: number;
}

export interface Skipped {
  /** The reason, as a phrase such as "too little time". */
  readonly skipped: string;
}

export interface FittedPredictor {
  /** Replies to training or validation rows. */
  answer(examples: readonly Example[]): Promise<string[]>;
  save(): Promise<PinnedChatModel>;
}
