import { chunks } from "../../../domain/collections.ts";
import { UNFINISHED } from "../../../domain/runs/kind-names.ts";
import type { ChatReply } from "../../../ports/chat-model.ts";
import type { CachedReply, ReplyCache } from "../../../ports/reply-cache.ts";
import { inTransaction, isSqlite, STATEMENT_ROWS } from "../queries.ts";
import { keptRuns } from "../runs/kept-rows.ts";
import type { Database } from "../tables.ts";
import { removeReplies, usersOfReply } from "./remove-replies.ts";

export class SqlReplyCache implements ReplyCache {
  /** The keys that have been asked for in this tick, which share a query. */
  private lookup: { readonly keys: string[]; readonly bodies: Promise<Map<string, string>> } | undefined;

  constructor(private readonly db: Database) {}

  async get(key: string): Promise<ChatReply | undefined> {
    if (!this.lookup) {
      const keys: string[] = [];
      this.lookup = { keys, bodies: this.readAfterTick(keys) };
    }
    this.lookup.keys.push(key);
    const body = (await this.lookup.bodies).get(key);
    return body === undefined ? undefined : JSON.parse(body);
  }

  put(entries: readonly CachedReply[]): Promise<void> {
    return inTransaction(this.db, async (tx) => {
      // Locking the runs makes a concurrent deletion wait, so that it finds and deletes these replies too.
      const runs = await keptRuns(tx)
        .select("id")
        .where("id", "in", [...new Set(entries.map(({ run }) => run))])
        .$if(!isSqlite(tx), (query) => query.forKeyShare())
        .execute();
      const kept = entries.filter(({ run }) => runs.some(({ id }) => id === run));
      await putReplies(tx, kept);
      for (const some of chunks(kept, STATEMENT_ROWS)) {
        await tx
          .insertInto("reply_users")
          .values(some.map(({ key, run }) => ({ key, run_id: run })))
          .onConflict((conflict) => conflict.doNothing())
          .execute();
      }
    });
  }

  clear(): Promise<number> {
    return removeReplies(this.db, this.db.selectFrom("cached_replies").select("key"));
  }

  async trim(maxBytes: number): Promise<void> {
    const replies = this.db.selectFrom("cached_replies");
    const { total } = await replies.select((eb) => eb.fn.sum("bytes").as("total")).executeTakeFirstOrThrow();
    const oldest = replies
      .select(["key", "bytes"])
      .where((eb) => eb.not(eb.exists(usersOfReply(eb).where("runs.status", "in", UNFINISHED))))
      .orderBy("used_at")
      .limit(STATEMENT_ROWS);
    for (let excess = Number(total) - maxBytes; excess > 0; ) {
      const keys: string[] = [];
      for (const { key, bytes } of await oldest.execute()) {
        if (excess <= 0) break;
        keys.push(key);
        excess -= bytes;
      }
      if (keys.length === 0) return;
      if ((await removeReplies(this.db, replies.select("key").where("key", "in", keys))) === 0) return;
    }
  }

  private async readAfterTick(keys: readonly string[]): Promise<Map<string, string>> {
    await new Promise((resume) => process.nextTick(resume));
    this.lookup = undefined;
    const bodies = new Map<string, string>();
    for (const some of chunks(keys, STATEMENT_ROWS)) {
      const rows = await this.db
        .selectFrom("cached_replies")
        .select(["key", "body"])
        .where("key", "in", some)
        .execute();
      for (const { key, body } of rows) bodies.set(key, body);
    }
    return bodies;
  }
}

async function putReplies(db: Database, entries: readonly CachedReply[]): Promise<void> {
  // Keep only the latest reply for each key, because one statement cannot update a row twice.
  const latest = new Map(entries.map(({ key, reply }) => [key, JSON.stringify(reply)]));
  const used_at = Date.now();
  const rows = Array.from(latest, ([key, body]) => ({ key, body, bytes: Buffer.byteLength(body), used_at }));
  // Sort by key, because two writers that locked the same keys in different orders would deadlock.
  rows.sort((a, b) => Number(a.key > b.key) - Number(a.key < b.key));
  for (const some of chunks(rows, STATEMENT_ROWS)) {
    await db
      .insertInto("cached_replies")
      .values(some)
      .onConflict((conflict) =>
        conflict
          .column("key")
          .doUpdateSet((eb) => ({ body: eb.ref("excluded.body"), bytes: eb.ref("excluded.bytes"), used_at })),
      )
      .execute();
  }
}
