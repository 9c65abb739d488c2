/** Reads the config.json of Llama and of the models that differ little from it. Defaults are those of transformers. */
import { z } from "zod";
import type { AttentionShape } from "./architecture.ts";
import type { LlamaLayer, LlamaOptions } from "./llama.ts";
import { ropeSchema, rotaryOf } from "./rope.ts";

const size = z.int().positive();

const common = z.object({
  vocab_size: size,
  hidden_size: size,
  intermediate_size: size,
  num_hidden_layers: size,
  num_attention_heads: size,
  num_key_value_heads: size.nullish(),
  head_dim: size.nullish(),
  max_position_embeddings: size,
  hidden_act: z.literal("silu").default("silu"),
  rms_norm_eps: z.number().default(1e-6),
  rope_theta: z.number().default(10_000),
  rope_scaling: ropeSchema.nullish(),
  rope_parameters: ropeSchema.nullish(),
  attention_bias: z.boolean().default(false),
  mlp_bias: z.boolean().default(false),
  tie_word_embeddings: z.boolean().default(false),
  sliding_window: size.nullish(),
});
type CommonConfig = z.infer<typeof common>;

export const layerTypesSchema = z.array(z.enum(["full_attention", "sliding_attention"]));

/** Returns a list in config.json that has an entry for each layer, and throws if it has another length. */
export function forEachLayer<Entry>(config: { num_hidden_layers: number }, key: string, list: Entry[]): Entry[] {
  const schema = z.object({
    [key]: z.array(z.unknown()).length(config.num_hidden_layers, "needs one entry for each of num_hidden_layers"),
  });
  schema.parse({ [key]: list });
  return list;
}

function headWidthOf(config: Pick<CommonConfig, "head_dim" | "hidden_size" | "num_attention_heads">): number {
  return config.head_dim ?? config.hidden_size / config.num_attention_heads;
}

/** Returns a plain Llama's options, with `changes` to the attention of each layer. */
function optionsOf(
  config: CommonConfig,
  changes: (layer: number) => Partial<AttentionShape> = () => ({}),
): LlamaOptions {
  const headWidth = headWidthOf(config);
  const attention: AttentionShape = {
    heads: config.num_attention_heads,
    kvHeads: config.num_key_value_heads ?? config.num_attention_heads,
    headWidth,
    window: Infinity,
    scale: headWidth ** -0.5,
    rotary: rotaryOf(headWidth, config.rope_theta, config.rope_parameters ?? config.rope_scaling),
  };
  return {
    width: config.hidden_size,
    vocabulary: config.vocab_size,
    contextLength: config.max_position_embeddings,
    layers: Array.from({ length: config.num_hidden_layers }, (_, layer) => ({
      attention: { ...attention, ...changes(layer) },
      mlpWidth: config.intermediate_size,
    })),
    epsilon: config.rms_norm_eps,
    tiedEmbeddings: config.tie_word_embeddings,
    bias: { qkv: config.attention_bias, out: config.attention_bias, mlp: config.mlp_bias },
  };
}

export function llamaOptions(json: unknown): LlamaOptions {
  return optionsOf(common.parse(json));
}

export function mistralOptions(json: unknown): LlamaOptions {
  const config = common.parse(json);
  return optionsOf(config, () => ({ window: config.sliding_window ?? Infinity }));
}

const ministral3Schema = common.extend({ rms_norm_eps: z.number().default(1e-5), rope_parameters: ropeSchema });

/** Ministral 3 is Mistral with Llama 4's scaling, which lengthens queries each time the original context is passed. */
export function ministral3Options(json: unknown): LlamaOptions {
  const config = ministral3Schema.parse(json);
  const options = optionsOf(config, () => ({ window: config.sliding_window ?? Infinity }));
  const rope = config.rope_parameters;
  if (rope.rope_type !== "yarn") return options;
  const { frequencies, magnitude } = options.layers[0]!.attention!.rotary!;
  const queryRotary: LlamaLayer["queryRotary"] = {
    frequencies,
    magnitude(position) {
      const contexts = Math.floor(position / rope.original_max_position_embeddings);
      return magnitude!(position) * (1 + (rope.llama_4_scaling_beta ?? 0) * Math.log1p(contexts));
    },
  };
  return { ...options, layers: options.layers.map((layer) => ({ ...layer, queryRotary })) };
}

const partlySliding = common.extend({
  use_sliding_window: z.boolean().nullish(),
  layer_types: layerTypesSchema.nullish(),
});

/** Returns a layer's window, in a model whose `layer_types` say which layers slide, or else `slidesByDefault` does. */
function windowOf(config: z.infer<typeof partlySliding>, layer: number, slidesByDefault: boolean): number {
  if (!config.use_sliding_window) return Infinity;
  const types = config.layer_types && forEachLayer(config, "layer_types", config.layer_types);
  const slides = types ? types[layer] === "sliding_attention" : slidesByDefault;
  return (slides && config.sliding_window) || Infinity;
}

const qwenSchema = partlySliding.extend({
  sliding_window: size.nullable().default(4096),
  max_window_layers: z.int().default(28),
});

function qwenOptions(json: unknown): LlamaOptions {
  const config = qwenSchema.parse(json);
  return optionsOf(config, (layer) => ({ window: windowOf(config, layer, layer >= config.max_window_layers) }));
}

