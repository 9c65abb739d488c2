import { isRecord } from "../../../domain/collections.ts";

const ITEMS_SHOWN = 5;

/** A row for each key of each operation's summary. A long list of numbers is cut, and one of records takes a row each. */
export function analysisRows(result: Readonly<Record<string, unknown>>): string[][] {
  return Object.entries(result).flatMap(([name, summary]) =>
    Object.entries(isRecord(summary) ? summary : {})
      .flatMap(([key, value]) => linesOf(value).map((line, i) => [i === 0 ? key : "", line]))
      .map((row, i) => [i === 0 ? name : "", ...row]),
  );
}

function linesOf(value: unknown): string[] {
  return Array.isArray(value) && value.some(isRecord) ? value.slice(0, ITEMS_SHOWN).map(brief) : [brief(value)];
}

function brief(value: unknown): string {
  if (typeof value === "number") return String(Number.isInteger(value) ? value : Number(value.toPrecision(5)));
  if (Array.isArray(value)) {
    const more = value.length > ITEMS_SHOWN ? [`and ${value.length - ITEMS_SHOWN} more`] : [];
    return [...value.slice(0, ITEMS_SHOWN).map(brief), ...more].join(", ");
  }
  if (!isRecord(value)) return String(value ?? "-");
  return Object.entries(value)
    .map(([key, each]) => `${key} ${brief(each)}`)
    .join(", ");
}
