import { z } from "zod";
import { add, split } from "../graph/ops.ts";
import type { Tensor } from "../graph/tensor.ts";
import { gelu } from "../layers/activations.ts";
import { type Architecture, type ForwardPass, hooksOf, type Projection } from "./architecture.ts";

const size = z.int().positive();

const configSchema = z.object({
  vocab_size: size,
  n_embd: size,
  n_inner: size.nullish(),
  n_layer: size,
  n_head: size,
  n_positions: size,
  layer_norm_epsilon: z.number().default(1e-5),
  tie_word_embeddings: z.boolean().default(true),
  activation_function: z.enum(["gelu_new", "gelu_pytorch_tanh"]).optional(),
  scale_attn_weights: z.literal(true).optional(),
  scale_attn_by_inverse_layer_idx: z.literal(false).optional(),
});

const EMBEDDING = "transformer.wte.weight";

export function gpt2(json: unknown): Architecture {
  const config = configSchema.parse(json);
  const { n_embd: width, n_head: heads, vocab_size: vocabulary, n_positions: contextLength } = config;
  const mlpWidth = config.n_inner ?? 4 * width;
  const headWidth = width / heads;

  const blocks = Array.from({ length: config.n_layer }, (_, layer) => {
    const projection = (role: Projection["role"], name: string, inputWidth: number, width: number): Projection => ({
      role,
      inputWidth,
      modules: [{ name: `transformer.h.${layer}.${name}`, width }],
      bias: true,
      transposed: true,
    });
    return {
      qkv: projection("attention", "attn.c_attn", width, 3 * width),
      out: projection("attention", "attn.c_proj", width, width),
      up: projection("mlp", "mlp.c_fc", width, mlpWidth),
      down: projection("mlp", "mlp.c_proj", mlpWidth, width),
    };
  });

  function norm(pass: ForwardPass, x: Tensor, name: string, hook: string): Tensor {
    const part = (kind: string): Tensor => pass.weight(`transformer.${name}.${kind}`, width);
    return pass.norm(hook, x, { gain: part("weight"), bias: part("bias"), epsilon: config.layer_norm_epsilon });
  }

  function embed(pass: ForwardPass): Tensor {
    const words = pass.lookup(EMBEDDING, vocabulary, width, pass.tokens);
    const places = pass.lookup("transformer.wpe.weight", contextLength, width, pass.positions.index);
    return add(pass.hook("hook_embed", words), pass.hook("hook_pos_embed", places));
  }

  function block(pass: ForwardPass, stream: Tensor, layer: number): Tensor {
    const { qkv, out, up, down } = blocks[layer]!;
    const hook = hooksOf(pass, layer);

    let x = hook("hook_resid_pre", stream);
    const [joined] = pass.project(norm(pass, x, `h.${layer}.ln_1`, `blocks.${layer}.ln1`), qkv);
    const [q, k, v] = split(joined!, [width, width, width]);
    const z = pass.attend(hook("attn.hook_q", q), hook("attn.hook_k", k), hook("attn.hook_v", v), layer);
    const attended = pass.mergeHeads(hook("attn.hook_z", z), out, layer);
    x = hook("hook_resid_mid", add(x, hook("hook_attn_out", attended)));

    const normed = norm(pass, x, `h.${layer}.ln_2`, `blocks.${layer}.ln2`);
    const [widened] = pass.project(hook("mlp.hook_in", normed), up); // [tokens, mlpWidth]
    const [mixed] = pass.project(hook("mlp.hook_post", gelu(hook("mlp.hook_pre", widened))), down);
    return hook("hook_resid_post", add(x, hook("hook_mlp_out", mixed)));
  }

  return {
    shape: {
      layers: blocks.length,
      width,
      attention: blocks.map(() => ({ heads, kvHeads: heads, headWidth, window: Infinity, scale: headWidth ** -0.5 })),
      vocabulary,
      contextLength,
      convLayers: 0,
      convReach: 0,
      convWidth: 0,
    },
    projections: blocks.flatMap((projections) => Object.values(projections)),
    unembed: {
      role: "unembed",
      inputWidth: width,
      modules: [{ name: "lm_head", width: vocabulary }],
      tiedTo: config.tie_word_embeddings ? EMBEDDING : undefined,
    },
    embed,
    block,
    finalNorm: (pass, x) => norm(pass, x, "ln_f", "ln_final"),
  };
}
