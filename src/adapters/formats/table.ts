import { lineError, type RowValues, type SourceRow } from "../../domain/data/datasets/row.ts";
import type { FormatOptions } from "./format.ts";
import { whyNotAHeader } from "./header-detection.ts";

/** How much of a table is read ahead to decide whether its first row is a header. */
const SAMPLE = { rows: 1000, chars: 1_000_000 };

const NO_HEADER = "If the file has no header, upload it with header=false (--header false)";

const REORDERED =
  "the header is repeated with its columns in another order. Upload the two parts apart, and join them with `data derive`.";

/** A non-blank row of a CSV file or a spreadsheet. */
export interface TableRecord {
  readonly line: number;
  readonly fields: readonly string[];
}

/** Turns records into rows keyed by column name. `misfitAdvice` says how to fix a row that does not fit the header. */
export async function* tableRows(
  records: AsyncGenerator<TableRecord>,
  options: FormatOptions,
  misfitAdvice: string,
): AsyncGenerator<SourceRow> {
  try {
    const sample = await takeSample(records);
    const [first, ...rest] = sample;
    if (first === undefined) return;
    const headless = options.header === false;
    const names = headless ? first.fields.map((_, i) => `column_${i + 1}`) : readHeader(first, rest, options);
    const width = names.findLastIndex(Boolean) + 1;

    const nameFields = ({ line, fields }: TableRecord): RowValues => {
      // Spreadsheets pad rows with empty cells, so only a value without a name is a fault.
      if (fields.length >= width && fields.every((field, i) => names[i] || field.trim() === ""))
        return Object.fromEntries(names.flatMap((name, i) => (name ? [[name, fields[i]]] : [])));
      const expected = headless ? `line ${first.line} has` : `the header on line ${first.line} names`;
      const fault = `the row has ${fields.length} value(s), but ${expected} ${names.filter(Boolean).length} column(s).`;
      throw lineError(line, `${fault} ${misfitAdvice}`);
    };
    // Joining two files leaves the second one's header among the rows.
    const isHeaderAgain = ({ fields }: TableRecord): boolean =>
      !headless && width > 1 && first.fields.every((name, i) => name === fields[i]);

    const isHeaderReordered = ({ fields }: TableRecord): boolean =>
      !headless && width > 1 && first.fields.every((name) => fields.includes(name));

    for (const some of [headless ? sample : rest, records]) {
      for await (const record of some) {
        if (isHeaderAgain(record)) options.warn("Rows that repeat the header were left out.");
        else if (isHeaderReordered(record)) throw lineError(record.line, REORDERED);
        else yield { line: record.line, values: nameFields(record) };
      }
    }
  } finally {
    await records.return(undefined);
  }
}

async function takeSample(records: AsyncGenerator<TableRecord>): Promise<TableRecord[]> {
  const sample: TableRecord[] = [];
  for (let chars = 0; sample.length < 2 || (sample.length < SAMPLE.rows && chars < SAMPLE.chars); ) {
    const next = await records.next();
    if (next.done) break;
    sample.push(next.value);
    for (const field of next.value.fields) chars += field.length + 1;
  }
  return sample;
}

function readHeader({ line, fields }: TableRecord, rest: readonly TableRecord[], options: FormatOptions): string[] {
  const below = rest.map((record) => record.fields);
  const sign = options.header ? undefined : whyNotAHeader(fields, below);
  if (sign) {
    throw lineError(
      line,
      `this looks like a row of data and not a header, since ${sign}. ${NO_HEADER}, which names the columns ` +
        "column_1, column_2 and so on. If this is the header, upload it with header=true (--header true).",
    );
  }
  const names = fields.map((field) => field.trim());
  if (names[0] === "") {
    // pandas and R write their row index as a first column with no name.
    names[0] = "column_1";
    options.warn('The first column has no name in the header, so it is called "column_1".');
  }
  const seen = new Set<string>();
  for (const name of names.filter(Boolean)) {
    if (seen.has(name)) throw lineError(line, `the header has two columns named "${name}". Rename one. ${NO_HEADER}.`);
    seen.add(name);
  }
  return names;
}
