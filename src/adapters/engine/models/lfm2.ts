import { z } from "zod";
import { add, multiply, split } from "../graph/ops.ts";
import type { Tensor } from "../graph/tensor.ts";
import { headNorm } from "../layers/norms.ts";
import { shortConvolution } from "../layers/short-convolution.ts";
import { type Architecture, type ForwardPass, hooksOf, type Projection } from "./architecture.ts";
import { gatedMlp } from "./gated-mlp.ts";
import { ropeSchema, rotaryOf } from "./rope.ts";

const size = z.int().positive();

const configSchema = z
  .object({
    vocab_size: size,
    hidden_size: size,
    intermediate_size: size.default(12_288),
    num_hidden_layers: size,
    num_attention_heads: size,
    num_key_value_heads: size.default(8),
    head_dim: size.nullish(),
    max_position_embeddings: size,
    norm_eps: z.number().default(1e-5),
    rope_theta: z.number().default(1_000_000),
    rope_scaling: ropeSchema.nullish(),
    rope_parameters: ropeSchema.nullish(),
    conv_bias: z.boolean().default(false),
    conv_L_cache: z.int().min(2).default(3),
    block_auto_adjust_ff_dim: z.boolean().default(true),
    block_ffn_dim_multiplier: z.number().positive().nullable().default(1),
    block_multiple_of: size.default(256),
    layer_types: z.array(z.enum(["conv", "full_attention"])).nullish(),
    tie_word_embeddings: z.boolean().default(true),
    // Older keys. As in transformers, `layer_types` overrides the first, and the others override their new names.
    full_attn_idxs: z.array(z.int()).nullish(),
    block_ff_dim: size.optional(),
    tie_embedding: z.boolean().optional(),
  })
  .refine(({ layer_types, num_hidden_layers }) => !layer_types || layer_types.length === num_hidden_layers, {
    path: ["layer_types"],
    message: "needs one entry for each of num_hidden_layers",
  });

type Lfm2Config = z.infer<typeof configSchema>;

const EMBEDDING = "model.embed_tokens.weight";

