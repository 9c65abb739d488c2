import { type Message, textOf } from "../../../domain/chat/message.ts";
import { chatOrTextCell } from "../../../domain/data/datasets/chat-cells.ts";
import type { ColumnMapping } from "../../../domain/data/datasets/columns.ts";
import { normalizeForComparison, questionsIn } from "../../../domain/data/datasets/comparable.ts";
import { likelyColumns } from "../../../domain/data/datasets/likely-columns.ts";
import { findCell, findColumn, type SourceRow, textOfCell } from "../../../domain/data/datasets/row.ts";
import { recognisedChat } from "../../../domain/data/datasets/shapes.ts";
import type { SplitKeys } from "../../../domain/data/datasets/split.ts";
import { unlessInvalid } from "../../../domain/errors.ts";
import { collect } from "../../../domain/page.ts";
import type { Datasets } from "./datasets.ts";
import { fingerprint } from "./fingerprint.ts";
import { type DeriveSource, type RowRef, readRows } from "./row-refs.ts";

const SAMPLE_ROWS = 100;

/** Computes what a train/test split compares for one row. A row whose `groupBy` cell is blank is in no group. */
export function splitKeysOf(row: SourceRow, chat: readonly Message[], groupBy: string | undefined): SplitKeys {
  const group = groupBy && normalizeForComparison(textOfCell(findCell(row.values, groupBy)));
  const reply = chat.at(-1);
  return {
    questions: questionsIn(chat).map(fingerprint),
    system: chat[0]?.role === "system" ? fingerprint(`system: ${normalizeForComparison(textOf(chat[0]))}`) : undefined,
    group: group ? fingerprint(group) : undefined,
    label: reply?.role === "assistant" ? fingerprint(normalizeForComparison(textOf(reply))) : undefined,
  };
}

/**
 * Computes split keys for the rows of a recipe. A row in a known shape is read as a chat. Any other row is read by
 * `columns`, or else by its source's guessed columns. Also returns the columns used for the first such source.
 */
export async function readSplitKeys(
  datasets: Datasets,
  refs: readonly RowRef[],
  { columns, groupBy, signal }: { columns?: ColumnMapping; groupBy?: string; signal?: AbortSignal },
): Promise<{ keys: SplitKeys[]; columns: ColumnMapping | undefined }> {
  const bySource = new Map<DeriveSource, ColumnMapping | undefined>();
  for (const source of new Set(refs.map((ref) => ref.source))) {
    const some = refs.filter((ref) => ref.source === source).slice(0, SAMPLE_ROWS);
    const sample = (await collect(readRows(datasets, some, signal))).map(([, { values }]) => values);
    const isNamed = columns && findColumn(columns.input, source.columns);
    const { input, target } = isNamed ? columns : likelyColumns(source.columns, sample);
    bySource.set(source, input === undefined ? undefined : { input, target });
  }
  const keys: SplitKeys[] = [];
  for await (const [{ source }, row] of readRows(datasets, refs, signal)) {
    // A row that cannot be read as a chat stays in the split, with no question. `data check` reports such rows.
    const chat = unlessInvalid(() => chatOf(row, bySource.get(source))) ?? [];
    keys.push(splitKeysOf(row, chat, groupBy));
  }
  return { keys, columns: [...bySource.values()].find(Boolean) };
}

function chatOf(row: SourceRow, columns: ColumnMapping | undefined): Message[] {
  if (!columns) return recognisedChat(row);
  const reply = columns.target === undefined ? "" : textOfCell(findCell(row.values, columns.target));
  return [...chatOrTextCell(row, columns.input, "user"), { role: "assistant", content: reply }];
}
