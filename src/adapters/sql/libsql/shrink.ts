import { dirname } from "node:path";
import { setImmediate as yieldToRequests } from "node:timers/promises";
import { sql } from "kysely";
import { asDiskFull } from "../../../domain/storage/disk-full.ts";
import { isSqlite } from "../queries.ts";
import type { Database } from "../tables.ts";
import { fillReserve, releaseReserve } from "./reserve.ts";

/** 2 MB, which takes some tens of milliseconds to move. */
const STEP_PAGES = 500;
/** 64 MB, which takes about a second to rewrite. */
const SMALL_PAGES = 16_000;
const INCREMENTAL = 2;
/** The file shrinks only once the log is moved into it. */
const EMPTY_LOG = "PRAGMA wal_checkpoint(TRUNCATE)";

interface Space {
  readonly free: number;
  readonly used: number;
  readonly mode: number;
}

/** Gives SQLite's free pages back to the file system. PostgreSQL's autovacuum looks after its own. */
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
    const { free, used, mode } = await spaceOf(db);
    if (mode === INCREMENTAL) {
      for (let left = free; left >= 0; left -= STEP_PAGES) {
        await run(`PRAGMA incremental_vacuum(${STEP_PAGES})`);
        await yieldToRequests();
      }
    } else if (free > 0 && (used <= SMALL_PAGES || free >= used / 10)) {
      // An older file can shrink in steps only after one rewrite, which waits until there is enough to gain.
      await run("PRAGMA temp_store = FILE", "PRAGMA auto_vacuum = INCREMENTAL", "VACUUM");
    } else await run();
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
    select freelist_count as free, page_count - freelist_count as used, auto_vacuum as mode
    from pragma_freelist_count, pragma_page_count, pragma_auto_vacuum`.execute(db);
  return rows[0] as Space;
}
