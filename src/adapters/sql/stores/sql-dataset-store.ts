import type { Selectable } from "kysely";
import { chunks } from "../../../domain/collections.ts";
import type { Dataset } from "../../../domain/data/datasets/dataset.ts";
import { TunesmithError } from "../../../domain/errors.ts";
import { dependenciesOfDataset } from "../../../domain/operations/storage/dependencies.ts";
import type { Page, PageRequest } from "../../../domain/page.ts";
import type { DatasetDraft, DatasetStore, DatasetVersion, StoredRow } from "../../../ports/dataset-store.ts";
import type { AttemptId } from "../../../ports/run-store.ts";
import { lockDependencies } from "../deletion/locks.ts";
import { removeRows } from "../deletion/remove-rows.ts";
import { shrink } from "../libsql/shrink.ts";
import { databaseTime, isSqlite, nextNumber, pageOf, STATEMENT_ROWS } from "../queries.ts";
import { updateRun } from "../runs/sql-run-attempt.ts";
import type { Database, DatabaseTables } from "../tables.ts";

/** A draft is considered abandoned after ten missed heartbeats. */
const ABANDONED_MS = 600_000;
/** PostgreSQL refuses to compare an integer column with a larger number than this. */
const MAX_ROW_ID = 2 ** 31 - 1;

export class SqlDatasetStore implements DatasetStore {
  constructor(private readonly db: Database) {}

  async draft(): Promise<DatasetDraft> {
    // Clean up here too, or a dead node's drafts would stay until another node starts.
    await this.discardDrafts(ABANDONED_MS);
    return SqlDatasetDraft.begin(this.db);
  }

  /** Only one process uses the embedded database, so any draft that it finds at startup has been abandoned. */
  async discardDrafts(silentMs = isSqlite(this.db) ? 0 : ABANDONED_MS): Promise<void> {
    const since = silentMs === 0 ? Number.MAX_SAFE_INTEGER : (await databaseTime(this.db)) - silentMs;
    const silent = this.db.selectFrom("dataset_drafts").select("content_id").where("heard_at", "<=", since);
    for (const { content_id } of await silent.execute()) await discardDraft(this.db, content_id, since);
  }

  async find({ name, version }: { name: string; version?: string }): Promise<Dataset | undefined> {
    let query = this.db.selectFrom("datasets").selectAll().where("name", "=", name);
    if (version !== undefined) query = query.where("version", "=", version);
    const row = await query.orderBy("position", "desc").limit(1).executeTakeFirst();
    return row && toDataset(row);
  }

  list(page: PageRequest): Promise<Page<Dataset>> {
    return pageOf(this.db.selectFrom("datasets").selectAll(), "desc", page, toDataset);
  }

  rows(dataset: DatasetVersion, page: PageRequest): Promise<Page<StoredRow>> {
    return pageOf(this.rowsOf(dataset), "asc", page, toRow);
  }

  async rowsById(dataset: DatasetVersion, ids: readonly number[]): Promise<StoredRow[]> {
    const found = new Map<number, StoredRow>();
    const possible = ids.filter((id) => id <= MAX_ROW_ID);
    for (const some of chunks(possible, STATEMENT_ROWS)) {
      for (const row of await this.rowsOf(dataset).where("position", "in", some).execute()) {
        found.set(row.position, toRow(row));
      }
    }
    return ids.flatMap((id) => found.get(id) ?? []);
  }

  private rowsOf({ name, version }: DatasetVersion) {
    const content = this.db
      .selectFrom("datasets")
      .select("content_id")
      .where("name", "=", name)
      .where("version", "=", version);
    return this.db.selectFrom("dataset_rows").selectAll().where("content_id", "=", content);
  }
}

function toRow(row: Selectable<DatabaseTables["dataset_rows"]>): StoredRow {
  return { id: row.position, line: row.line, values: JSON.parse(row.body) };
}

const HEARTBEAT_MS = 60_000;
/** The `heard_at` of a draft that is being deleted. It looks long abandoned, so the next cleanup finishes the job. */
const DISCARDING = -1;

/**
 * Appending, publishing and discarding each update the draft's row in `dataset_drafts` first. That row lock makes them
 * take turns, so a draft is either complete or gone.
 */
