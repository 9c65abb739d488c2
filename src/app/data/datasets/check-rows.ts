import { faultsOfRow, MAX_ROWS_LISTED } from "../../../domain/data/datasets/findings.ts";
import type { SourceRow } from "../../../domain/data/datasets/row.ts";
import { hasCode, TunesmithError } from "../../../domain/errors.ts";

interface FaultyRow {
  readonly line: number;
  readonly details: readonly string[];
}

/** Visits every row and reports all faulty rows in one error, so that the user can fix them in one go. */
export async function checkRows<Row extends SourceRow>(
  rows: AsyncIterable<Row>,
  visit: (row: Row) => unknown,
): Promise<void> {
  const listed: FaultyRow[] = [];
  let faulty = 0;
  for await (const row of rows) {
    try {
      await visit(row);
    } catch (error) {
      if (!hasCode(error, "invalid_data")) throw error;
      if (++faulty <= MAX_ROWS_LISTED) listed.push({ line: row.line, details: faultsOfRow(error, row) });
    }
  }
  if (faulty > 0) throw rowsError(faulty, listed);
}

/** The error for a dataset with `count` faulty rows, of which `rows` may be only the first few. */
export function rowsError(count: number, rows: readonly FaultyRow[]): TunesmithError {
  const listed = rows.toSorted((a, b) => a.line - b.line).slice(0, MAX_ROWS_LISTED);
  const faults = listed.flatMap(({ line, details }) => details.map((message) => ({ where: `line ${line}`, message })));
  const lead = count > 1 ? `${count} rows cannot be used. ` : "";
  return new TunesmithError("invalid_data", `${lead}Line ${listed[0]?.line}: ${listed[0]?.details.join(" ")}`, {
    faults,
  });
}
