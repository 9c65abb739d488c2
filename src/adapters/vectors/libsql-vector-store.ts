import Libsql from "libsql";
import { type Collection, checkDimensions } from "../../domain/data/retrieval/collection.ts";
import type { Document, DocumentMatch } from "../../domain/data/retrieval/document.ts";
import { clausesOf, type FilterClause, type MetadataFilter } from "../../domain/data/retrieval/filter.ts";
import { TunesmithError } from "../../domain/errors.ts";
import { asDiskFull } from "../../domain/operations/storage/disk-full.ts";
import type { Page, PageRequest } from "../../domain/page.ts";
import type { EmbeddedDocument, StoredCollection, VectorStore } from "../../ports/vector-store.ts";
import { pageOfRows, positionOf } from "../shared/position-paging.ts";

const VERSION = 1;

/** The vector column comes before the text, so that a scan does not read through long texts to reach it. */
const SCHEMA = `
  CREATE TABLE collections (name TEXT PRIMARY KEY, body TEXT NOT NULL);
  CREATE TABLE documents (
    position INTEGER PRIMARY KEY,
    collection TEXT NOT NULL REFERENCES collections ON DELETE CASCADE,
    id TEXT NOT NULL,
    vector BLOB NOT NULL,
    metadata TEXT NOT NULL,
    text TEXT NOT NULL,
    UNIQUE (collection, id)
  );
  CREATE INDEX documents_in_order ON documents (collection, position);
  PRAGMA user_version = ${VERSION}`;

const SIGNS = { gt: ">", gte: ">=", lt: "<", lte: "<=" };

export type DocumentRow = Record<"id" | "text" | "metadata", string>;
type SqlParameter = string | number | Buffer;

/**
 * The embedded vector store. It searches by an exact scan, because building libsql's approximate index takes longer
 * than many thousands of scans.
 */
export class LibsqlVectorStore implements VectorStore {
  private connection?: Libsql.Database;

  constructor(private readonly path: string) {}

  async save(collection: StoredCollection): Promise<void> {
    const sql = "INSERT INTO collections VALUES (?, ?) ON CONFLICT DO UPDATE SET body = excluded.body";
    this.withDb((db) => db.prepare(sql).run([collection.name, JSON.stringify(collection)]));
  }

  async find(name: string): Promise<StoredCollection | undefined> {
    const [row] = this.select<{ body: string }>("SELECT body FROM collections WHERE name = ?", [name]);
    return row && JSON.parse(row.body);
  }

  async names(): Promise<string[]> {
    return this.select<{ name: string }>("SELECT name FROM collections", []).map(({ name }) => name);
  }

  async drop(name: string): Promise<void> {
    this.withDb((db) => db.prepare("DELETE FROM collections WHERE name = ?").run([name]));
    // Without a checkpoint, the database file and its write-ahead log would still hold the deleted text.
    this.withDb((db) => db.exec("PRAGMA wal_checkpoint(TRUNCATE)"));
  }

  async upsert(collection: Collection, documents: readonly EmbeddedDocument[]): Promise<void> {
    for (const { vector } of documents) checkDimensions(collection, vector);
    this.withDb((db) => {
      const insert = db.prepare(`
      INSERT INTO documents (collection, id, vector, metadata, text) VALUES (?, ?, ?, ?, ?)
      ON CONFLICT DO UPDATE SET vector = excluded.vector, metadata = excluded.metadata, text = excluded.text`);
      db.exec("BEGIN");
      try {
        for (const { id, vector, metadata, text } of documents) {
          insert.run([collection.name, id, blobOf(vector), JSON.stringify(metadata), text]);
        }
        db.exec("COMMIT");
      } finally {
        // A full disk rolls back by itself, and libsql's own helper would hide that error behind a failed second rollback.
        if (db.inTransaction) db.exec("ROLLBACK");
      }
    });
  }

  async get({ name }: Collection, ids: readonly string[]): Promise<Document[]> {
    const sql =
      "SELECT id, text, metadata FROM documents WHERE collection = ? AND id IN (SELECT value FROM json_each(?))";
    return this.select<DocumentRow>(sql, [name, JSON.stringify(ids)]).map(documentOf);
  }

