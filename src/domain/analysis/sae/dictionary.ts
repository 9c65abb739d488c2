import {
  addScaled,
  dot,
  largest,
  type Matrix,
  type MatrixMultiply,
  type NdArray,
  sliceOf,
  zeros,
} from "../nd-array.ts";

export type ActivationFunction =
  | { readonly type: "relu" }
  | { readonly type: "topk"; readonly k: number }
  | { readonly type: "jumprelu"; readonly thresholds: Float32Array };

/**
 * A sparse autoencoder, or a transcoder if `outputHook` differs from `hook`. Any linear extras of a file format, such
 * as a bias subtracted from the input, are folded into these weights on loading.
 */
export interface SparseDictionary {
  readonly hook: string;
  readonly outputHook: string;
  /** The attention head that the dictionary reads. If absent, all the hook's heads are concatenated. */
  readonly head?: number;
  /** The encoder weights, [latents, inputs], with one row per latent like the decoder. */
  readonly encoder: Matrix;
  readonly encoderBias: Float32Array;
  readonly activation: ActivationFunction;
  /** The decoder weights, [latents, outputs]. */
  readonly decoder: Matrix;
  readonly decoderBias: Float32Array;
  /** A linear skip connection from input to output, [outputs, inputs]. */
  readonly skip?: Matrix;
  readonly normalization: InputNormalization;
  /** True if the dictionary was trained on activations from which each vector's mean had been subtracted. */
  readonly centred: boolean;
  /** The dictionary's id at Neuronpedia, such as `gpt2-small/8-res-jb`. */
  readonly neuronpediaId?: string;
}

/** The latents that fire at one position, in rising order of index. */
export type SparseCode = readonly { readonly latent: number; readonly value: number }[];

/** The most preactivations (rows times latents) that are computed at once, to bound memory. */
const CELLS_AT_ONCE = 2 ** 23;

export function latentCount({ encoderBias }: SparseDictionary): number {
  return encoderBias.length;
}

/** Reshapes a hook's activation to the dictionary's input, [positions, inputs]. */
export function inputsOf({ head }: Pick<SparseDictionary, "head">, activation: NdArray): Matrix {
  const [positions = 0] = activation.dims;
  if (head === undefined) return { data: activation.data, dims: [positions, activation.data.length / positions] };
  const inputs = zeros(positions, activation.dims[2] ?? 0);
  for (let at = 0; at < positions; at++) sliceOf(inputs, at).data.set(sliceOf(sliceOf(activation, at), head).data);
  return inputs;
}

export async function encode(
  dictionary: SparseDictionary,
  inputs: Matrix,
  multiply: MatrixMultiply,
): Promise<SparseCode[]> {
  const [rows = 0, width = 0] = inputs.dims;
  const rowsAtOnce = Math.ceil(CELLS_AT_ONCE / latentCount(dictionary));
  const codes: SparseCode[] = [];
  for (let start = 0; start < rows; start += rowsAtOnce) {
    const count = Math.min(rowsAtOnce, rows - start);
    const batch = zeros(count, width);
    for (let row = 0; row < count; row++) {
      batch.data.set(normalize(dictionary, sliceOf(inputs, start + row).data).values, row * width);
    }
    const products = await multiply(batch, dictionary.encoder);
    for (let row = 0; row < count; row++) {
      const { data } = sliceOf(products, row);
      addScaled(data, dictionary.encoderBias, 1);
      codes.push(activate(dictionary.activation, data));
    }
  }
  return codes;
}

/** Decodes sparse codes to [rows, outputs]. `inputs` is needed to undo normalization and for a skip connection. */
export function decode(dictionary: SparseDictionary, codes: readonly SparseCode[], inputs: Matrix): Matrix {
  const { decoder, decoderBias, skip } = dictionary;
  const outputs = zeros(codes.length, decoderBias.length);
  codes.forEach((code, row) => {
    const [input, output] = [sliceOf(inputs, row).data, sliceOf(outputs, row).data];
    const { scale, shift } = normalize(dictionary, input);
    output.fill(shift);
    addScaled(output, decoderBias, scale);
    for (const { latent, value } of code) addScaled(output, sliceOf(decoder, latent).data, value * scale);
    if (skip)
      addScaled(
        output,
        output.map((_, i) => dot(sliceOf(skip, i).data, input)),
        1,
      );
  });
  return outputs;
}

export function activate(activation: ActivationFunction, preactivations: Float32Array): SparseCode {
  const entry = (latent: number): SparseCode[number] => ({ latent, value: preactivations[latent] as number });
  if (activation.type === "topk") return largest(preactivations, activation.k).map(entry);
  const thresholds = activation.type === "jumprelu" ? activation.thresholds : undefined;
  const code: SparseCode[number][] = [];
  for (let latent = 0; latent < preactivations.length; latent++) {
    if ((preactivations[latent] as number) > Math.max(0, thresholds?.[latent] ?? 0)) code.push(entry(latent));
  }
  return code;
}

/** The normalization applied to each input before encoding and undone after decoding, under SAELens's names. */
type InputNormalization = "none" | "constant_norm_rescale" | "layer_norm";

/** A normalized input. The original input equals `values * scale + shift`. */
interface NormalizedInput {
  readonly values: Float32Array;
  readonly scale: number;
  readonly shift: number;
}

const LAYER_NORM_EPSILON = 1e-5;

export function normalize(
  { normalization, centred }: { readonly normalization: InputNormalization; readonly centred: boolean },
  input: Float32Array,
): NormalizedInput {
  const centres = centred || normalization === "layer_norm";
  const shift = centres ? input.reduce((sum, value) => sum + value, 0) / input.length : 0;
  const values = centres ? input.map((value) => value - shift) : input;
  if (normalization === "none") return { values, scale: 1, shift };
  const squares = dot(values, values);
  if (normalization === "constant_norm_rescale") {
    const scale = Math.sqrt(squares / input.length);
    return { values: values.map((value) => value / (scale || 1)), scale, shift };
  }
  // As in SAELens, this is the sample standard deviation, with an epsilon when encoding but not when decoding.
  const scale = Math.sqrt(squares / (input.length - 1));
  return { values: values.map((value) => value / (scale + LAYER_NORM_EPSILON)), scale, shift };
}

export function neuronpediaLink({ neuronpediaId }: SparseDictionary, latent: number): string | undefined {
  const path = neuronpediaId?.split("/").map(encodeURIComponent).join("/");
  return path ? `https://www.neuronpedia.org/${path}/${latent}` : undefined;
}

/** Returns a table cell with a latent's index, linked to Neuronpedia if possible. */
export function latentCell(dictionary: SparseDictionary, latent: number): string | { text: string; href: string } {
  const href = neuronpediaLink(dictionary, latent);
  return href ? { text: `${latent}`, href } : `${latent}`;
}
