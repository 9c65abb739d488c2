import { withTemporaryFile } from "../bytes.ts";
import type { FileFormat } from "../format.ts";
import { tableRows } from "../table.ts";

const MISFIT_ADVICE = "Name every column that has a value, and remove any notes beside or above the table.";

/** One sheet of an Excel workbook. Every value is the text that its cell shows, as in a CSV file saved from it. */
export const xlsx: FileFormat = {
  recognises: (head) => head.startsWith("PK\x03\x04"),

  read: (bytes, options) =>
    withTemporaryFile(bytes, async function* (file) {
      // Loaded on first use, which keeps its libraries out of the service's start.
      const { tableOfSheet } = await import("./table-of-sheet.ts");
      yield* tableRows(tableOfSheet(file, options), options, MISFIT_ADVICE);
    }),
};
