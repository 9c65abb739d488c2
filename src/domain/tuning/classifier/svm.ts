import { largest } from "../../analysis/nd-array.ts";
import { fastShuffle } from "../fast-shuffle.ts";
import type { FitTimer } from "../fit-timer.ts";
import { MIN_ROWS_READ } from "../ngrams/tf-idf.ts";
import { KERNEL_SCALE } from "./kernel.ts";
import { compressScores, type Features, LinearHead } from "./linear-head.ts";
import type { TrainingRow, TrainingSet } from "./training-set.ts";

/** A round is one pass that scores every class, and then one that trains only the active classes. */
const PASSES_PER_ROUND = 2;
/** The most wrong classes that a row is trained against, and the most that one pass adds to them. */
const MAX_WRONG_CLASSES = 16;
const MAX_ADDED_CLASSES = 8;

/** The classes that a row is trained on, with their dual variables. Its own classes come first. */
interface ActiveClasses {
  readonly classes: number[];
  readonly duals: number[];
  /** The squared norm of the row's features. */
  readonly squares: number;
}

/**
 * One linear SVM for each class against the rest, with the squared hinge loss, fitted by dual coordinate descent (Hsieh
 * and others, 2008). Most classes are far from most rows, so only some passes score every class. These find the few
 * that are near each row, and the passes between them train only those.
 */
export class Svm {
  readonly head: LinearHead;
  private readonly active = new Map<TrainingRow, ActiveClasses>();
  private readonly scores: Float64Array;
  private passCount = 0;

  constructor(
    private readonly set: TrainingSet,
    /** The weight of the loss beside that of the weights' norm, which is usually called C. */
    private readonly cost: number,
    private readonly seed: number,
  ) {
    const count = set.labels.length;
    // Scores start at the mean target, so that a class begins as a negative of nearly every row.
    const bias = new Float64Array(count).fill(2 / count - 1);
    this.head = new LinearHead(
      new Float32Array(set.tfIdf.size * count),
      new Float32Array(set.kernel.size * count),
      new Float64Array(count * set.denseWidth),
      bias,
    );
    this.scores = new Float64Array(count);
  }

  /** Continues from the current weights. The rows must include those of earlier calls. */
  async train(rows: readonly TrainingRow[], rounds: number, timer: FitTimer): Promise<void> {
    for (let pass = 0; pass < rounds * PASSES_PER_ROUND; pass++) {
      for (const row of fastShuffle(rows, [this.seed, this.passCount++])) {
        if (this.active.size >= Math.min(rows.length, MIN_ROWS_READ) && timer.isOutOfTime) return;
        // Rows of earlier calls already have their active classes, so the first pass need not look for them.
        const looksForClasses = pass === 0 ? !this.active.has(row) : pass % PASSES_PER_ROUND === 0;
        this.trainRow(row, looksForClasses);
        if (timer.isOver) await timer.next();
      }
    }
  }

  scoresOf(row: TrainingRow): Float32Array {
    this.head.scoreAll(this.set.featuresOf(row), this.scores);
    return compressScores(this.scores, this.set.multiLabel);
  }

  private trainRow(row: TrainingRow, looksForClasses: boolean): void {
    const features = this.set.featuresOf(row);
    const active = this.active.get(row) ?? this.activate(row, features);
    if (looksForClasses) {
      this.head.scoreAll(features, this.scores);
      this.addNearClasses(row, active);
    } else this.head.scoreSome(features, active.classes, this.scores);
    for (let slot = active.classes.length - 1; slot >= 0; slot--) this.step(row, features, active, slot);
  }

  /** Activates the highest-scoring wrong classes that are inside the margin. */
  private addNearClasses(row: TrainingRow, { classes, duals }: ActiveClasses): void {
    const excess = new Float32Array(this.scores);
    for (let c = 0; c < excess.length; c++) excess[c] = (excess[c] as number) + 1;
    for (const c of classes) excess[c] = 0;
    const room = Math.min(MAX_ADDED_CLASSES, MAX_WRONG_CLASSES + row.classes.length - classes.length);
    for (const c of room > 0 ? largest(excess, room) : []) {
      classes.push(c);
      duals.push(0);
    }
  }

  private activate(row: TrainingRow, { ngrams, dense }: Features): ActiveClasses {
    // The 1 is the constant feature of the bias.
    let squares = 1 + (this.set.kernel.size > 0 ? KERNEL_SCALE : 0);
    for (let i = 0; i < dense.length; i++) squares += (dense[i] as number) ** 2;
    for (let i = 0; i < ngrams.values.length; i++) squares += (ngrams.values[i] as number) ** 2;
    const active = { classes: [...row.classes], duals: row.classes.map(() => 0), squares };
    this.active.set(row, active);
    return active;
  }

  /** Sets one dual variable to its best value, and drops a wrong class that is beyond the margin. */
  private step(row: TrainingRow, features: Features, active: ActiveClasses, slot: number): void {
    const { classes, duals, squares } = active;
    const sign = slot < row.classes.length ? 1 : -1;
    const ridge = 0.5 / this.cost;
    const before = duals[slot] as number;
    const gradient = sign * (this.scores[classes[slot] as number] as number) - 1 + ridge * before;
    const after = Math.max(0, before - gradient / (squares + ridge));
    if (Math.abs(after - before) > 1e-3) {
      this.head.add(features, row.position, classes[slot] as number, sign * (after - before));
      duals[slot] = after;
    } else if (sign < 0 && before === 0 && gradient > 0) {
      classes.splice(slot, 1);
      duals.splice(slot, 1);
    }
  }
}
