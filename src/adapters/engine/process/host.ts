import type { ModelStructure } from "../../../domain/analysis/model-structure.ts";
import { getOrCreate } from "../../../domain/collections.ts";
import type { SerializedError } from "../../../domain/errors.ts";
import type { BaseModel } from "../../../domain/models/base-model.ts";
import type { EngineSettings } from "../../../domain/models/engine-settings.ts";
import type { Steering } from "../../../domain/models/steering.ts";
import { OPTIMIZER_FILE } from "../../../domain/runs/checkpoint.ts";
import type { Datum } from "../../../domain/training/datum.ts";
import type { DropoutSettings, LoraSettings } from "../../../ports/backend.ts";
import type { Inspector } from "../../../ports/inspector.ts";
import type { OnToken, Rollout, SampleRequest, TokenScores } from "../../../ports/sampler.ts";
import type { TokenizerLoader } from "../../../ports/tokenizer-loader.ts";
import type { AdamParams, ForwardPassOptions, ForwardPassResult } from "../../../ports/trainer.ts";
import { Vocabulary } from "../grammar/vocabulary.ts";
import { add } from "../graph/ops.ts";
import { OnnxRuntime } from "../graph/runtime.ts";
import { floats, input } from "../graph/tensor.ts";
import { ModelInspector } from "../inspection/model-inspector.ts";
import { refuseIfAdapterTooLarge } from "../memory.ts";
import type { ResidentModel } from "../resident-model.ts";
import { BatchSampler } from "../sampling/batch-sampler.ts";
import { MERGE_AFTER_TOKENS } from "../sampling/sampler-programs.ts";
import { scoreTexts, type TextScore, type TextToScore } from "../sampling/score-texts.ts";
import type { Detokenize } from "../sampling/sequence.ts";
import { AdapterTrainer } from "../training/adapter-trainer.ts";
import type { FullTrainer } from "../training/full-trainer.ts";
import * as checkpoint from "../weights/checkpoint.ts";
import type { CheckpointIndex, CheckpointPart } from "../weights/full-checkpoint.ts";
import { type LoraAdapter, loraConfigOf, NO_LORA } from "../weights/lora.ts";
import { convertPeftAdapter, type PeftFolders } from "../weights/peft-weights.ts";
import { FullModel, type FullModelRequest } from "./full-model.ts";
import { type ModelLease, ModelPool } from "./model-pool.ts";

/** The id of an open trainer, sampler or inspector, chosen by the parent process. */
type WithHandle = { readonly handle: number };

type OpenArguments = WithHandle & { readonly folder: string; readonly start?: SamplerWeights };
type PassArguments = WithHandle & {
  readonly data: readonly Datum[];
  readonly options: Omit<ForwardPassOptions, "signal">;
};

export type InspectorMethod = Exclude<keyof Inspector, "structure" | "close">;
type InspectorCall = WithHandle & { readonly method: InspectorMethod; readonly args: readonly unknown[] };

/** A sampler or inspector whose handle `openFull` has opened has the weights from there, and needs none of these. */
export type SamplerWeights = { readonly files: checkpoint.CheckpointFiles } | { readonly trainer: number };
type TrainerWeights = { readonly lora: LoraSettings } | { readonly files: checkpoint.CheckpointFiles };

/** The methods that the engine's process serves. Each takes one structured-cloneable argument and an abort signal. */
export class EngineHost {
  private readonly models: ModelPool;
  private readonly leases = new Map<number, ModelLease>();
  private readonly trainers = new Map<number, AdapterTrainer>();
  private readonly fullModels = new Map<number, FullModel>();
  private readonly samplers = new Map<number, BatchSampler>();
  private readonly inspectors = new Map<number, Inspector>();
  private readonly vocabularies = new WeakMap<ResidentModel, Promise<Vocabulary>>();

  constructor(
    private readonly settings: EngineSettings,
    private readonly tokenizers: TokenizerLoader,
  ) {
    this.models = new ModelPool(settings);
  }

  /** Checks that ONNX Runtime loads and can compute on the configured device. */
  async selfTest(): Promise<void> {
    const x = input();
    const program = await new OnnxRuntime(this.settings).compile([add(x, x)]);
    const [doubled] = await program.run([[x, floats([21])]]).finally(() => program.release());
    if (doubled?.data[0] !== 42) throw new Error("A test addition gave the wrong result.");
  }

