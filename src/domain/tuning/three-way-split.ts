import { countsOf } from "../collections.ts";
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
  const fact = `only ${usable} of its rows have an input and a target in text`;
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
  const [kept, heldOut] = [[...train, ...returned], test.filter((row) => !returned.has(row))];
  const rare = rowsOfAbsentClasses(kept, heldOut);
  return { kept: kept.filter((row) => !rare.has(row)), heldOut: new Pcg64(seed).shuffle([...heldOut, ...rare]) };
}

/**
 * One row of each class that has none held out, since a score says nothing of a class that it never meets. There are
 * none if so many classes are absent that adding them would change the mix of the held-out rows.
 */
function rowsOfAbsentClasses<Row extends KeyedRow>(kept: readonly Row[], heldOut: readonly Row[]): Set<Row> {
  const present = new Set(heldOut.flatMap(({ classes }) => classes));
  const counts = countsOf(kept.flatMap(({ classes }) => classes));
  const hasSpareRows = (label: string): boolean => (counts.get(label) ?? 0) >= 3;
  const absent = [...counts.keys()].filter((label) => !present.has(label) && hasSpareRows(label));
  if (absent.length === 0 || absent.length > Math.max(1, heldOut.length / 10)) return new Set();
  const unrelated = relatedRows(kept.map(({ keys }) => keys)).flatMap((group) =>
    group.length === 1 ? (kept[group[0] as number] ?? []) : [],
  );
  const rows = new Set<Row>();
  for (const label of absent) {
    const row = unrelated.find(({ classes }) => classes.includes(label) && classes.every(hasSpareRows));
    if (!row || rows.has(row)) continue;
    rows.add(row);
    for (const each of row.classes) counts.set(each, (counts.get(each) ?? 0) - 1);
  }
  return rows;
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
