import { parse } from "yaml";
import { z } from "zod";
import { orUndefined, rethrowAs } from "../../errors.ts";
import { decodeText } from "../../text/decode.ts";
import { invalidSpec, validate } from "../../validation.ts";
import { blockHook, type ModelStructure } from "../model-structure.ts";
import type { NdArray } from "../nd-array.ts";
import type { NamedTensors, ReadableFolder } from "../ops/operation.ts";
import type { ActivationFunction, SparseDictionary } from "../sae/dictionary.ts";
import { MLP_INPUTS, mlpOutput, type TranscoderSet } from "./transcoders.ts";

const CONFIG = "config.yaml";
const THRESHOLDS = "activation_function.threshold";

const configSchema = z
  .object({
    model_kind: z.literal("transcoder_set", {
      error: ({ input }) =>
        input === "cross_layer_transcoder"
          ? "cross_layer_transcoder is not supported. Use a transcoder_set, which has a transcoder for each layer."
          : "expected transcoder_set.",
    }),
    feature_input_hook: z.enum(MLP_INPUTS),
    // The two output hooks differ only if a norm follows the MLP, which no supported architecture has.
    feature_output_hook: z.enum(["hook_mlp_out", "mlp.hook_out"]),
    activation: z.enum(["relu", "topk", "jump_relu", "jumprelu"]).nullish(),
    k: z.int().positive().nullish(),
  })
  .refine(({ activation, k }) => activation !== "topk" || k, { path: ["k"], error: "needed when activation is topk." });
type CircuitTracerConfig = z.infer<typeof configSchema>;

/** Reads a circuit-tracer folder's config.yaml, or returns undefined without one. The weights load later, by layer. */
export async function findCircuitTracer(
  folder: ReadableFolder,
): Promise<((structure: ModelStructure) => TranscoderSet) | undefined> {
  const bytes = await orUndefined(folder.read(CONFIG), "not_found");
  if (!bytes) return undefined;
  const config = parseConfig(bytes);
  return (structure) => transcoderSet(folder, config, structure);
}

function parseConfig(bytes: Uint8Array): CircuitTracerConfig {
  return rethrowAs("invalid_spec", `Cannot load ${CONFIG}`, () =>
    validate(configSchema, parse(decodeText(bytes)) ?? {}, "invalid_spec"),
  );
}

function transcoderSet(
  folder: ReadableFolder,
  config: CircuitTracerConfig,
  { layers, centres }: ModelStructure,
): TranscoderSet {
  // circuit-tracer's transcoders were trained with TransformerLens 2, where hook_normalized comes after LayerNorm's
  // gain and bias, but before RMSNorm's gain.
  const input =
    centres && config.feature_input_hook === "ln2.hook_normalized" ? "mlp.hook_in" : config.feature_input_hook;
  return async (layer) => {
    const file = `layer_${layer}.safetensors`;
    const tensors = await orUndefined(folder.readTensors(file), "not_found");
    if (!tensors) {
      throw invalidSpec(`The folder has no ${file}. It needs such a file for each of the model's ${layers} layers.`);
    }
    return { hook: blockHook(layer, input), outputHook: mlpOutput(layer), ...weightsOf(file, tensors, config) };
  };
}

function weightsOf(
  file: string,
  tensors: NamedTensors,
  config: CircuitTracerConfig,
): Omit<SparseDictionary, "hook" | "outputHook"> {
  const take = (name: string, ...dims: number[]): NdArray => {
    const tensor = tensors[name];
    if (tensor && (dims.length === 0 || tensor.dims.join() === dims.join())) return tensor;
    const fault = tensor ? `${name} is [${tensor.dims}], and its biases call for [${dims}]` : `${name} is missing`;
    throw invalidSpec(`${file}: ${fault}. Use a file that circuit-tracer saved.`);
  };
  const [encoderBias, decoderBias] = [take("b_enc").data, take("b_dec").data];
  const [features, width] = [encoderBias.length, decoderBias.length];
  const activation = (): ActivationFunction => {
    if (config.activation === "topk" && config.k) return { type: "topk", k: config.k };
    if (config.activation === "relu" || !tensors[THRESHOLDS]) return { type: "relu" };
    const shared = tensors[THRESHOLDS].data.length === 1 ? tensors[THRESHOLDS].data[0] : undefined;
    const thresholds = shared === undefined ? take(THRESHOLDS, features).data : new Float32Array(features).fill(shared);
    return { type: "jumprelu", thresholds };
  };
  return {
    // circuit-tracer stores W_enc with one row per feature, which is the transpose of SAELens's layout.
    encoder: take("W_enc", features, width),
    encoderBias,
    activation: activation(),
    decoder: take("W_dec", features, width),
    decoderBias,
    ...(tensors.W_skip && { skip: take("W_skip", width, width) }),
    normalization: "none",
    centred: false,
  };
}
