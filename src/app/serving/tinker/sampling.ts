import { inject, injectable } from "inversify";
import { TunesmithError } from "../../../domain/errors.ts";
import type { PinnedModel } from "../../../domain/models/pinned-model.ts";
import type { Sampler } from "../../../ports/sampler.ts";
import { TinkerCheckpoints } from "./checkpoints.ts";
import type { OpenModel } from "./hosted-model.ts";
import { HostedSampler, type SamplerOrigin } from "./hosted-sampler.ts";
import { LocalModels } from "./local-models.ts";
import { TinkerSessions } from "./sessions.ts";

interface Weights {
  readonly baseModel?: string;
  readonly modelPath?: string;
}

/** Sampling sessions, on a base model, a checkpoint or a snapshot. Their requests run side by side. */
@injectable()
export class TinkerSampling {
  constructor(
    @inject(TinkerSessions) private readonly sessions: TinkerSessions,
    @inject(TinkerCheckpoints) private readonly checkpoints: TinkerCheckpoints,
    @inject(LocalModels) private readonly models: LocalModels,
  ) {}

  /** Loads no weights, as the client will not wait long for this answer. The first sample does. */
  async open(sessionId: string, number: number, weights: Weights): Promise<string> {
    const session = this.sessions.get(sessionId);
    const { baseModel, pinned } = await this.find(weights);
    const { backend, profile, contextLength } = await this.models.load(pinned);
    const origin = { baseModel, modelPath: weights.modelPath, eosIds: profile.eosIds, contextLength };
    const open = (): Promise<Sampler> =>
      backend.openSampler({ model: pinned.base, samplerPath: pinned.samplerPath }, { signal: session.signal });
    return session.addSampler(number, new HostedSampler(origin, open));
  }

  async snapshot({ run, trainer }: OpenModel, number: number): Promise<string> {
    const session = this.sessions.get(run.id);
    const { profile, contextLength } = await this.models.load(run.pinned);
    const origin = { baseModel: run.baseModel, eosIds: profile.eosIds, contextLength };
    return session.addSampler(number, HostedSampler.ofSnapshot(origin, await trainer.snapshot()));
  }

  originOf(samplerId: string): SamplerOrigin {
    return this.sessions.get(samplerId).sampler(samplerId).origin;
  }

  /** Returns the id of the future that holds the result, which is the same for a retry. */
  submit(samplerId: string, seqId: string, work: (sampler: Sampler, signal: AbortSignal) => Promise<object>): string {
    const session = this.sessions.get(samplerId);
    const hosted = session.sampler(samplerId);
    const requestId = `${samplerId}:${seqId}`;
    // A signal each, since Node takes many listeners on one for a leak.
    const signal = AbortSignal.any([session.signal]);
    session.futures.start(requestId, () => session.useSampler(hosted, (sampler) => work(sampler, signal)));
    return requestId;
  }

  private async find({ baseModel, modelPath }: Weights): Promise<{ baseModel: string; pinned: PinnedModel }> {
    if (modelPath !== undefined) {
      const { checkpoint, run } = await this.checkpoints.get(modelPath, baseModel);
      return { baseModel: run.baseModel, pinned: { ...run.pinned, samplerPath: checkpoint.samplerPath } };
    }
    if (baseModel !== undefined) return { baseModel, pinned: await this.models.resolve(baseModel) };
    throw new TunesmithError("invalid_request", "Give a base_model or a model_path to sample from.");
  }
}
