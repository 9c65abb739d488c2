import { existsSync } from "node:fs";
import { pathToFileURL } from "node:url";
import Libsql from "libsql";
import type { CollectionChunk } from "../../ports/backup.ts";
import type { StoredCollection } from "../../ports/vector-store.ts";
import { type DocumentRow, documentOf } from "./libsql-vector-store.ts";

const PART_DOCUMENTS = 250;

/** Reads a consistent snapshot of every collection for a backup, while others may go on writing to the file. */
export function* dumpVectors(path: string): Generator<CollectionChunk> {
  if (!existsSync(path)) return;
  const db = new Libsql(`${pathToFileURL(path).href}?mode=ro`);
  try {
    db.exec("PRAGMA busy_timeout = 5000; BEGIN");
    const after = db.prepare("SELECT * FROM documents WHERE collection = ? AND position > ? ORDER BY position LIMIT ?");
    for (const { body } of db.prepare("SELECT body FROM collections").all() as { body: string }[]) {
      const collection: StoredCollection = JSON.parse(body);
      yield { collection, documents: [] };
      for (let position = 0; ; ) {
        const rows = after.all([collection.name, position, PART_DOCUMENTS]) as (DocumentRow & {
          position: number;
          vector: ArrayBuffer;
        })[];
        const last = rows.at(-1);
        if (!last) break;
        yield {
          collection,
          documents: rows.map((row) => ({ ...documentOf(row), vector: new Float32Array(row.vector) })),
        };
        position = last.position;
      }
    }
  } finally {
    if (db.inTransaction) db.exec("ROLLBACK");
    db.close();
  }
}
