import type { Confusion } from "../../../domain/evaluation/confusion.ts";
import { formatCount, formatPercent } from "../../../domain/text/quantities.ts";
import { table } from "../table.ts";

const MISTAKES_SHOWN = 2;
const UNEXPECTED_SHOWN = 5;
const FIGURES = ["PRECISION", "RECALL", "F1", "SUPPORT"];

/** Formats the classes or fields, the weakest first, and then the commonest replies or fields that no target has. */
export function formatConfusion({ scorer, n, classes, fields, unexpected }: Confusion): string {
  const classRows = weakestFirst(classes).map((each) => [each.label, ...figuresOf(each), mistakesOf(each)]);
  const fieldRows = weakestFirst(fields).map((each) => [each.field, ...figuresOf(each)]);
  const others = unexpected.commonest.slice(0, UNEXPECTED_SHOWN).map(({ text, count }) => [count, text || "(empty)"]);
  const kind = classes.length > 0 ? "Replies that are no class" : "Fields that no target has";
  return [
    `${scorer} on ${formatCount(n)} samples with a target.`,
    classes.length > 0 && table([["CLASS", ...FIGURES, "MISTAKEN FOR"], ...classRows]),
    fields.length > 0 && table([["FIELD", ...FIGURES], ...fieldRows]),
    others.length > 0 && `${kind}: ${formatCount(unexpected.count)}. The commonest:\n${table(others)}`,
  ]
    .filter(Boolean)
    .join("\n\n");
}

function weakestFirst<Row extends { f1: number }>(rows: readonly Row[]): Row[] {
  return rows.toSorted((a, b) => a.f1 - b.f1);
}

function figuresOf({ precision, recall, f1, support }: Omit<Confusion["fields"][number], "field">): string[] {
  return [...[precision, recall, f1].map(formatPercent), formatCount(support)];
}

function mistakesOf({ label: own, taken_for }: Confusion["classes"][number]): string {
  const mistakes = taken_for.filter(({ label }) => label !== own).slice(0, MISTAKES_SHOWN);
  return mistakes.map(({ label, count }) => `${formatCount(count)} ${label ?? "(no class)"}`).join(", ");
}
