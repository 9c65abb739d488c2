import { TunesmithError } from "../../../domain/errors.ts";
import type { Clock } from "../../../ports/clock.ts";
import type { Sampler } from "../../../ports/sampler.ts";
import { Futures } from "./futures.ts";
import { HostedModel } from "./hosted-model.ts";
import type { HostedSampler } from "./hosted-sampler.ts";

/** The protocol never closes a sampler, and reinforcement learning makes one at every step. */
export const OPEN_SAMPLERS = 8;

/** All that one client holds in memory. The id of each thing in it starts with the session's, and a colon. */
export class Session {
  readonly futures: Futures;
  private readonly life = new AbortController();
  private readonly models = new Map<string, HostedModel>();
  private readonly samplers = new Map<string, HostedSampler>();
  /** Least recently used first. */
  private readonly awake = new Set<HostedSampler>();

  constructor(
    readonly id: string,
    private readonly clock: Clock,
  ) {
    this.futures = new Futures(clock);
  }

  get signal(): AbortSignal {
    return this.life.signal;
  }

  /** The SDK works this id out for itself when it resumes. A number used before gives the same model. */
  addModel(number: number): string {
    const id = `${this.id}:train:${number}`;
    if (!this.models.has(id)) this.models.set(id, new HostedModel(this.clock));
    return id;
  }

  model(id: string): HostedModel {
    return found(this.models.get(id), `model ${id}`);
  }

  /** A number used before keeps its first sampler. */
  async addSampler(number: number, sampler: HostedSampler): Promise<string> {
    const id = `${this.id}:sample:${number}`;
    if (this.samplers.has(id) || this.signal.aborted) {
      await sampler.rest();
    } else {
      this.samplers.set(id, sampler);
      await this.wake(sampler);
    }
    return id;
  }

  sampler(id: string): HostedSampler {
    return found(this.samplers.get(id), `sampling session ${id}`);
  }

  async useSampler<T>(hosted: HostedSampler, work: (sampler: Sampler) => Promise<T>): Promise<T> {
    const [result] = await Promise.all([hosted.use(work), this.wake(hosted)]);
    return result;
  }

  async end(reason: Error): Promise<void> {
    this.life.abort(reason);
    await Promise.all([
      ...Array.from(this.models.values(), (model) => model.release(reason)),
      ...Array.from(this.awake, (sampler) => sampler.rest()),
    ]);
  }

  private async wake(sampler: HostedSampler): Promise<void> {
    this.awake.delete(sampler);
    this.awake.add(sampler);
    const stale = [...this.awake].slice(0, -OPEN_SAMPLERS).filter(({ idle }) => idle);
    for (const each of stale) this.awake.delete(each);
    await Promise.all(stale.map((each) => each.rest()));
  }
}

function found<T>(thing: T | undefined, label: string): T {
  if (thing) return thing;
  throw new TunesmithError("not_found", `There is no ${label}.`);
}
