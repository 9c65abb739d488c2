import { finished } from "node:stream/promises";
import { CsvError, type Parser, parse } from "csv-parse";
import { lineError, type SourceRow } from "../../domain/data/datasets/row.ts";
import type { ByteStream } from "./bytes.ts";
import { type CsvLayout, detectCsvLayout } from "./csv-layout.ts";
import type { FileFormat, FormatOptions } from "./format.ts";
import { readLines, rowTooLarge, type TextLine } from "./lines.ts";
import { type TableRecord, tableRows } from "./table.ts";

const HELD_CHARS = 65_536;

const MISFIT_ADVICE =
  "Put double quotes around a value that holds a separator or a line break, name every column, and remove anything " +
  "above the header.";

/** Reads CSV. Every value stays text, exactly as typed, so 007 does not become 7. */
export const csv: FileFormat = {
  recognises: () => true,
  read: (bytes, options) => readTable(bytes, detectCsvLayout(options), options),
};

/** Tab-separated files are detected as CSV. Asking for this format only fixes the separator as a tab. */
export const tsv: FileFormat = {
  recognises: () => false,
  read: (bytes, options) => readTable(bytes, detectCsvLayout(options, ["\t"]), options),
};

function readTable(bytes: ByteStream, layout: CsvLayout, options: FormatOptions): AsyncIterable<SourceRow> {
  if (layout.spaced && layout.delimiter !== "\t")
    options.warn("The header has spaces after its separators, so those in the rows were dropped too.");

  async function* filledRecords(): AsyncGenerator<TableRecord> {
    let skipped = 0;
    for await (const record of readRecords(readLines(bytes, options), layout, options)) {
      if (record.fields.every((field) => field.trim() === "")) continue;
      if (skipped++ < layout.titles) options.warn(`Line ${record.line} was left out, as a title above the header.`);
      else yield record;
    }
  }
  return tableRows(filledRecords(), options, MISFIT_ADVICE);
}

async function* readRecords(
  lines: AsyncIterable<TextLine>,
  layout: CsvLayout,
  { maxRowBytes }: FormatOptions,
): AsyncGenerator<TableRecord> {
  const parser = new RecordParser(layout, maxRowBytes);
  // Feed the parser line by line, so that the first fault is the one reported. Lines inside a quoted value are
  // buffered, because feeding a million of them one at a time would take seconds.
  let held = "";
  let quoted = false;
  for await (const { text } of lines) {
    held += `${text}\n`;
    for (let at = text.indexOf('"'); at >= 0; at = text.indexOf('"', at + 1)) quoted = !quoted;
    if (quoted && held.length < HELD_CHARS) continue;
    for (const record of await parser.feed(held)) yield record;
    held = "";
  }
  if (held) yield* await parser.feed(held);
  yield* await parser.end();
}

/** Wraps csv-parse to track the line on which each record starts, which is where an unclosed quote is reported. */
class RecordParser {
  private readonly parser: Parser;
  private readonly records: TableRecord[] = [];
  private readonly outcome: Promise<unknown>;
  private nextLine = 1;

  constructor(
    { delimiter, spaced }: CsvLayout,
    private readonly maxRowBytes: number,
  ) {
    this.parser = parse({
      delimiter,
      record_delimiter: "\n",
      // Most programs that write tab-separated files never quote, so a quote inside a value is an ordinary character.
      relax_quotes: delimiter === "\t",
      ltrim: spaced && delimiter !== "\t",
      relax_column_count: true,
      max_record_size: maxRowBytes,
      on_record: (fields, { lines }) => {
        this.records.push({ line: this.nextLine, fields });
        this.nextLine = lines + 1;
        // Reset the count, or csv-parse builds a costly Error for every record whose width differs from the first.
        Object.assign(this.parser.info, { records: 0 });
        return null;
      },
    });
    this.outcome = finished(this.parser.resume()).catch((error: unknown) => error);
  }

  async feed(text: string): Promise<TableRecord[]> {
    return this.take(await new Promise((resolve) => this.parser.write(text, resolve)));
  }

  async end(): Promise<TableRecord[]> {
    this.parser.end();
    return this.take(await this.outcome);
  }

  private take(error: unknown): TableRecord[] {
    if (!error) return this.records.splice(0);
    if (!(error instanceof CsvError)) throw error;
    if (error.code === "CSV_MAX_RECORD_SIZE") throw rowTooLarge(this.nextLine, this.maxRowBytes);
    const fault = error.code === "CSV_QUOTE_NOT_CLOSED" ? "a quote is never closed" : "a quote is out of place";
    throw lineError(
      this.nextLine,
      `${fault}. Put double quotes around the whole value, with no space outside them, and double any inside it: "a ""b"" c".`,
    );
  }
}