  openTrainer({
    handle,
    folder,
    start,
    dropout,
  }: WithHandle & { folder: string; start: TrainerWeights; dropout?: DropoutSettings }): void {
    this.open(handle, folder, (model) => {
      const adapter =
        "lora" in start ? freshAdapter(model, start.lora, this.settings) : savedAdapter(model, start.files);
      const resumes = "files" in start && OPTIMIZER_FILE in start.files;
      const adam = resumes ? checkpoint.readAdamState(adapter.lora, start.files) : undefined;
      this.trainers.set(handle, new AdapterTrainer(model, this.settings, adapter, adam, dropout));
    });
  }

  /** Opens a model of full fine-tuning, and returns the files of its checkpoint that need no `loadPart`. */
  openFull({ handle, ...request }: WithHandle & FullModelRequest): string[] {
    const full = FullModel.open(request, this.models, this.settings);
    this.fullModels.set(handle, full);
    this.leases.set(handle, full);
    return full.loadedFiles;
  }

  loadPart({ handle, part, bytes }: WithHandle & { part: CheckpointPart; bytes: Uint8Array }): void {
    opened(this.fullModels, handle).load(part, bytes);
  }

  checkpointIndex({ handle }: WithHandle): CheckpointIndex {
    return opened(this.fullModels, handle).trainer!.checkpointIndex();
  }

  savePart({ handle, part }: WithHandle & { part: CheckpointPart }): Uint8Array {
    return opened(this.fullModels, handle).save(part);
  }

  forward({ handle, data, options }: PassArguments, signal: AbortSignal): Promise<ForwardPassResult> {
    return this.trainer(handle).forward(data, { ...options, signal });
  }

  forwardBackward({ handle, data, options }: PassArguments, signal: AbortSignal): Promise<ForwardPassResult> {
    return this.trainer(handle).forwardBackward(data, { ...options, signal });
  }

  optimStep({ handle, params }: WithHandle & { params: AdamParams }): { gradNorm: number } {
    return (this.fullModels.get(handle) ?? opened(this.trainers, handle)).optimStep(params);
  }

  save({ handle, base }: WithHandle & { base: BaseModel }): checkpoint.CheckpointFiles {
    const { adapter, adam, dropout } = opened(this.trainers, handle);
    return checkpoint.writeCheckpoint(base, adapter, adam, dropout?.rate);
  }

  /** Reads the weights in this process, where seconds of arithmetic hold up no request. */
  convertPeft(folders: PeftFolders): checkpoint.CheckpointFiles {
    return convertPeftAdapter(folders);
  }

  openSampler({
    handle,
    folder,
    start,
    steering,
    int8,
  }: OpenArguments & { steering?: Steering; int8?: boolean }): void {
    const snapshot = start && "trainer" in start ? this.fullModels.get(start.trainer)?.snapshot() : undefined;
    if (snapshot) this.fullModels.set(handle, snapshot);
    const make = (model: ResidentModel, settings: EngineSettings): void => {
      const adapter = { ...this.adapterFor(model, snapshot ? undefined : start), steering };
      const text = { detokenize: this.detokenizer(folder), vocabulary: () => this.vocabularyOf(model, folder) };
      // A trainer's snapshot is never merged, so that its logprobs do not depend on what else the engine holds.
      const mergeAfter = start && "files" in start ? MERGE_AFTER_TOKENS : undefined;
      this.samplers.set(handle, new BatchSampler(model, settings, adapter, text, mergeAfter));
    };
    this.open(handle, folder, make, int8 ? { ...this.settings, precision: "int8" } : this.settings);
  }

  logprobs(
    { handle, texts }: WithHandle & { texts: readonly TextToScore[] },
    signal: AbortSignal,
  ): Promise<TextScore[]> {
    return scoreTexts(opened(this.samplers, handle), texts, signal);
  }

  sample(
    { handle, request }: WithHandle & { request: SampleRequest },
    signal: AbortSignal,
    onToken?: OnToken,
  ): Promise<Rollout[]> {
    return opened(this.samplers, handle).sample(request, signal, onToken);
  }

