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
  /** Parameter groups. If set, only the listed adapters are updated and count towards the gradient norm. */
  readonly groups?: readonly { readonly adapters: readonly string[]; readonly learningRate: number }[];
}

export interface ForwardPassOptions {
  /** The loss function. Defaults to cross-entropy. */
  readonly loss?: Loss;
  /** Also computes logprobs at positions whose loss weight is zero, which can take much longer. */
  readonly everyPosition?: boolean;
  /** Lets `forwardBackward` give approximate logprobs if that is faster, for a caller that only reports them. */
  readonly roughLogprobs?: boolean;
  readonly signal?: AbortSignal;
}

export interface ForwardPassResult {
  /** The logprob of each target token of each datum. Zero-weight positions are valid only with `everyPosition`. */
  readonly logprobs: readonly (readonly number[])[];
  /** The loss summed over every position of every datum, so that splitting a batch does not change the total. */
  readonly loss: number;
  /** True if the back end reported no loss. `loss` then comes from the logprobs, and may not be what was minimized. */
  readonly lossInferred?: boolean;
}

/** Where a checkpoint lives. The paths mean something only to the back end that made them. */
export interface SavedWeights {
  /** The path of the weights and optimizer state, used to resume training. */
  readonly statePath: string;
  /** The path of the weights alone, used for sampling. */
  readonly samplerPath: string;
}

/**
 * A LoRA adapter, or a whole model, in training. Calls take effect in the order they were made, awaited or not.
 * After a call rejects, its state is unknown: close it and start from a checkpoint.
 */
export interface Trainer {
  forward(data: readonly Datum[], options?: ForwardPassOptions): Promise<ForwardPassResult>;
  /** Runs a forward and a backward pass. Gradients accumulate across calls until `optimStep` clears them. */
  forwardBackward(data: readonly Datum[], options?: ForwardPassOptions): Promise<ForwardPassResult>;
  /** One AdamW update. `gradNorm` is measured before clipping; some back ends do not report it. */
  optimStep(adam: AdamParams): Promise<{ readonly gradNorm: number | undefined }>;
  /** Saves a checkpoint, which is durable once the promise resolves. Saving under the same name replaces it. */
  save(name: string, signal?: AbortSignal): Promise<SavedWeights>;
  /** Returns a sampler for the current weights without saving them. Later steps do not affect that sampler. */
  snapshot(): Promise<Sampler>;
  close(): Promise<void>;
}
