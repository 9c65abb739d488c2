import type { Matrix } from "../../analysis/nd-array.ts";
import { Pcg64 } from "../../random.ts";
import { FEATURES, NO_FEATURE } from "./features.ts";
import type { Optimizer } from "./optimizer.ts";
import { addProduct, columnMajor, rowMajor } from "./products.ts";

/** Draws from a xorshift generator, because PCG64 is too slow for a draw per weight. */
export class Dropout {
  private state: number;

  constructor(seed: readonly number[]) {
    this.state = new Pcg64(seed).next32() | 1;
  }

  /** Returns factors that are 0 with the probability `rate`, and whose mean is 1. */
  mask(length: number, rate: number): Float32Array {
    const mask = new Float32Array(length);
    const cut = rate * 2 ** 32 - 2 ** 31;
    const kept = 1 / (1 - rate);
    let state = this.state;
    for (let at = 0; at < length; at++) {
      state ^= state << 13;
      state ^= state >>> 17;
      state ^= state << 5;
      mask[at] = Number(state >= cut) * kept;
    }
    this.state = state;
    return mask;
  }
}

/** Multiplies by a dropout mask, if there is one. */
export function masked(values: Float32Array, mask: Float32Array | undefined): Float32Array {
  if (!mask) return values;
  const result = new Float32Array(values.length);
  for (let at = 0; at < values.length; at++) result[at] = (values[at] as number) * (mask[at] as number);
  return result;
}

/** output [words, outputs] += input [words, inputs] × weights [outputs, inputs]ᵀ */
export function addDense(output: Float32Array, input: Float32Array, { data, dims }: Matrix): void {
  const [outputs = 0, inputs = 0] = dims;
  addProduct(output, rowMajor(input, inputs), columnMajor(data, inputs), inputs, outputs);
}

/** Adds the gradient with respect to the input of `addDense` to `target`. */
export function addInputGradient(target: Float32Array, gradient: Float32Array, { data, dims }: Matrix): void {
  const [outputs = 0, inputs = 0] = dims;
  addProduct(target, rowMajor(gradient, outputs), rowMajor(data, inputs), outputs, inputs);
}

export function updateDense(weights: Matrix, input: Float32Array, gradient: Float32Array, optimizer: Optimizer): void {
  const [outputs = 0, inputs = 0] = weights.dims;
  if (inputs === 0) return;
  const sum = new Float32Array(weights.data.length);
  addProduct(sum, columnMajor(gradient, outputs), rowMajor(input, inputs), gradient.length / outputs, inputs);
  optimizer.adam(weights, sum);
}

/** Which rows of a table each word uses: the first `count` of its features, less those that `mask` drops. */
export interface Lookup {
  /** [words, FEATURES] */
  readonly features: Int32Array;
  readonly count: number;
  /** [words, count] */
  readonly mask: Float32Array | undefined;
}

function forEachRow(
  { features, count, mask }: Lookup,
  { dims: [rows = 0] }: Matrix,
  visit: (word: number, row: number, factor: number) => void,
): void {
  for (let word = 0; word * FEATURES < features.length; word++) {
    for (let slot = 0; slot < count; slot++) {
      const row = features[word * FEATURES + slot] as number;
      const factor = mask ? (mask[word * count + slot] as number) : 1;
      // A word's own feature is past the end of the embeddings if it shares its hash with a feature of a context.
      if (row !== NO_FEATURE && row < rows && factor !== 0) visit(word, row, factor);
    }
  }
}

/** Adds the rows of `table` [features, width] that each word uses to `output` [words, width]. */
export function addRows(output: Float32Array, lookup: Lookup, table: Matrix): void {
  const { data } = table;
  const width = table.dims[1] ?? 0;
  forEachRow(lookup, table, (word, row, factor) => {
    for (let to = word * width, from = row * width, end = to + width; to < end; to++, from++)
      output[to] = (output[to] as number) + factor * (data[from] as number);
  });
}

export function updateRows(table: Matrix, lookup: Lookup, gradient: Float32Array, optimizer: Optimizer): void {
  const width = table.dims[1] ?? 0;
  const ofWords = Array.from({ length: gradient.length / width }, (_, word) => {
    const ofWord = gradient.subarray(word * width, (word + 1) * width);
    return ofWord.some((value) => Math.abs(value) > 1e-4) ? ofWord : undefined;
  });
  forEachRow(lookup, table, (word, row) => {
    const ofWord = ofWords[word];
    if (ofWord) optimizer.adagrad(table, row, ofWord);
  });
}
