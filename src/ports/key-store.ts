import type { ApiKey } from "../domain/operations/access/api-key.ts";
import type { Page, PageRequest } from "../domain/page.ts";

export interface NewApiKey extends Pick<ApiKey, "name" | "access" | "ends_with" | "created_at"> {
  readonly digest: string;
}

/** Never sees a key itself. A revoked key's record stays. */
export interface KeyStore {
  create(key: NewApiKey): Promise<ApiKey>;
  /** Newest first. */
  list(page: PageRequest): Promise<Page<ApiKey>>;
  /** Every key, the revoked ones too. */
  byDigest(): Promise<Map<string, ApiKey>>;
  /** Revoking a key again keeps the first time. */
  revoke(id: string, at: string): Promise<ApiKey | undefined>;
  recordUse(id: string, at: string): Promise<void>;
}
