import { dot, type Matrix, type NdArray, zeros } from "../../../domain/analysis/nd-array.ts";
import { times } from "../graph/kernels.ts";
import type { CompiledGraph } from "../graph/runtime.ts";
import { floats, input, rowOf } from "../graph/tensor.ts";
import type { NormParameters } from "../layers/norms.ts";
import type { ForwardPass } from "../models/architecture.ts";
import type { ResidentModel } from "../resident-model.ts";
import type { LoraAdapter } from "../weights/lora.ts";
import { PaddedBatch } from "./padded-batch.ts";

/** The rows unembedded in one run, which bounds the program's memory and the delay of a cancellation. */
const ROWS_AT_ONCE = 256;

/** Computes logits with the final norm and the adapted output layer, for the whole vocabulary or a few tokens. */
export class OutputLayer {
  readonly norm: NormParameters;
  private readonly pass: ForwardPass;
  private readonly vectors = input();
  private normValues?: [gain: Float32Array, bias?: Float32Array];
  private readonly programs = new Map<boolean, CompiledGraph>();

  constructor(
    private readonly model: ResidentModel,
    private readonly adapter: LoraAdapter,
  ) {
    this.pass = new PaddedBatch(model, adapter.lora).pass;
    const norms: NormParameters[] = [];
    const note: ForwardPass["norm"] = (_name, x, norm) => {
      norms.push(norm);
      return x;
    };
    model.architecture.finalNorm({ ...this.pass, norm: note }, this.vectors);
    this.norm = norms[0]!;
  }

  /** Returns the logits of the whole vocabulary, as [rows, vocabulary]. */
  async allLogits({ data, dims }: Matrix, normalize: boolean, signal?: AbortSignal): Promise<Matrix> {
    const { width, vocabulary } = this.model.architecture.shape;
    const logits = zeros(dims[0]!, vocabulary);
    for (let row = 0; row < dims[0]!; row += ROWS_AT_ONCE) {
      signal?.throwIfAborted();
      const program = await this.program(normalize);
      const chunk = data.subarray(row * width, (row + ROWS_AT_ONCE) * width);
      const [result] = await program.run([
        ...this.adapter.lora.feed(this.adapter.values),
        [this.vectors, floats(chunk, [chunk.length / width, width])],
      ]);
      logits.data.set(result!.data, row * vocabulary);
    }
    return logits;
  }

  /** Returns the logits of chosen tokens, as [rows, tokens], for vectors that are already normalized. */
  someLogits(vectors: Matrix, tokens: readonly number[]): Matrix {
    const { softCap } = this.model.architecture.unembed;
    const logits = zeros(vectors.dims[0]!, tokens.length);
    for (const [column, weights] of this.rows(tokens).entries()) {
      for (let row = 0; row < vectors.dims[0]!; row++) {
        const logit = dot(rowOf(vectors, row), weights);
        logits.data[row * tokens.length + column] = softCap ? softCap * Math.tanh(logit / softCap) : logit;
      }
    }
    return logits;
  }

  async directions(tokens: readonly number[]): Promise<{ directions: Matrix; biases: NdArray }> {
    this.normValues ??= await this.computeNormValues();
    const [gain, bias] = this.normValues;
    const [directions, biases] = [zeros(tokens.length, gain.length), zeros(tokens.length)];
    for (const [i, weights] of this.rows(tokens).entries()) {
      directions.data.set(
        weights.map((value, channel) => value * gain[channel]!),
        i * gain.length,
      );
      if (bias) biases.data[i] = dot(weights, bias);
    }
    return { directions, biases };
  }

  async release(): Promise<void> {
    for (const program of this.programs.values()) await program.release();
    this.programs.clear();
  }

  /** Runs the part of the graph that gives the final norm's gain and bias, which need not be stored as they are used. */
  private async computeNormValues(): Promise<[gain: Float32Array, bias?: Float32Array]> {
    const { gain, bias } = this.norm;
    const program = await this.model.runtime.compile((bias ? [gain, bias] : [gain]).map((x) => times(x, 1)));
    const values = await program.run(this.adapter.lora.feed(this.adapter.values)).finally(() => program.release());
    return [values[0]!.data, values[1]?.data];
  }

  private rows(tokens: readonly number[]): Float32Array[] {
    const { unembed, shape } = this.model.architecture;
    const { name } = unembed.modules[0]!;
    const stored = this.model.weights.rows(unembed.tiedTo ?? `${name}.weight`, [shape.vocabulary, shape.width], tokens);
    const { lora, values } = this.adapter;
    if (!lora.projections.includes(unembed)) return tokens.map((_, i) => rowOf(stored, i));

    const { rank, alpha } = lora.config;
    const [a, b] = lora.layout.get(name)!.map(([start, end]) => values.subarray(start, end));
    return tokens.map((token, i) =>
      rowOf(stored, i).map((frozen, channel) => {
        let update = 0;
        for (let r = 0; r < rank; r++) update += b![token * rank + r]! * a![r * shape.width + channel]!;
        return frozen + (alpha / rank) * update;
      }),
    );
  }

  private async program(normalize: boolean): Promise<CompiledGraph> {
    if (!this.programs.has(normalize)) {
      const { architecture, runtime } = this.model;
      const x = normalize ? architecture.finalNorm(this.pass, this.vectors) : this.vectors;
      this.programs.set(normalize, await runtime.compile(this.pass.project(x, architecture.unembed)));
    }
    return this.programs.get(normalize)!;
  }
}
