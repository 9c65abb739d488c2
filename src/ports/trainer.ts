import type { Datum } from "../domain/training/datum.ts";
import type { Loss } from "../domain/training/loss.ts";
import type { Sampler } from "./sampler.ts";

export interface AdamParams {
  readonly learningRate: number;
  readonly beta1: number;
  readonly beta2: number;
  readonly eps: number;
  readonly weightDecay: number;
  /** A cap on the global gradient norm; 0 turns clipping off. */
  readonly gradClipNorm: number;
  /** If set, only these adapters are updated, each at its group's rate, and only they count towards the norm. */
  readonly groups?: readonly { readonly adapters: readonly string[]; readonly learningRate: number }[];
}

export interface PassOptions {
  /** Cross-entropy by default. */
  readonly loss?: Loss;
  /** Asks for logprobs where the weight is zero too, which can take much longer. */
  readonly everyPosition?: boolean;
  readonly signal?: AbortSignal;
}

export interface PassResult {
  /** For each datum, the logprob of each target. Where the weight is zero, meaningful only with `everyPosition`. */
  readonly logprobs: readonly (readonly number[])[];
  /** A sum over every position of every datum, so it does not depend on how a batch is split. */
  readonly loss: number;
  /** Set if the back end reported no loss. It is then worked out from the logprobs, and may not be what was minimized. */
  readonly lossInferred?: boolean;
}

/** Where a checkpoint lives. The paths mean something only to the back end that made them. */
export interface SavedWeights {
  /** Weights and optimizer state, to resume from. */
  readonly statePath: string;
  /** Weights alone, to sample from. */
  readonly samplerPath: string;
}

/**
 * One LoRA adapter in training. Calls take effect in the order they were made, awaited or not.
 * After a call rejects, the adapter's state is unknown: close it and start from a checkpoint.
 */
export interface Trainer {
  forward(data: readonly Datum[], options?: PassOptions): Promise<PassResult>;
  /** Gradients add up across calls until `optimStep` clears them. */
  forwardBackward(data: readonly Datum[], options?: PassOptions): Promise<PassResult>;
  /** One AdamW update. `gradNorm` is measured before clipping; some back ends do not report it. */
  optimStep(adam: AdamParams): Promise<{ readonly gradNorm: number | undefined }>;
  /** Durable once resolved. Saving a name again replaces it. */
  save(name: string, signal?: AbortSignal): Promise<SavedWeights>;
  /** Samples from the weights as they are now, without a checkpoint. Later steps do not affect it. */
  snapshot(): Promise<Sampler>;
  close(): Promise<void>;
}
