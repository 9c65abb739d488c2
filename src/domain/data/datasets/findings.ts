import { z } from "zod";
import type { TunesmithError } from "../../errors.ts";
import type { SourceRow } from "./row.ts";

export const MAX_ROWS_LISTED = 100;
const MAX_LINES_NAMED = 5;

/** The kinds of problem that a dataset can have, in the order that a report lists them. Errors stop training. */
const KINDS = {
  malformed_row: { severity: "error", summary: "Not readable as a chat with a reply" },
  role_fault: { severity: "error", summary: "Messages in an order that cannot be trained" },
  think_tags: { severity: "error", summary: "Reasoning that breaks the think policy" },
  cannot_render: { severity: "error", summary: "Not expressible in the model's chat format" },
  not_text: { severity: "error", summary: "Not readable as raw text" },
  empty_document: { severity: "warning", summary: "No text, so training skips the row" },
  marked_untrained: { severity: "warning", summary: "Marked as a reply not to learn, so training skips the row" },
  unused_column: {
    severity: "warning",
    summary: "A column that other shapes put in the prompt, but this one does not",
  },
  nothing_to_learn: { severity: "warning", summary: "No trained token, so training skips the row" },
  cut: { severity: "warning", summary: "A reply that max_length cuts off" },
  unusual_roles: { severity: "warning", summary: "Messages in an unusual order" },
  control_tokens: { severity: "warning", summary: "Control tokens typed into the text, which stay text" },
  duplicate: { severity: "warning", summary: "A repeat of an earlier row" },
  overlap: { severity: "warning", summary: "A question that the other dataset asks too" },
} as const;
export type FindingCode = keyof typeof KINDS;
const CODES = Object.keys(KINDS) as FindingCode[];

export const findingSchema = z.object({
  code: z.enum(CODES),
  severity: z.enum(["error", "warning"]),
  summary: z.string(),
  count: z.int().describe("The number of rows with this problem"),
  rows: z
    .array(z.object({ id: z.int(), line: z.int(), details: z.array(z.string()) }))
    .describe("The first 100 such rows"),
});
export type DatasetFinding = z.infer<typeof findingSchema>;

/** Counts the rows that have each kind of problem, and keeps the details of the first few. */
export class FindingCollector {
  private readonly byCode = new Map<FindingCode, DatasetFinding>();

  /** Records a problem with a row. Does nothing if `details` is empty. */
  add(code: FindingCode, { id, line }: { id: number; line: number }, details: readonly string[]): void {
    if (details.length === 0) return;
    const finding = this.byCode.get(code) ?? { code, ...KINDS[code], count: 0, rows: [] };
    this.byCode.set(code, finding);
    if (++finding.count <= MAX_ROWS_LISTED) finding.rows.push({ id, line, details: [...details] });
  }

  list(): DatasetFinding[] {
    return CODES.flatMap((code) => this.byCode.get(code) ?? []);
  }
}

/** An error's messages about one row, without the line number. A renderer's error has no line, and is used whole. */
export function faultsOfRow(error: TunesmithError, { line }: SourceRow): string[] {
  const faults = error.faults.filter(({ where }) => where === `line ${line}`);
  return faults.length > 0 ? faults.map(({ message }) => message) : [error.message];
}

/** Describes some rows for a message, as in `2 rows (lines 4, 9)`. */
export function nameRows(lines: readonly number[], count = lines.length): string {
  const listed = lines.slice(0, MAX_LINES_NAMED).join(", ") + (count > MAX_LINES_NAMED ? "..." : "");
  return count === 1 ? `1 row (line ${listed})` : `${count} rows (lines ${listed})`;
}
