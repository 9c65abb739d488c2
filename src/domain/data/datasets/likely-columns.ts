import type { ColumnMapping } from "./columns.ts";
import { findColumn, foldName, isBlank, type RowValues, textOfCell } from "./row.ts";
import { recognisedShape } from "./shape-names.ts";

/** Common names for the question column and the reply column, the most likely first. */
export const USUAL_INPUTS = [
  "input",
  "prompt",
  "question",
  "instruction",
  "query",
  "problem",
  "text",
  "sentence",
  "content",
];
export const USUAL_TARGETS = [
  "target",
  "output",
  "completion",
  "answer",
  "response",
  "reply",
  "label_text",
  "label",
  "category",
];

export const IDENTIFIER = /^(|idx|index|column_1|unnamed.*|(.*_)?(uu)?id)$/;

const DOCUMENT_COLUMN = /^(text|content|body|document)$/;
/** Columns that say where a document is from. Any other might be a label, which the user would want to be learned. */
const DOCUMENT_SOURCE = /^(path|file|file_?name|url|timestamp|date|meta|metadata)$/;

/** Returns the column of documents, if the dataset has nothing else that could be learned. */
export function rawTextColumn(all: readonly string[]): string | undefined {
  const [only, ...others] = all.filter(
    (name) => !IDENTIFIER.test(foldName(name)) && !DOCUMENT_SOURCE.test(foldName(name)),
  );
  return only !== undefined && others.length === 0 && DOCUMENT_COLUMN.test(foldName(only)) ? only : undefined;
}

/**
 * Guesses which columns hold the question and the reply, by name if possible. Otherwise it takes the first column with
 * prose and the last other column. Mostly blank columns are ignored. Returns `{}` for rows in a known shape.
 */
export function likelyColumns(all: readonly string[], sample: readonly RowValues[] = []): Partial<ColumnMapping> {
  if (recognisedShape(all)) return {};
  const columns = all.filter(
    (column) => sample.filter((values) => isBlank(values[column])).length <= sample.length / 2,
  );
  const named = (names: readonly string[]): string | undefined =>
    names.flatMap((name) => findColumn(name, columns) ?? [])[0];
  const candidates = columns.filter((column) => !IDENTIFIER.test(foldName(column)));
  const questions = candidates.filter((column) => column !== named(USUAL_TARGETS));
  const input =
    named(USUAL_INPUTS) ?? questions.find((column) => holdsProse(column, sample)) ?? questions[0] ?? columns[0];
  return {
    input,
    target: [named(USUAL_TARGETS), ...candidates.reverse()].find((column) => column && column !== input),
  };
}

export function holdsProse(column: string, sample: readonly RowValues[]): boolean {
  const texts = sample.map((values) => textOfCell(values[column]).slice(0, 200));
  // Chinese, Japanese and Thai put no spaces between words.
  const phrases = texts.filter((text) => /\S\s+\S+\s+\S|[\p{sc=Han}\p{sc=Hiragana}\p{sc=Thai}]{5}/u.test(text));
  return phrases.length > sample.length / 2;
}
