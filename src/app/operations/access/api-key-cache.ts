import { inject, injectable } from "inversify";
import type { ApiKey } from "../../../domain/operations/access/api-key.ts";
import type { Clock } from "../../../ports/clock.ts";
import type { KeyStore } from "../../../ports/key-store.ts";
import { TOKENS } from "../../tokens.ts";

/** How long the cached keys are used, and therefore how long another node may still accept a revoked key. */
export const KEYS_FRESH_MS = 1000;
/** How long stale keys are used while the database is down, so that requests such as /metrics still work. */
export const KEYS_OUTAGE_MS = 60_000;

type KeysByDigest = ReadonlyMap<string, ApiKey>;

/** This node's in-memory copy of the stored API keys, which saves a query on each request. */
@injectable()
export class ApiKeyCache {
  private reading?: { readonly at: number; readonly keys: Promise<KeysByDigest> };
  private lastRead?: { readonly at: number; readonly keys: KeysByDigest };

  constructor(
    @inject(TOKENS.keyStore) private readonly store: KeyStore,
    @inject(TOKENS.clock) private readonly clock: Clock,
  ) {}

  byDigest(): Promise<KeysByDigest> {
    if (this.reading && this.isWithin(KEYS_FRESH_MS, this.reading.at)) return this.reading.keys;
    return this.reread();
  }

  async live(): Promise<ApiKey[]> {
    return [...(await this.byDigest()).values()].filter(({ revoked_at }) => revoked_at === null);
  }

  reread(): Promise<KeysByDigest> {
    const at = this.clock.now();
    this.reading = { at, keys: this.read(at) };
    return this.reading.keys;
  }

  private async read(at: number): Promise<KeysByDigest> {
    try {
      const keys = await this.store.byDigest();
      if (at >= (this.lastRead?.at ?? at)) this.lastRead = { at, keys };
      return keys;
    } catch (error) {
      if (this.lastRead && this.isWithin(KEYS_OUTAGE_MS, this.lastRead.at)) return this.lastRead.keys;
      throw error;
    }
  }

  /** Uses the absolute difference, so that setting the clock back does not keep the cache fresh. */
  private isWithin(ms: number, at: number): boolean {
    return Math.abs(this.clock.now() - at) < ms;
  }
}
