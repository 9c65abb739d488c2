import { TunesmithError } from "../../domain/errors.ts";
import type { Page } from "../../domain/page.ts";

/** Reads a cursor that holds a position, and refuses one with more digits than the store can compare. */
export function positionOf(cursor = "0", maxDigits = 15): number {
  if (/^\d+$/.test(cursor) && cursor.length <= maxDigits) return Number(cursor);
  throw new TunesmithError("invalid_request", "That is not a cursor. Pass the next_cursor of the page before.");
}

/** Makes a page from the result of a query for `limit + 1` rows. The extra row shows that another page follows. */
export function pageOfRows<Row extends { position: number }, Item>(
  rows: readonly Row[],
  limit: number,
  toItem: (row: Row) => Item,
): Page<Item> {
  const last = rows.length > limit ? rows[limit - 1] : undefined;
  return { data: rows.slice(0, limit).map(toItem), next_cursor: last ? String(last.position) : null };
}
