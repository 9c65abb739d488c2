import type { NamedTensors } from "../analysis/ops/operation.ts";

/** A text with its embeddings, which the caller computes. */
export interface EmbeddedText {
  readonly text: string;
  /** One unit vector from each embedding model, always in the same order of models. There may be none. */
  readonly vectors: readonly Float32Array[];
}

export interface LabelProbability {
  readonly label: string;
  readonly probability: number;
}

export interface Prediction {
  /** The reply, written as the training rows' targets are. */
  readonly text: string;
  /** For a classification task, the labels with their calibrated probabilities, most likely first. */
  readonly probabilities?: readonly LabelProbability[];
}

/** A fitted model that is not a language model, in the form in which it is stored. */
export interface SavedPredictor {
  /** Plain JSON. */
  readonly config: unknown;
  readonly tensors: NamedTensors;
}

export interface FitControls {
  readonly seed: number;
  /** Fitting rejects with the signal's reason once it aborts. */
  readonly signal: AbortSignal;
  /** The seconds that fitting may still take. As they run out, it ends early with the best model that it has. */
  secondsLeft(): number;
}