class SqlDatasetDraft implements DatasetDraft {
  /** Keeps the draft alive, as a slow upload may take hours between batches. One failed heartbeat does no harm. */
  private readonly heartbeat = setInterval(() => this.touch(this.db).catch(() => {}), HEARTBEAT_MS).unref();

  private constructor(
    private readonly db: Database,
    private readonly contentId: number,
  ) {}

  static async begin(db: Database): Promise<SqlDatasetDraft> {
    const row = { content_id: await nextNumber(db, "dataset_contents"), heard_at: await databaseTime(db) };
    await db.insertInto("dataset_drafts").values(row).execute();
    return new SqlDatasetDraft(db, row.content_id);
  }

  async append(rows: readonly StoredRow[]): Promise<void> {
    for (const some of chunks(rows, STATEMENT_ROWS)) {
      const records = some.map(({ id, line, values }) => ({
        content_id: this.contentId,
        position: id,
        line,
        body: JSON.stringify(values),
      }));
      await this.db.transaction().execute(async (tx) => {
        await this.touch(tx);
        await tx.insertInto("dataset_rows").values(records).execute();
      });
    }
  }

  async publish(dataset: Omit<Dataset, "created_at">, by?: AttemptId): Promise<Dataset> {
    clearInterval(this.heartbeat);
    const published = await this.db.transaction().execute(async (tx) => {
      await lockDependencies(tx, dependenciesOfDataset(dataset.origin));
      if (by) await updateRun(tx, by);
      await this.touch(tx);
      const latest = { position: await nextNumber(tx, "datasets"), warnings: JSON.stringify(dataset.warnings) };
      const row = await tx
        .insertInto("datasets")
        .values({
          ...latest,
          name: dataset.name,
          version: dataset.version,
          content_id: this.contentId,
          row_count: dataset.rows,
          column_names: JSON.stringify(dataset.columns),
          origin: JSON.stringify(dataset.origin),
          created_at: new Date().toISOString(),
        })
        .onConflict((conflict) => conflict.columns(["name", "version"]).doUpdateSet(latest))
        .returningAll()
        .executeTakeFirstOrThrow();
      await tx.deleteFrom("dataset_drafts").where("content_id", "=", row.content_id).execute();
      return row;
    });
    if (published.content_id !== this.contentId) await this.discard();
    return toDataset(published);
  }

  discard(): Promise<void> {
    clearInterval(this.heartbeat);
    return discardDraft(this.db, this.contentId);
  }

  private async touch(db: Database): Promise<void> {
    const { numUpdatedRows } = await db
      .updateTable("dataset_drafts")
      .set({ heard_at: await databaseTime(db) })
      .where("content_id", "=", this.contentId)
      .where("heard_at", "!=", DISCARDING)
      .executeTakeFirstOrThrow();
    if (numUpdatedRows > 0n) return;
    const message = "The database did not hear from this import for so long that its rows were cleared. Try again.";
    throw new TunesmithError("storage_unavailable", message);
  }
}

/** Deletes a draft and its rows, unless it has been published or has had a heartbeat after `silentSince`. */
async function discardDraft(db: Database, contentId: number, silentSince = Number.MAX_SAFE_INTEGER): Promise<void> {
  const { numUpdatedRows } = await db
    .updateTable("dataset_drafts")
    .set({ heard_at: DISCARDING })
    .where("content_id", "=", contentId)
    .where("heard_at", "<=", silentSince)
    .executeTakeFirstOrThrow();
  if (numUpdatedRows === 0n) return;
  const hadRows = await removeRows(db, "dataset_rows", contentId);
  await db.deleteFrom("dataset_drafts").where("content_id", "=", contentId).execute();
  if (hadRows) await shrink(db);
}

function toDataset(row: Selectable<DatabaseTables["datasets"]>): Dataset {
  return {
    name: row.name,
    version: row.version,
    rows: row.row_count,
    columns: JSON.parse(row.column_names),
    warnings: JSON.parse(row.warnings),
    origin: JSON.parse(row.origin),
    created_at: row.created_at,
  };
}
