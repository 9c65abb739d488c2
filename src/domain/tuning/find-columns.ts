import type { ColumnMapping } from "../data/datasets/columns.ts";
import { checkColumnNames, describeColumns } from "../data/datasets/columns.ts";
import { holdsProse, IDENTIFIER, rawTextColumn, USUAL_INPUTS, USUAL_TARGETS } from "../data/datasets/likely-columns.ts";
import type { RowValues } from "../data/datasets/row.ts";
import { findColumn, foldName, textOfCell } from "../data/datasets/row.ts";
import { recognisedShape } from "../data/datasets/shape-names.ts";
import { specError } from "../validation.ts";
import { quoted } from "./target-format.ts";

/** Matches row numbers, ids, dates and times: digits with little else, or a long run of hexadecimal digits. */
const CODE = /^(\D{0,8}\d[\d\s:./TZ+-]*|[\da-f-]{16,})$/i;
const DATE = /^(\d{4}-\d\d-\d\d|\d\d?[./]\d\d?[./]\d{2,4})([ T][\d:.+Z -]*)?$/;

/**
 * Finds the input and target columns that a spec leaves out, or returns undefined for rows in a known shape. Unlike
 * `likelyColumns`, it throws when more than one choice is plausible, since a wrong guess would waste the whole run.
 */
export function findColumns(
  given: Partial<ColumnMapping>,
  all: readonly string[],
  sample: readonly RowValues[],
  groupBy?: string,
): Required<ColumnMapping> | undefined {
  checkColumnNames(given, all);
  const [namedInput, namedTarget, group] = [given.input, given.target, groupBy].map((n) => n && findColumn(n, all));
  if (!namedInput && !namedTarget && recognisedShape(all)) return undefined;
  if (namedInput && namedInput === namedTarget) throw specError("columns.target", "it cannot also be the input.");
  if (!namedTarget && rawTextColumn(all)) {
    const advice =
      "To learn them as raw text, start an `sft` run with `tunesmith train run`. Else name the answers' column.";
    throw specError("columns.target", `the rows are documents, with no answers. ${advice} ${describeColumns(all)}`);
  }

  const usable = all.filter((column) => column !== group && holdsData(column, sample));
  const usual = (names: readonly string[], among: readonly string[]): string[] =>
    names.flatMap((name) => findColumn(name, among) ?? []);

  const targetsByName = namedTarget ? [namedTarget] : usual(USUAL_TARGETS, usable);
  const questions = usable.filter((column) => !targetsByName.includes(column));
  const prose = questions.filter((column) => holdsProse(column, sample));
  // With only two columns, the input comes first unless only the other holds prose.
  const ofTwo = usable.length === 2 ? questions.slice(0, 1) : [];
  const input = namedInput || choose("input", all, [usual(USUAL_INPUTS, questions), prose, ofTwo], questions);

  const answers = usable.filter((column) => column !== input);
  const byName = targetsByName.filter((column) => column !== input);
  // The Hub's datasets often have both a number and a name for each label.
  const spelledOut = byName.length === 2 ? usual(["label_text"], byName) : [];
  const varying = answers.filter((column) => varies(column, sample));
  return { input, target: namedTarget || choose("target", all, [byName, spelledOut, varying], answers) };
}

/** Says which columns with data were passed over, so that a choice made by a column's name is not silent. */
export function unusedColumnWarnings(
  used: readonly (string | undefined)[],
  all: readonly string[],
  sample: readonly RowValues[],
): string[] {
  const taken = used.map((name) => name && findColumn(name, all));
  const unused = all.filter((column) => !taken.includes(column) && holdsData(column, sample) && varies(column, sample));
  return unused.length > 0
    ? [`These columns are not used: ${quoted(unused)}. If one should be, name the input and the target.`]
    : [];
}

function varies(column: string, sample: readonly RowValues[]): boolean {
  return new Set(sample.map((values) => textOfCell(values[column]))).size > 1;
}

/** Takes the first list that has exactly one column, or else asks the user. */
function choose(role: "input" | "target", all: readonly string[], hints: string[][], possible: string[]): string {
  const column = [...hints, possible].find((columns) => columns.length === 1)?.[0];
  if (column !== undefined) return column;
  const what = role === "input" ? "the text that the model reads" : "the answer that the model should give";
  const doubt = possible.length > 0 ? `any of ${possible.join(", ")} could hold` : "no column seems to hold";
  throw specError(`columns.${role}`, `${doubt} ${what}. Say which column does. ${describeColumns(all)}`);
}

/** False for a column that is mostly blank, or that holds ids or dates. */
function holdsData(column: string, sample: readonly RowValues[]): boolean {
  const cells = sample.map((values) => textOfCell(values[column]).trim()).filter(Boolean);
  if (cells.length === 0) return false;
  if ([...USUAL_INPUTS, ...USUAL_TARGETS].includes(foldName(column))) return true;
  if (cells.length < sample.length / 2 || IDENTIFIER.test(foldName(column))) return false;
  if (cells.every((cell) => DATE.test(cell))) return false;
  return new Set(cells).size < cells.length || !cells.every((cell) => cell.length <= 64 && CODE.test(cell));
}
