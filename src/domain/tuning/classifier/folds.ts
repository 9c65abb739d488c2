import { normalizeForComparison } from "../../data/datasets/comparable.ts";
import { type CalibrationProblem, classOffsets, type HeldOutScores } from "../calibration.ts";
import type { FitTimer } from "../fit-timer.ts";
import type { Svm } from "./svm.ts";
import type { TrainingRow } from "./training-set.ts";

/**
 * Deals the rows into folds, one class after another, so that each class is spread evenly. Rows whose texts differ only
 * in case and spacing stay together, because a copy of a row would give its label away.
 */
export async function splitIntoFolds(
  rows: readonly TrainingRow[],
  count: number,
  timer: FitTimer,
): Promise<TrainingRow[][]> {
  const copiesOfText = new Map<string, TrainingRow[]>();
  const groupsOfClass: TrainingRow[][][] = [];
  for (const row of rows) {
    const text = normalizeForComparison(row.text);
    let copies = copiesOfText.get(text);
    if (!copies) {
      copies = [];
      copiesOfText.set(text, copies);
      const c = row.classes[0] ?? 0;
      groupsOfClass[c] ??= [];
      groupsOfClass[c].push(copies);
    }
    copies.push(row);
    if (timer.isOver) await timer.next();
  }
  const folds = Array.from({ length: Math.min(count, copiesOfText.size) }, (): TrainingRow[] => []);
  for (const [at, copies] of groupsOfClass.flat().entries()) {
    for (const row of copies) folds[at % count]?.push(row);
    if (timer.isOver) await timer.next();
  }
  return folds;
}

export function rowsOutside(fold: readonly TrainingRow[], rows: readonly TrainingRow[]): TrainingRow[] {
  const isInside = new Uint8Array(rows.length);
  for (const { position } of fold) isInside[position] = 1;
  return rows.filter(({ position }) => !isInside[position]);
}

export function classCounts(rows: readonly TrainingRow[], classCount: number): Float32Array {
  const counts = new Float32Array(classCount);
  for (const { classes } of rows) for (const c of classes) counts[c] = (counts[c] as number) + 1;
  return counts;
}

export type ScoredRow = HeldOutScores & { readonly row: TrainingRow };

/** Scores the rows of a fold, as many as time allows, with an SVM that was trained on the `others`. */
export async function scoreFold(
  svm: Svm,
  fold: readonly TrainingRow[],
  others: readonly TrainingRow[],
  timer: FitTimer,
): Promise<ScoredRow[]> {
  const counts = classCounts(others, svm.head.bias.length);
  const scored: ScoredRow[] = [];
  for (const row of fold) {
    if (timer.isOutOfTime) break;
    scored.push({ row, scores: svm.scoresOf(row), classes: row.classes.filter((c) => counts[c] !== 0) });
    if (timer.isOver) await timer.next();
  }
  return scored;
}

/** The problem of calibrating an SVM's scores of held-out rows. */
export function calibrationProblem(
  rows: readonly HeldOutScores[],
  counts: Float32Array,
  multiLabel: boolean,
): CalibrationProblem {
  const usualSlope = multiLabel ? 4 : Math.max(1, Math.log(counts.length));
  return { rows, offsets: classOffsets(counts, multiLabel), multiLabel, usualSlope };
}
