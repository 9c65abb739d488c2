import type { BaseModel } from "../domain/models/base-model.ts";
import type { PeftAdapter } from "../domain/models/peft-adapter.ts";
import type { Steering } from "../domain/models/steering.ts";
import type { AdapterShape } from "../domain/training/training-spec.ts";
import type { Inspector } from "./inspector.ts";
import type { DownloadOptions } from "./model-hub.ts";
import type { Sampler } from "./sampler.ts";
import type { SavedWeights, Trainer } from "./trainer.ts";

export interface LoraSettings {
  readonly rank: number;
  readonly alpha: number;
  readonly seed: number;
  readonly trainAttention: boolean;
  readonly trainMlp: boolean;
  readonly trainUnembed: boolean;
}

export interface DropoutSettings {
  /** The share of each adapter's inputs that a backward pass drops, above 0 and under 1. */
  readonly rate: number;
  readonly seed: number;
}

export interface TrainerRequest {
  /** The id of the run that the trainer's checkpoints belong to. */
  readonly owner: string;
  readonly model: BaseModel;
  /** Where training starts: a new adapter, all the model's weights, or a checkpoint with or without its optimizer. */
  readonly start:
    | { readonly lora: LoraSettings }
    | { readonly full: true }
    | { readonly statePath: string; readonly optimizer: boolean };
  /** LoRA dropout, for a back end that has `supportsDropout`. */
  readonly dropout?: DropoutSettings;
  /** True if the trainer will only run forward passes, and so needs no memory for training. */
  readonly frozen?: boolean;
}

export interface SamplerRequest {
  readonly model: BaseModel;
  readonly samplerPath?: string;
  /** A steering vector. The back end must implement `residualStream`, and the hook and vector must fit it. */
  readonly steering?: Steering;
  /** Whether the engine multiplies in 8 bits, as llama.cpp does with Q8_0, whatever its own precision. */
  readonly int8?: boolean;
}

/** The weights of a checkpoint of full fine-tuning, under their names in transformers. */
export interface StoredWeights {
  readonly tensors: readonly { readonly name: string; readonly dims: readonly number[] }[];
  /** Yields a tensor's values in pieces. It is fastest to read the tensors in the order of `tensors`. */
  read(name: string): AsyncIterable<Float32Array>;
}

/** A service that trains and samples models: the embedded engine, or a Tinker server. */
export interface Backend {
  /** The LoRA alpha that adapters must use, if the back end fixes one. */
  readonly loraAlpha?: number;
  readonly supportsDropout?: boolean;
  /** Lists the available base models, for a back end that has a fixed list. */
  catalogue?(): Promise<readonly string[]>;
  /** Checks a model without fetching weights. Rejects with `unsupported_model` or `model_too_large`. */
  describe(model: BaseModel): Promise<{ readonly contextLength: number | undefined }>;
  /** Lists the modules that a new or a saved adapter adapts. Only back ends that support `AdamParams.groups` have it. */
  adapterNames?(model: BaseModel, start: { lora: LoraSettings } | { statePath: string }): Promise<readonly string[]>;
  /**
   * Checks that a PEFT adapter's tensors fit its base model, and returns its shape. Rejects with `unsupported_model`. A
   * back end that has this method accepts the adapter's `peftPath` wherever it reads a checkpoint's weights.
   */
  adapterShape?(adapter: PeftAdapter): Promise<AdapterShape>;
  /**
   * Checks that all of a model's weights can be trained, beside a frozen copy if there is a `reference`. Rejects with
   * `unsupported_model` or `model_too_large`. Only back ends that can train all weights have it.
   */
  checkFullTraining?(model: BaseModel, options: { readonly reference: boolean }): Promise<void>;
  openTrainer(request: TrainerRequest, fetching?: DownloadOptions): Promise<Trainer>;
  /** Samples from a checkpoint, or from the base model when there is no `samplerPath`. */
  openSampler(request: SamplerRequest, fetching?: DownloadOptions): Promise<Sampler>;
  /** Opens a model for reading activations. Only a back end that runs inside this service can do so. */
  openInspector?(request: Omit<SamplerRequest, "steering">, fetching?: DownloadOptions): Promise<Inspector>;
  /** Returns the residual stream's size without fetching weights. Only back ends that can steer have it. */
  residualStream?(model: BaseModel): Promise<{ readonly layers: number; readonly width: number }>;
  /** Returns a checkpoint as the files of a PEFT adapter folder, with the back end's own tensor names. */
  adapterFiles(samplerPath: string, signal?: AbortSignal): Promise<Readonly<Record<string, Uint8Array>>>;
  /** Returns the weights of a checkpoint of full fine-tuning, or undefined if the checkpoint is an adapter. */
  fullWeights?(samplerPath: string): Promise<StoredWeights | undefined>;
  /** Deletes a checkpoint permanently. Succeeds even if some or all of its files are already gone. */
  removeCheckpoint(saved: SavedWeights, signal?: AbortSignal): Promise<void>;
  /** Deletes a checkpoint's optimizer state and keeps its weights. Idempotent. Needs the two to be stored apart. */
  dropOptimizerState?(statePath: string): Promise<void>;
  close(): Promise<void>;
}
