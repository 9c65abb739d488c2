import { type Kysely, sql } from "kysely";
import { required } from "./columns.ts";

const PAGE_ROWS = 500;

interface ReplyTables {
  runs: { id: string };
  cached_replies: { key: string; body: string; bytes: number; used_at: number };
  reply_users: { run_id: string; key: string };
}

export async function replyUsers(db: Kysely<unknown>): Promise<void> {
  for (const [name, type] of [
    ["bytes", "integer"],
    ["used_at", "double precision"],
  ] as const) {
    await db.schema
      .alterTable("cached_replies")
      .addColumn(name, type, (column) => column.notNull().defaultTo(0))
      .execute();
  }
  await sql`update cached_replies set bytes = octet_length(body)`.execute(db);
  await db.schema.createIndex("cached_replies_by_use").on("cached_replies").columns(["used_at", "bytes"]).execute();
  await db.schema
    .createTable("reply_users")
    .addColumn("run_id", "text", (column) => required(column).references("runs.id").onDelete("cascade"))
    .addColumn("key", "text", (column) => required(column).references("cached_replies.key").onDelete("cascade"))
    .addPrimaryKeyConstraint("reply_users_key", ["run_id", "key"])
    .execute();
  await db.schema.createIndex("reply_users_by_key").on("reply_users").column("key").execute();
  await findPipelineUsers(db as Kysely<ReplyTables>);
}

/** Links cached pipeline replies to the runs they name. Eval replies name no run, and keep a `used_at` of 0. */
async function findPipelineUsers(db: Kysely<ReplyTables>): Promise<void> {
  const runs = new Set((await db.selectFrom("runs").select("id").execute()).map(({ id }) => id));
  const all = db.selectFrom("cached_replies").select(["key", "body"]).where("key", "like", "pipeline/%").orderBy("key");
  for (let after = ""; ; ) {
    const rows = await all.where("key", ">", after).limit(PAGE_ROWS).execute();
    const last = rows.at(-1);
    if (!last) return;
    after = last.key;
    const users = rows
      .map(({ key, body }) => ({ key, run_id: String(JSON.parse(body).run) }))
      .filter(({ run_id }) => runs.has(run_id));
    if (users.length === 0) continue;
    await db.insertInto("reply_users").values(users).execute();
    const keys = users.map(({ key }) => key);
    await db.updateTable("cached_replies").set({ used_at: Date.now() }).where("key", "in", keys).execute();
  }
}
