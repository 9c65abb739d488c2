import type { Selectable } from "kysely";
import { chunks } from "../../domain/collections.ts";
import type { Dataset } from "../../domain/datasets/dataset.ts";
import type { Page, PageRequest } from "../../domain/page.ts";
import { needsOfDataset } from "../../domain/storage/needs.ts";
import type { DatasetDraft, DatasetStore, DatasetVersion, StoredRow } from "../../ports/dataset-store.ts";
import type { AttemptId } from "../../ports/run-store.ts";
import { holdNeeds } from "./needs.ts";
import { nextNumber, pageOf, STATEMENT_ROWS } from "./queries.ts";
import { updateRun } from "./sql-run-attempt.ts";
import type { Database, Tables } from "./tables.ts";

export class SqlDatasetStore implements DatasetStore {
  constructor(private readonly db: Database) {}

  async draft(): Promise<DatasetDraft> {
    const contentId = await nextNumber(this.db, "dataset_contents");
    await this.db.insertInto("dataset_drafts").values({ content_id: contentId }).execute();
    return {
      append: (rows) => this.append(contentId, rows),
      publish: (dataset, by) => this.publish(contentId, dataset, by),
      discard: () => this.discard(contentId),
    };
  }

  async discardDrafts(): Promise<void> {
    for (const draft of await this.db.selectFrom("dataset_drafts").selectAll().execute()) {
      await this.discard(draft.content_id);
    }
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
    for (const some of chunks(ids, STATEMENT_ROWS)) {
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

  private async append(contentId: number, rows: readonly StoredRow[]): Promise<void> {
    for (const some of chunks(rows, STATEMENT_ROWS)) {
      const records = some.map(({ id, line, values }) => ({
        content_id: contentId,
        position: id,
        line,
        body: JSON.stringify(values),
      }));
      await this.db.insertInto("dataset_rows").values(records).execute();
    }
  }

  private async publish(contentId: number, dataset: Omit<Dataset, "created_at">, by?: AttemptId): Promise<Dataset> {
    const published = await this.db.transaction().execute(async (tx) => {
      await holdNeeds(tx, needsOfDataset(dataset.origin));
      if (by) await updateRun(tx, by);
      const latest = { position: await nextNumber(tx, "datasets"), warnings: JSON.stringify(dataset.warnings) };
      const row = await tx
        .insertInto("datasets")
        .values({
          ...latest,
          name: dataset.name,
          version: dataset.version,
          content_id: contentId,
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
    if (published.content_id !== contentId) await this.discard(contentId);
    return toDataset(published);
  }

  private async discard(contentId: number): Promise<void> {
    const draft = this.db.selectFrom("dataset_drafts").select("content_id").where("content_id", "=", contentId);
    await this.db.deleteFrom("dataset_rows").where("content_id", "=", draft).execute();
    await this.db.deleteFrom("dataset_drafts").where("content_id", "=", contentId).execute();
  }
}

function toDataset(row: Selectable<Tables["datasets"]>): Dataset {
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

function toRow(row: Selectable<Tables["dataset_rows"]>): StoredRow {
  return { id: row.position, line: row.line, values: JSON.parse(row.body) };
}
