import pLimit from "p-limit";
import { hasCode, orUndefined, TunesmithError } from "../../domain/errors.ts";
import type { BaseModel } from "../../domain/models/base-model.ts";
import type { EngineSettings } from "../../domain/models/engine-settings.ts";
import { type PeftAdapter, peftAdapterAt } from "../../domain/models/peft-adapter.ts";
import { CONFIG_FILE, FULL_INDEX_FILE, OPTIMIZER_FILE, WEIGHTS_FILE } from "../../domain/runs/checkpoint.ts";
import type { AdapterShape } from "../../domain/training/training-spec.ts";
import type { ArtifactStore } from "../../ports/artifact-store.ts";
import type { Backend, LoraSettings, SamplerRequest, StoredWeights, TrainerRequest } from "../../ports/backend.ts";
import type { Inspector } from "../../ports/inspector.ts";
import type { DownloadOptions, ModelHub } from "../../ports/model-hub.ts";
import type { Sampler } from "../../ports/sampler.ts";
import type { SavedWeights, Trainer } from "../../ports/trainer.ts";
import { FULL_TRAINING_COPIES, refuseIfFullTooLarge } from "./full-memory.ts";
import { refuseIfTooLarge } from "./memory.ts";
import { readArchitecture } from "./models/read-architecture.ts";
import { batchLogprobCalls } from "./process/batch-calls.ts";
import { EngineProcess } from "./process/engine-process.ts";
import type { FullModelRequest } from "./process/full-model.ts";
import type { EngineArgument, InspectorMethod } from "./process/host.ts";
import { refuseIfDeviceCannotRun } from "./resident-model.ts";
import { type CheckpointFiles, readLoraConfig } from "./weights/checkpoint.ts";
import {
  type CheckpointIndex,
  OPTIMIZER_FOLDER,
  parseIndex,
  partsOf,
  storedWeights,
} from "./weights/full-checkpoint.ts";
import { weightLayout } from "./weights/full-weights.ts";
import { LoraLayers, loraConfigOf } from "./weights/lora.ts";
import { readPeftLayout } from "./weights/peft-modules.ts";

export interface EngineDependencies {
  readonly hub: ModelHub;
  readonly artifacts: ArtifactStore;
  readonly settings: EngineSettings;
}

interface FullCheckpoint {
  readonly path: string;
  readonly index: CheckpointIndex;
}

/** The `Backend` for the embedded engine. The engine's process starts on first use, and restarts after it dies. */
export class EngineBackend implements Backend {
  readonly supportsDropout = true;
  private process: EngineProcess | undefined;
  private handles = 0;

  constructor(private readonly dependencies: EngineDependencies) {}

  async describe(model: BaseModel): Promise<{ contextLength: number }> {
    const { path } = await this.dependencies.hub.fetch(model, "description");
    const architecture = readArchitecture(path, model.source);
    refuseIfDeviceCannotRun(architecture, model.source, this.dependencies.settings);
    refuseIfTooLarge(architecture, model.source, this.dependencies.settings);
    return { contextLength: architecture.shape.contextLength };
  }

  async residualStream(model: BaseModel): Promise<{ layers: number; width: number }> {
    const { path } = await this.dependencies.hub.fetch(model, "description");
    return readArchitecture(path, model.source).shape;
  }

  async adapterNames(model: BaseModel, start: { lora: LoraSettings } | { statePath: string }): Promise<string[]> {
    const { path } = await this.dependencies.hub.fetch(model, "description");
    const architecture = readArchitecture(path, model.source);
    const peft = "statePath" in start && peftAdapterAt(start.statePath);
    if (peft) return [...(await this.peftLayers(peft)).layout.keys()];
    const config =
      "lora" in start
        ? loraConfigOf(start.lora)
        : readLoraConfig(architecture, await this.adapterFiles(start.statePath));
    return [...new LoraLayers(architecture, config).layout.keys()];
  }

  async adapterShape(adapter: PeftAdapter): Promise<AdapterShape> {
    const { rank, alpha, roles } = (await this.peftLayers(adapter)).config;
    return {
      lora_rank: rank,
      lora_alpha: alpha,
      train_attention: roles.includes("attention"),
      train_mlp: roles.includes("mlp"),
      train_unembed: roles.includes("unembed"),
    };
  }

  async checkFullTraining(model: BaseModel, { reference }: { reference: boolean }): Promise<void> {
    const { hub, settings } = this.dependencies;
    if (settings.device !== "cpu") {
      const message = 'method: full runs only on the CPU. Set engine.device to "cpu", or use method: lora.';
      throw new TunesmithError("unsupported_model", message);
    }
    const architecture = readArchitecture((await hub.fetch(model, "description")).path, model.source);
    const copies = FULL_TRAINING_COPIES + Number(reference);
    refuseIfFullTooLarge(
      architecture,
      { name: model.source, weights: weightLayout(architecture).size, copies },
      settings,
    );
  }

