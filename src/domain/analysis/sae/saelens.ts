import { orUndefined, TunesmithError } from "../../errors.ts";
import { dot, type Matrix, type NdArray, sliceOf, transposed, vectorOf } from "../nd-array.ts";
import type { NamedTensors, ReadableFolder, WritableFolder } from "../ops/operation.ts";
import { type ActivationFunction, latentCount, type SparseDictionary } from "./dictionary.ts";
import { parseSaeLensConfig, type SaeLensConfig } from "./saelens-config.ts";

const CONFIG_FILE = "cfg.json";
const WEIGHTS_FILE = "sae_weights.safetensors";

/** The SAELens version written to cfg.json. Without one, SAELens would assume the older config layout. */
const SAE_LENS_VERSION = "6.0.0";

/** Matches the hooks that TransformerLens can centre: the residual stream and the outputs added to it. */
const CENTRABLE = /hook_(resid_(pre|mid|post)|attn_out|mlp_out|embed|pos_embed)$/;

/** Returns the subfolder of one layer's dictionary, in a set that has one for each layer. */
export function layerPrefix(layer: number): string {
  return `layer_${layer}/`;
}

export function saeLensFiles(prefix: string): string[] {
  return [prefix + CONFIG_FILE, prefix + WEIGHTS_FILE];
}

/** Reads the configs of one SAELens folder or of a per-layer set, and returns a function that loads the weights. */
export async function findSaeLens(folder: ReadableFolder): Promise<(() => Promise<SparseDictionary[]>) | undefined> {
  const found: { prefix: string; config: SaeLensConfig }[] = [];
  const has = async (prefix: string): Promise<boolean> => {
    const bytes = await orUndefined(folder.read(prefix + CONFIG_FILE), "not_found");
    if (bytes) found.push({ prefix, config: parseSaeLensConfig(bytes, prefix + CONFIG_FILE) });
    return bytes !== undefined;
  };
  if (!(await has(""))) while (await has(layerPrefix(found.length)));
  if (found.length === 0) return undefined;

  return async () => {
    const dictionaries: SparseDictionary[] = [];
    for (const { prefix, config } of found) {
      const file = prefix + WEIGHTS_FILE;
      const tensors = await orUndefined(folder.readTensors(file), "not_found");
      if (!tensors)
        throw unusable(file, "it is missing. Weights load only from safetensors, as save_model writes them");
      dictionaries.push(dictionaryOf(config, tensors, file));
    }
    return dictionaries;
  };
}

function dictionaryOf(config: SaeLensConfig, tensors: NamedTensors, file: string): SparseDictionary {
  const { architecture, d_in: inputs, d_sae: latents } = config;
  const transcodes = architecture.endsWith("transcoder");
  const outputs = (transcodes && config.d_out) || inputs;
  const take = (name: string, ...dims: number[]): NdArray => {
    const tensor = tensors[name];
    if (!tensor) throw unusable(file, `it has no tensor ${name}`);
    if (`${tensor.dims}` === `${dims}`) return tensor;
    throw unusable(file, `${name} has shape [${tensor.dims}], and ${CONFIG_FILE} calls for [${dims}]`);
  };
  if (tensors.scaling_factor?.data.some((factor) => Math.abs(factor - 1) > 1e-5)) {
    throw unusable(file, "a fine-tuned scaling_factor is not supported");
  }

  const [encoder, encoderBias] = [transposed(take("W_enc", inputs, latents)), take("b_enc", latents).data];
  const [decoder, decoderBias] = [take("W_dec", latents, outputs), take("b_dec", outputs).data];
  if (config.apply_b_dec_to_input && !transcodes) {
    encoderBias.set(encoderBias.map((bias, latent) => bias - dot(sliceOf(encoder, latent).data, decoderBias)));
  }
  if (config.rescale_acts_by_decoder_norm && architecture === "topk") foldDecoderNorms(encoder, encoderBias, decoder);

  let activation: ActivationFunction = { type: "relu" };
  if (architecture === "topk" && config.k) activation = { type: "topk", k: config.k };
  if (architecture.startsWith("jumprelu"))
    activation = { type: "jumprelu", thresholds: take("threshold", latents).data };

  const hook = classicName(config.hook_name);
  return {
    hook,
    outputHook: transcodes && config.hook_name_out ? classicName(config.hook_name_out) : hook,
    head: config.hook_head_index,
    encoder,
    encoderBias,
    activation,
    decoder,
    decoderBias,
    skip: architecture.includes("skip") ? take("W_skip", outputs, inputs) : undefined,
    normalization: config.normalize_activations,
    centred: !transcodes && CENTRABLE.test(hook) && sawCentredWeights(config),
    neuronpediaId: config.neuronpedia_id,
  };
}

/** Whether the SAE was trained on a centred model. Configs with no options or version date from when all were. */
function sawCentredWeights({ model_from_pretrained_kwargs: options, sae_lens_version }: SaeLensConfig): boolean {
  return options?.center_writing_weights ?? (!options && !sae_lens_version);
}

/** Converts TransformerLens 3's aliases hook_in and hook_out to hook_resid_pre and hook_resid_post. */
function classicName(hook: string): string {
  return hook
    .replace(/^(blocks\.\d+)\.hook_in$/, "$1.hook_resid_pre")
    .replace(/^(blocks\.\d+)\.hook_out$/, "$1.hook_resid_post");
}

function foldDecoderNorms(encoder: Matrix, encoderBias: Float32Array, decoder: Matrix): void {
  encoderBias.forEach((bias, latent) => {
    const [reads, writes] = [sliceOf(encoder, latent).data, sliceOf(decoder, latent).data];
    const norm = Math.sqrt(dot(writes, writes));
    encoderBias[latent] = bias * norm;
    reads.set(reads.map((weight) => weight * norm));
    writes.set(writes.map((weight) => weight / (norm || 1)));
  });
}

function unusable(file: string, reason: string): TunesmithError {
  return new TunesmithError("unsupported_model", `Cannot load ${file}: ${reason}.`);
}

/** Saves a dictionary in SAELens format. It must be a TopK SAE or JumpReLU transcoder without normalization. */
export async function writeSaeLens(
  folder: WritableFolder,
  prefix: string,
  dictionary: SparseDictionary,
  metadata: Readonly<Record<string, unknown>>,
): Promise<void> {
  const { hook, outputHook, activation, encoder, encoderBias, decoder, decoderBias } = dictionary;

  await folder.writeTensors(prefix + WEIGHTS_FILE, {
    W_enc: transposed(encoder),
    b_enc: vectorOf(encoderBias),
    W_dec: decoder,
    b_dec: vectorOf(decoderBias),
    ...(activation.type === "jumprelu" && { threshold: vectorOf(activation.thresholds) }),
  });
  const kind =
    activation.type === "topk"
      ? { architecture: "topk", k: activation.k }
      : { architecture: "jumprelu_transcoder", d_out: decoderBias.length };
  const config = {
    ...kind,
    d_in: encoder.dims[1],
    d_sae: latentCount(dictionary),
    dtype: "float32",
    device: "cpu",
    apply_b_dec_to_input: false,
    normalize_activations: "none",
    reshape_activations: hook === outputHook && hook.endsWith("hook_z") ? "hook_z" : "none",
    metadata: {
      ...metadata,
      sae_lens_version: SAE_LENS_VERSION,
      hook_name: hook,
      ...(outputHook !== hook && { hook_name_out: outputHook }),
    },
  };
  await folder.write(prefix + CONFIG_FILE, `${JSON.stringify(config, null, 2)}\n`);
}
