import type { Selectable } from "kysely";
import { chunks } from "../../../domain/collections.ts";
import type { Dataset } from "../../../domain/data/datasets/dataset.ts";
import type { Page, PageRequest } from "../../../domain/page.ts";
import type { DatasetDraft, DatasetStore, DatasetVersion, StoredRow } from "../../../ports/dataset-store.ts";
import { databaseTime, isSqlite, pageOf, STATEMENT_ROWS } from "../queries.ts";
import type { Database, Tables } from "../tables.ts";
import { discardDraft, SqlDatasetDraft, toDataset } from "./sql-dataset-draft.ts";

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

function toRow(row: Selectable<Tables["dataset_rows"]>): StoredRow {
  return { id: row.position, line: row.line, values: JSON.parse(row.body) };
}
