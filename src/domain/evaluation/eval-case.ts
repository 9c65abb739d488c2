import { textOf } from "../chat/message.ts";
import { getOrCreate } from "../collections.ts";
import { listCell } from "../data/datasets/chat-cells.ts";
import { checkColumnNames, checkColumns } from "../data/datasets/columns.ts";
import { cellText, findCell, isBlank, type SourceRow, textOfCell } from "../data/datasets/row.ts";
import { toEvalCase } from "../data/datasets/row-chats.ts";
import { specError } from "../validation.ts";
import type { EvalColumns } from "./eval-columns.ts";
import type { TaskState } from "./solvers/solver.ts";

const MAX_GROUPS = 1000;

interface EvalRowMapping {
  readonly columns?: EvalColumns;
  readonly system_prompt?: string;
  readonly seed: number;
}

/** Checks a spec's columns against a dataset's column names, without reading any rows. */
export function checkEvalColumns(columns: EvalColumns | undefined, available: readonly string[]): void {
  if (columns === undefined) checkColumns(columns, available);
  else checkColumnNames(columns, available);
}

/** Converts a dataset row to the state that the first solver receives. */
export function initialState(row: SourceRow & { readonly id: number }, mapping: EvalRowMapping): TaskState {
  const { prompt, tools, target, targetCalls } = toEvalCase(row, mapping);
  const { targets, choices } = mapping.columns ?? {};
  return {
    question: prompt
      .filter(({ role }) => role !== "system")
      .map(textOf)
      .join("\n"),
    messages: prompt,
    tools,
    targets: targets === undefined ? [target ?? []].flat() : listCell(row, targets),
    targetCalls,
    choices: choicesOf(row, choices),
    row,
    seed: [mapping.seed, row.id],
  };
}

/** A row's value in each of the columns, as text. A blank cell gives "". */
export function groupsOf({ values }: Pick<SourceRow, "values">, columns: readonly string[]): Record<string, string> {
  return Object.fromEntries(columns.map((column) => [column, textOfCell(findCell(values, column)).trim()]));
}

/**
 * Returns a function that is called with each row's groups, and throws once a column has too many distinct values.
 * Grouping by ids or free text would make the result as large as the data.
 */
export function groupLimit(key: string): (groups: Readonly<Record<string, string>>) => void {
  const seen = new Map<string, Set<string>>();
  return (groups) => {
    for (const [column, value] of Object.entries(groups)) {
      const values = getOrCreate(seen, column, () => new Set<string>()).add(value);
      if (values.size <= MAX_GROUPS) continue;
      throw specError(key, `"${column}" has over ${MAX_GROUPS} values. Choose a column of categories.`);
    }
  };
}

function choicesOf(row: SourceRow, columns: EvalColumns["choices"]): string[] {
  if (columns === undefined) return [];
  if (typeof columns === "string") return listCell(row, columns);
  // Trailing choice columns may be blank. An earlier blank is an error, because it would shift the letters.
  const last = columns.findLastIndex((column) => !isBlank(findCell(row.values, column)));
  return columns.slice(0, last + 1).map((column) => cellText(row, column));
}
