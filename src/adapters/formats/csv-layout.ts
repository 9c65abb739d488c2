/** Spreadsheets save "CSV" with semicolons wherever the comma is the decimal mark. */
const DELIMITERS = [",", ";", "\t", "|"];
const SAMPLE_LINES = 50;

export interface CsvLayout {
  readonly delimiter: string;
  /** The number of non-blank lines above the header, which are titles or notes. */
  readonly titles: number;
  /** Whether the header has a space after every separator, as when a table is typed by hand. */
  readonly spaced?: boolean;
  /** Whether a header and rows of equal width were found. If not, the other fields are only guesses. */
  readonly regular: boolean;
}

export function detectCsvLayout(
  { head, header }: { head: string; header?: boolean },
  delimiters: readonly string[] = DELIMITERS,
): CsvLayout {
  const all = head.replace(/(?<=^|[,;\t|]) *"[^"]*(""[^"]*)*("|$(?![\s\S]))/gm, "_").split(/\r\n?|\n/);
  const filled = all.filter((line) => /[^\s,;|]/.test(line));
  // The sample from the start of the file may stop in the middle of its last line.
  const lines = filled.slice(0, filled.length > 3 && all.at(-1) !== "" ? -1 : undefined).slice(0, SAMPLE_LINES);
  const declared = /^sep=(.)/i.exec(lines[0] ?? "")?.[1];
  if (declared) return { delimiter: declared, titles: 1, regular: true };

  const layouts = delimiters
    .map((delimiter) => tryDelimiter(lines, delimiter, header))
    .filter(({ regular }) => regular);
  const delimiter = delimiters.find((each) => lines[0]?.includes(each)) ?? delimiters[0] ?? ",";
  return layouts.sort((a, b) => a.titles - b.titles)[0] ?? { delimiter, titles: 0, regular: false };
}

/** Tests a delimiter. Title lines fill only their first cell, and all rows below the header must have its width. */
function tryDelimiter(lines: readonly string[], delimiter: string, hasHeader?: boolean): CsvLayout {
  const rows = lines.map((line) => line.split(delimiter));
  const isWide = (cells: readonly string[]): boolean => cells.slice(1).some((cell) => cell.trim() !== "");
  // Without a header, a row that fills only its first cell is still a row.
  const titles = hasHeader === false && rows.some(isWide) ? 0 : rows.findIndex(isWide);
  const [header = [], ...body] = titles < 0 ? [] : rows.slice(titles);
  const spaced = header.slice(1).every((name) => name.startsWith(" "));
  // A real first row can hold sentences, as data or survey questions. Prose differs by having spaces after commas.
  const tabular = !header.some(isProse) || (titles === 0 && !spaced);
  const regular = body.length > 0 && tabular && body.every(({ length }) => length === header.length);
  return { delimiter, titles, regular, spaced };
}

/** Whether a text is too much like a sentence to be a column's name. */
export function isProse(text: string): boolean {
  const words = text.trim().split(/\s+/).length;
  return words > 7 || (words > 2 && /[.!]\s*$/.test(text)) || text.includes("。");
}
