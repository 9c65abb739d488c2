import { countsOf } from "../collections.ts";
import { normalizeForComparison } from "../data/datasets/comparable.ts";
import { nameRows } from "../data/datasets/findings.ts";
import type { SplitKeys } from "../data/datasets/split.ts";
import type { Example } from "./example.ts";
import { classesOf } from "./example.ts";
import type { TargetFormat } from "./target-format.ts";
import { quoted, targetFormatOf } from "./target-format.ts";
import type { KeyedRow, ThreeWaySplit } from "./three-way-split.ts";
import { questionGroups, threeWaySplit } from "./three-way-split.ts";
import type { TaskSettings, TuneSpec } from "./tune-spec.ts";

type SplitSettings = TaskSettings & Pick<TuneSpec, "seed" | "group_by">;

/** What `planSplit` needs to know of a row. Free text needs no target. */
export interface RowDescription extends Pick<Example, "line" | "target"> {
  readonly keys: SplitKeys;
}

type DescribedRow = RowDescription & KeyedRow & { readonly position: number };

export interface SplitPlan {
  /** Each part's rows, by their position in `rows`, or in `ownTest` for the user's own test rows. */
  readonly parts: Readonly<Record<"train" | "validation" | "test", readonly number[]>>;
  readonly testGroups: readonly number[] | undefined;
  readonly format: TargetFormat;
  readonly warnings: readonly string[];
}

/**
 * Splits rows and learns the format of their targets. This takes seconds on many rows, so it may run in another process.
 * The rows come as lines of JSON, because copying one long text there is far quicker than copying many objects.
 */
export function planSplit(settings: SplitSettings, rows: string, ownTest: string | undefined): SplitPlan {
  const parse = (lines: string): DescribedRow[] =>
    lines
      .split("\n")
      .filter(Boolean)
      .map((line, position) => {
        const row: RowDescription = JSON.parse(line);
        return { ...row, position, classes: classesOf(row, settings).map(normalizeForComparison) };
      });
  const split = threeWaySplit(parse(rows), ownTest === undefined ? undefined : parse(ownTest), settings.seed);
  const positions = (part: readonly DescribedRow[]): number[] => part.map(({ position }) => position);
  const format = targetFormatOf(split.train, settings);
  return {
    parts: { train: positions(split.train), validation: positions(split.validation), test: positions(split.test) },
    testGroups: questionGroups(split.test),
    format,
    warnings: [...format.warnings, ...warningsOf(split, settings)],
  };
}

const FEW_ROWS = 30;
const FEW_OF_A_CLASS = 5;

function warningsOf({ train, validation, test, leaking }: ThreeWaySplit<DescribedRow>, spec: SplitSettings): string[] {
  const known = new Set(train.flatMap(({ classes }) => classes));
  const unknown = [...new Set(test.flatMap(({ classes }) => classes))].filter((label) => !known.has(label));
  const counts = [validation, test].map((part) => countsOf(part.flatMap(({ classes }) => classes)));
  const scarce = [...known].filter((label) => counts.some((inPart) => (inPart.get(label) ?? 0) < FEW_OF_A_CLASS));
  const lines = leaking.map(({ line }) => line).sort((a, b) => a - b);
  return [
    lines.length > 0 &&
      `Skipping ${nameRows(lines)} whose question${spec.group_by ? " or group" : ""} is in the test rows too.`,
    unknown.length > 0 &&
      `No training row has these labels of the test rows, so they count as mistakes: ${quoted(unknown)}.`,
    spec.metric === "macro_f1" &&
      scarce.length > 0 &&
      `Macro F1 is rough, as these classes have under ${FEW_OF_A_CLASS} validation or test rows: ${quoted(scarce)}.`,
    Math.min(validation.length, test.length) < FEW_ROWS &&
      `With ${validation.length} validation rows and ${test.length} test rows, the choice and the score are rough.`,
  ].filter((warning) => warning !== false);
}
