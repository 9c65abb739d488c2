import type { ApiKey } from "../domain/operations/access/api-key.ts";
import type { Page, PageRequest } from "../domain/page.ts";

export interface NewApiKey extends Pick<ApiKey, "name" | "access" | "ends_with" | "created_at"> {
  readonly digest: string;
}

/** Stores API keys by digest, and never sees a key itself. The record of a revoked key is kept. */
export interface KeyStore {
  create(key: NewApiKey): Promise<ApiKey>;
  /** Lists the keys, newest first. */
  list(page: PageRequest): Promise<Page<ApiKey>>;
  /** Returns every key by its digest, including revoked keys. */
  byDigest(): Promise<Map<string, ApiKey>>;
  /** Revoking a key a second time keeps the time of the first revocation. */
  revoke(id: string, at: string): Promise<ApiKey | undefined>;
  recordUse(id: string, at: string): Promise<void>;
}