  openInspector({ handle, folder, start }: OpenArguments): ModelStructure {
    this.open(handle, folder, (model, settings) => {
      this.inspectors.set(handle, new ModelInspector(model, settings, this.adapterFor(model, start)));
    });
    return opened(this.inspectors, handle).structure;
  }

  /** Calls a method of an open inspector, with the abort signal as its last argument. */
  inspect({ handle, method, args }: InspectorCall, signal: AbortSignal): Promise<unknown> {
    const inspector = opened(this.inspectors, handle);
    return Reflect.apply(inspector[method], inspector, [...args, signal]);
  }

  async close({ handle }: WithHandle): Promise<void> {
    await this.inspectors.get(handle)?.close();
    this.inspectors.delete(handle);
    await this.samplers.get(handle)?.close();
    await this.trainers.get(handle)?.idle();
    await this.fullModels.get(handle)?.trainer?.idle();
    this.samplers.delete(handle);
    this.trainers.delete(handle);
    this.leases.get(handle)?.end();
    this.leases.delete(handle);
    this.fullModels.delete(handle);
  }

  private trainer(handle: number): AdapterTrainer | FullTrainer {
    return this.fullModels.get(handle)?.trainer ?? opened(this.trainers, handle);
  }

  private adapterFor(model: ResidentModel, start: SamplerWeights | undefined): LoraAdapter {
    if (!start) return { lora: model.lora(NO_LORA), values: new Float32Array() };
    if ("files" in start) return savedAdapter(model, start.files);
    const { lora, values } = opened(this.trainers, start.trainer).adapter;
    return { lora, values: values.slice() };
  }

  /** The tokenizer is loaded on first use, because only stop strings need it. */
  private detokenizer(folder: string): Detokenize {
    let loading: ReturnType<TokenizerLoader["load"]> | undefined;
    return async (tokens) => {
      loading ??= this.tokenizers.load(folder);
      return (await loading).tokenizer.decode(tokens);
    };
  }

  /** The vocabulary is indexed when a reply is first constrained, and is shared by the model's samplers. */
  private vocabularyOf(model: ResidentModel, folder: string): Promise<Vocabulary> {
    return getOrCreate(this.vocabularies, model, () => {
      const size = model.architecture.shape.vocabulary;
      const vocabulary = this.tokenizers.load(folder).then(({ tokenizer }) => new Vocabulary(tokenizer, size));
      vocabulary.catch(() => this.vocabularies.delete(model));
      return vocabulary;
    });
  }

  private open(
    handle: number,
    folder: string,
    make: (model: ResidentModel, settings: EngineSettings) => void,
    settings = this.settings,
  ): void {
    const full = this.fullModels.get(handle);
    const lease = full ?? this.models.lease(folder, settings);
    try {
      make(lease.model, full?.settings ?? settings);
      this.leases.set(handle, lease);
    } catch (error) {
      lease.end();
      this.leases.delete(handle);
      this.fullModels.delete(handle);
      throw error;
    }
  }
}

function opened<T>(open: ReadonlyMap<number, T>, handle: number): T {
  const found = open.get(handle);
  if (!found) throw new Error("This trainer, sampler or inspector is closed.");
  return found;
}

function freshAdapter(model: ResidentModel, settings: LoraSettings, engine: EngineSettings): LoraAdapter {
  const lora = model.lora(loraConfigOf(settings));
  refuseIfAdapterTooLarge(model.architecture, lora.size, engine);
  return { lora, values: lora.initialValues(settings.seed) };
}

function savedAdapter(model: ResidentModel, files: checkpoint.CheckpointFiles): LoraAdapter {
  return checkpoint.readAdapter(model.lora(checkpoint.readLoraConfig(model.architecture, files)), files);
}

export type EngineMethod = keyof EngineHost;
export type EngineArgument<M extends EngineMethod> = Parameters<EngineHost[M]>[0];
export type EngineResult<M extends EngineMethod> = Awaited<ReturnType<EngineHost[M]>>;

export type EngineRequest =
  | { readonly id: number; readonly method: EngineMethod; readonly argument: unknown; readonly streams: boolean }
  | { readonly id: number; readonly abort: true };

export type EngineReply =
  | { readonly id: number; readonly token: number; readonly rollout: number; readonly scores?: TokenScores }
  | { readonly id: number; readonly result: unknown }
  | { readonly id: number; readonly error: SerializedError };
