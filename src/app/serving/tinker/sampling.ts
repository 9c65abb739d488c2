import { inject, injectable } from "inversify";
import { TunesmithError } from "../../../domain/errors.ts";
import type { PinnedModel } from "../../../domain/models/pinned-model.ts";
import type { Sampler } from "../../../ports/sampler.ts";
import { TinkerCheckpoints } from "./checkpoints.ts";
import type { LoadedTrainer } from "./hosted-model.ts";
import { HostedSampler, type SamplerInfo } from "./hosted-sampler.ts";
import { LocalModels } from "./local-models.ts";
import { TinkerSessions } from "./sessions.ts";

interface SamplingSessionModel {
  readonly baseModel?: string;
  readonly modelPath?: string;
}

/** Serves Tinker sampling sessions on a base model, a checkpoint or a snapshot. Their requests run concurrently. */
@injectable()
export class TinkerSampling {
  constructor(
    @inject(TinkerSessions) private readonly sessions: TinkerSessions,
    @inject(TinkerCheckpoints) private readonly checkpoints: TinkerCheckpoints,
    @inject(LocalModels) private readonly models: LocalModels,
  ) {}

  /** Creates a sampling session. Its weights load at the first sample, because the client will not wait long here. */
  async open(sessionId: string, number: number, weights: SamplingSessionModel): Promise<string> {
    const session = this.sessions.get(sessionId);
    const { baseModel, pinned } = await this.find(weights);
    const { backend, profile, contextLength } = await this.models.load(pinned);
    const info = { baseModel, modelPath: weights.modelPath, eosIds: profile.eosIds, contextLength };
    const open = (): Promise<Sampler> =>
      backend.openSampler({ model: pinned.base, samplerPath: pinned.samplerPath }, { signal: session.signal });
    return session.addSampler(number, new HostedSampler(info, open));
  }

  async snapshot({ run, trainer }: LoadedTrainer, number: number): Promise<string> {
    const session = this.sessions.get(run.id);
    const { profile, contextLength } = await this.models.load(run.pinned);
    const info = { baseModel: run.baseModel, eosIds: profile.eosIds, contextLength };
    return session.addSampler(number, HostedSampler.ofSnapshot(info, await trainer.snapshot()));
  }

  infoOf(samplerId: string): SamplerInfo {
    return this.sessions.get(samplerId).sampler(samplerId).info;
  }

  /** Starts a sampling request, and returns the id of the future that holds its result. A retry gets the same id. */
  submit(samplerId: string, seqId: string, work: (sampler: Sampler, signal: AbortSignal) => Promise<object>): string {
    const session = this.sessions.get(samplerId);
    const hosted = session.sampler(samplerId);
    const requestId = `${samplerId}:${seqId}`;
    // Each request gets its own signal, because Node warns of a leak when one signal has many listeners.
    const signal = AbortSignal.any([session.signal]);
    session.futures.start(requestId, () => session.useSampler(hosted, (sampler) => work(sampler, signal)));
    return requestId;
  }

  private async find({
    baseModel,
    modelPath,
  }: SamplingSessionModel): Promise<{ baseModel: string; pinned: PinnedModel }> {
    if (modelPath !== undefined) {
      const { checkpoint, run } = await this.checkpoints.get(modelPath, baseModel);
      return { baseModel: run.baseModel, pinned: { ...run.pinned, samplerPath: checkpoint.samplerPath } };
    }
    if (baseModel !== undefined) return { baseModel, pinned: await this.models.resolve(baseModel) };
    throw new TunesmithError("invalid_request", "Give a base_model or a model_path to sample from.");
  }
}
