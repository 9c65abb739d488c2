import { dirname } from "node:path";
import { setImmediate as yieldToRequests } from "node:timers/promises";
import { sql } from "kysely";
import { asDiskFull } from "../../../domain/operations/storage/disk-full.ts";
import { isSqlite } from "../queries.ts";
import type { Database } from "../tables.ts";
import { eraseUnusedSpace } from "./erase-unused-space.ts";
import { fillReserve, releaseReserve } from "./reserve.ts";

/** 2 MB, which takes some tens of milliseconds to move. */
const STEP_PAGES = 500;
const INCREMENTAL = 2;
/** The file shrinks only once the log is moved into it. */
const EMPTY_LOG = "PRAGMA wal_checkpoint(TRUNCATE)";

/** Marks a file in which deleted rows have always been overwritten. Version 0.1.0 left them in its free space. */
export const MARK_AS_ERASING = "PRAGMA user_version = 1";

interface Space {
  readonly free: number;
  readonly used: number;
  readonly mode: number;
  readonly erasing: number;
}

/**
 * Gives SQLite's free pages back to the file system, and leaves no deleted text in the file or its log.
 * PostgreSQL's autovacuum looks after its own.
 */
export async function shrink(db: Database): Promise<void> {
  if (!isSqlite(db)) return;
  const { rows } = await sql<{ file: string }>`select file from pragma_database_list where name = 'main'`.execute(db);
  const path = rows[0]?.file;
  if (!path) return;
  const { default: BackgroundLibsql } = await import("libsql/promise");
  // It works on another thread. Holding the stores' one connection meanwhile makes their queries wait, and not fail.
  const background = new BackgroundLibsql(path, {});
  const run = (...statements: string[]): Promise<void> =>
    db
      .connection()
      .execute(() => evenIfFull(dirname(path), () => background.exec([...statements, EMPTY_LOG].join("; "))));
  try {
    const { free, used, mode, erasing } = await spaceOf(db);
    if (mode === INCREMENTAL) {
      for (let left = free; left >= 0; left -= STEP_PAGES) {
        await run(`PRAGMA incremental_vacuum(${STEP_PAGES})`);
        await yieldToRequests();
      }
    }
    if (erasing) {
      await eraseUnusedSpace(db, used + free);
      await run();
    } else {
      // An older file needs one rewrite, after which it can also shrink in steps.
      const settings = ["temp_store = FILE", "secure_delete = ON", "auto_vacuum = INCREMENTAL"];
      await run(...settings.map((setting) => `PRAGMA ${setting}`), "VACUUM", MARK_AS_ERASING);
    }
  } finally {
    background.close();
  }
}

/** Giving space back takes a little. */
async function evenIfFull(folder: string, write: () => Promise<unknown>): Promise<void> {
  try {
    await write();
  } catch (error) {
    if (!asDiskFull(error)) throw error;
    releaseReserve(folder);
    await write().finally(() => fillReserve(folder));
  }
}

async function spaceOf(db: Database): Promise<Space> {
  const { rows } = await sql<Space>`
    select freelist_count as free, page_count - freelist_count as used, auto_vacuum as mode,
      user_version as erasing
    from pragma_freelist_count, pragma_page_count, pragma_auto_vacuum, pragma_user_version`.execute(db);
  return rows[0] as Space;
}
