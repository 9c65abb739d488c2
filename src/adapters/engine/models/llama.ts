import { times } from "../graph/kernels.ts";
import { add, multiply, scaled, split, splitHeads } from "../graph/ops.ts";
import { differentiable, floats, type Tensor, weight } from "../graph/tensor.ts";
import { sigmoid } from "../layers/activations.ts";
import { headNorm, onePlus } from "../layers/norms.ts";
import type { Rotary } from "../layers/positions.ts";
import {
  type Architecture,
  type AttentionShape,
  type ForwardPass,
  hooksOf,
  type Projection,
  type SharedActivations,
} from "./architecture.ts";
import { type DeltaNetOptions, gatedDeltaNet, recurrentShape } from "./gated-delta-net.ts";
import { gatedMlp } from "./gated-mlp.ts";
import { perLayerEmbeddings } from "./per-layer-embeddings.ts";

export interface LlamaLayer {
  /** Undefined in a layer that has the model's `deltaNet` instead. */
  readonly attention: AttentionShape | undefined;
  readonly mlpWidth: number;
  /** The rotary embedding of queries, if it differs from that of keys (Ministral 3). */
  readonly queryRotary?: Rotary;
  /** True if the key projection gives the values too (Gemma 4). */
  readonly valuesFromKeys?: boolean;
}

/** A model's sizes, and the ways in which it differs from Llama. */
export interface LlamaOptions {
  readonly width: number;
  readonly vocabulary: number;
  readonly contextLength: number;
  readonly layers: readonly LlamaLayer[];
  readonly epsilon: number;
  readonly tiedEmbeddings: boolean;
  readonly bias?: { readonly qkv?: boolean; readonly out?: boolean; readonly mlp?: boolean };
  /** True if one module holds q, k and v (Phi-3). */
  readonly fusedQkv?: boolean;
  /** The names of the MLP's modules, if one of them holds both gate and up (Phi-3 and Granite 4). */
  readonly fusedMlp?: { readonly gateUp: string; readonly down: string };
  readonly activation?: (gate: Tensor, up: Tensor) => Tensor;
  /** Whether each head's queries and keys are normalized (Qwen3 and Gemma), and its values (Gemma 4). */
  readonly queryKeyNorms?: boolean;
  readonly valueNorm?: boolean;
  /** True if the query projection also gives a gate for each head's output (Qwen3.5). */
  readonly attentionGate?: boolean;
  /** The gated delta net of the layers that have no attention (Qwen3.5). */
  readonly deltaNet?: DeltaNetOptions;
  /** True if the outputs of attention and the MLP are normalized as well as their inputs (Gemma). */
  readonly outputNorms?: boolean;
  /** True if a norm's weight is its gain minus one (Gemma 3 and Qwen3.5). */
  readonly zeroCentredGains?: boolean;
  /** What the embeddings, the outputs of attention and the MLP, and the logits are multiplied by. */
  readonly multipliers?: { readonly embedding?: number; readonly residual?: number; readonly logits?: number };
  /** True if each block ends by multiplying the residual stream by a stored number (Gemma 4). */
  readonly layerScalars?: boolean;
  readonly logitCap?: number;
  /** The sizes of the table that gives each token an embedding for each layer (Gemma 4). */
  readonly perLayer?: { readonly vocabulary: number; readonly width: number };
}

