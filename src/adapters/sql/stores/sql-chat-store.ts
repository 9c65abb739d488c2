import { type SelectQueryBuilder, sql } from "kysely";
import { chunks } from "../../../domain/collections.ts";
import { TunesmithError } from "../../../domain/errors.ts";
import { yieldToRequests } from "../../../domain/event-loop.ts";
import type { Page, PageRequest } from "../../../domain/page.ts";
import type { ChatMetadata, StoredChat } from "../../../domain/serving/stored-chat.ts";
import type { ChatQuery, ChatStore } from "../../../ports/chat-store.ts";
import { isSqlite, STATEMENT_ROWS } from "../queries.ts";
import type { Database, DatabaseTables } from "../tables.ts";

/** A page ends with the chat that takes it past this size. */
const PAGE_BYTES = 2_000_000;

export class SqlChatStore implements ChatStore {
  constructor(private readonly db: Database) {}

  async add(chats: readonly StoredChat[]): Promise<void> {
    const rows = chats.map(({ id, api, model, created_at, key_id, metadata, ...body }) => ({
      ...{ id, api, model, created_at, key_id },
      sort_key: sortKeyOf(id),
      metadata: metadataColumn(metadata),
      body: JSON.stringify(body),
    }));
    for (const some of chunks(rows, STATEMENT_ROWS)) await this.db.insertInto("stored_chats").values(some).execute();
  }

  async list(query: ChatQuery, order: "asc" | "desc", page: PageRequest): Promise<Page<StoredChat>> {
    const { data: ids, next_cursor } = await this.pageOfIds(query, order, page);
    if (ids.length === 0) return { data: [], next_cursor };
    const rows = await this.db
      .selectFrom("stored_chats")
      .selectAll()
      .where("id", "in", ids)
      .orderBy("sort_key", order)
      .execute();
    const data = rows.map(({ sort_key: _, metadata, body, ...columns }) => ({
      ...columns,
      metadata: JSON.parse(metadata),
      ...JSON.parse(body),
    }));
    return { data, next_cursor };
  }

  async setMetadata(id: string, metadata: ChatMetadata): Promise<void> {
    await this.db
      .updateTable("stored_chats")
      .set({ metadata: metadataColumn(metadata) })
      .where("id", "=", id)
      .execute();
  }

  async remove(query: ChatQuery): Promise<number> {
    let removed = 0;
    for (let cursor: string | undefined; ; await yieldToRequests()) {
      const { data: ids, next_cursor } = await this.pageOfIds(query, "asc", { limit: STATEMENT_ROWS, cursor });
      if (ids.length === 0) return removed;
      const { numDeletedRows } = await this.db.deleteFrom("stored_chats").where("id", "in", ids).executeTakeFirst();
      removed += Number(numDeletedRows);
      if (next_cursor === null) return removed;
      cursor = next_cursor;
    }
  }

  private async pageOfIds(query: ChatQuery, order: "asc" | "desc", page: PageRequest): Promise<Page<string>> {
    const { limit, cursor } = page;
    const found = await this.matching(query)
      .$if(cursor !== undefined, (all) => all.where("sort_key", order === "asc" ? ">" : "<", sortKeyOf(cursor ?? "")))
      .select(["id", sql<number>`octet_length(body)`.as("bytes")])
      .orderBy("sort_key", order)
      .limit(limit + 1)
      .execute();
    const ids: string[] = [];
    let total = 0;
    for (const { id, bytes } of found) {
      if (ids.length === limit || total >= PAGE_BYTES) return { data: ids, next_cursor: ids.at(-1) ?? null };
      ids.push(id);
      total += bytes;
    }
    return { data: ids, next_cursor: null };
  }

  private matching(query: ChatQuery): SelectQueryBuilder<DatabaseTables, "stored_chats", object> {
    let chats = this.db.selectFrom("stored_chats");
    for (const column of ["id", "api", "model", "key_id"] as const) {
      const wanted = query[column];
      if (wanted !== undefined) chats = chats.where(column, "=", wanted);
    }
    if (query.since) chats = chats.where("created_at", ">=", new Date(query.since).toISOString());
    if (query.before) chats = chats.where("created_at", "<", new Date(query.before).toISOString());
    const position = isSqlite(this.db) ? sql`instr` : sql`strpos`;
    for (const [key, value] of Object.entries(query.metadata ?? {})) {
      const line = `\n ${JSON.stringify(key)}: ${JSON.stringify(value)}`;
      chats = chats.where(sql<boolean>`${position}(metadata, ${line}) > 0`);
    }
    return chats;
  }
}

function sortKeyOf(id: string): string {
  const key = id.slice(-32);
  if (/^[0-9a-f]{32}$/.test(key)) return key;
  throw new TunesmithError("invalid_request", "That is not a cursor. Pass the id of the last chat of the page before.");
}

/**
 * Writes each pair on a line of its own, so that a plain text search finds exactly that pair. PostgreSQL's JSON types
 * refuse some text, and an index would keep copies of deleted values in SQLite's file.
 */
function metadataColumn(metadata: ChatMetadata): string {
  return JSON.stringify(metadata, null, 1);
}
