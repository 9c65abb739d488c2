import { z } from "zod";
import { isRecord } from "../../collections.ts";
import { rethrowAs } from "../../errors.ts";
import { decodeText } from "../../text/decode.ts";
import { validate } from "../../validation.ts";

const ARCHITECTURES = [
  "standard",
  "topk",
  "jumprelu",
  "transcoder",
  "skip_transcoder",
  "jumprelu_transcoder",
  "jumprelu_skip_transcoder",
] as const;

/** Maps config keys from before SAELens 6 to their current names. */
const OLD_NAMES: Readonly<Record<string, string>> = {
  hook_point: "hook_name",
  hook_point_head_index: "hook_head_index",
  activation_fn_str: "activation_fn",
};

function oneOf<const Names extends readonly [string, ...string[]]>(
  names: Names,
): z.ZodEnum<{ [Name in Names[number]]: Name }> {
  const error = ({ input }: { input: unknown }): string =>
    `${input === undefined ? "this key is required" : `${JSON.stringify(input)} is not supported`}. Use one of: ${names.join(", ")}.`;
  return z.enum(names, { error });
}

const size = z.int().positive();

const configSchema = z
  .object({
    architecture: oneOf(ARCHITECTURES),
    d_in: size,
    d_sae: size,
    d_out: size.optional(),
    k: size.optional(),
    activation_fn: oneOf(["relu", "topk"]).optional(),
    apply_b_dec_to_input: z.boolean().default(true),
    rescale_acts_by_decoder_norm: z.boolean().default(false),
    // SAELens folds expected_average_only_in (`true` in the oldest files) into the weights, so it counts as none.
    normalize_activations: z.preprocess(
      (name) => (typeof name === "boolean" || name === "expected_average_only_in" ? "none" : name),
      oneOf(["none", "constant_norm_rescale", "layer_norm"]).default("none"),
    ),
    hook_name: z.string().min(1),
    hook_name_out: z.string().min(1).optional(),
    hook_head_index: z.int().nonnegative().optional(),
    neuronpedia_id: z.string().optional(),
    sae_lens_version: z.string().optional(),
    model_from_pretrained_kwargs: z.object({ center_writing_weights: z.boolean().optional() }).optional(),
  })
  .superRefine((config, context) => {
    const fault = (key: keyof typeof config, message: string): void =>
      context.addIssue({ code: "custom", path: [key], message });
    if (config.architecture === "topk" && !config.k) fault("k", "a topk SAE needs this key.");
    if (!config.architecture.endsWith("transcoder")) return;
    if (!config.hook_name_out) fault("hook_name_out", "a transcoder needs this key.");
    if (config.normalize_activations === "none") return;
    fault("normalize_activations", `"${config.normalize_activations}" is not supported for a transcoder.`);
  });

/** A SAELens cfg.json of any version, with the keys of its `metadata` moved to the top level. */
export type SaeLensConfig = z.infer<typeof configSchema>;

export function parseSaeLensConfig(bytes: Uint8Array, file: string): SaeLensConfig {
  return rethrowAs("invalid_spec", `Cannot load ${file}`, () => {
    const written: unknown = JSON.parse(decodeText(bytes));
    if (!isRecord(written)) throw new Error("it must hold keys and values.");
    return validate(configSchema, flattened(written), "invalid_spec");
  });
}

function flattened({ metadata, ...rest }: Record<string, unknown>): Record<string, unknown> {
  const entries = [...Object.entries(isRecord(metadata) ? metadata : {}), ...Object.entries(rest)];
  const config = Object.fromEntries(
    entries.flatMap(([key, value]) => (value === null ? [] : [[OLD_NAMES[key] ?? key, value]])),
  );
  // Only old configs, which have no `metadata`, may omit the architecture.
  if (!isRecord(metadata)) config.architecture ??= "standard";
  if (config.activation_fn !== "topk") return config;
  const { activation_fn_kwargs: options, k } = config;
  return { ...config, architecture: "topk", k: isRecord(options) ? options.k : k };
}
