import { fillUniform } from "../../random.ts";
import type { FitTimer } from "../fit-timer.ts";
import { MIN_ROWS_READ } from "../ngrams/tf-idf.ts";
import { type Features, LinearHead } from "./linear-head.ts";
import type { TrainingRow, TrainingSet } from "./training-set.ts";

/** A round is one pass that scores every class, and then some that train only the active classes. */
const PASSES_PER_ROUND = 3;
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
      new Float64Array(count * set.denseWidth),
      bias,
    );
    this.scores = new Float64Array(count);
  }

  /** Continues from the current weights. The rows must include those of earlier calls. */
  async train(rows: readonly TrainingRow[], rounds: number, timer: FitTimer): Promise<void> {
    for (let pass = 0; pass < rounds * PASSES_PER_ROUND; pass++) {
      for (const row of this.shuffled(rows)) {
        if (this.active.size >= Math.min(rows.length, MIN_ROWS_READ) && timer.isOutOfTime) return;
        const features = this.set.featuresOf(row);
        if (pass % PASSES_PER_ROUND === 0) this.trainAllClasses(row, features);
        else this.trainActiveClasses(row, features);
        if (timer.isOver) await timer.next();
      }
    }
  }

  scoresOf(row: TrainingRow): Float32Array {
    this.head.scoreAll(this.set.featuresOf(row), this.scores);
    return new Float32Array(this.scores);
  }

  private shuffled(rows: readonly TrainingRow[]): TrainingRow[] {
    const draws = fillUniform(new Float32Array(rows.length), 1, [this.seed, this.passCount++]);
    const result = [...rows];
    for (let i = rows.length - 1; i > 0; i--) {
      const j = Math.min(i, Math.floor(Math.abs(draws[i] as number) * (i + 1)));
      [result[i], result[j]] = [result[j] as TrainingRow, result[i] as TrainingRow];
    }
    return result;
  }

  private trainAllClasses(row: TrainingRow, features: Features): void {
    const { scores } = this;
    const active = this.active.get(row) ?? this.activate(row, features);
    const { classes, duals } = active;
    this.head.scoreAll(features, scores);
    const near: number[] = [];
    for (let c = 0; c < scores.length; c++) if ((scores[c] as number) > -1 && !classes.includes(c)) near.push(c);
    const room = Math.min(MAX_ADDED_CLASSES, MAX_WRONG_CLASSES + row.classes.length - classes.length);
    if (near.length > room) near.sort((a, b) => (scores[b] as number) - (scores[a] as number));
    for (const c of near.slice(0, room)) {
      classes.push(c);
      duals.push(0);
    }
    for (let slot = classes.length - 1; slot >= 0; slot--) {
      this.step(row, features, active, slot, scores[classes[slot] as number] as number);
    }
  }

  private trainActiveClasses(row: TrainingRow, features: Features): void {
    const active = this.active.get(row) as ActiveClasses;
    for (let slot = active.classes.length - 1; slot >= 0; slot--) {
      this.step(row, features, active, slot, this.head.score(features, active.classes[slot] as number));
    }
  }

  private activate(row: TrainingRow, { ngrams, dense }: Features): ActiveClasses {
    let squares = 1;
    for (let i = 0; i < dense.length; i++) squares += (dense[i] as number) ** 2;
    for (let i = 0; i < ngrams.values.length; i++) squares += (ngrams.values[i] as number) ** 2;
    const active = { classes: [...row.classes], duals: row.classes.map(() => 0), squares };
    this.active.set(row, active);
    return active;
  }

  /** Sets one dual variable to its best value, and drops a wrong class that is beyond the margin. */
  private step(row: TrainingRow, features: Features, active: ActiveClasses, slot: number, score: number): void {
    const { classes, duals, squares } = active;
    const sign = slot < row.classes.length ? 1 : -1;
    const ridge = 0.5 / this.cost;
    const before = duals[slot] as number;
    const gradient = sign * score - 1 + ridge * before;
    const after = Math.max(0, before - gradient / (squares + ridge));
    if (Math.abs(after - before) > 1e-3) {
      this.head.add(features, classes[slot] as number, sign * (after - before));
      duals[slot] = after;
    } else if (sign < 0 && before === 0 && gradient > 0) {
      classes.splice(slot, 1);
      duals.splice(slot, 1);
    }
  }
}
