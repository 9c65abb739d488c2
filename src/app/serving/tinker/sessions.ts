import { randomUUID } from "node:crypto";
import { inject, injectable } from "inversify";
import type { Logger } from "pino";
import { TunesmithError } from "../../../domain/errors.ts";
import type { Clock } from "../../../ports/clock.ts";
import type { Sampler } from "../../../ports/sampler.ts";
import { TOKENS } from "../../tokens.ts";
import { type FutureResult, FutureStore } from "./futures.ts";
import { HostedModel } from "./hosted-model.ts";
import type { HostedSampler } from "./hosted-sampler.ts";

/** A session ends after this long without a request. A live client sends a heartbeat every 10 seconds. */
export const SESSION_TIMEOUT_MS = 5 * 60_000;

/** Tracks the sessions of connected Tinker clients. A session that times out ends, and its models are released. */
@injectable()
export class TinkerSessions {
  private readonly live = new Map<string, { session: ClientSession; cancelExpiry: () => void }>();

  constructor(
    @inject(TOKENS.clock) private readonly clock: Clock,
    @inject(TOKENS.logger) private readonly logger: Logger,
  ) {}

  create(): string {
    return this.renew(new ClientSession(randomUUID(), this.clock)).id;
  }

  /** Finds a session by its id, or by the id of one of its models, samplers or futures, and restarts its timeout. */
  get(id: string): ClientSession {
    const session = this.find(id);
    if (session) return session;
    throw new TunesmithError(
      "not_found",
      `The session of ${id} has ended: it was closed, it fell silent for ${SESSION_TIMEOUT_MS / 60_000} minutes, or the ` +
        "server restarted. Make a new client, and load a checkpoint.",
    );
  }

  async poll(requestId: string): Promise<FutureResult | "pending" | "gone"> {
    return this.find(requestId)?.futures.poll(requestId) ?? "gone";
  }

  async finish(id: string): Promise<void> {
    const entry = this.live.get(id);
    if (!entry) return;
    this.live.delete(id);
    entry.cancelExpiry();
    await entry.session.end(new TunesmithError("backend_crashed", "The session ended before this request did."));
  }

  async close(): Promise<void> {
    await Promise.all(Array.from(this.live.keys(), (id) => this.finish(id)));
  }

  private find(id: string): ClientSession | undefined {
    const entry = this.live.get(id.replace(/:.*/s, ""));
    entry?.cancelExpiry();
    return entry && this.renew(entry.session);
  }

  private renew(session: ClientSession): ClientSession {
    const cancelExpiry = this.clock.after(SESSION_TIMEOUT_MS, () => {
      this.logger.info({ session: session.id }, "releasing the models of a Tinker client that fell silent");
      this.finish(session.id).catch((err) => this.logger.error({ err }, "releasing a Tinker client's models failed"));
    });
    this.live.set(session.id, { session, cancelExpiry });
    return session;
  }
}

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
