import type { Columns } from "../../../../domain/datasets/columns.ts";
import { recognisedShape } from "../../../../domain/datasets/shape-names.ts";

/** The likeliest first. */
const INPUTS = ["input", "prompt", "question", "instruction", "query", "problem", "text", "sentence", "content"];
const TARGETS = ["target", "output", "completion", "answer", "response", "reply", "label_text", "label", "category"];

const IDENTIFIER = /^(|idx|index|column_1|unnamed.*|(.*[_ ])?(uu)?id)$/;

/** By the columns' names, and failing that by their order. Nothing for a layout that needs no mapping. */
export function guessColumns(columns: readonly string[]): Partial<Columns> {
  if (recognisedShape(columns)) return {};
  const named = (names: readonly string[]): string | undefined =>
    names.flatMap((name) => columns.filter((column) => fold(column) === name))[0];
  const candidates = columns.filter((column) => !IDENTIFIER.test(fold(column)));
  const input = named(INPUTS) ?? candidates.find((column) => column !== named(TARGETS)) ?? columns[0];
  return { input, target: [named(TARGETS), ...candidates.reverse()].find((column) => column && column !== input) };
}

/** A name that the service accepts, from a file's. */
export function guessName(filename: string): string {
  return filename
    .replace(/\.\w+$/, "")
    .normalize("NFKD")
    .replace(/\p{Mark}/gu, "")
    .replace(/[^\w.-]+/g, "-")
    .replace(/^[_.-]+|-+$/g, "")
    .slice(0, 100);
}

function fold(column: string): string {
  return column.trim().toLowerCase();
}
