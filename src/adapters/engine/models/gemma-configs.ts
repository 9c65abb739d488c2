/** Reads the config.json of Gemma 3 and 4. Published configs leave out many keys, so the defaults matter. */
import { z } from "zod";
import { getOrCreate, range } from "../../../domain/collections.ts";
import { geglu } from "../layers/activations.ts";
import type { Rotary } from "../layers/positions.ts";
import type { LlamaLayer, LlamaOptions } from "./llama.ts";
import { forEachLayer, layerTypesSchema } from "./llama-configs.ts";
import { ropeSchema, rotaryOf } from "./rope.ts";

const size = z.int().positive();
const NOT_CAUSAL = "a model whose text attends in both directions cannot write text";

const common = z.object({
  hidden_size: size.default(2304),
  intermediate_size: size.default(9216),
  num_attention_heads: size.default(8),
  num_key_value_heads: size.default(4),
  head_dim: size.default(256),
  hidden_activation: z.literal("gelu_pytorch_tanh").optional(),
  max_position_embeddings: size.default(131_072),
  rms_norm_eps: z.number().default(1e-6),
  attention_bias: z.boolean().default(false),
  tie_word_embeddings: z.boolean().default(true),
  layer_types: layerTypesSchema.nullish(),
});
type CommonConfig = z.infer<typeof common> & { vocab_size: number; num_hidden_layers: number };

/** Returns whether each layer has a sliding window. Unless they are listed, every `period`th layer has none. */
function slidingLayers(config: CommonConfig, period: number): boolean[] {
  if (!config.layer_types) return range(config.num_hidden_layers).map((layer) => (layer + 1) % period !== 0);
  return forEachLayer(config, "layer_types", config.layer_types).map((type) => type === "sliding_attention");
}

function optionsOf(config: CommonConfig, layers: readonly LlamaLayer[]): LlamaOptions {
  return {
    width: config.hidden_size,
    vocabulary: config.vocab_size,
    contextLength: config.max_position_embeddings,
    layers,
    epsilon: config.rms_norm_eps,
    tiedEmbeddings: config.tie_word_embeddings,
    bias: { qkv: config.attention_bias, out: config.attention_bias },
    activation: geglu,
    queryKeyNorms: true,
    outputNorms: true,
    multipliers: { embedding: Math.sqrt(config.hidden_size) },
  };
}

const gemma3Schema = common.extend({
  vocab_size: size.default(262_208),
  num_hidden_layers: size.default(26),
  query_pre_attn_scalar: z.number().positive().default(256),
  sliding_window: size.default(4096),
  sliding_window_pattern: size.default(6),
  rope_parameters: z
    .strictObject({ full_attention: ropeSchema.nullish(), sliding_attention: ropeSchema.nullish() })
    .nullish(),
  // transformers 4 writes these three instead. The last is for the layers with a sliding window.
  rope_theta: z.number().default(1_000_000),
  rope_scaling: ropeSchema.nullish(),
  rope_local_base_freq: z.number().default(10_000),
  attn_logit_softcapping: z.null("Gemma 3 has no soft caps").optional(),
  final_logit_softcapping: z.null("Gemma 3 has no soft caps").optional(),
  use_bidirectional_attention: z.literal(false, NOT_CAUSAL).nullish(),
});

export function gemma3Options(json: unknown): LlamaOptions {
  const config = gemma3Schema.parse(json);
  const { head_dim: headWidth, rope_parameters: rope } = config;
  const local = rotaryOf(headWidth, config.rope_local_base_freq, rope?.sliding_attention);
  const global = rotaryOf(headWidth, config.rope_theta, rope?.full_attention ?? config.rope_scaling);
  const layers = slidingLayers(config, config.sliding_window_pattern).map((slides) => ({
    attention: {
      heads: config.num_attention_heads,
      kvHeads: config.num_key_value_heads,
      headWidth,
      window: slides ? config.sliding_window : Infinity,
      scale: config.query_pre_attn_scalar ** -0.5,
      rotary: slides ? local : global,
    },
    mlpWidth: config.intermediate_size,
  }));
  return { ...optionsOf(config, layers), zeroCentredGains: true };
}