/** Defines Llama and every model that is a variation on it. Its modules' names start with `root`. */
export function llama(options: LlamaOptions, root = "model"): Architecture {
  const { width, vocabulary, contextLength, layers, epsilon, multipliers = {} } = options;
  const embedding = `${root}.embed_tokens.weight`;
  const blocks = layers.map((layer, index) => {
    const name = `${root}.layers.${index}`;
    const deltaNet = layer.attention ? undefined : gatedDeltaNet(options.deltaNet!, name, options);
    const { into, out } = deltaNet ?? attentionProjections(options, layer, name);
    return { deltaNet, into, out, ...mlpProjections(options, layer, name) };
  });
  const perLayer =
    options.perLayer && perLayerEmbeddings(root, { width, epsilon, layers: layers.length }, options.perLayer);

  function gain(pass: ForwardPass, name: string, size: number): Tensor {
    const stored = pass.weight(`${root}.${name}.weight`, size);
    return options.zeroCentredGains ? onePlus(stored) : stored;
  }

  /** Returns each head's mix of values, [tokens, heads * headWidth]. */
  function attention(pass: ForwardPass, normed: Tensor, layer: number, shared: SharedActivations): Tensor {
    const { heads, kvHeads, headWidth, rotary, keysFrom } = layers[layer]!.attention!;
    const hook = hooksOf(pass, layer);
    const position = (name: "q" | "k", x: Tensor, count: number, turn: Rotary | undefined): Tensor => {
      const ownGain = options.queryKeyNorms && gain(pass, `layers.${layer}.self_attn.${name}_norm`, headWidth);
      const even = ownGain ? headNorm(x, ownGain, epsilon, count) : x;
      return hook(`attn.hook_rot_${name}`, turn ? pass.positions.rotate(even, turn, count) : even);
    };

    const parts = pass.project(normed, blocks[layer]!.into);
    const widths = [heads, kvHeads, kvHeads].map((count) => count * headWidth);
    const [first, k, v = k] = options.fusedQkv ? split(parts[0]!, widths) : parts;
    const [q, gate] = options.attentionGate ? splitHeads(first!, heads, headWidth) : [first];
    const queries = position("q", hook("attn.hook_q", q), heads, layers[layer]!.queryRotary ?? rotary);
    if (keysFrom !== undefined) {
      return pass.attend(queries, shared.get(`keys.${keysFrom}`)!, shared.get(`values.${keysFrom}`)!, layer);
    }

    const keys = position("k", hook("attn.hook_k", k), kvHeads, rotary);
    let values = hook("attn.hook_v", v);
    if (options.valueNorm) values = headNorm(values, weight(floats(Array(headWidth).fill(1))), epsilon, kvHeads);
    if (layers.some((later) => later.attention?.keysFrom === layer)) {
      shared.set(`keys.${layer}`, keys).set(`values.${layer}`, values);
    }
    const z = pass.attend(queries, keys, values, layer);
    return gate ? multiply(z, sigmoid(hook("attn.hook_q_gate", gate))) : z;
  }

  function block(pass: ForwardPass, stream: Tensor, layer: number, shared: SharedActivations): Tensor {
    const { deltaNet, out, gateUp, down } = blocks[layer]!;
    const hook = hooksOf(pass, layer);
    const norm = (x: Tensor, module: string, name: string): Tensor =>
      pass.norm(`blocks.${layer}.${name}`, x, {
        gain: gain(pass, `layers.${layer}.${module}_layernorm`, width),
        epsilon,
      });
    const finish = (x: Tensor, module: string, name: string): Tensor =>
      scaled(options.outputNorms ? norm(x, module, name) : x, multipliers.residual);

    let x = hook("hook_resid_pre", stream);
    const input = norm(x, "input", "ln1");
    const moved = deltaNet
      ? deltaNet.run(pass, input, layer)
      : pass.mergeHeads(hook("attn.hook_z", attention(pass, input, layer, shared)), out, layer);
    const attended = finish(moved, "post_attention", "ln1_post");
    x = hook("hook_resid_mid", add(x, hook("hook_attn_out", attended)));

    const normed = norm(x, options.outputNorms ? "pre_feedforward" : "post_attention", "ln2");
    const mixed = gatedMlp(pass, normed, layer, gateUp, down, {
      activation: options.activation,
      finish: (y) => finish(y, "post_feedforward", "ln2_post"),
    });
    x = add(x, mixed);

    if (perLayer) x = add(x, perLayer.output(pass, x, layer, shared));
    if (options.layerScalars) {
      const scalar = pass.buffer(`${root}.layers.${layer}.layer_scalar`, 1);
      x = differentiable(times(x, scalar), [x], (dy) => [times(dy, scalar)]);
    }
    return hook("hook_resid_post", x);
  }

  return {
    shape: {
      layers: layers.length,
      width,
      attention: layers.map((layer) => layer.attention),
      vocabulary,
      contextLength,
      ...recurrentShape(options.deltaNet, blocks.filter(({ deltaNet }) => deltaNet).length),
    },
    projections: [
      ...(perLayer?.projections ?? []),
      ...blocks.flatMap(({ into, out, gateUp, down }) => [into, out, gateUp, down]),
    ],
    unembed: {
      role: "unembed",
      inputWidth: width,
      modules: [{ name: "lm_head", width: vocabulary }],
      tiedTo: options.tiedEmbeddings ? embedding : undefined,
      softCap: options.logitCap,
    },
    embed(pass, shared) {
      const x = pass.hook(
        "hook_embed",
        scaled(pass.lookup(embedding, vocabulary, width, pass.tokens), multipliers.embedding),
      );
      perLayer?.embed(pass, x, shared);
      return x;
    },
    block,
    // The output layer is linear, so multiplying the last gain multiplies the logits, and their directions too.
    finalNorm: (pass, x) =>
      pass.norm("ln_final", x, { gain: scaled(gain(pass, "norm", width), multipliers.logits), epsilon }),
  };
}

function attentionProjections(
  { width, bias = {}, fusedQkv, attentionGate }: LlamaOptions,
  { attention, valuesFromKeys }: LlamaLayer,
  block: string,
): Record<"into" | "out", Projection> {
  const { heads, kvHeads, headWidth, keysFrom } = attention!;
  const [qWidth, kvWidth] = [heads * headWidth, kvHeads * headWidth];
  const module = (name: string, width: number) => ({ name: `${block}.self_attn.${name}_proj`, width });
  const qkv = [module("q", attentionGate ? 2 * qWidth : qWidth)];
  if (keysFrom === undefined) qkv.push(module("k", kvWidth));
  if (keysFrom === undefined && !valuesFromKeys) qkv.push(module("v", kvWidth));
  const modules = fusedQkv ? [module("qkv", qWidth + 2 * kvWidth)] : qkv;
  return {
    into: { role: "attention", inputWidth: width, modules, bias: bias.qkv ?? false },
    out: { role: "attention", inputWidth: qWidth, modules: [module("o", width)], bias: bias.out ?? false },
  };
}

function mlpProjections(
  { width, bias = {}, fusedMlp }: LlamaOptions,
  { mlpWidth }: LlamaLayer,
  block: string,
): Record<"gateUp" | "down", Projection> {
  const projection = (inputWidth: number, names: string[], width: number): Projection => ({
    role: "mlp",
    inputWidth,
    modules: names.map((name) => ({ name: `${block}.${name}`, width })),
    bias: bias.mlp ?? false,
  });
  return {
    gateUp: fusedMlp
      ? projection(width, [fusedMlp.gateUp], 2 * mlpWidth)
      : projection(width, ["mlp.gate_proj", "mlp.up_proj"], mlpWidth),
    down: projection(mlpWidth, [fusedMlp?.down ?? "mlp.down_proj"], width),
  };
}
