import type { BaseModel } from "../domain/models/base-model.ts";
import type { Steering } from "../domain/models/steering.ts";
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

export interface TrainerRequest {
  /** The run that the checkpoints belong to. */
  readonly owner: string;
  readonly model: BaseModel;
  /** A fresh adapter, or a saved one with or without its optimizer state. */
  readonly start: { readonly lora: LoraSettings } | { readonly statePath: string; readonly optimizer: boolean };
}

export interface SamplerRequest {
  readonly model: BaseModel;
  readonly samplerPath?: string;
  /** Only for a back end that has `residualStream`, which the hook and the vector must fit. */
  readonly steering?: Steering;
}

/** A place that trains and samples: the embedded engine, or a Tinker server. */
export interface Backend {
  /** Set if adapters trained here must have this alpha. */
  readonly loraAlpha?: number;
  /** The base models on offer, if there is a list of them. */
  catalogue?(): Promise<readonly string[]>;
  /** Cheap: fetches no weights. Rejects with `unsupported_model` or `model_too_large` if the model cannot run here. */
  describe(model: BaseModel): Promise<{ readonly contextLength: number | undefined }>;
  /** The modules that these settings adapt. Only a back end that follows `AdamParams.groups` has this. */
  adapterNames?(model: BaseModel, lora: LoraSettings): Promise<readonly string[]>;
  openTrainer(request: TrainerRequest, fetching?: DownloadOptions): Promise<Trainer>;
  /** Samples from a checkpoint, or from the base model when there is no `samplerPath`. */
  openSampler(request: SamplerRequest, fetching?: DownloadOptions): Promise<Sampler>;
  /** Looks inside a checkpoint or a base model. Only a back end that holds the weights in this service has it. */
  openInspector?(request: { model: BaseModel; samplerPath?: string }, fetching?: DownloadOptions): Promise<Inspector>;
  /** As cheap as `describe`. Only a back end that can steer its samplers has this. */
  residualStream?(model: BaseModel): Promise<{ readonly layers: number; readonly width: number }>;
  /** A checkpoint as the files of a PEFT adapter folder, with tensors named as the back end names them. */
  adapterFiles(samplerPath: string, signal?: AbortSignal): Promise<Readonly<Record<string, Uint8Array>>>;
  /** Deletes a checkpoint for good. It is no error if some or all of it is gone already. */
  removeCheckpoint(saved: SavedWeights, signal?: AbortSignal): Promise<void>;
  /** Keeps the weights, to sample or start from. Only a back end that stores the two apart has this. Safe to repeat. */
  dropOptimizerState?(statePath: string): Promise<void>;
  close(): Promise<void>;
}
