import type { SplitKeys } from "../data/datasets/split.ts";
import { relatedRows, splitRows } from "../data/datasets/split.ts";
import { Pcg64 } from "../random.ts";
import { specError } from "../validation.ts";

/** Fewer rows than this leave too few to choose a model and to test it. */
const MIN_ROWS = 20;
const MAX_TEST_ROWS = 2000;
const MAX_VALIDATION_ROWS = 1000;

export interface KeyedRow {
  readonly keys: SplitKeys;
  /** The row's classes, each of which the training rows must keep. */
  readonly classes: readonly string[];
}

export interface ThreeWaySplit<Row> {
  readonly train: Row[];
  readonly validation: Row[];
  readonly test: Row[];
  /** The rows that were left out because the user's own test rows ask the same question. */
  readonly leaking: Row[];
}

/** Splits rows so that no question or group is in two parts. Each part is shuffled, so any prefix is a fair sample. */
export function threeWaySplit<Row extends KeyedRow>(
  rows: readonly Row[],
  ownTest: readonly Row[] | undefined,
  seed: number,
): ThreeWaySplit<Row> {
  checkRowCount(rows.length);
  const leaking = ownTest ? relatedTo(rows, ownTest) : new Set<Row>();
  const { kept: rest, heldOut: test } = ownTest
    ? { kept: rows.filter((row) => !leaking.has(row)), heldOut: new Pcg64(seed).shuffle(ownTest) }
    : holdOut(rows, Math.min(MAX_TEST_ROWS, rows.length / 5), seed);
  if (leaking.size > 0 && rest.length < MIN_ROWS) {
    throw specError("test_dataset", "it has the question of nearly every training row. Leave it out, or name others.");
  }
  // A tenth of the rows, or up to a fifth of a small dataset, as a choice made on very few rows is mostly luck.
  const wanted = Math.max(rest.length / 10, Math.min(200, rest.length / 5));
  const { kept: train, heldOut: validation } = holdOut(rest, Math.min(MAX_VALIDATION_ROWS, wanted), seed);
  if (train.length > 0 && validation.length > 0 && test.length > 0)
    return { train, validation, test, leaking: [...leaking] };
  throw specError(
    "dataset",
    "the rows cannot be split three ways, because nearly all share one question or group, or have a class of their " +
      "own. Add other rows, or check `columns`, `group_by` and `task`.",
  );
}

export function checkRowCount(usable: number): void {
  if (usable >= MIN_ROWS) return;
  const fact = `only ${usable} of its rows have an input and a target`;
  throw specError("dataset", `${fact}, and it takes ${MIN_ROWS} to train, choose and test a model. Add more rows.`);
}

function relatedTo<Row extends KeyedRow>(rows: readonly Row[], others: readonly Row[]): Set<Row> {
  const groups = relatedRows([...rows, ...others].map(({ keys }) => keys));
  const shared = groups.filter((group) => group.some((index) => index >= rows.length));
  return new Set(shared.flat().flatMap((index) => rows[index] ?? []));
}

/** Holds out about `size` rows, but never the last rows of a class. */
function holdOut<Row extends KeyedRow>(
  rows: readonly Row[],
  size: number,
  seed: number,
): { kept: Row[]; heldOut: Row[] } {
  const { train, test } = splitRows(
    rows,
    Math.max(1, Math.round(size)),
    seed,
    rows.map(({ keys }) => keys),
  );
  const known = new Set(train.flatMap(({ classes }) => classes));
  const returned = new Set<Row>();
  for (const group of relatedRows(test.map(({ keys }) => keys))) {
    const members = group.map((index) => test[index] as Row);
    const classes = members.flatMap((row) => row.classes);
    if (classes.every((label) => known.has(label))) continue;
    for (const label of classes) known.add(label);
    for (const row of members) returned.add(row);
  }
  return { kept: [...train, ...returned], heldOut: test.filter((row) => !returned.has(row)) };
}

/**
 * Numbers the groups of rows that ask the same question, if enough do that an interval must resample whole groups.
 * Returns undefined if the rows are as good as independent.
 */
export function questionGroups(rows: readonly KeyedRow[]): number[] | undefined {
  const groups = relatedRows(rows.map(({ keys }) => keys));
  if (groups.length > 0.9 * rows.length) return undefined;
  const numbers: number[] = [];
  for (const [number, group] of groups.entries()) for (const index of group) numbers[index] = number;
  return numbers;
}
