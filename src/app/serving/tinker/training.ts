import { isDeepStrictEqual } from "node:util";
import { inject, injectable } from "inversify";
import { TunesmithError } from "../../../domain/errors.ts";
import type { TinkerRun, UserMetadata } from "../../../domain/serving/tinker-records.ts";
import type { LoraSettings, TrainerRequest } from "../../../ports/backend.ts";
import type { Clock } from "../../../ports/clock.ts";
import type { TinkerStore } from "../../../ports/tinker-store.ts";
import type { Trainer } from "../../../ports/trainer.ts";
import { TOKENS } from "../../tokens.ts";
import { TinkerCheckpoints } from "./checkpoints.ts";
import type { HostedModel, LoadedTrainer } from "./hosted-model.ts";
import { LocalModels } from "./local-models.ts";
import { TinkerSessions } from "./sessions.ts";

/** Takes the place of a run's id in the paths of the checkpoints that the engine saves for Tinker clients. */
const CHECKPOINT_OWNER = "tinker";

/** A request's position in the sequence of requests on one model. */
export interface SequencePosition {
  readonly modelId: string;
  readonly seqId: number;
}

export interface CreateModelRequest {
  readonly sessionId: string;
  readonly number: number;
  readonly metadata?: UserMetadata;
}

export interface LoadWeightsRequest {
  readonly path: string;
  readonly optimizer: boolean;
  /** If given, the checkpoint must have been trained from this model. */
  readonly baseModel?: string;
}

/** Identifies the future that holds a request's result. A retry of the request gets the same future. */
export interface FutureRef {
  readonly requestId: string;
  readonly modelId: string;
}

type TrainerSource = Pick<TinkerRun, "baseModel" | "pinned" | "shape"> & Pick<TrainerRequest, "start">;

/**
 * Serves Tinker's training requests. Each is accepted at once and run later, because a client holds back the first
 * chunk of a batch until the later chunks have been accepted.
 */
@injectable()
export class TinkerTraining {
  constructor(
    @inject(TinkerSessions) private readonly sessions: TinkerSessions,
    @inject(TinkerCheckpoints) private readonly checkpoints: TinkerCheckpoints,
    @inject(LocalModels) private readonly models: LocalModels,
    @inject(TOKENS.tinkerStore) private readonly store: TinkerStore,
    @inject(TOKENS.clock) private readonly clock: Clock,
  ) {}

  create(model: CreateModelRequest, baseModel: string, lora: LoraSettings): FutureRef {
    return this.add(model, async () => {
      const pinned = await this.models.resolve(baseModel);
      if (pinned.samplerPath) {
        throw new TunesmithError(
          "invalid_request",
          `${baseModel} is a checkpoint. Name the model it was trained from.`,
        );
      }
      const { rank, trainAttention, trainMlp, trainUnembed } = lora;
      return { baseModel, pinned, shape: { rank, trainAttention, trainMlp, trainUnembed }, start: { lora } };
    });
  }

  createFrom(model: CreateModelRequest, state: LoadWeightsRequest): FutureRef {
    return this.add(model, () => this.sourceOf(state));
  }

  /** Loads a checkpoint into an existing model of the same shape, which is how Tinker SDKs before 0.38 resume. */
  load(position: SequencePosition, state: LoadWeightsRequest): FutureRef {
    return this.submit(position, async (model) => {
      await model.open(position.seqId, async (signal) => {
        const [run, source] = await Promise.all([this.checkpoints.run(position.modelId), this.sourceOf(state)]);
        if (!isDeepStrictEqual([run.pinned.base, run.shape], [source.pinned.base, source.shape])) {
          throw new TunesmithError("invalid_request", `${state.path} has another base model or LoRA config.`);
        }
        return { run, trainer: await this.openTrainer(source, signal) };
      });
      return { model_id: position.modelId };
    });
  }

  /** Queues work on a model. Validate the request inside `work`, because even an invalid one uses up its seq_id. */
  enqueue(position: SequencePosition, work: (model: LoadedTrainer) => Promise<object>): FutureRef {
    return this.submit(position, (model) => model.use(position.seqId, work));
  }

  unload(modelId: string): FutureRef {
    const session = this.sessions.get(modelId);
    const model = session.model(modelId);
    const requestId = `${modelId}:unload`;
    session.futures.start(requestId, async () => {
      await model.release(new TunesmithError("not_found", `The model ${modelId} has been unloaded.`));
      return { model_id: modelId };
    });
    return { requestId, modelId };
  }

  private add(
    { sessionId, number, metadata }: CreateModelRequest,
    findSource: () => Promise<TrainerSource>,
  ): FutureRef {
    const modelId = this.sessions.get(sessionId).addModel(number);
    return this.submit({ modelId, seqId: 0 }, async (model) => {
      await model.open(0, async (signal) => {
        const { start, ...source } = await findSource();
        const trainer = await this.openTrainer({ ...source, start }, signal);
        const run = { id: modelId, ...source, metadata, createdAt: new Date(this.clock.now()).toISOString() };
        await this.store.addRun(run).catch(async (error) => {
          await trainer.close();
          throw error;
        });
        return { run, trainer };
      });
      return { model_id: modelId };
    });
  }

  private submit({ modelId, seqId }: SequencePosition, work: (model: HostedModel) => Promise<object>): FutureRef {
    const session = this.sessions.get(modelId);
    const model = session.model(modelId);
    const requestId = `${modelId}:${seqId}`;
    session.futures.start(requestId, () => work(model));
    return { requestId, modelId };
  }

  private async sourceOf({ path, optimizer, baseModel }: LoadWeightsRequest): Promise<TrainerSource> {
    const { checkpoint, run } = await this.checkpoints.get(path, baseModel);
    const start = { statePath: checkpoint.statePath, optimizer };
    return { baseModel: run.baseModel, pinned: run.pinned, shape: run.shape, start };
  }

  private async openTrainer({ pinned, start }: TrainerSource, signal: AbortSignal): Promise<Trainer> {
    const { backend } = await this.models.load(pinned);
    return backend.openTrainer({ owner: CHECKPOINT_OWNER, model: pinned.base, start }, { signal });
  }
}
