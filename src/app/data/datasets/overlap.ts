import { getOrCreate } from "../../../domain/collections.ts";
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

/** Finds the rows of `own` whose whole question a row of `other` also asks, at any turn. They are sorted by id. */
export async function findOverlap(own: MappedRows, other: MappedRows): Promise<OverlappingRow[]> {
  const rowsByQuestion = new Map<string, Omit<OverlappingRow, "otherLine">[]>();
  for await (const row of own.rows) {
    const question = questionsOf(row, own.mapping).at(-1);
    if (question === undefined) continue;
    getOrCreate(rowsByQuestion, fingerprint(question), () => []).push({ id: row.id, line: row.line });
  }
  const found: OverlappingRow[] = [];
  for await (const row of other.rows) {
    for (const key of questionsOf(row, other.mapping).map(fingerprint)) {
      for (const match of rowsByQuestion.get(key) ?? []) found.push({ ...match, otherLine: row.line });
      rowsByQuestion.delete(key);
    }
  }
  return found.sort((a, b) => a.id - b.id);
}

/** An unreadable row has no questions, and is reported elsewhere. The target column is not read, so may be missing. */
export function questionsOf(row: StoredRow, { columns }: RowMapping): string[] {
  const chat = unlessInvalid(() => toChat(row, { columns: columns && { input: columns.input } }));
  return questionsIn(chat?.messages ?? []);
}