  async openTrainer(request: TrainerRequest, fetching?: DownloadOptions): Promise<Trainer> {
    const { owner, model, start, dropout, frozen = false } = request;
    const folder = await this.fetchWeights(model, fetching);
    const saved = "statePath" in start ? await this.fullCheckpoint(start.statePath) : undefined;
    const isFull = saved !== undefined || "full" in start;
    // A run may be resumed under other settings than it was accepted with.
    if (isFull) await this.checkFullTraining(model, { reference: false });
    const [engine, handle] = [this.engine(), this.handles++];
    if (saved || "full" in start) {
      const training = { frozen, optimizer: "optimizer" in start && start.optimizer };
      await this.openFull(engine, handle, { folder, training }, saved, fetching?.signal);
    } else {
      const from = "lora" in start ? start : { files: await this.readCheckpoint(start.statePath, start.optimizer) };
      await engine.call("openTrainer", { handle, folder, start: from, dropout });
    }

    const inTurn = pLimit(1);
    return {
      forward: (data, { signal, ...options } = {}) =>
        inTurn(() => engine.call("forward", { handle, data, options }, signal)),
      forwardBackward: (data, { signal, ...options } = {}) =>
        inTurn(() => engine.call("forwardBackward", { handle, data, options }, signal)),
      snapshot: () =>
        inTurn(() => this.samplerOn(engine, { handle: this.handles++, folder, start: { trainer: handle } })),
      optimStep: (params) => inTurn(() => engine.call("optimStep", { handle, params })),
      save: (name, signal) =>
        inTurn(async () => {
          signal?.throwIfAborted();
          const path = `runs/${owner}/checkpoints/${name}`;
          if (isFull) await this.writeFullCheckpoint(path, engine, handle, signal);
          else await this.writeCheckpoint(path, await engine.call("save", { handle, base: model }));
          return { statePath: path, samplerPath: path };
        }),
      close: () => inTurn(() => release(engine, handle)),
    };
  }

  async openSampler(request: SamplerRequest, fetching?: DownloadOptions): Promise<Sampler> {
    const { engine, weights } = await this.load(request, fetching);
    return this.samplerOn(engine, { ...weights, steering: request.steering, int8: request.int8 });
  }

  async openInspector(request: Omit<SamplerRequest, "steering">, fetching?: DownloadOptions): Promise<Inspector> {
    const { engine, weights, isFull } = await this.load(request, fetching);
    const { handle } = weights;
    const call = <M extends InspectorMethod>(method: M, args: Parameters<Inspector[M]>, signal?: AbortSignal) =>
      engine.call("inspect", { handle, method, args }, signal) as ReturnType<Inspector[M]>;
    return {
      structure: await engine.call("openInspector", weights),
      run: (requests, signal) => call("run", [requests], signal),
      unembed: (residuals, options, signal) => call("unembed", [residuals, options], signal),
      multiply: (a, b, signal) => call("multiply", [a, b], signal),
      logitDirections: (tokens) => call("logitDirections", [tokens]),
      adaptedModules: async () => (isFull ? undefined : call("adaptedModules", [])),
      close: () => release(engine, handle),
    };
  }

  adapterFiles(samplerPath: string): Promise<CheckpointFiles> {
    return this.readCheckpoint(samplerPath, false);
  }

  async fullWeights(samplerPath: string): Promise<StoredWeights | undefined> {
    const saved = await this.fullCheckpoint(samplerPath);
    return saved && storedWeights(saved.index, (file) => this.dependencies.artifacts.read(`${samplerPath}/${file}`));
  }

  removeCheckpoint({ statePath }: SavedWeights): Promise<void> {
    return this.dependencies.artifacts.removeFolder(statePath);
  }

  async dropOptimizerState(statePath: string): Promise<void> {
    await this.dependencies.artifacts.remove(`${statePath}/${OPTIMIZER_FILE}`);
    await this.dependencies.artifacts.removeFolder(`${statePath}/${OPTIMIZER_FOLDER}`);
  }

  /** The id of the engine's process, or undefined when it is not running. */
  get pid(): number | undefined {
    return this.process?.alive ? this.process.pid : undefined;
  }

  async close(): Promise<void> {
    await this.process?.stop();
  }

  private engine(): EngineProcess {
    if (!this.process?.alive) this.process = new EngineProcess(this.dependencies.settings);
    return this.process;
  }

