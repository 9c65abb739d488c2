import { JSON_TOKEN } from "../../domain/data/datasets/exact-json.ts";
import { foldName, lineError } from "../../domain/data/datasets/row.ts";
import type { FileFormat, FormatOptions } from "./format.ts";
import { parseRow } from "./json-row.ts";
import { readLines, readText, rowTooLarge, type TextLine } from "./lines.ts";

/** A list of objects under a `ROWS_KEY` is the file's rows. Under a `CELL_KEY` it is one cell of a single row. */
const ROWS_KEY = /^(data|rows|records|examples|items|samples|instances|results)$/;
const CELL_KEY = /^(messages|conversations|tools|prompt|completion|chosen|rejected)$/;

/** Reads a JSON list of objects, bare or inside a wrapper object, or a sequence of objects that span lines. */
export const json: FileFormat = {
  recognises: (head) =>
    /^\s*(\/\/.*[\r\n]\s*)*(\[\s*[[{"\]]|\{[ \t]*[\r\n])/.test(head) || wrapperKey(head) !== undefined,

  async *read(bytes, options) {
    const splitter = new RowSplitter(options);
    for await (const text of readText(bytes, options)) {
      for (const row of splitter.feed(text)) yield parseRow(row, options);
    }
    splitter.end();
  },
};

/** If the file is one wrapper object, such as `{"data": [...]}`, returns the key that holds the rows. */
function wrapperKey(head: string): string | undefined {
  if (!/^\s*\{/.test(head)) return undefined;
  const tokens = head.match(JSON_TOKEN) ?? [];
  const lists: string[] = [];
  let depth = 0;
  for (const [i, token] of tokens.entries()) {
    if (depth === 0 && i > 0) return undefined;
    if (depth === 1 && token === "[" && tokens[i + 1] === "{") lists.push(tokens[i - 2]?.slice(1, -1) ?? "");
    if (token === "{" || token === "[") depth++;
    if (token === "}" || token === "]") depth--;
  }
  const named = lists.find((key) => ROWS_KEY.test(foldName(key)));
  if (named !== undefined || lists.some((key) => CELL_KEY.test(foldName(key)))) return named;
  // On one line, an object with other keys before its list is more likely a row of JSONL.
  return /^\s*\{\s*[\r\n]/.test(head) || tokens[3] === "[" ? lists[0] : undefined;
}

/** Finds where each row starts and ends. It works on pieces of text, since a whole file may be a single line. */
class RowSplitter {
  private readonly wrapper: string | undefined;
  /** How many brackets are open around a row. */
  private readonly rowDepth: number;
  private depth = 0;
  private line = 1;
  private inString = false;
  private escaped = false;
  /** The latest string read in the wrapper object. When a list opens, this is the list's key. */
  private key = "";
  private inList = false;
  /** The bracket that opened the wrapper's current value. */
  private opened = "";
  private closed = false;
  private row: { line: number; text: string; size: number } | undefined;

  constructor(private readonly options: FormatOptions) {
    this.wrapper = wrapperKey(options.head);
    this.rowDepth = this.wrapper !== undefined ? 2 : /^\s*\[/.test(options.head) ? 1 : 0;
    if (this.wrapper !== undefined)
      options.warn(`The rows were read from "${this.wrapper}", and any keys beside it left out.`);
  }

  *feed(chunk: string): Generator<TextLine> {
    let start = 0;
    for (let at = 0; at < chunk.length; at++) {
      const char = chunk.charAt(at);
      if (char === "\n") this.line++;
      if (this.inString) {
        this.stepString(char);
        continue;
      }
      if (!this.row && this.startsRow(char)) [this.row, start] = [{ line: this.line, text: "", size: 0 }, at];
      if (char === '"') [this.inString, this.key] = [true, ""];
      else if (char === "{" || char === "[") this.depth++;
      else if (char === "}" || char === "]") {
        this.closed = --this.depth === 0 && this.rowDepth > 0;
        if (!this.row || this.depth > this.rowDepth) continue;
        this.hold(chunk.slice(start, at + 1));
        yield { line: this.row.line, text: this.row.text };
        this.row = undefined;
      }
    }
    this.hold(chunk.slice(start));
  }

  end(): void {
    if (this.depth === 0) return;
    throw lineError(this.row?.line ?? this.line, "a bracket or a quote is never closed. Is the file cut short?");
  }

  private stepString(char: string): void {
    this.inString = this.escaped || char !== '"';
    this.escaped = !this.escaped && char === "\\";
    if (this.inString && !this.row && this.key.length < this.options.head.length) this.key += char;
  }

  /** Whether a character between rows starts a new row. Throws for any character that could cause a row to be lost. */
  private startsRow(char: string): boolean {
    // Skip whitespace, commas and byte-order marks.
    if (" \t\n,\uFEFF".includes(char)) return false;
    if (char === "/") throw lineError(this.line, "JSON has no comments. Remove this one.");
    if (this.closed)
      throw lineError(
        this.line,
        "there is more after the end of the JSON. If each line is a row, name the format: jsonl.",
      );
    if (this.wrapper !== undefined && this.depth === 1) {
      this.opened = char;
      this.inList = char === "[" && this.key === this.wrapper;
    }
    if (this.depth !== this.rowDepth) return false;
    if (this.wrapper === undefined || this.inList) {
      if (char === "{" || (char === "]" && this.depth > 0)) return char === "{";
      throw lineError(this.line, 'expected a JSON object, such as {"text": "..."}, for each row.');
    }
    if (char === "{" && this.opened === "[" && !ROWS_KEY.test(foldName(this.wrapper))) {
      throw lineError(
        this.line,
        `there is another list of rows beside "${this.wrapper}". Save each in a file of its own.`,
      );
    }
    return false;
  }

  private hold(piece: string): void {
    if (!this.row) return;
    this.row.text += piece;
    this.row.size += Buffer.byteLength(piece);
    if (this.row.size > this.options.maxRowBytes) throw rowTooLarge(this.row.line, this.options.maxRowBytes);
  }
}

export const jsonl: FileFormat = {
  // Also matches objects below one stray line, so that such a file is refused as bad JSON and not as bad CSV.
  recognises: (head) => /^\s*(\{|[^#\s][^\n]*\n(\s*\n)?\{"\w+":)/.test(head),

  async *read(bytes, options) {
    for await (const source of readLines(bytes, options)) {
      const start = source.text.trimStart();
      if (start === "") continue;
      if (!start.startsWith("{"))
        throw lineError(source.line, 'expected a JSON object, such as {"text": "..."}, on each line.');
      yield parseRow(source, options);
    }
  },
};
