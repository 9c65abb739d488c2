import type { RowMapping } from "../../../domain/data/datasets/columns.ts";
import { questionsIn } from "../../../domain/data/datasets/comparable.ts";
import { toChat } from "../../../domain/data/datasets/row-chats.ts";
import { unlessInvalid } from "../../../domain/errors.ts";
import type { StoredRow } from "../../../ports/dataset-store.ts";
import { fingerprint } from "./fingerprint.ts";

export interface MappedRows {
  readonly rows: AsyncIterable<StoredRow>;
  readonly mapping: RowMapping;
}

export interface OverlappingRow {
  readonly id: number;
  readonly line: number;
  readonly otherLine: number;
}

/** The rows whose whole question the other rows ask too, at any turn of their chats. In the order of their ids. */
export async function findOverlap(own: MappedRows, other: MappedRows): Promise<OverlappingRow[]> {
  const askers = new Map<string, Omit<OverlappingRow, "otherLine">[]>();
  for await (const row of own.rows) {
    const question = questionsOf(row, own.mapping).at(-1);
    if (question === undefined) continue;
    const key = fingerprint(question);
    const rows = askers.get(key) ?? [];
    rows.push({ id: row.id, line: row.line });
    askers.set(key, rows);
  }
  const found: OverlappingRow[] = [];
  for await (const row of other.rows) {
    for (const key of questionsOf(row, other.mapping).map(fingerprint)) {
      for (const asker of askers.get(key) ?? []) found.push({ ...asker, otherLine: row.line });
      askers.delete(key);
    }
  }
  return found.sort((a, b) => a.id - b.id);
}

/** An unreadable row asks nothing, and is reported elsewhere. The target is not read, so it may be missing. */
function questionsOf(row: StoredRow, { columns }: RowMapping): string[] {
  const chat = unlessInvalid(() => toChat(row, { columns: columns && { input: columns.input } }));
  return questionsIn(chat?.messages ?? []);
}
