import { chunks, range } from "../../collections.ts";
import { yieldToRequests } from "../../event-loop.ts";
import { fillUniform } from "../../random.ts";
import {
  addScaled,
  dot,
  type Matrix,
  type MatrixMultiply,
  type NdArray,
  sliceOf,
  vectorOf,
  zeros,
} from "../nd-array.ts";
import type { NamedTensors } from "../ops/operation.ts";
import type { ActivationRows, DictionaryHooks } from "./activations.ts";
import { type ActivationFunction, activate, type SparseCode, type SparseDictionary } from "./dictionary.ts";

export interface SaeShape {
  readonly inputs: number;
  readonly outputs: number;
  readonly latents: number;
  readonly k: number;
}

/** A latent counts as dead after a silence in which an average latent would have fired this many times. */
const MISSED_FIRINGS = 200;
/** A revived latent gets a small encoder norm, so that it fires only on similar inputs and disturbs few others. */
const REVIVED_ENCODER_NORM = 0.2;
/** The number of preactivations sampled to estimate the threshold, which puts its rank within a few percent. */
const THRESHOLD_SAMPLE = 2 ** 17;
/** The sampling stride is prime, so that the sample covers all rows and latents without repeating a value. */
const SAMPLE_STRIDE = 1_000_003;
const THRESHOLD_MEMORY = 0.9;
const ROWS_BETWEEN_PAUSES = 128;

/**
 * Trains a dictionary on standardized activations, with squared error and unit-norm decoder rows. An autoencoder uses
 * TopK. SAELens has no TopK transcoder, so a transcoder uses BatchTopK (k latents per token on average) and is saved as
 * JumpReLU with the resulting threshold.
 */
export class SaeTrainer {
  private readonly parameters: Record<"encoder" | "encoderBias" | "decoder" | "decoderBias", AdamParameter>;
  /** For each latent, the number of tokens since it last fired. */
  private readonly idle: Float32Array;
  private readonly threshold = new Float32Array(1);

  constructor(
    private readonly site: DictionaryHooks,
    private readonly shape: SaeShape,
    seed: readonly number[],
  ) {
    const { inputs, outputs, latents } = shape;
    const [encoder, decoder] = [new AdamParameter(latents, inputs), new AdamParameter(latents, outputs)];
    this.parameters = {
      encoder,
      decoder,
      encoderBias: new AdamParameter(latents),
      decoderBias: new AdamParameter(outputs),
    };
    this.idle = new Float32Array(latents);
    randomizeRows(encoder.values, [...seed, 0]);
    // An autoencoder's decoder is initialized equal to its encoder.
    randomizeRows(decoder.values, [...seed, this.transcodes ? 1 : 0]);
  }

  /** Views of all the training state, which the caller can save, or overwrite in order to resume. */
  get state(): NamedTensors {
    const learned = Object.entries(this.parameters).flatMap(([name, { values, moments }]) => [
      [name, values],
      [`${name}.moments`, moments],
    ]);
    return { ...Object.fromEntries(learned), idle: vectorOf(this.idle), threshold: vectorOf(this.threshold) };
  }

  get dictionary(): SparseDictionary {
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

  /** Takes one training step. Returns the mean squared error before the update, and how many latents were revived. */
  async learn(
    batch: ActivationRows,
    { step, rate, revives }: { readonly step: number; readonly rate: number; readonly revives: boolean },
    multiply: MatrixMultiply,
  ): Promise<{ loss: number; revived: number }> {
    const { encoder, encoderBias, decoder } = this.parameters;
    const rows = range(batch.inputs.dims[0] ?? 0);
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
      await yieldToRequests();
    }

    for (const parameter of Object.values(this.parameters)) parameter.update(rate, step + 1);
    for (let latent = 0; latent < this.shape.latents; latent++) rescale(sliceOf(decoder.values, latent).data, 1);
    const loss = dot(errors.data, errors.data) / errors.data.length;
    return { loss, revived: revives ? this.revive(batch.inputs, errors) : 0 };
  }

  private get transcodes(): boolean {
    return this.site.hook !== this.site.outputHook;
  }

