import { type ColumnDefinitionBuilder, type Kysely, sql } from "kysely";

/** Migrations are applied in name order. Never change one that has been released: add another. */
export const MIGRATIONS: Record<string, (db: Kysely<unknown>) => Promise<void>> = {
  "001-runs-and-datasets": runsAndDatasets,
  "002-leaderboards": leaderboards,
  "003-run-annotations": runAnnotations,
  "004-run-parts": runParts,
  "005-shared-limits": sharedLimits,
  "006-api-keys": apiKeys,
  "007-leftovers": leftovers,
  "008-requeued-at": requeuedAt,
  "009-draft-heartbeats": draftHeartbeats,
  "010-reply-users": replyUsers,
  "011-child-runs": childRuns,
  "012-stored-chats": storedChats,
};

const required = (column: ColumnDefinitionBuilder): ColumnDefinitionBuilder => column.notNull();

async function runsAndDatasets(db: Kysely<unknown>): Promise<void> {
  await db.schema
    .createTable("counters")
    .addColumn("name", "text", (column) => column.primaryKey())
    .addColumn("value", "integer", required)
    .execute();
  await db.schema
    .createTable("runs")
    .addColumn("id", "text", (column) => column.primaryKey())
    .addColumn("position", "integer", (column) => column.notNull().unique())
    .addColumn("kind", "text", required)
    .addColumn("status", "text", required)
    .addColumn("spec", "text", required)
    .addColumn("models", "text", required)
    .addColumn("progress", "text", required)
    .addColumn("warnings", "text", required)
    .addColumn("result", "text")
    .addColumn("error", "text")
    .addColumn("attempt", "integer", required)
    .addColumn("crashes", "integer", required)
    .addColumn("request_key", "text", (column) => column.unique())
    .addColumn("request_digest", "text")
    .addColumn("created_at", "text", required)
    .addColumn("started_at", "text")
    .addColumn("finished_at", "text")
    .execute();
  for (const table of ["run_metrics", "run_samples", "run_checkpoints"]) {
    await db.schema
      .createTable(table)
      .addColumn("run_id", "text", (column) => column.notNull().references("runs.id").onDelete("cascade"))
      .addColumn("position", "integer", required)
      .addColumn("body", "text", required)
      .addPrimaryKeyConstraint(`${table}_key`, ["run_id", "position"])
      .execute();
  }
  await db.schema
    .createTable("datasets")
    .addColumn("name", "text", required)
    .addColumn("version", "text", required)
    .addColumn("position", "integer", (column) => column.notNull().unique())
    .addColumn("content_id", "integer", required)
    .addColumn("row_count", "integer", required)
    .addColumn("column_names", "text", required)
    .addColumn("origin", "text", required)
    .addColumn("warnings", "text", required)
    .addColumn("created_at", "text", required)
    .addPrimaryKeyConstraint("datasets_key", ["name", "version"])
    .execute();
  await db.schema
    .createTable("dataset_drafts")
    .addColumn("content_id", "integer", (column) => column.primaryKey())
    .execute();
  await db.schema
    .createTable("dataset_rows")
    .addColumn("content_id", "integer", required)
    .addColumn("position", "integer", required)
    .addColumn("line", "integer", required)
    .addColumn("body", "text", required)
    .addPrimaryKeyConstraint("dataset_rows_key", ["content_id", "position"])
    .execute();
  await db.schema
    .createTable("tinker_runs")
    .addColumn("id", "text", (column) => column.primaryKey())
    .addColumn("position", "integer", required)
    .addColumn("created_at", "text", required)
    .addColumn("body", "text", required)
    .execute();
  await db.schema
    .createTable("tinker_checkpoints")
    .addColumn("path", "text", (column) => column.primaryKey())
    .addColumn("run_id", "text", (column) => column.notNull().references("tinker_runs.id"))
    .addColumn("position", "integer", required)
    .addColumn("created_at", "text", required)
    .addColumn("expires_at", "text")
    .addColumn("body", "text", required)
    .execute();
  await db.schema
    .createTable("cached_replies")
    .addColumn("key", "text", (column) => column.primaryKey())
    .addColumn("body", "text", required)
    .execute();
  // These counts are doubles, because sums outgrow PostgreSQL's integer and its bigint reaches JavaScript as text.
  await db.schema
    .createTable("usage")
    .addColumn("run_id", "text", required)
    .addColumn("model", "text", required)
    .addColumn("position", "integer", (column) => column.notNull().unique())
    .addColumn("calls", "double precision", required)
    .addColumn("failed_calls", "double precision", required)
    .addColumn("cached_calls", "double precision", required)
    .addColumn("unpriced_calls", "double precision", required)
    .addColumn("streamed_calls", "double precision", required)
    .addColumn("input_tokens", "double precision", required)
    .addColumn("output_tokens", "double precision", required)
    .addColumn("nanodollars", "double precision", required)
    .addColumn("latency_ms", "double precision", required)
    .addColumn("first_token_ms", "double precision", required)
    .addPrimaryKeyConstraint("usage_key", ["run_id", "model"])
    .execute();
  await db.schema
    .createTable("budgets")
    .addColumn("run_id", "text", (column) => column.primaryKey())
    .addColumn("nanodollars", "double precision", required)
    .execute();
}