  /** Takes a handle for a sampler or an inspector, and loads or reads the checkpoint that it needs. */
  private async load(
    { model, samplerPath }: SamplerRequest,
    fetching?: DownloadOptions,
  ): Promise<{ engine: EngineProcess; weights: EngineArgument<"openInspector">; isFull: boolean }> {
    const folder = await this.fetchWeights(model, fetching);
    const saved = samplerPath ? await this.fullCheckpoint(samplerPath) : undefined;
    const start = samplerPath && !saved ? { files: await this.adapterFiles(samplerPath) } : undefined;
    const [engine, handle] = [this.engine(), this.handles++];
    if (saved) await this.openFull(engine, handle, { folder }, saved, fetching?.signal);
    return { engine, weights: { handle, folder, start }, isFull: saved !== undefined };
  }

  private async openFull(
    engine: EngineProcess,
    handle: number,
    request: FullModelRequest,
    saved: FullCheckpoint | undefined,
    signal?: AbortSignal,
  ): Promise<void> {
    const loaded = new Set(await engine.call("openFull", { ...request, handle, index: saved?.index }));
    if (!saved) return;
    try {
      for (const part of partsOf(saved.index, { optimizer: request.training?.optimizer ?? false })) {
        if (loaded.has(part.file)) continue;
        const bytes = await this.dependencies.artifacts.read(`${saved.path}/${part.file}`);
        await engine.call("loadPart", { handle, part, bytes }, signal);
      }
    } catch (error) {
      await release(engine, handle);
      throw error;
    }
  }

  private async samplerOn(engine: EngineProcess, opening: EngineArgument<"openSampler">): Promise<Sampler> {
    const { handle } = opening;
    await engine.call("openSampler", opening);
    return {
      sample: (request, signal, onToken) => engine.call("sample", { handle, request }, signal, onToken),
      ...batchLogprobCalls((texts, signal) => engine.call("logprobs", { handle, texts }, signal)),
      close: () => release(engine, handle),
    };
  }

  private async fetchWeights(model: BaseModel, fetching?: DownloadOptions): Promise<string> {
    await this.describe(model);
    return (await this.dependencies.hub.fetch(model, "weights", fetching)).path;
  }

  private async writeCheckpoint(path: string, files: CheckpointFiles): Promise<void> {
    const { artifacts } = this.dependencies;
    for (const [name, content] of Object.entries(files)) await artifacts.write(`${path}/${name}`, content);
  }

  private async writeFullCheckpoint(
    path: string,
    engine: EngineProcess,
    handle: number,
    signal?: AbortSignal,
  ): Promise<void> {
    const { artifacts } = this.dependencies;
    const index = await engine.call("checkpointIndex", { handle });
    // Without its index, a checkpoint that is being replaced cannot be read as a mixture of two.
    await artifacts.remove(`${path}/${FULL_INDEX_FILE}`);
    for (const part of partsOf(index, { optimizer: true })) {
      await artifacts.write(`${path}/${part.file}`, await engine.call("savePart", { handle, part }, signal));
    }
    await artifacts.write(`${path}/${FULL_INDEX_FILE}`, JSON.stringify(index));
  }

  /** Returns undefined if the checkpoint is an adapter. */
  private async fullCheckpoint(path: string): Promise<FullCheckpoint | undefined> {
    if (peftAdapterAt(path)) return undefined;
    const bytes = await orUndefined(this.dependencies.artifacts.read(`${path}/${FULL_INDEX_FILE}`), "not_found");
    return bytes && { path, index: parseIndex(bytes) };
  }

  private async readCheckpoint(path: string, optimizer: boolean): Promise<CheckpointFiles> {
    const peft = peftAdapterAt(path);
    if (peft) return this.readPeft(peft);
    const names = [CONFIG_FILE, WEIGHTS_FILE, ...(optimizer ? [OPTIMIZER_FILE] : [])];
    const read = async (name: string) => [name, await this.dependencies.artifacts.read(`${path}/${name}`)] as const;
    return Object.fromEntries(await Promise.all(names.map(read)));
  }

  private async peftLayers(adapter: PeftAdapter): Promise<LoraLayers> {
    const { hub } = this.dependencies;
    const architecture = readArchitecture((await hub.fetch(adapter.base, "description")).path, adapter.base.source);
    const { path } = await hub.fetch(adapter, "adapter");
    return new LoraLayers(architecture, readPeftLayout(path, adapter.source, architecture).lora);
  }

  private async readPeft(adapter: PeftAdapter): Promise<CheckpointFiles> {
    const { hub } = this.dependencies;
    const baseFolder = (await hub.fetch(adapter.base, "weights")).path;
    const adapterFolder = (await hub.fetch(adapter, "adapter")).path;
    const files = await this.engine().call("convertPeft", { adapter, adapterFolder, baseFolder });
    // The revision is checked again, because a trainer may have saved over the folder while it was being read.
    await hub.fetch(adapter, "adapter");
    return files;
  }
}

async function release(engine: EngineProcess, handle: number): Promise<void> {
  try {
    await engine.call("close", { handle });
  } catch (error) {
    // If the engine's process has died, there is nothing left to release.
    if (!hasCode(error, "backend_crashed")) throw error;
  }
}