export function qwen2Options(json: unknown): LlamaOptions {
  return { ...qwenOptions(json), bias: { qkv: true } };
}

export function qwen3Options(json: unknown): LlamaOptions {
  return { ...qwenOptions(json), queryKeyNorms: true };
}

const smollm3Schema = partlySliding.extend({
  num_key_value_heads: size.nullable().default(4),
  rope_theta: z.number().default(2_000_000),
  tie_word_embeddings: z.boolean().default(true),
  // Despite its name, this list has 1 for a layer with rotary embeddings.
  no_rope_layers: z.array(z.literal([0, 1])).nullish(),
  no_rope_layer_interval: size.default(4),
});

export function smollm3Options(json: unknown): LlamaOptions {
  const config = smollm3Schema.parse(json);
  const listed = config.no_rope_layers && forEachLayer(config, "no_rope_layers", config.no_rope_layers);
  return optionsOf(config, (layer) => {
    const rotates = listed ? listed[layer] === 1 : (layer + 1) % config.no_rope_layer_interval !== 0;
    return { window: windowOf(config, layer, !rotates), ...(!rotates && { rotary: undefined }) };
  });
}

const phi3RopeSchema = z.object({
  rope_type: z.enum(["default", "longrope", "su", "yarn"]).optional(),
  type: z.enum(["default", "longrope", "su", "yarn"]).optional(),
  rope_theta: z.number().optional(),
  partial_rotary_factor: z.number().positive().max(1).optional(),
  short_factor: z.array(z.number().positive()).optional(),
  factor: z.number().nullish(),
  attention_factor: z.number().nullish(),
});

const phi3Schema = common.extend({
  rms_norm_eps: z.number().default(1e-5),
  original_max_position_embeddings: size.default(4096),
  partial_rotary_factor: z.number().positive().max(1).default(1),
  rope_scaling: phi3RopeSchema.nullish(),
  rope_parameters: phi3RopeSchema.nullish(),
});

/**
 * Phi-3 and Phi-4. Their only rope scaling is LongRoPE, under three names. It changes the frequencies of every token once
 * a text outgrows the original context, so that no prefix could be shared or cached. The context ends there instead.
 */
export function phi3Options(json: unknown): LlamaOptions {
  const { rope_parameters, rope_scaling, ...config } = phi3Schema.parse(json);
  const rope = rope_parameters ?? rope_scaling ?? {};
  const channels = Math.floor(headWidthOf(config) * (rope.partial_rotary_factor ?? config.partial_rotary_factor));
  let rotary = rotaryOf(channels, rope.rope_theta ?? config.rope_theta);
  let contextLength = config.max_position_embeddings;

  if ((rope.rope_type ?? rope.type ?? "default") !== "default") {
    const { short_factor } = z.object({ short_factor: z.array(z.number()).length(channels / 2) }).parse(rope);
    const original = config.original_max_position_embeddings;
    const stretch = Math.max(1, rope.factor ?? contextLength / original);
    const magnitude = rope.attention_factor ?? Math.sqrt(1 + Math.log(stretch) / Math.log(original));
    const frequencies = rotary.frequencies.map((frequency, pair) => Math.fround(frequency / short_factor[pair]!));
    rotary = { ...rotary, frequencies, magnitude: () => magnitude };
    contextLength = Math.min(contextLength, original);
  }
  return {
    ...optionsOf(config, () => ({ rotary, window: config.sliding_window ?? Infinity })),
    contextLength,
    bias: {},
    fusedQkv: true,
    fusedMlp: { gateUp: "mlp.gate_up_proj", down: "mlp.down_proj" },
  };
}

const graniteSchema = common.extend({
  embedding_multiplier: z.number().default(1),
  residual_multiplier: z.number().default(1),
  attention_multiplier: z.number().default(1),
  logits_scaling: z.number().positive().default(1),
});

export function graniteOptions(json: unknown): LlamaOptions {
  const config = graniteSchema.parse(json);
  return {
    ...optionsOf(config, () => ({ scale: config.attention_multiplier })),
    multipliers: {
      embedding: config.embedding_multiplier,
      residual: config.residual_multiplier,
      logits: 1 / config.logits_scaling,
    },
  };
}

const granite4Schema = z.object({
  num_local_experts: z.literal(0, "a mixture of experts is not supported"),
  layer_types: z
    .array(z.string())
    .refine((types) => types.every((type) => /^(full_)?attention$/.test(type)), "Mamba layers are not supported"),
  shared_intermediate_size: size,
  position_embedding_type: z.string().nullish(),
});

/** The dense models of Granite 4, whose `model_type` also covers Mamba layers and experts. */
export function granite4Options(json: unknown): LlamaOptions {
  const config = granite4Schema.parse(json);
  const options = graniteOptions(json);
  return {
    ...options,
    layers: options.layers.map(({ attention }) => ({
      attention: config.position_embedding_type === "rope" ? attention : { ...attention!, rotary: undefined },
      mlpWidth: config.shared_intermediate_size,
    })),
    bias: { ...options.bias, mlp: false },
    fusedMlp: { gateUp: "shared_mlp.input_linear", down: "shared_mlp.output_linear" },
  };
}
