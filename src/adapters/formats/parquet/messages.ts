import type { SerializedError } from "../../../domain/errors.ts";
import type { FormatOptions } from "../format.ts";

/** Rows are sent in batches, because one message between the processes for each row would be slow. */
const BATCH_CHARS = 200_000;

/** The parent's first message. It then answers `input_wanted` with an iterator result, and `output` with any value. */
export type ParquetChildJob =
  | { readonly type: "read"; readonly options: Omit<FormatOptions, "warn"> }
  | { readonly type: "write"; readonly columns: readonly string[] };

export type ParquetChildMessage =
  | { readonly type: "input_wanted" }
  | { readonly type: "output"; readonly output: unknown }
  | { readonly type: "done"; readonly warnings: readonly string[] }
  | { readonly type: "error"; readonly error: SerializedError };

/** Groups rows into non-empty batches. A batch ends with the row that brings it to either limit. */
export async function* inBatches<Row>(
  rows: AsyncIterable<Row>,
  maxChars = BATCH_CHARS,
  maxRows = Infinity,
): AsyncGenerator<Row[]> {
  let batch: Row[] = [];
  let chars = 0;
  for await (const row of rows) {
    batch.push(row);
    chars += JSON.stringify(row).length;
    if (chars < maxChars && batch.length < maxRows) continue;
    yield batch;
    [batch, chars] = [[], 0];
  }
  if (batch.length > 0) yield batch;
}