async function leaderboards(db: Kysely<unknown>): Promise<void> {
  await db.schema
    .createTable("leaderboards")
    .addColumn("id", "text", (column) => column.primaryKey())
    .addColumn("position", "integer", (column) => column.notNull().unique())
    .addColumn("body", "text", required)
    .execute();
}

async function runAnnotations(db: Kysely<unknown>): Promise<void> {
  await db.schema
    .alterTable("runs")
    .addColumn("archived", "integer", (column) => column.notNull().defaultTo(0))
    .execute();
  await db.schema.alterTable("runs").addColumn("note", "text").execute();
}

async function runParts(db: Kysely<unknown>): Promise<void> {
  await db.schema
    .createTable("run_parts")
    .addColumn("run_id", "text", (column) => column.notNull().references("runs.id").onDelete("cascade"))
    .addColumn("attempt", "integer", required)
    .addColumn("position", "integer", required)
    .addColumn("stage", "integer", required)
    .addColumn("lease", "integer", required)
    .addColumn("held_until", "text")
    .addColumn("done", "integer", required)
    .addColumn("error", "text")
    .addColumn("items", "text", required)
    .addColumn("outputs", "text")
    .addPrimaryKeyConstraint("run_parts_key", ["run_id", "attempt", "position"])
    .execute();
}

async function sharedLimits(db: Kysely<unknown>): Promise<void> {
  await db.schema
    .createTable("rated_providers")
    .addColumn("provider", "text", (column) => column.primaryKey())
    .addColumn("places", "double precision", required)
    .execute();
  await db.schema
    .createTable("rated_calls")
    .addColumn("provider", "text", required)
    .addColumn("id", "text", required)
    .addColumn("position", "double precision", required)
    .addColumn("stage", "text", required)
    .addColumn("tokens", "double precision", required)
    .addColumn("lapses_at", "double precision", required)
    .addPrimaryKeyConstraint("rated_calls_key", ["provider", "id"])
    .execute();
  await db.schema
    .createTable("reservations")
    .addColumn("run_id", "text", (column) => column.notNull().references("budgets.run_id").onDelete("cascade"))
    .addColumn("id", "text", required)
    .addColumn("lapses_at", "double precision", required)
    .addPrimaryKeyConstraint("reservations_key", ["run_id", "id"])
    .execute();
}

async function apiKeys(db: Kysely<unknown>): Promise<void> {
  await db.schema
    .createTable("api_keys")
    .addColumn("id", "text", (column) => column.primaryKey())
    .addColumn("position", "integer", (column) => column.notNull().unique())
    .addColumn("digest", "text", (column) => column.notNull().unique())
    .addColumn("name", "text", required)
    .addColumn("access", "text", required)
    .addColumn("ends_with", "text", required)
    .addColumn("created_at", "text", required)
    .addColumn("last_used_at", "text")
    .addColumn("revoked_at", "text")
    .execute();
}

async function leftovers(db: Kysely<unknown>): Promise<void> {
  await db.schema
    .createTable("leftovers")
    .addColumn("kind", "text", required)
    .addColumn("id", "text", required)
    .addPrimaryKeyConstraint("leftovers_key", ["kind", "id"])
    .execute();
}

/** Adds the time at which a run was put back in the queue, which is null for a run that never was. */
async function requeuedAt(db: Kysely<unknown>): Promise<void> {
  await db.schema.alterTable("runs").addColumn("requeued_at", "text").execute();
}

async function draftHeartbeats(db: Kysely<unknown>): Promise<void> {
  await db.schema
    .alterTable("dataset_drafts")
    .addColumn("heard_at", "double precision", (column) => column.notNull().defaultTo(0))
    .execute();
}

const PAGE_ROWS = 500;

interface ReplyTables {
  runs: { id: string };
  cached_replies: { key: string; body: string; bytes: number; used_at: number };
  reply_users: { run_id: string; key: string };
}

async function replyUsers(db: Kysely<unknown>): Promise<void> {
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

/** `parent` is not a foreign key, because a restore inserts runs by id, which may put a child first. */
async function childRuns(db: Kysely<unknown>): Promise<void> {
  for (const name of ["parent", "child_key"]) await db.schema.alterTable("runs").addColumn(name, "text").execute();
  await db.schema.createIndex("runs_by_parent").unique().on("runs").columns(["parent", "child_key"]).execute();
}

/** `body` is the last column, so that SQLite can filter on the others without reading a long chat. */
async function storedChats(db: Kysely<unknown>): Promise<void> {
  await db.schema
    .createTable("stored_chats")
    .addColumn("id", "text", (column) => column.primaryKey())
    .addColumn("sort_key", "text", (column) => column.notNull().unique())
    .addColumn("api", "text", required)
    .addColumn("model", "text", required)
    .addColumn("key_id", "text")
    .addColumn("created_at", "text", required)
    .addColumn("metadata", "text", required)
    .addColumn("body", "text", required)
    .execute();
}
