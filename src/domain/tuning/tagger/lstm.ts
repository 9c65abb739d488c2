import { addScaled, type Matrix, type NdArray } from "../../analysis/nd-array.ts";
import { addDense, addInputGradient, updateDense } from "./layers.ts";
import type { Optimizer } from "./optimizer.ts";

/** The gates are in PyTorch's order: input, forget, cell, output. */
export interface LstmWeights {
  /** [4 × size, inputs] */
  readonly input: Matrix;
  /** [4 × size, size] */
  readonly recurrent: Matrix;
  /** [4 × size] */
  readonly bias: NdArray;
}

const sigmoid = (x: number): number => 1 / (1 + Math.exp(-x));
const tanh = (x: number): number => 2 / (1 + Math.exp(-2 * x)) - 1;

/** One direction of an LSTM, run over a batch of texts whose words follow one another in `input` [words, inputs]. */
export class LstmPass {
  /** [words, size] */
  readonly output: Float32Array;
  private readonly size: number;
  private readonly gates: Float32Array;
  private readonly cells: Float32Array;
  /** For each step, the word that each unfinished text reads. Longer texts are first, so a text keeps its place. */
  private readonly steps: number[][] = [];

  constructor(
    private readonly weights: LstmWeights,
    private readonly input: Float32Array,
    lengths: readonly number[],
    private readonly direction: 1 | -1,
  ) {
    const size = weights.recurrent.dims[1] ?? 0;
    let words = 0;
    const texts = lengths.map((length) => {
      words += length;
      return { length, from: direction === 1 ? words - length : words - 1 };
    });
    for (const { length, from } of texts.sort((a, b) => b.length - a.length)) {
      for (let step = 0; step < length; step++) {
        this.steps[step] ??= [];
        this.steps[step]?.push(from + step * direction);
      }
    }
    this.size = size;
    this.output = new Float32Array(words * size);
    this.cells = new Float32Array(words * size);
    this.gates = new Float32Array(words * 4 * size);
    for (let word = 0; word < words; word++) this.gates.set(weights.bias.data, word * 4 * size);
    addDense(this.gates, input, weights.input);
    for (const [step, stepWords] of this.steps.entries()) this.advance(stepWords, step === 0);
  }

  private advance(words: readonly number[], isFirst: boolean): void {
    const { size, gates, cells, output, direction } = this;
    const sums = gather(gates, words, 0, 4 * size);
    if (!isFirst) addDense(sums, gather(output, words, -direction, size), this.weights.recurrent);
    for (const [text, word] of words.entries()) {
      for (let unit = 0; unit < size; unit++) {
        const from = text * 4 * size + unit;
        const gate = word * 4 * size + unit;
        const at = word * size + unit;
        const write = sigmoid(sums[from] as number);
        const keep = sigmoid(sums[from + size] as number);
        const content = tanh(sums[from + 2 * size] as number);
        const show = sigmoid(sums[from + 3 * size] as number);
        const cell = write * content + (isFirst ? 0 : keep * (cells[at - direction * size] as number));
        gates[gate] = write;
        gates[gate + size] = keep;
        gates[gate + 2 * size] = content;
        gates[gate + 3 * size] = show;
        cells[at] = cell;
        output[at] = show * tanh(cell);
      }
    }
  }

  /** Learns from `gradient` [words, size], which it overwrites, and adds the input's gradient to `inputGradient`. */
  backward(gradient: Float32Array, inputGradient: Float32Array, optimizer: Optimizer): void {
    const { size, weights, direction } = this;
    const gateGradient = new Float32Array(this.gates.length);
    const cellGradient = new Float32Array(this.cells.length);
    const previousOutput = new Float32Array(this.output.length);
    for (const [step, words] of [...this.steps.entries()].reverse()) {
      for (const word of words) this.backThroughGates(word, step === 0, gradient, cellGradient, gateGradient);
      if (step === 0) break;
      const carried = gather(gradient, words, -direction, size);
      addInputGradient(carried, gather(gateGradient, words, 0, 4 * size), weights.recurrent);
      for (const [text, word] of words.entries()) {
        const previous = (word - direction) * size;
        gradient.set(carried.subarray(text * size, (text + 1) * size), previous);
        previousOutput.set(this.output.subarray(previous, previous + size), word * size);
      }
    }
    addInputGradient(inputGradient, gateGradient, weights.input);
    updateDense(weights.input, this.input, gateGradient, optimizer);
    updateDense(weights.recurrent, previousOutput, gateGradient, optimizer);
    const biasGradient = new Float32Array(4 * size);
    for (let at = 0; at < gateGradient.length; at += 4 * size)
      addScaled(biasGradient, gateGradient.subarray(at, at + 4 * size), 1);
    optimizer.adam(weights.bias, biasGradient);
  }

  private backThroughGates(
    word: number,
    isFirst: boolean,
    gradient: Float32Array,
    cellGradient: Float32Array,
    gateGradient: Float32Array,
  ): void {
    const { size, gates, cells } = this;
    for (let unit = 0; unit < size; unit++) {
      const gate = word * 4 * size + unit;
      const at = word * size + unit;
      const previous = at - this.direction * size;
      const write = gates[gate] as number;
      const keep = gates[gate + size] as number;
      const content = gates[gate + 2 * size] as number;
      const show = gates[gate + 3 * size] as number;
      const squashed = tanh(cells[at] as number);
      const ofOutput = gradient[at] as number;
      const ofCell = (cellGradient[at] as number) + ofOutput * show * (1 - squashed * squashed);
      gateGradient[gate] = ofCell * content * write * (1 - write);
      gateGradient[gate + 2 * size] = ofCell * write * (1 - content * content);
      gateGradient[gate + 3 * size] = ofOutput * squashed * show * (1 - show);
      if (isFirst) continue;
      gateGradient[gate + size] = ofCell * (cells[previous] as number) * keep * (1 - keep);
      cellGradient[previous] = ofCell * keep;
    }
  }
}

/** Copies the row at `shift` from each of `rows`. */
function gather(matrix: Float32Array, rows: readonly number[], shift: number, width: number): Float32Array {
  const result = new Float32Array(rows.length * width);
  for (const [to, row] of rows.entries())
    result.set(matrix.subarray((row + shift) * width, (row + shift + 1) * width), to * width);
  return result;
}
