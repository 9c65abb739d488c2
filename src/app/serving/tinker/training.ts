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
import type { HostedModel, OpenModel } from "./hosted-model.ts";
import { LocalModels } from "./local-models.ts";
import { TinkerSessions } from "./sessions.ts";

/** Stands where a run's id does in the engine's checkpoint paths. */
const OWNER = "tinker";

/** A request's place among those on its model. */
export interface Turn {
  readonly modelId: string;
  readonly seqId: number;
}

export interface NewModel {
  readonly sessionId: string;
  readonly number: number;
  readonly metadata?: UserMetadata;
}

export interface SavedState {
  readonly path: string;
  readonly optimizer: boolean;
  /** If given, the checkpoint must have been trained from it. */
  readonly baseModel?: string;
}

/** Names the future that holds a request's result. A retry of the request gets the same one. */
export interface Receipt {
  readonly requestId: string;
  readonly modelId: string;
}

type Origin = Pick<TinkerRun, "baseModel" | "pinned" | "shape"> & Pick<TrainerRequest, "start">;

/** Accepts each request at once: a client holds back its first chunk until the later ones have been accepted. */
@injectable()
export class TinkerTraining {
  constructor(
    @inject(TinkerSessions) private readonly sessions: TinkerSessions,
    @inject(TinkerCheckpoints) private readonly checkpoints: TinkerCheckpoints,
    @inject(LocalModels) private readonly models: LocalModels,
    @inject(TOKENS.tinkerStore) private readonly store: TinkerStore,
    @inject(TOKENS.clock) private readonly clock: Clock,
  ) {}

  create(model: NewModel, baseModel: string, lora: LoraSettings): Receipt {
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

  createFrom(model: NewModel, state: SavedState): Receipt {
    return this.add(model, () => this.originOf(state));
  }

  /** How SDKs before 0.38 resume: into a model that they have just made in the checkpoint's shape. */
  load(turn: Turn, state: SavedState): Receipt {
    return this.submit(turn, async (model) => {
      await model.open(turn.seqId, async (signal) => {
        const [run, origin] = await Promise.all([this.checkpoints.run(turn.modelId), this.originOf(state)]);
        if (!isDeepStrictEqual([run.pinned.base, run.shape], [origin.pinned.base, origin.shape])) {
          throw new TunesmithError("invalid_request", `${state.path} has another base model or LoRA config.`);
        }
        return { run, trainer: await this.openTrainer(origin, signal) };
      });
      return { model_id: turn.modelId };
    });
  }

  /** Check the request inside `work`: a client spends its seq_id even on one that is refused. */
  inTurn(turn: Turn, work: (model: OpenModel) => Promise<object>): Receipt {
    return this.submit(turn, (model) => model.use(turn.seqId, work));
  }

  unload(modelId: string): Receipt {
    const session = this.sessions.get(modelId);
    const model = session.model(modelId);
    const requestId = `${modelId}:unload`;
    session.futures.start(requestId, async () => {
      await model.release(new TunesmithError("not_found", `The model ${modelId} has been unloaded.`));
      return { model_id: modelId };
    });
    return { requestId, modelId };
  }

  private add({ sessionId, number, metadata }: NewModel, findOrigin: () => Promise<Origin>): Receipt {
    const modelId = this.sessions.get(sessionId).addModel(number);
    return this.submit({ modelId, seqId: 0 }, async (model) => {
      await model.open(0, async (signal) => {
        const { start, ...origin } = await findOrigin();
        const trainer = await this.openTrainer({ ...origin, start }, signal);
        const run = { id: modelId, ...origin, metadata, createdAt: new Date(this.clock.now()).toISOString() };
        await this.store.addRun(run).catch(async (error) => {
          await trainer.close();
          throw error;
        });
        return { run, trainer };
      });
      return { model_id: modelId };
    });
  }

  private submit({ modelId, seqId }: Turn, work: (model: HostedModel) => Promise<object>): Receipt {
    const session = this.sessions.get(modelId);
    const model = session.model(modelId);
    const requestId = `${modelId}:${seqId}`;
    session.futures.start(requestId, () => work(model));
    return { requestId, modelId };
  }

  private async originOf({ path, optimizer, baseModel }: SavedState): Promise<Origin> {
    const { checkpoint, run } = await this.checkpoints.get(path, baseModel);
    const start = { statePath: checkpoint.statePath, optimizer };
    return { baseModel: run.baseModel, pinned: run.pinned, shape: run.shape, start };
  }

  private async openTrainer({ pinned, start }: Origin, signal: AbortSignal): Promise<Trainer> {
    const { backend } = await this.models.load(pinned);
    return backend.openTrainer({ owner: OWNER, model: pinned.base, start }, { signal });
  }
}
