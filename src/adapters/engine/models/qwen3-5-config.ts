/** Reads the config.json of Qwen3.5's text model. Defaults are those of transformers. */
import { z } from "zod";
import { range } from "../../../domain/collections.ts";
import type { AttentionShape } from "./architecture.ts";
import type { LlamaOptions } from "./llama.ts";
import { forEachLayer } from "./llama-configs.ts";
import { ropeSchema, rotaryOf } from "./rope.ts";

const size = z.int().positive();
const share = z.number().positive().max(1);

const configSchema = z
  .object({
    vocab_size: size.default(248_320),
    hidden_size: size.default(4096),
    intermediate_size: size.default(12_288),
    num_hidden_layers: size.default(32),
    num_attention_heads: size.default(16),
    num_key_value_heads: size.default(4),
    head_dim: size.default(256),
    max_position_embeddings: size.default(32_768),
    hidden_act: z.literal("silu").optional(),
    rms_norm_eps: z.number().default(1e-6),
    attention_bias: z.boolean().default(false),
    tie_word_embeddings: z.boolean().default(false),
    // Its `mrope_section` shares the channels out among an image's three positions, which are all equal for text.
    rope_parameters: ropeSchema.nullish(),
    rope_scaling: ropeSchema.nullish(),
    rope_theta: z.number().default(10_000),
    partial_rotary_factor: share.default(0.25),
    layer_types: z.array(z.enum(["linear_attention", "full_attention"])).nullish(),
    full_attention_interval: size.default(4),
    linear_conv_kernel_dim: z.int().min(2).default(4),
    linear_num_key_heads: size.default(16),
    linear_num_value_heads: size.default(32),
    linear_key_head_dim: size.default(128),
    linear_value_head_dim: size.default(128),
  })
  .refine((config) => config.linear_num_value_heads % config.linear_num_key_heads === 0, {
    path: ["linear_num_value_heads"],
    message: "must be a multiple of linear_num_key_heads",
  });

/** Qwen3.5 has a gated delta net in most layers, and Qwen3's attention with a gate on its output in the others. */
export function qwen35Options(json: unknown): LlamaOptions {
  const config = configSchema.parse(json);
  const { head_dim: headWidth, layer_types: types } = config;
  const rope = config.rope_scaling ?? config.rope_parameters;
  const rotated = Math.floor(headWidth * (rope?.partial_rotary_factor ?? config.partial_rotary_factor));
  const attention: AttentionShape = {
    heads: config.num_attention_heads,
    kvHeads: config.num_key_value_heads,
    headWidth,
    window: Infinity,
    scale: headWidth ** -0.5,
    rotary: rotaryOf(rotated, config.rope_theta, rope),
  };
  const attends = types
    ? forEachLayer(config, "layer_types", types).map((type) => type === "full_attention")
    : range(config.num_hidden_layers).map((layer) => (layer + 1) % config.full_attention_interval === 0);
  return {
    width: config.hidden_size,
    vocabulary: config.vocab_size,
    contextLength: config.max_position_embeddings,
    layers: attends.map((full) => ({ attention: full ? attention : undefined, mlpWidth: config.intermediate_size })),
    epsilon: config.rms_norm_eps,
    tiedEmbeddings: config.tie_word_embeddings,
    bias: { qkv: config.attention_bias, out: config.attention_bias },
    queryKeyNorms: true,
    zeroCentredGains: true,
    attentionGate: true,
    deltaNet: {
      keyHeads: config.linear_num_key_heads,
      heads: config.linear_num_value_heads,
      keyWidth: config.linear_key_head_dim,
      valueWidth: config.linear_value_head_dim,
      taps: config.linear_conv_kernel_dim,
    },
  };
}
