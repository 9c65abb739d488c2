import { setImmediate as yieldToRequests } from "node:timers/promises";
import { sql } from "kysely";
import type { Database } from "../tables.ts";

const STEP_PAGES = 250;
/** The first byte of a page that holds a table's rows, and the length of its header, in SQLite's file format. */
const TABLE_LEAF = 13;
const HEADER_BYTES = 8;
/** Some pages start with the number of another page. From this many pages on, that could look like `TABLE_LEAF`. */
const AMBIGUOUS_PAGES = TABLE_LEAF * 2 ** 24;

/**
 * `secure_delete` overwrites a row when it is deleted, but not the copies that SQLite left behind when it moved the row
 * between pages. Those lie in the unused middle of pages, which this fills with zeros. VACUUM would remove them too,
 * but every query would wait until it had rewritten the whole file.
 */
export async function eraseUnusedSpace(db: Database, pages: number): Promise<void> {
  if (pages >= AMBIGUOUS_PAGES) return;
  for (let first = 1; first <= pages; first += STEP_PAGES) {
    const numbers = JSON.stringify(Array.from({ length: STEP_PAGES }, (_, i) => first + i));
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

/** The unused space lies between the two-byte pointers to the rows and the rows. Returns whether it held anything. */
function erase(page: Buffer): boolean {
  if (page[0] !== TABLE_LEAF) return false;
  const [rowCount, rowsStart] = [page.readUInt16BE(3), page.readUInt16BE(5)];
  const unused = page.subarray(HEADER_BYTES + 2 * rowCount, rowsStart || page.length);
  if (unused.equals(Buffer.alloc(unused.length))) return false;
  unused.fill(0);
  return true;
}
