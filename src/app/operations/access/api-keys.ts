import { inject, injectable } from "inversify";
import { TunesmithError } from "../../../domain/errors.ts";
import type { ApiKey, CreatedKey } from "../../../domain/operations/access/api-key.ts";
import type { Page, PageRequest } from "../../../domain/page.ts";
import type { Clock } from "../../../ports/clock.ts";
import type { KeyStore } from "../../../ports/key-store.ts";
import { TOKENS } from "../../tokens.ts";
import { ApiKeyCache } from "./api-key-cache.ts";
import { digestOf, newKey } from "./secrets.ts";

/** Creates and revokes API keys. A change applies on this node at once, and on others when their cache refreshes. */
@injectable()
export class ApiKeys {
  constructor(
    @inject(TOKENS.keyStore) private readonly store: KeyStore,
    @inject(ApiKeyCache) private readonly known: ApiKeyCache,
    @inject(TOKENS.clock) private readonly clock: Clock,
  ) {}

  async create({ name, access }: Pick<ApiKey, "name" | "access">): Promise<CreatedKey> {
    const key = newKey();
    const kept = { digest: digestOf(key), ends_with: key.slice(-4) };
    const created = await this.store.create({ name, access, ...kept, created_at: this.now() });
    await this.known.reread();
    return { ...created, key };
  }

  list(page: PageRequest): Promise<Page<ApiKey>> {
    return this.store.list(page);
  }

  async revoke(id: string): Promise<ApiKey> {
    const revoked = await this.store.revoke(id, this.now());
    // The message leaves out the id, in case the user passed the secret key by mistake.
    if (!revoked) throw new TunesmithError("not_found", "No key has this id. `tunesmith keys list` shows the ids.");
    await this.known.reread();
    return revoked;
  }

  private now(): string {
    return new Date(this.clock.now()).toISOString();
  }
}