/** Liquid's LFM2 and LFM2.5: blocks like Qwen3's, most of which have a gated short convolution in place of attention. */
export function lfm2(json: unknown): Architecture {
  const config = configSchema.parse(json);
  const { hidden_size: width, num_attention_heads: heads, num_key_value_heads: kvHeads, norm_eps: epsilon } = config;
  const headWidth = config.head_dim ?? width / heads;
  const [qWidth, kvWidth, mlpWidth] = [heads * headWidth, kvHeads * headWidth, mlpWidthOf(config)];
  const rotary = rotaryOf(headWidth, config.rope_theta, config.rope_parameters ?? config.rope_scaling);
  const attentionShape = { heads, kvHeads, headWidth, window: Infinity, scale: headWidth ** -0.5, rotary };

  const blocks = Array.from({ length: config.num_hidden_layers }, (_, layer) => {
    const projection = (part: string, inputWidth: number, widths: Record<string, number>): Projection => ({
      role: part === "feed_forward" ? "mlp" : "attention",
      inputWidth,
      modules: Object.entries(widths).map(([name, width]) => ({ name: nameIn(layer, `${part}.${name}`), width })),
      bias: part === "conv" && config.conv_bias,
    });
    const attends = hasAttention(config, layer);
    return {
      attends,
      into: attends
        ? projection("self_attn", width, { q_proj: qWidth, k_proj: kvWidth, v_proj: kvWidth })
        : projection("conv", width, { in_proj: 3 * width }),
      out: projection(attends ? "self_attn" : "conv", attends ? qWidth : width, { out_proj: width }),
      gateUp: projection("feed_forward", width, { w1: mlpWidth, w3: mlpWidth }),
      down: projection("feed_forward", mlpWidth, { w2: width }),
    };
  });

  const norm = (pass: ForwardPass, x: Tensor, name: string, hook: string): Tensor =>
    pass.norm(hook, x, { gain: pass.weight(`${name}.weight`, width), epsilon });

  function attention(pass: ForwardPass, [q, k, v]: Tensor[], layer: number): Tensor {
    const hook = hooksOf(pass, layer);
    const position = (name: "q" | "k", x: Tensor, count: number): Tensor => {
      const gain = pass.weight(nameIn(layer, `self_attn.${name}_layernorm.weight`), headWidth);
      return hook(`attn.hook_rot_${name}`, pass.positions.rotate(headNorm(x, gain, epsilon, count), rotary, count));
    };
    const z = pass.attend(
      position("q", hook("attn.hook_q", q), heads),
      position("k", hook("attn.hook_k", k), kvHeads),
      hook("attn.hook_v", v),
      layer,
    );
    return hook("attn.hook_z", z);
  }

  /** The gated convolution c * conv(b * x), in which every operand is [tokens, width]. */
  function convolution(pass: ForwardPass, [joined]: Tensor[], layer: number): Tensor {
    const hook = hooksOf(pass, layer);
    const kernel = pass.weight(nameIn(layer, "conv.conv.weight"), width, 1, config.conv_L_cache);
    const bias = config.conv_bias ? pass.weight(nameIn(layer, "conv.conv.bias"), width) : undefined;

    const [b, c, x] = split(joined!, [width, width, width]);
    const gated = hook("conv.hook_pre", multiply(hook("conv.hook_b", b), hook("conv.hook_x", x)));
    const mixed = hook("conv.hook_post", shortConvolution([gated, ...pass.earlier(gated)], kernel, bias));
    return hook("conv.hook_z", multiply(hook("conv.hook_c", c), mixed));
  }

  function block(pass: ForwardPass, stream: Tensor, layer: number): Tensor {
    const { attends, into, out, gateUp, down } = blocks[layer]!;
    const hook = hooksOf(pass, layer);

    let x = hook("hook_resid_pre", stream);
    const projected = pass.project(norm(pass, x, nameIn(layer, "operator_norm"), `blocks.${layer}.ln1`), into);
    const moved = attends
      ? pass.mergeHeads(attention(pass, projected, layer), out, layer)
      : pass.project(convolution(pass, projected, layer), out)[0];
    // Convolution blocks use hook_attn_out too, so the residual stream is the same sum of hooks in every model.
    x = hook("hook_resid_mid", add(x, hook("hook_attn_out", moved)));

    const normed = norm(pass, x, nameIn(layer, "ffn_norm"), `blocks.${layer}.ln2`);
    return hook("hook_resid_post", add(x, gatedMlp(pass, normed, layer, gateUp, down)));
  }

  return {
    shape: {
      layers: blocks.length,
      width,
      attention: blocks.map(({ attends }) => (attends ? attentionShape : undefined)),
      vocabulary: config.vocab_size,
      contextLength: config.max_position_embeddings,
      convLayers: blocks.filter(({ attends }) => !attends).length,
      convReach: config.conv_L_cache - 1,
      convWidth: width,
    },
    projections: blocks.flatMap(({ into, out, gateUp, down }) => [into, out, gateUp, down]),
    unembed: {
      role: "unembed",
      inputWidth: width,
      modules: [{ name: "lm_head", width: config.vocab_size }],
      tiedTo: (config.tie_embedding ?? config.tie_word_embeddings) ? EMBEDDING : undefined,
    },
    embed: (pass) => pass.hook("hook_embed", pass.lookup(EMBEDDING, config.vocab_size, width, pass.tokens)),
    block,
    // Despite its name, embedding_norm is applied after the last block.
    finalNorm: (pass, x) => norm(pass, x, "model.embedding_norm", "ln_final"),
  };
}

function nameIn(layer: number, name: string): string {
  return `model.layers.${layer}.${name}`;
}

function hasAttention({ layer_types: types, full_attn_idxs: listed }: Lfm2Config, layer: number): boolean {
  return types ? types[layer] === "full_attention" : (listed?.includes(layer) ?? true);
}

/** Returns the MLP's width. The config gives an ungated width, and a gated MLP of equal size has two thirds of it. */
function mlpWidthOf(config: Lfm2Config): number {
  const { block_ffn_dim_multiplier: multiplier, block_multiple_of: step } = config;
  const stated = config.block_ff_dim ?? config.intermediate_size;
  if (!config.block_auto_adjust_ff_dim) return stated;
  const gated = Math.floor((2 * stated) / 3);
  return multiplier === null ? gated : step * Math.ceil(Math.floor(multiplier * gated) / step);
}