  private activationAt(threshold: number): ActivationFunction {
    const { k, latents } = this.shape;
    if (!this.transcodes) return { type: "topk", k };
    return { type: "jumprelu", thresholds: new Float32Array(latents).fill(threshold) };
  }

  /** Returns the threshold that k / latents of this batch's preactivations exceed, and updates its running mean. */
  private followThreshold({ data }: Matrix, step: number): number {
    const { k, latents } = this.shape;
    const count = Math.min(THRESHOLD_SAMPLE, data.length);
    const sample = new Float32Array(count).map((_, i) => data[(i * SAMPLE_STRIDE) % data.length] as number).sort();
    const level = Math.max(0, sample[Math.floor(count * (1 - k / latents)) - 1] ?? 0);
    const memory = step === 0 ? 0 : THRESHOLD_MEMORY;
    this.threshold[0] = memory * (this.threshold[0] as number) + (1 - memory) * level;
    return level;
  }

  /** Fills `error`, and accumulates one token's gradient of half the squared error for the latents that fired. */
  private accumulate(code: SparseCode, input: Float32Array, target: Float32Array, error: Float32Array): void {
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

  /** Reinitializes dead latents, which get no gradient, to point at the tokens with the largest errors. */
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

const [BETA1, BETA2, EPSILON] = [0.9, 0.99, 1e-8];

class AdamParameter {
  readonly values: NdArray;
  readonly gradient: NdArray;
  /** The running means of the gradient and of its square. */
  readonly moments: NdArray;

  constructor(...dims: number[]) {
    this.values = zeros(...dims);
    this.gradient = zeros(...dims);
    this.moments = zeros(2, ...dims);
  }

  /** Applies the gradient and clears it. `step` counts from 1. */
  update(rate: number, step: number): void {
    const [values, gradient, moments] = [this.values.data, this.gradient.data, this.moments.data];
    const corrected = (rate * Math.sqrt(1 - BETA2 ** step)) / (1 - BETA1 ** step);
    for (let i = 0, j = values.length; i < values.length; i++, j++) {
      const slope = gradient[i] as number;
      const mean = BETA1 * (moments[i] as number) + (1 - BETA1) * slope;
      const square = BETA2 * (moments[j] as number) + (1 - BETA2) * slope * slope;
      moments[i] = mean;
      moments[j] = square;
      values[i] = (values[i] as number) - (corrected * mean) / (Math.sqrt(square) + EPSILON);
    }
    gradient.fill(0);
  }
}

/** How activations were standardized: an original row equals `mean + scale * standardized row`. */
interface InputStandardization {
  readonly mean: Float32Array;
  readonly scale: number;
}

/** Standardizes rows in place to mean zero and mean square one, so that one learning rate suits every hook. */
export function standardize({ data, dims: [rows = 0, width = 0] }: Matrix): InputStandardization {
  const sums = new Float64Array(width);
  for (let i = 0; i < data.length; i++) sums[i % width] = (sums[i % width] as number) + (data[i] as number);
  const mean = Float32Array.from(sums, (sum) => sum / rows);
  for (let i = 0; i < data.length; i++) data[i] = (data[i] as number) - (mean[i % width] as number);
  const scale = Math.sqrt(dot(data, data) / data.length) || 1;
  for (let i = 0; i < data.length; i++) data[i] = (data[i] as number) / scale;
  return { mean, scale };
}

/** Converts a dictionary to work on raw activations. The latents absorb the scale, so decoder rows keep unit norm. */
export function unstandardized(
  dictionary: SparseDictionary,
  input: InputStandardization,
  output: InputStandardization,
): SparseDictionary {
  const { activation, encoderBias, decoderBias } = dictionary;
  const gain = output.scale / input.scale;
  const encoder = { ...dictionary.encoder, data: dictionary.encoder.data.map((weight) => weight * gain) };
  return {
    ...dictionary,
    encoder,
    encoderBias: encoderBias.map(
      (bias, latent) => bias * output.scale - dot(sliceOf(encoder, latent).data, input.mean),
    ),
    decoderBias: decoderBias.map((bias, i) => bias * output.scale + (output.mean[i] as number)),
    activation:
      activation.type === "jumprelu"
        ? { ...activation, thresholds: activation.thresholds.map((threshold) => threshold * output.scale) }
        : activation,
  };
}