const gemma4Schema = common.extend({
  vocab_size: size.default(262_144),
  num_hidden_layers: size.default(30),
  sliding_window: size.default(512),
  rope_parameters: z.object({ full_attention: ropeSchema, sliding_attention: ropeSchema }).prefault({
    full_attention: { rope_type: "proportional", partial_rotary_factor: 0.25 },
    sliding_attention: {},
  }),
  // The sizes of the layers with full attention, which later versions of transformers write in `per_layer_config`.
  global_head_dim: size.default(512),
  num_global_key_value_heads: size.nullish(),
  per_layer_config: z
    .record(
      z.string().regex(/^\d+$/),
      z.strictObject({ head_dim: size.optional(), num_key_value_heads: size.optional() }),
    )
    .nullish(),
  attention_k_eq_v: z.boolean().default(false),
  num_kv_shared_layers: z.int().nonnegative().default(0),
  use_double_wide_mlp: z.boolean().default(false),
  vocab_size_per_layer_input: size.default(262_144),
  hidden_size_per_layer_input: z.int().nonnegative().nullable().default(256),
  final_logit_softcapping: z.number().positive().nullish(),
  enable_moe_block: z.literal(false, "a mixture of experts is not supported").nullish(),
  use_bidirectional_attention: z.literal("vision", NOT_CAUSAL).nullish(),
});
type Gemma4Config = z.infer<typeof gemma4Schema>;

export function gemma4Options(json: unknown): LlamaOptions {
  const config = gemma4Schema.parse(json);
  // The last layer has full attention whatever the config says.
  const sliding = slidingLayers(config, 6).with(-1, false);
  const firstSharing = config.num_hidden_layers - config.num_kv_shared_layers;
  const rotaries = new Map<string, Rotary>();

  const layers = sliding.map((slides, layer): LlamaLayer => {
    const { head_dim: headWidth, num_key_value_heads: kvHeads } = { ...config, ...ownSizes(config, layer, slides) };
    const rotary = getOrCreate(rotaries, `${slides} ${headWidth}`, () =>
      slides
        ? rotaryOf(headWidth, 10_000, config.rope_parameters.sliding_attention)
        : rotaryOf(headWidth, 1_000_000, config.rope_parameters.full_attention),
    );
    // The last layers read the keys and values of the last layer of their kind that has any.
    const keysFrom = layer < firstSharing ? undefined : sliding.slice(0, Math.max(0, firstSharing)).lastIndexOf(slides);
    if (keysFrom === -1) {
      const message = `leaves layer ${layer} with no keys and values to read`;
      throw new z.ZodError([{ code: "custom", path: ["num_kv_shared_layers"], message }]);
    }
    const window = slides ? config.sliding_window : Infinity;
    return {
      attention: { heads: config.num_attention_heads, kvHeads, headWidth, window, scale: 1, rotary, keysFrom },
      mlpWidth: config.intermediate_size * (config.use_double_wide_mlp && keysFrom !== undefined ? 2 : 1),
      valuesFromKeys: config.attention_k_eq_v && !slides,
    };
  });

  const { hidden_size_per_layer_input: width, vocab_size_per_layer_input: vocabulary } = config;
  return {
    ...optionsOf(config, layers),
    valueNorm: true,
    layerScalars: true,
    logitCap: config.final_logit_softcapping ?? undefined,
    perLayer: width ? { width, vocabulary } : undefined,
  };
}

/** The Gemma 4 that reads images and sound without a tower. Its text model has no per-layer embeddings. */
export function gemma4UnifiedOptions(json: unknown): LlamaOptions {
  const defaults = { sliding_window: 1024, max_position_embeddings: 262_144 };
  return gemma4Options({ ...defaults, ...(json as object), hidden_size_per_layer_input: 0 });
}

/** Returns the sizes in which one layer differs from the model's. */
function ownSizes(
  config: Gemma4Config,
  layer: number,
  slides: boolean,
): { head_dim?: number; num_key_value_heads?: number } {
  if (config.per_layer_config) {
    return Object.entries(config.per_layer_config).find(([key]) => Number(key) === layer)?.[1] ?? {};
  }
  if (slides) return {};
  const kvHeads = (config.attention_k_eq_v && config.num_global_key_value_heads) || config.num_key_value_heads;
  return { head_dim: config.global_head_dim, num_key_value_heads: kvHeads };
}
