import { TunesmithError } from "../../../domain/errors.ts";
import type { Clock } from "../../../ports/clock.ts";
import type { Sampler } from "../../../ports/sampler.ts";
import { FutureStore } from "./futures.ts";
import { HostedModel } from "./hosted-model.ts";
import type { HostedSampler } from "./hosted-sampler.ts";

/** How many samplers a session keeps loaded. Tinker's protocol never closes one, and RL creates one at every step. */
export const MAX_LOADED_SAMPLERS = 8;

/**
 * The models, samplers and futures of one Tinker client. Each of their ids starts with the session's id and a colon.
 */
export class ClientSession {
  readonly futures: FutureStore;
  private readonly lifetime = new AbortController();
  private readonly models = new Map<string, HostedModel>();
  private readonly samplers = new Map<string, HostedSampler>();
  /** The samplers that are in memory, least recently used first. */
  private readonly loaded = new Set<HostedSampler>();

  constructor(
    readonly id: string,
    private readonly clock: Clock,
  ) {
    this.futures = new FutureStore(clock);
  }

  get signal(): AbortSignal {
    return this.lifetime.signal;
  }

  /**
   * Adds a model unless its number is taken, and returns its id. Tinker's SDK computes this same id when it resumes.
   */
  addModel(number: number): string {
    const id = `${this.id}:train:${number}`;
    if (!this.models.has(id)) this.models.set(id, new HostedModel(this.clock));
    return id;
  }

  model(id: string): HostedModel {
    return orNotFound(this.models.get(id), `model ${id}`);
  }

  /** Adds a sampler and returns its id. If the number is taken, the earlier sampler is kept. */
  async addSampler(number: number, sampler: HostedSampler): Promise<string> {
    const id = `${this.id}:sample:${number}`;
    if (this.samplers.has(id) || this.signal.aborted) {
      await sampler.unload();
    } else {
      this.samplers.set(id, sampler);
      await this.markUsed(sampler);
    }
    return id;
  }

  sampler(id: string): HostedSampler {
    return orNotFound(this.samplers.get(id), `sampling session ${id}`);
  }

  async useSampler<T>(hosted: HostedSampler, work: (sampler: Sampler) => Promise<T>): Promise<T> {
    const [result] = await Promise.all([hosted.use(work), this.markUsed(hosted)]);
    return result;
  }

  async end(reason: Error): Promise<void> {
    this.lifetime.abort(reason);
    await Promise.all([
      ...Array.from(this.models.values(), (model) => model.release(reason)),
      ...Array.from(this.loaded, (sampler) => sampler.unload()),
    ]);
  }

  private async markUsed(sampler: HostedSampler): Promise<void> {
    this.loaded.delete(sampler);
    this.loaded.add(sampler);
    const stale = [...this.loaded].slice(0, -MAX_LOADED_SAMPLERS).filter(({ idle }) => idle);
    for (const each of stale) this.loaded.delete(each);
    await Promise.all(stale.map((each) => each.unload()));
  }
}

function orNotFound<T>(thing: T | undefined, label: string): T {
  if (thing) return thing;
  throw new TunesmithError("not_found", `There is no ${label}.`);
}
