import { inject, injectable } from "inversify";
import type { Logger } from "pino";
import { TunesmithError } from "../../../domain/errors.ts";
import { type ApiCaller, type ApiKey, KEY_PATTERN } from "../../../domain/operations/access/api-key.ts";
import { isLoopback } from "../../../domain/operations/access/loopback.ts";
import type { Clock } from "../../../ports/clock.ts";
import type { KeyStore } from "../../../ports/key-store.ts";
import type { Config } from "../../config/config.ts";
import { isReachableByOthers } from "../../config/service-settings.ts";
import { TOKENS } from "../../tokens.ts";
import { ApiKeyCache, KEYS_FRESH_MS } from "./api-key-cache.ts";
import { digestOf, newKey } from "./secrets.ts";

const RECORD_USE_MS = 60_000;

/** Identifies the caller of a request from the API key that it sent. */
@injectable()
export class Authenticator {
  /** A key that lasts as long as this process. It is written to the data folder, for local clients to read. */
  readonly folderKey = newKey();
  /** The keys that are not in the database. They are looked up by digest, so that timing reveals nothing about them. */
  private readonly localKeys = new Map<string, ApiCaller["via"]>([[digestOf(this.folderKey), "data_folder"]]);
  private readonly recordedAt = new Map<string, number>();

  constructor(
    @inject(TOKENS.config) private readonly config: Config,
    @inject(TOKENS.keyStore) private readonly store: KeyStore,
    @inject(ApiKeyCache) private readonly known: ApiKeyCache,
    @inject(TOKENS.clock) private readonly clock: Clock,
    @inject(TOKENS.logger) private readonly logger: Logger,
  ) {
    if (config.env.TUNESMITH_API_KEY) this.localKeys.set(digestOf(config.env.TUNESMITH_API_KEY), "environment");
  }

  /** Refuses to listen on a public address when no API key exists, since every request would then be refused. */
  async checkAddress(): Promise<void> {
    const { host } = this.config.server;
    if (isLoopback(host) || (await this.anyKey())) return;
    throw new TunesmithError(
      "invalid_config",
      `Listening on ${host} lets other machines in, so it needs a key. Run \`tunesmith keys create NAME\` first, set TUNESMITH_API_KEY, or use 127.0.0.1.`,
    );
  }

  /** Returns undefined if the key is revoked, or if this server needs a key and does not know this one. */
  async identify(given = ""): Promise<ApiCaller | undefined> {
    const digest = digestOf(given);
    const via = this.localKeys.get(digest);
    if (via) return { via, access: "full", key: null };

    let stored = (await this.known.byDigest()).get(digest);
    // Refresh the cache, because another node may have created this key a moment ago.
    if (!stored && KEY_PATTERN.test(given)) stored = (await this.known.reread()).get(digest);
    if (stored) return stored.revoked_at === null ? this.holderOf(stored) : undefined;

    const needsKey = isReachableByOthers(this.config.server) || (await this.anyKey());
    return needsKey ? undefined : { via: "loopback", access: "full", key: null };
  }

  async isRevoked({ key }: ApiCaller): Promise<boolean> {
    return key !== null && !(await this.known.live()).some(({ id }) => id === key.id);
  }

  /** Calls back when the caller's key is revoked, so that a long response can be ended. Returns a cancel function. */
  onceRevoked(caller: ApiCaller, callback: () => void): () => void {
    let watching = true;
    const check = async (): Promise<void> => {
      const revoked = await this.isRevoked(caller).catch(() => true);
      if (!watching) return;
      if (revoked) callback();
      else cancel = this.clock.after(KEYS_FRESH_MS, check);
    };
    let cancel = this.clock.after(KEYS_FRESH_MS, check);
    return () => {
      watching = false;
      cancel();
    };
  }

  private async anyKey(): Promise<boolean> {
    return Boolean(this.config.env.TUNESMITH_API_KEY) || (await this.known.live()).length > 0;
  }

  private async holderOf({ id, name, access }: ApiKey): Promise<ApiCaller> {
    const now = this.clock.now();
    if (now - (this.recordedAt.get(id) ?? Number.NEGATIVE_INFINITY) >= RECORD_USE_MS) {
      this.recordedAt.set(id, now);
      // A failed write is only logged, so that a user can still get in and delete something when the disk is full.
      await this.store
        .recordUse(id, new Date(now).toISOString())
        .catch((err) => this.logger.warn({ err, key_id: id }, "could not record a key's use"));
    }
    return { via: "key", access, key: { id, name } };
  }
}
