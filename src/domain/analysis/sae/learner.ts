import { chunks } from "../../collections.ts";
import { fillUniform } from "../../random.ts";
import { addScaled, dot, type Matrix, type Multiply, sliceOf, zeros } from "../nd-array.ts";
import type { Tensors } from "../ops/operation.ts";
import { type Activation, activate, type Code, type Dictionary } from "./dictionary.ts";
import { Parameter } from "./parameter.ts";
import type { Rows, Site } from "./rows.ts";

export interface Shape {
  readonly inputs: number;
  readonly outputs: number;
  readonly latents: number;
  readonly k: number;
}

/** A latent is dead once it has missed this many of the firings that an average one would have had. */
const MISSED_FIRINGS = 200;
/** A revived latent starts quietly, so that it fires on inputs like its own and upsets few others. */
const REVIVED_ENCODER_NORM = 0.2;
/** Enough preactivations to place a threshold within a few percent of its rank. */
const THRESHOLD_SAMPLE = 2 ** 17;
/** A prime, so that the sample spreads over rows and latents and repeats no cell. */
const SAMPLE_STRIDE = 1_000_003;
const THRESHOLD_MEMORY = 0.9;
const ROWS_BETWEEN_PAUSES = 128;

/**
 * A dictionary in training, on standardized rows, by squared error with decoder rows of length one.
 * An autoencoder keeps each token's k largest latents. SAELens has no such transcoder, so a transcoder keeps the batch's
 * largest, k a token on average (BatchTopK), and ends as a jumprelu with the threshold that this took.
 */
export class Learner {
  private readonly parameters: Record<"encoder" | "encoderBias" | "decoder" | "decoderBias", Parameter>;
  /** For each latent, the tokens since it last fired. */
  private readonly idle: Float32Array;
  private readonly threshold = new Float32Array(1);

  constructor(
    private readonly site: Site,
    private readonly shape: Shape,
    seed: readonly number[],
  ) {
    const { inputs, outputs, latents } = shape;
    const [encoder, decoder] = [new Parameter(latents, inputs), new Parameter(latents, outputs)];
    this.parameters = { encoder, decoder, encoderBias: new Parameter(latents), decoderBias: new Parameter(outputs) };
    this.idle = new Float32Array(latents);
    randomizeRows(encoder.values, [...seed, 0]);
    // An autoencoder's latents start by writing what they read.
    randomizeRows(decoder.values, [...seed, this.transcodes ? 1 : 0]);
  }

  /** Views of all that training changes: to save, or to fill from what was saved. */
  get state(): Tensors {
    const learned = Object.entries(this.parameters).flatMap(([name, { values, moments }]) => [
      [name, values],
      [`${name}.moments`, moments],
    ]);
    const idle = { data: this.idle, dims: [this.idle.length] };
    return { ...Object.fromEntries(learned), idle, threshold: { data: this.threshold, dims: [1] } };
  }

  get dictionary(): Dictionary {
    const { encoder, encoderBias, decoder, decoderBias } = this.parameters;
    return {
      ...this.site,
      encoder: encoder.values,
      encoderBias: encoderBias.values.data,
      activation: this.activationAt(this.threshold[0] as number),
      decoder: decoder.values,
      decoderBias: decoderBias.values.data,
      normalization: "none",
      centred: false,
    };
  }

  /** Resolves to the batch's mean squared error before the update, and the number of dead latents that it restarted. */
  async learn(
    batch: Rows,
    { step, rate, revives }: { readonly step: number; readonly rate: number; readonly revives: boolean },
    multiply: Multiply,
  ): Promise<{ loss: number; revived: number }> {
    const { encoder, encoderBias, decoder } = this.parameters;
    const rows = Array.from({ length: batch.inputs.dims[0] ?? 0 }, (_, row) => row);
    const preactivations = await multiply(batch.inputs, encoder.values);
    for (const row of rows) addScaled(sliceOf(preactivations, row).data, encoderBias.values.data, 1);
    const activation = this.activationAt(this.transcodes ? this.followThreshold(preactivations, step) : 0);

    const errors = zeros(...batch.targets.dims);
    this.idle.set(this.idle.map((tokens) => tokens + rows.length));
    for (const some of chunks(rows, ROWS_BETWEEN_PAUSES)) {
      for (const row of some) {
        const of = (matrix: Matrix): Float32Array => sliceOf(matrix, row).data;
        this.accumulate(activate(activation, of(preactivations)), of(batch.inputs), of(batch.targets), of(errors));
      }
      await new Promise((resume) => setImmediate(resume));
    }

    for (const parameter of Object.values(this.parameters)) parameter.update(rate, step + 1);
    for (let latent = 0; latent < this.shape.latents; latent++) rescale(sliceOf(decoder.values, latent).data, 1);
    const loss = dot(errors.data, errors.data) / errors.data.length;
    return { loss, revived: revives ? this.revive(batch.inputs, errors) : 0 };
  }

