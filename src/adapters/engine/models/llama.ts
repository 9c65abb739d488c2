import { z } from "zod";
import { add } from "../graph/ops.ts";
import type { Tensor } from "../graph/tensor.ts";
import { headNorm } from "../layers/norms.ts";
import { type Architecture, type ForwardPass, hooksOf, type Projection } from "./architecture.ts";
import { gatedMlp } from "./gated-mlp.ts";
import { ropeSchema, rotaryFrequencies } from "./rope.ts";

const size = z.int().positive();

const configSchema = z.object({
  model_type: z.string(),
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
  use_sliding_window: z.literal(false, "a window on only some layers is not supported").nullish(),
});

const EMBEDDING = "model.embed_tokens.weight";

/** Defines Llama 3 and SmolLM2, and also Mistral (sliding window), Qwen2 (q, k, v biases) and Qwen3 (q, k norms). */
export function llama(json: unknown): Architecture {
  const config = configSchema.parse(json);
  const { model_type: family, hidden_size: width, num_attention_heads: heads, rms_norm_eps: epsilon } = config;
  const kvHeads = config.num_key_value_heads ?? heads;
  const headWidth = config.head_dim ?? width / heads;
  const mlpWidth = config.intermediate_size;
  const rotary = {
    frequencies: rotaryFrequencies(headWidth, config.rope_theta, config.rope_parameters ?? config.rope_scaling),
  };
  const window = (family === "mistral" && config.sliding_window) || Infinity;

  const blocks = Array.from({ length: config.num_hidden_layers }, (_, layer) => {
    const projection = (role: "attention" | "mlp", inputWidth: number, widths: Record<string, number>): Projection => ({
      role,
      inputWidth,
      modules: Object.entries(widths).map(([name, width]) => ({
        name: `model.layers.${layer}.${role === "mlp" ? "mlp" : "self_attn"}.${name}_proj`,
        width,
      })),
      bias: role === "mlp" ? config.mlp_bias : config.attention_bias || (family === "qwen2" && "q" in widths),
    });
    return {
      qkv: projection("attention", width, { q: heads * headWidth, k: kvHeads * headWidth, v: kvHeads * headWidth }),
      out: projection("attention", heads * headWidth, { o: width }),
      gateUp: projection("mlp", width, { gate: mlpWidth, up: mlpWidth }),
      down: projection("mlp", mlpWidth, { down: width }),
    };
  });

  const norm = (pass: ForwardPass, x: Tensor, name: string, hook: string): Tensor =>
    pass.norm(hook, x, { gain: pass.weight(`${name}.weight`, width), epsilon });

  function block(pass: ForwardPass, stream: Tensor, layer: number): Tensor {
    const { qkv, out, gateUp, down } = blocks[layer]!;
    const prefix = `model.layers.${layer}`;
    const hook = hooksOf(pass, layer);
    const position = (name: "q" | "k", x: Tensor, count: number): Tensor => {
      const gain = family === "qwen3" && pass.weight(`${prefix}.self_attn.${name}_norm.weight`, headWidth);
      return hook(
        `attn.hook_rot_${name}`,
        pass.positions.rotate(gain ? headNorm(x, gain, epsilon, count) : x, rotary, count),
      );
    };

    let x = hook("hook_resid_pre", stream);
    const [q, k, v] = pass.project(norm(pass, x, `${prefix}.input_layernorm`, `blocks.${layer}.ln1`), qkv);
    const z = pass.attend(
      position("q", hook("attn.hook_q", q), heads), // [tokens, heads * headWidth]
      position("k", hook("attn.hook_k", k), kvHeads), // [tokens, kvHeads * headWidth]
      hook("attn.hook_v", v),
      layer,
    );
    const attended = pass.mergeHeads(hook("attn.hook_z", z), out, layer);
    x = hook("hook_resid_mid", add(x, hook("hook_attn_out", attended)));

    const normed = norm(pass, x, `${prefix}.post_attention_layernorm`, `blocks.${layer}.ln2`);
    return hook("hook_resid_post", add(x, gatedMlp(pass, normed, layer, gateUp, down)));
  }

  return {
    shape: {
      layers: blocks.length,
      width,
      attention: blocks.map(() => ({ heads, kvHeads, headWidth, window, scale: headWidth ** -0.5, rotary })),
      vocabulary: config.vocab_size,
      contextLength: config.max_position_embeddings,
      convLayers: 0,
      convReach: 0,
      convWidth: 0,
    },
    projections: blocks.flatMap((projections) => Object.values(projections)),
    unembed: {
      role: "unembed",
      inputWidth: width,
      modules: [{ name: "lm_head", width: config.vocab_size }],
      tiedTo: config.tie_word_embeddings ? EMBEDDING : undefined,
    },
    embed: (pass) => pass.hook("hook_embed", pass.lookup(EMBEDDING, config.vocab_size, width, pass.tokens)),
    block,
    finalNorm: (pass, x) => norm(pass, x, "model.norm", "ln_final"),
  };
}
