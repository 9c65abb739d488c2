import { detectCsvLayout, isProse } from "./csv-layout.ts";
import type { FileFormat } from "./format.ts";
import { readLines, rowTooLarge } from "./lines.ts";

/** Reads a plain text or Markdown document as one row with the column `text`. */
export const text: FileFormat = {
  // Only the opening lines are tested for prose, so that a table with a faulty row is not taken for a document.
  recognises(head) {
    const [first = "", second = "", third = ""] = head.trimStart().split(/\r\n?|\n/);
    const opening = second.trim() === "" && !/[,;\t]\S/.test(first) ? [first, third] : [first];
    const prose = opening.some((line) => line.split(/[,;\t](?! )/).some(isProse));
    return (
      (prose || /^(#{1,6} |---\s*$)/.test(first) || /^(===+|---+)\s*$/.test(second)) &&
      !detectCsvLayout({ head }).regular
    );
  },

  async *read(bytes, options) {
    const lines: string[] = [];
    let size = 0;
    for await (const { text } of readLines(bytes, options)) {
      size += Buffer.byteLength(text) + 1;
      if (size > options.maxRowBytes) throw rowTooLarge(1, options.maxRowBytes);
      lines.push(text);
    }
    const document = lines
      .join("\n")
      .trimEnd()
      .replace(/^\s*\n/, "");
    if (document === "") return;
    options.warn(
      'The file was read as a document: one row, with the column "text". For a table, name the format: csv.',
    );
    yield { line: 1, values: { text: document } };
  },
};
