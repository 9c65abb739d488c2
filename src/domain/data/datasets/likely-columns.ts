import type { ColumnMapping } from "./columns.ts";
import { findColumn, foldName, isBlank, type RowValues, textOfCell } from "./row.ts";
import { recognisedShape } from "./shape-names.ts";

/** The likeliest first. */
const INPUTS = ["input", "prompt", "question", "instruction", "query", "problem", "text", "sentence", "content"];
const TARGETS = ["target", "output", "completion", "answer", "response", "reply", "label_text", "label", "category"];

const IDENTIFIER = /^(|idx|index|column_1|unnamed.*|(.*_)?(uu)?id)$/;

/**
 * Which columns seem to hold the question and the reply: by their names, or else the first in which the sample has
 * prose, and the last of the others. Columns that are mostly blank do not count. Nothing for a known shape.
 */
export function likelyColumns(all: readonly string[], sample: readonly RowValues[] = []): Partial<ColumnMapping> {
  if (recognisedShape(all)) return {};
  const columns = all.filter(
    (column) => sample.filter((values) => isBlank(values[column])).length <= sample.length / 2,
  );
  const named = (names: readonly string[]): string | undefined =>
    names.flatMap((name) => findColumn(name, columns) ?? [])[0];
  const candidates = columns.filter((column) => !IDENTIFIER.test(foldName(column)));
  const questions = candidates.filter((column) => column !== named(TARGETS));
  const input = named(INPUTS) ?? questions.find((column) => holdsProse(column, sample)) ?? questions[0] ?? columns[0];
  return { input, target: [named(TARGETS), ...candidates.reverse()].find((column) => column && column !== input) };
}

function holdsProse(column: string, sample: readonly RowValues[]): boolean {
  const texts = sample.map((values) => textOfCell(values[column]).slice(0, 200));
  // Chinese, Japanese and Thai put no spaces between words.
  const phrases = texts.filter((text) => /\S\s+\S+\s+\S|[\p{sc=Han}\p{sc=Hiragana}\p{sc=Thai}]{5}/u.test(text));
  return phrases.length > sample.length / 2;
}
