import pLimit from "p-limit";
import { hasCode } from "../../domain/errors.ts";
import type { BaseModel } from "../../domain/models/base-model.ts";
import type { EngineSettings } from "../../domain/models/engine-settings.ts";
import type { Steering } from "../../domain/models/steering.ts";
import { CONFIG_FILE, OPTIMIZER_FILE, WEIGHTS_FILE } from "../../domain/runs/checkpoint.ts";
import type { ArtifactStore } from "../../ports/artifact-store.ts";
import type { Backend, LoraSettings, SamplerRequest, TrainerRequest } from "../../ports/backend.ts";
import type { Inspector } from "../../ports/inspector.ts";
import type { DownloadOptions, ModelHub } from "../../ports/model-hub.ts";
import type { Sampler } from "../../ports/sampler.ts";
import type { SavedWeights, Trainer } from "../../ports/trainer.ts";
import { refuseIfTooLarge } from "./memory.ts";
import { readArchitecture } from "./models/read-architecture.ts";
import { batchLogprobCalls } from "./process/batch-calls.ts";
import { EngineProcess } from "./process/engine-process.ts";
import type { InspectorMethod, SamplerWeights } from "./process/host.ts";
import type { CheckpointFiles } from "./weights/checkpoint.ts";
import { LoraLayers, loraConfigOf } from "./weights/lora.ts";

export interface EngineDependencies {
  readonly hub: ModelHub;
  readonly artifacts: ArtifactStore;
  readonly settings: EngineSettings;
}

/** The `Backend` for the embedded engine. The engine's process starts on first use, and restarts after it dies. */
export class EngineBackend implements Backend {
  private process: EngineProcess | undefined;
  private handles = 0;

  constructor(private readonly dependencies: EngineDependencies) {}

  async describe(model: BaseModel): Promise<{ contextLength: number }> {
    const { path } = await this.dependencies.hub.fetch(model, "description");
    const architecture = readArchitecture(path, model.source);
    refuseIfTooLarge(architecture, model.source, this.dependencies.settings);
    return { contextLength: architecture.shape.contextLength };
  }

  async residualStream(model: BaseModel): Promise<{ layers: number; width: number }> {
    const { path } = await this.dependencies.hub.fetch(model, "description");
    return readArchitecture(path, model.source).shape;
  }

  async adapterNames(model: BaseModel, lora: LoraSettings): Promise<string[]> {
    const { path } = await this.dependencies.hub.fetch(model, "description");
    return [...new LoraLayers(readArchitecture(path, model.source), loraConfigOf(lora)).layout.keys()];
  }

  async openTrainer({ owner, model, start }: TrainerRequest, fetching?: DownloadOptions): Promise<Trainer> {
    const folder = await this.fetchWeights(model, fetching);
    const from = "lora" in start ? start : { files: await this.readCheckpoint(start.statePath, start.optimizer) };
    const [engine, handle] = [this.engine(), this.handles++];
    await engine.call("openTrainer", { handle, folder, start: from });

    const inTurn = pLimit(1);
    return {
      forward: (data, { signal, ...options } = {}) =>
        inTurn(() => engine.call("forward", { handle, data, options }, signal)),
      forwardBackward: (data, { signal, ...options } = {}) =>
        inTurn(() => engine.call("forwardBackward", { handle, data, options }, signal)),
      snapshot: () => inTurn(() => this.samplerOn(engine, folder, { trainer: handle })),
      optimStep: (params) => inTurn(() => engine.call("optimStep", { handle, params })),
      save: (name, signal) =>
        inTurn(async () => {
          signal?.throwIfAborted();
          const files = await engine.call("save", { handle, base: model });
          return this.writeCheckpoint(`runs/${owner}/checkpoints/${name}`, files);
        }),
      close: () => inTurn(() => release(engine, handle)),
    };
  }

  async openSampler(request: SamplerRequest, fetching?: DownloadOptions): Promise<Sampler> {
    const folder = await this.fetchWeights(request.model, fetching);
    const start = request.samplerPath ? { files: await this.adapterFiles(request.samplerPath) } : undefined;
    return this.samplerOn(this.engine(), folder, start, request.steering);
  }

  async openInspector(request: Omit<SamplerRequest, "steering">, fetching?: DownloadOptions): Promise<Inspector> {
    const folder = await this.fetchWeights(request.model, fetching);
    const start = request.samplerPath ? { files: await this.adapterFiles(request.samplerPath) } : undefined;
    const [engine, handle] = [this.engine(), this.handles++];
    const call = <M extends InspectorMethod>(method: M, args: Parameters<Inspector[M]>, signal?: AbortSignal) =>
      engine.call("inspect", { handle, method, args }, signal) as ReturnType<Inspector[M]>;
    return {
      structure: await engine.call("openInspector", { handle, folder, start }),
      run: (requests, signal) => call("run", [requests], signal),
      unembed: (residuals, options, signal) => call("unembed", [residuals, options], signal),
      multiply: (a, b, signal) => call("multiply", [a, b], signal),
      logitDirections: (tokens) => call("logitDirections", [tokens]),
      adaptedModules: () => call("adaptedModules", []),
      close: () => release(engine, handle),
    };
  }

  adapterFiles(samplerPath: string): Promise<CheckpointFiles> {
    return this.readCheckpoint(samplerPath, false);
  }

  removeCheckpoint({ statePath }: SavedWeights): Promise<void> {
    return this.dependencies.artifacts.removeFolder(statePath);
  }

  dropOptimizerState(statePath: string): Promise<void> {
    return this.dependencies.artifacts.remove(`${statePath}/${OPTIMIZER_FILE}`);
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

  private async samplerOn(
    engine: EngineProcess,
    folder: string,
    start: SamplerWeights | undefined,
    steering?: Steering,
  ): Promise<Sampler> {
    const handle = this.handles++;
    await engine.call("openSampler", { handle, folder, start, steering });
    return {
      sample: (request, signal, onToken) => engine.call("sample", { handle, request }, signal, onToken),
      logprobs: batchLogprobCalls((texts, signal) => engine.call("logprobs", { handle, texts }, signal)),
      close: () => release(engine, handle),
    };
  }

  private async fetchWeights(model: BaseModel, fetching?: DownloadOptions): Promise<string> {
    await this.describe(model);
    return (await this.dependencies.hub.fetch(model, "weights", fetching)).path;
  }

  private async writeCheckpoint(path: string, files: CheckpointFiles): Promise<SavedWeights> {
    const { artifacts } = this.dependencies;
    for (const [name, content] of Object.entries(files)) await artifacts.write(`${path}/${name}`, content);
    return { statePath: path, samplerPath: path };
  }

  private async readCheckpoint(path: string, optimizer: boolean): Promise<CheckpointFiles> {
    const names = [CONFIG_FILE, WEIGHTS_FILE, ...(optimizer ? [OPTIMIZER_FILE] : [])];
    const read = async (name: string) => [name, await this.dependencies.artifacts.read(`${path}/${name}`)] as const;
    return Object.fromEntries(await Promise.all(names.map(read)));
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
