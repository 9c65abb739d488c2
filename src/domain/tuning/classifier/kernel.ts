import { type NdArray, vectorOf } from "../../analysis/nd-array.ts";
import type { FitTimer } from "../fit-timer.ts";
import type { SparseVector } from "../ngrams/tf-idf.ts";
import type { EmbeddedText } from "../predictor.ts";
import { differingSigns, packedLength, signsOf } from "../signs.ts";

export type KernelTensors = {
  /** The mean of the training rows' embeddings, end to end. */
  readonly embedding_mean: NdArray;
  /** [rows, packed width]: the signs of the training rows' embeddings. There may be no rows. */
  readonly kernel_signs: NdArray;
};

export const KERNEL_POWER = 1.5;
/** The kernel's value between a row and itself, beside a squared norm of 1 for its words. */
export const KERNEL_SCALE = 3;

/**
 * How near a text's embeddings are to each training row's. An SVM with this kernel can bend its boundaries around
 * groups of rows, which a linear one cannot. It falls to zero at `radius` differing signs, so a text has few neighbours.
 */
export class Kernel {
  private readonly signs: Int32Array;

  constructor(
    readonly radius: number,
    readonly tensors: KernelTensors,
  ) {
    this.signs = new Int32Array(tensors.kernel_signs.data);
  }

  get size(): number {
    return this.tensors.kernel_signs.dims[0] as number;
  }

  neighboursOf({ vectors }: EmbeddedText): SparseVector {
    const { size, radius } = this;
    const signs = signsOf(vectors, this.tensors.embedding_mean.data);
    const found: number[] = [];
    for (let row = 0; row < size; row++) {
      const distance = differingSigns(signs, this.signs, row);
      if (distance < radius) found.push(row, distance);
    }
    return kernelValues(found, radius);
  }
}

/** `found` holds each neighbour's position followed by its distance. */
function kernelValues(found: readonly number[], radius: number): SparseVector {
  const ids = new Int32Array(found.length / 2);
  const values = new Float32Array(ids.length);
  for (let i = 0; i < ids.length; i++) {
    ids[i] = found[2 * i] as number;
    values[i] = KERNEL_SCALE * (1 - (found[2 * i + 1] as number) / radius) ** KERNEL_POWER;
  }
  return { ids, values };
}

/** Every pair of rows is compared, which past this many rows takes longer than it is worth. */
const MAX_ROWS = 20_000;
const MAX_WEIGHTS = 2 ** 23;
/** As a share of the signs. Unrelated texts differ in half of them. */
const MAX_RADIUS = 0.375;
const MAX_MEAN_NEIGHBOURS = 300;
const SAMPLE_SIZE = 100;

/** Returns a kernel and each row's neighbours. Both are empty if there are no embeddings, too many rows or no time. */
export async function fitKernel(
  rows: readonly EmbeddedText[],
  mean: Float32Array,
  classCount: number,
  timer: FitTimer,
): Promise<{ kernel: Kernel; neighbours: SparseVector[] }> {
  const length = packedLength(mean.length);
  const kernelOf = (radius: number, signs: Int32Array, count: number): Kernel =>
    new Kernel(radius, {
      embedding_mean: vectorOf(mean),
      kernel_signs: { data: new Float32Array(signs), dims: [count, length] },
    });
  const none = { kernel: kernelOf(0, new Int32Array(), 0), neighbours: [] };
  if (length === 0 || rows.length > MAX_ROWS || rows.length * classCount > MAX_WEIGHTS) return none;

  const table = new Int32Array(rows.length * length);
  for (const [row, { vectors }] of rows.entries()) {
    table.set(signsOf(vectors, mean), row * length);
    if (timer.isOver) await timer.next();
  }
  const radius = await chooseRadius(table, rows.length, mean.length, timer);
  if (radius === 0) return none;
  const found = rows.map((_, row) => [row, 0]);
  for (let row = 0; row < rows.length; row++) {
    if (timer.isOutOfTime) return none;
    addEarlierNeighbours(table, row, mean.length, radius, found);
    if (timer.isOver) await timer.next();
  }
  const neighbours: SparseVector[] = [];
  for (const pairs of found) {
    neighbours.push(kernelValues(pairs, radius));
    if (timer.isOver) await timer.next();
  }
  return { kernel: kernelOf(radius, table, rows.length), neighbours };
}

/** The largest radius at which the first rows, which are a random sample, have few enough neighbours. */
async function chooseRadius(table: Int32Array, rowCount: number, width: number, timer: FitTimer): Promise<number> {
  const length = packedLength(width);
  const sampleSize = Math.min(SAMPLE_SIZE, rowCount);
  const pairsAtDistance = new Int32Array(width + 1);
  for (let row = 0; row < sampleSize; row++) {
    const signs = table.subarray(row * length, (row + 1) * length);
    for (let other = 0; other < rowCount; other++) {
      const distance = differingSigns(signs, table, other);
      pairsAtDistance[distance] = (pairsAtDistance[distance] as number) + 1;
    }
    if (timer.isOver) await timer.next();
  }
  let radius = 0;
  for (let pairs = 0; radius < MAX_RADIUS * width; radius++) {
    pairs += pairsAtDistance[radius] as number;
    if (pairs > MAX_MEAN_NEIGHBOURS * sampleSize) break;
  }
  return radius;
}

/** Most pairs are ruled out by a quarter of their signs. The few that this loses are near the radius, and weigh little. */
function addEarlierNeighbours(table: Int32Array, row: number, width: number, radius: number, found: number[][]): void {
  const length = packedLength(width);
  const signs = table.subarray(row * length, (row + 1) * length);
  const part = Math.ceil(length / 4);
  const partLimit = (radius * part) / length + 0.6 * Math.sqrt((width * part) / length);
  for (let other = 0; other < row; other++) {
    const inPart = differingSigns(signs, table, other, 0, part);
    if (inPart > partLimit) continue;
    const distance = inPart + differingSigns(signs, table, other, part, length);
    if (distance >= radius) continue;
    found[row]?.push(other, distance);
    found[other]?.push(row, distance);
  }
}
