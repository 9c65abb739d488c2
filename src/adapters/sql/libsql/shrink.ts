import { dirname } from "node:path";
import { setImmediate as yieldToRequests } from "node:timers/promises";
import { sql } from "kysely";
import { isSqlite } from "../queries.ts";
import type { Database } from "../tables.ts";
import { asSqliteDiskFull, fillReserve, releaseReserve } from "./reserve.ts";

/** The pages vacuumed in one step: 2 MB, which takes some tens of milliseconds to move. */
const STEP_PAGES = 500;
const INCREMENTAL_VACUUM = 2;
/** The database file shrinks only once the write-ahead log has been moved into it. */
const EMPTY_LOG = "PRAGMA wal_checkpoint(TRUNCATE)";

/** Marks a database file whose deleted rows have always been overwritten. Version 0.1.0 left them in its free space. */
export const MARK_SECURE_DELETE = "PRAGMA user_version = 1";

interface PageStats {
  readonly free: number;
  readonly used: number;
  readonly vacuumMode: number;
  readonly secureDelete: number;
}

/**
 * Returns SQLite's free pages to the file system, and leaves no deleted text in the file or its log. It does nothing on
 * PostgreSQL, which has autovacuum.
 */
export async function shrink(db: Database): Promise<void> {
  if (!isSqlite(db)) return;
  const { rows } = await sql<{ file: string }>`select file from pragma_database_list where name = 'main'`.execute(db);
  const path = rows[0]?.file;
  if (!path) return;
  const { default: BackgroundLibsql } = await import("libsql/promise");
  // This connection works on another thread. The main one is held meanwhile, so its queries wait instead of failing.
  const background = new BackgroundLibsql(path, {});
  const run = (...statements: string[]): Promise<void> =>
    db
      .connection()
      .execute(() => retryOnReserve(dirname(path), () => background.exec([...statements, EMPTY_LOG].join("; "))));
  try {
    const { free, used, vacuumMode, secureDelete } = await pageStats(db);
    if (vacuumMode === INCREMENTAL_VACUUM) {
      for (let left = free; left >= 0; left -= STEP_PAGES) {
        await run(`PRAGMA incremental_vacuum(${STEP_PAGES})`);
        await yieldToRequests();
      }
    }
    if (secureDelete) {
      await eraseUnusedSpace(db, used + free);
      await run();
    } else {
      // A file from version 0.1.0 needs one full rewrite to erase its deleted rows. After that it can shrink in steps.
      const settings = ["temp_store = FILE", "secure_delete = ON", "auto_vacuum = INCREMENTAL"];
      await run(...settings.map((setting) => `PRAGMA ${setting}`), "VACUUM", MARK_SECURE_DELETE);
    }
  } catch (error) {
    throw asSqliteDiskFull(error) ?? error;
  } finally {
    background.close();
  }
}

/** Freeing space needs a little space first, so on a full disk the write is retried with the reserve released. */
async function retryOnReserve(folder: string, write: () => Promise<unknown>): Promise<void> {
  try {
    await write();
  } catch (error) {
    if (!asSqliteDiskFull(error)) throw error;
    releaseReserve(folder);
    await write().finally(() => fillReserve(folder));
  }
}

async function pageStats(db: Database): Promise<PageStats> {
  const { rows } = await sql<PageStats>`
    select freelist_count as free, page_count - freelist_count as used, auto_vacuum as vacuumMode,
      user_version as secureDelete
    from pragma_freelist_count, pragma_page_count, pragma_auto_vacuum, pragma_user_version`.execute(db);
  return rows[0] as PageStats;
}

const ERASE_STEP_PAGES = 250;
/** The first byte of a page that holds a table's rows, and the length of its header, in SQLite's file format. */
const TABLE_LEAF = 13;
const HEADER_BYTES = 8;
/** Some SQLite pages start with a page number, which in a file this large could look like the `TABLE_LEAF` marker. */
const AMBIGUOUS_PAGES = TABLE_LEAF * 2 ** 24;

/**
 * `secure_delete` overwrites a row when it is deleted, but not the copies that SQLite left behind when it moved the row
 * between pages. Those lie in the unused middle of pages, which this fills with zeros. VACUUM would remove them too,
 * but every query would wait until it had rewritten the whole file.
 */
async function eraseUnusedSpace(db: Database, pages: number): Promise<void> {
  if (pages >= AMBIGUOUS_PAGES) return;
  for (let first = 1; first <= pages; first += ERASE_STEP_PAGES) {
    const numbers = JSON.stringify(Array.from({ length: ERASE_STEP_PAGES }, (_, i) => first + i));
    await db.transaction().execute(async (tx) => {
      const { rows } = await sql<{ pgno: number; data: ArrayBuffer }>`
        select pgno, data from sqlite_dbpage where pgno in (select value from json_each(${numbers}))`.execute(tx);
      for (const { pgno, data } of rows) {
        const page = Buffer.from(data);
        if (erase(page)) await sql`update sqlite_dbpage set data = ${page} where pgno = ${pgno}`.execute(tx);
      }
    });
    await yieldToRequests();
  }
}

/** Zeroes the gap between a page's two-byte row pointers and its rows. Returns whether the gap held any data. */
function erase(page: Buffer): boolean {
  if (page[0] !== TABLE_LEAF) return false;
  const [rowCount, rowsStart] = [page.readUInt16BE(3), page.readUInt16BE(5)];
  const unused = page.subarray(HEADER_BYTES + 2 * rowCount, rowsStart || page.length);
  if (unused.equals(Buffer.alloc(unused.length))) return false;
  unused.fill(0);
  return true;
}