  async list({ name }: Collection, { limit, cursor }: PageRequest, where?: MetadataFilter): Promise<Page<Document>> {
    const [passes, parameters] = condition(name, where);
    const rows = this.select<DocumentRow & { position: number }>(
      `SELECT position, id, text, metadata FROM documents WHERE ${passes} AND position > ? ORDER BY position LIMIT ?`,
      [...parameters, positionOf(cursor), limit + 1],
    );
    return pageOfRows(rows, limit, documentOf);
  }

  async query(
    collection: Collection,
    vector: Float32Array,
    k: number,
    where?: MetadataFilter,
  ): Promise<DocumentMatch[]> {
    checkDimensions(collection, vector);
    const [passes, parameters] = condition(collection.name, where);
    // A vector of zeros has no cosine, and counts as unrelated.
    const rows = this.select<DocumentRow & { score: number }>(
      `SELECT id, text, metadata, 1 - coalesce(vector_distance_cos(vector, ?), 1) AS score
       FROM documents WHERE ${passes} ORDER BY score DESC, id LIMIT ?`,
      [blobOf(vector), ...parameters, k],
    );
    return rows.map((row) => ({ ...documentOf(row), score: row.score }));
  }

  async delete({ name }: Collection, ids: readonly string[]): Promise<void> {
    const sql = "DELETE FROM documents WHERE collection = ? AND id IN (SELECT value FROM json_each(?))";
    this.withDb((db) => db.prepare(sql).run([name, JSON.stringify(ids)]));
  }

  async close(): Promise<void> {
    this.connection?.close();
  }

  /** Opens the database on first use, since most commands never search. */
  private withDb<T>(work: (db: Libsql.Database) => T): T {
    try {
      this.connection ??= open(this.path);
      return work(this.connection);
    } catch (error) {
      throw asDiskFull(error, ["SQLITE_FULL", "SQLITE_IOERR_SHMSIZE"]) ?? error;
    }
  }

  private select<Result>(sql: string, parameters: SqlParameter[]): Result[] {
    return this.withDb((db) => db.prepare(sql).all(parameters)) as Result[];
  }
}

function open(path: string): Libsql.Database {
  const db = new Libsql(path);
  db.exec("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA foreign_keys = ON; PRAGMA secure_delete = ON");
  const { user_version: version } = db.prepare("PRAGMA user_version").get() as { user_version: number };
  if (version === 0) db.exec(`BEGIN; ${SCHEMA}; COMMIT`);
  if (version <= VERSION) return db;
  db.close();
  throw new TunesmithError("invalid_config", `A newer tunesmith wrote ${path}. Upgrade.`);
}

function condition(collection: string, where?: MetadataFilter): [sql: string, parameters: SqlParameter[]] {
  const clauses = clausesOf(where);
  const parameters = clauses.flatMap((clause) => [
    clause.key,
    JSON.stringify("bound" in clause ? clause.bound : clause.values),
  ]);
  return [["collection = ?", ...clauses.map(clauseSql)].join(" AND "), [collection, ...parameters]];
}

/**
 * The SQL for one filter clause. The stored value and the filter's value both go through SQLite's JSON parser, so that
 * equal numbers compare equal and true differs from 1.
 */
function clauseSql({ test }: FilterClause): string {
  const cell = "SELECT 1 FROM json_each(metadata) AS cell WHERE cell.key = ?";
  if (test !== "in" && test !== "nin") {
    return `EXISTS (${cell} AND cell.type IN ('integer', 'real') AND cell.value ${SIGNS[test]} json_extract(?, '$'))`;
  }
  const listed = `EXISTS (${cell} AND (cell.type, cell.value) IN (SELECT type, value FROM json_each(?)))`;
  return test === "in" ? listed : `NOT ${listed}`;
}

export function documentOf({ id, text, metadata }: DocumentRow): Document {
  return { id, text, metadata: JSON.parse(metadata) };
}

function blobOf(vector: Float32Array): Buffer {
  return Buffer.from(vector.buffer, vector.byteOffset, vector.byteLength);
}
