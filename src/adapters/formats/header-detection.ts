import { groupBy } from "../../domain/collections.ts";
import { foldName } from "../../domain/data/datasets/row.ts";

/** Common column names, which are rarely a value in a data row. */
const USUAL_NAME =
  /^(id|text|label|category|input|output|target|prompt|completion|question|answer|instruction|response|messages?|timestamp)$/;
/** A number, an amount or a date, in any country's spelling. */
const FIGURE = /^[-+\p{Sc} ]*\d[\d\s.,:/'%\p{Sc}-]*$/u;
const YEAR = /^(19|20)\d\d$/;
const SENTENCE_END = /[.!?。！？؟।]$/;
const WORDS = new Intl.Segmenter("und", { granularity: "word" });
/** How many characters of a cell are examined to tell whether it is a sentence. */
const OPENING_CHARS = 200;

interface SampledColumn {
  /** The column's cell in the first row, which would be its name if that row is a header. */
  readonly top: string;
  /** The non-blank cells in the later rows. */
  readonly below: readonly string[];
}

/**
 * Returns the reason why a table's first row is probably data and not a header, or undefined. Each of its cells is
 * compared with the cells below it: a value resembles them, and a column name does not.
 */
export function whyNotAHeader(first: readonly string[], rows: readonly (readonly string[])[]): string | undefined {
  // Ignore copies of the first row, because a header appears again where two files were joined.
  const others = rows.filter((row) => first.some((cell, i) => cell.trim() !== row[i]?.trim()));
  const columns = first
    .map((top, i) => ({ top: top.trim(), below: others.map((row) => row[i]?.trim() ?? "").filter(Boolean) }))
    .filter(({ top, below }) => top !== "" && below.length > 0);
  if (isNumbering(first) || columns.filter(({ top }) => USUAL_NAME.test(foldName(top))).length > 1) return undefined;

  const label = columns.find(isRepeatedLabel);
  if (label && !columns.some(isTextOverFigures)) return `${quoted(label)} is also a value further down its column`;
  if (columns.some(isName)) return undefined;
  const figure = columns.find(
    ({ top, below }) => FIGURE.test(top) && mostly(below, FIGURE) && !isYearOfFigures(top, below),
  );
  if (figure) return `${quoted(figure)} is a number or a date, like the values below it`;
  const sentence = columns.find(isSentence);
  return sentence && `${quoted(sentence)} reads like the values below it`;
}

/** pandas writes the header 0, 1, 2 and so on for columns that have no names. */
function isNumbering(first: readonly string[]): boolean {
  const names = first.filter(Boolean);
  return names.length > 0 && names.every((name, i) => name === String(i));
}

/** Whether the top cell recurs as a label. One repeat is not enough in free text, where it can happen by chance. */
function isRepeatedLabel({ top, below }: SampledColumn): boolean {
  const repeats = below.filter((value) => value === top).length;
  return repeats > 0 && (repeats / below.length >= 0.1 || unseenShare(below) < 0.1);
}

function isTextOverFigures({ top, below }: SampledColumn): boolean {
  return !FIGURE.test(top) && below.every((value) => FIGURE.test(value));
}

function isYearOfFigures(top: string, below: readonly string[]): boolean {
  return YEAR.test(top) && !mostly(below, YEAR);
}

function isName(column: SampledColumn): boolean {
  const { top, below } = column;
  if (USUAL_NAME.test(foldName(top)) || isTextOverFigures(column)) return true;
  if (below.includes(top)) return false;
  // If all the values below repeat, they are a closed set of labels, and the top cell is not one of them.
  if (below.length >= 4 && unseenShare(below) < 0.05) return true;
  if (isSentence(column) || FIGURE.test(top)) return false;
  if (/^\p{Lu}/u.test(top) && mostly(below, /^\p{Ll}/u)) return true;
  // A single word above many phrases is a column name.
  return below.length >= 10 && !/\s/.test(top) && mostly(below, /\s/);
}

/** Whether the top cell is a sentence like those below. A wordy column name is shorter, or has another ending. */
function isSentence({ top, below }: SampledColumn): boolean {
  const closed = SENTENCE_END.test(top);
  if (wordsIn(top) < (closed ? 3 : 4)) return false;
  const asks = (text: string): boolean => /[?？؟]$/.test(text);
  const alike = below.filter((value) => (asks(top) ? asks(value) : closed || !SENTENCE_END.test(value)));
  const longest = (closed ? 4 : 1.5) * top.length;
  return alike.filter((value) => value.length <= longest && wordsIn(value) >= 3).length >= 0.02 * below.length;
}

function wordsIn(text: string): number {
  return [...WORDS.segment(text.slice(0, OPENING_CHARS))].filter(({ isWordLike }) => isWordLike).length;
}

/** The Good-Turing estimate of the chance that the next value is new: the share of values that were seen only once. */
function unseenShare(values: readonly string[]): number {
  return [...groupBy(values, String).values()].filter(({ length }) => length === 1).length / values.length;
}

function mostly(values: readonly string[], pattern: RegExp): boolean {
  return values.filter((value) => pattern.test(value)).length >= 0.9 * values.length;
}

function quoted({ top }: SampledColumn): string {
  return JSON.stringify(top.length > 60 ? `${top.slice(0, 60)}…` : top);
}
