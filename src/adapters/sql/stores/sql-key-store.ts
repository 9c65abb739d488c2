import type { ApiKey } from "../../../domain/operations/access/api-key.ts";
import type { Page, PageRequest } from "../../../domain/page.ts";
import type { KeyStore, NewApiKey } from "../../../ports/key-store.ts";
import { nextNumber, pageOf, serialId } from "../queries.ts";
import type { Database, DatabaseTables } from "../tables.ts";

export class SqlKeyStore implements KeyStore {
  constructor(private readonly db: Database) {}

  async create(key: NewApiKey): Promise<ApiKey> {
    const position = await nextNumber(this.db, "api_keys");
    const row = await this.db
      .insertInto("api_keys")
      .values({ ...key, id: serialId("k", position), position })
      .returningAll()
      .executeTakeFirstOrThrow();
    return toKey(row);
  }

  list(page: PageRequest): Promise<Page<ApiKey>> {
    return pageOf(this.db.selectFrom("api_keys").selectAll(), "desc", page, toKey);
  }

  async byDigest(): Promise<Map<string, ApiKey>> {
    const rows = await this.db.selectFrom("api_keys").selectAll().execute();
    return new Map(rows.map((row) => [row.digest, toKey(row)]));
  }

  async revoke(id: string, at: string): Promise<ApiKey | undefined> {
    const row = await this.db
      .updateTable("api_keys")
      .set((eb) => ({ revoked_at: eb.fn.coalesce("revoked_at", eb.val(at)) }))
      .where("id", "=", id)
      .returningAll()
      .executeTakeFirst();
    return row && toKey(row);
  }

  async recordUse(id: string, at: string): Promise<void> {
    await this.db.updateTable("api_keys").set({ last_used_at: at }).where("id", "=", id).execute();
  }
}

function toKey({
  id,
  name,
  access,
  ends_with,
  created_at,
  last_used_at,
  revoked_at,
}: DatabaseTables["api_keys"]): ApiKey {
  return { id, name, access, ends_with, created_at, last_used_at, revoked_at };
}