  private get transcodes(): boolean {
    return this.site.hook !== this.site.outputHook;
  }

  private activationAt(threshold: number): Activation {
    const { k, latents } = this.shape;
    if (!this.transcodes) return { type: "topk", k };
    return { type: "jumprelu", thresholds: new Float32Array(latents).fill(threshold) };
  }

  /** The level that k in every `latents` of this batch's preactivations pass. Its running mean is kept. */
  private followThreshold({ data }: Matrix, step: number): number {
    const { k, latents } = this.shape;
    const count = Math.min(THRESHOLD_SAMPLE, data.length);
    const sample = new Float32Array(count).map((_, i) => data[(i * SAMPLE_STRIDE) % data.length] as number).sort();
    const level = Math.max(0, sample[Math.floor(count * (1 - k / latents)) - 1] ?? 0);
    const memory = step === 0 ? 0 : THRESHOLD_MEMORY;
    this.threshold[0] = memory * (this.threshold[0] as number) + (1 - memory) * level;
    return level;
  }

  /** Fills `error`, and adds one token's gradient of half the squared error. Only the latents that fired have any. */
  private accumulate(code: Code, input: Float32Array, target: Float32Array, error: Float32Array): void {
    const { encoder, encoderBias, decoder, decoderBias } = this.parameters;
    error.set(decoderBias.values.data);
    addScaled(error, target, -1);
    for (const { latent, value } of code) addScaled(error, sliceOf(decoder.values, latent).data, value);

    addScaled(decoderBias.gradient.data, error, 1);
    for (const { latent, value } of code) {
      const slope = dot(error, sliceOf(decoder.values, latent).data);
      addScaled(sliceOf(decoder.gradient, latent).data, error, value);
      addScaled(sliceOf(encoder.gradient, latent).data, input, slope);
      encoderBias.gradient.data[latent] = (encoderBias.gradient.data[latent] as number) + slope;
      this.idle[latent] = 0;
    }
  }

  /** A latent that never fires gets no gradient. Each is aimed at one of the worst predicted tokens instead. */
  private revive(inputs: Matrix, errors: Matrix): number {
    const { encoder, encoderBias, decoder } = this.parameters;
    const patience = (MISSED_FIRINGS * this.shape.latents) / this.shape.k;
    const dead = [...this.idle.keys()].filter((latent) => (this.idle[latent] as number) > patience);
    const worst = Array.from({ length: errors.dims[0] ?? 0 }, (_, row) => sliceOf(errors, row).data)
      .map((error, row) => ({ row, error, size: dot(error, error) }))
      .sort((a, b) => b.size - a.size)
      .slice(0, dead.length);
    worst.forEach(({ row, error }, i) => {
      const latent = dead[i] as number;
      sliceOf(encoder.values, latent).data.set(rescale(sliceOf(inputs, row).data.slice(), REVIVED_ENCODER_NORM));
      sliceOf(decoder.values, latent).data.set(rescale(error, -1));
      encoderBias.values.data[latent] = 0;
      this.idle[latent] = 0;
    });
    return worst.length;
  }
}

function rescale(vector: Float32Array, length: number): Float32Array {
  const factor = length / (Math.sqrt(dot(vector, vector)) || 1);
  for (let i = 0; i < vector.length; i++) vector[i] = (vector[i] as number) * factor;
  return vector;
}

function randomizeRows(matrix: Matrix, seed: readonly number[]): void {
  fillUniform(matrix.data, 1, seed);
  for (let row = 0; row < (matrix.dims[0] ?? 0); row++) rescale(sliceOf(matrix, row).data, 1);
}
