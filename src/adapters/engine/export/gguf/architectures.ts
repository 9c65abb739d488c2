/** How each of the engine's architectures is described to llama.cpp, which fixes some of what a config may vary. */

import { z } from "zod";
import { range } from "../../../../domain/collections.ts";
import type { Metadata } from "../../../../domain/serving/export/gguf/header.ts";
import type { Architecture, AttentionShape } from "../../models/architecture.ts";
import { gemma3Options, gemma4Options, gemma4UnifiedOptions } from "../../models/gemma-configs.ts";
import type { LlamaOptions } from "../../models/llama.ts";
import * as configs from "../../models/llama-configs.ts";
import { qwen35Options } from "../../models/qwen3-5-config.ts";
import { type FloatStream, halfOfRows, mapped, reordered, transposedMatrix } from "./float-stream.ts";
import {
  definitionOf,
  frequencyDivisors,
  isPlain,
  needsDivisors,
  ropeMetadata,
  unscaledRope,
} from "./rope-settings.ts";
import {
  mainAttention,
  need,
  periodOf,
  requireHeadsFillWidth,
  ropeOf,
  sizes,
  slidingWindow,
} from "./shape-metadata.ts";

export interface GgufArchitecture {
  /** The architecture's name in llama.cpp. */
  readonly name: string;
  /** The keys lack the name, which is their prefix in the file. */
  readonly metadata: Metadata;
  /** Vectors that llama.cpp needs and that are no weights, by their names. */
  readonly constants?: Readonly<Record<string, readonly number[]>>;
  /** Matches the biases that llama.cpp reads. By default it reads those of queries, keys and values. */
  readonly biases?: RegExp;
  /** Converts a weight to llama.cpp's layout, given its name there. It may return several, by their names. */
  convert?(name: string, weight: FloatStream): FloatStream | Map<string, FloatStream>;
}

type Describe = (model: Architecture, config: unknown) => GgufArchitecture;

function withOptions(
  read: (config: unknown) => LlamaOptions,
  describe: (model: Architecture, options: LlamaOptions) => GgufArchitecture,
): Describe {
  return (model, config) => describe(model, read(config));
}

/** Keyed by the `model_type` of the text model. */
export const GGUF_ARCHITECTURES: ReadonlyMap<string, Describe> = new Map(
  Object.entries({
    llama: withOptions(configs.llamaOptions, llama),
    mistral: withOptions(configs.mistralOptions, llama),
    ministral3: withOptions(configs.ministral3Options, mistral3),
    smollm3: withOptions(configs.smollm3Options, smollm3),
    granite: withOptions(configs.graniteOptions, granite),
    granitemoehybrid: withOptions(configs.granite4Options, granite),
    qwen2: withOptions(configs.qwen2Options, (model, { epsilon }) => {
      requireHeadsFillWidth(model);
      return { name: "qwen2", metadata: { ...sizes(model, epsilon), ...ropeOf(model) } };
    }),
    qwen3: withOptions(configs.qwen3Options, (model, { epsilon }) => ({
      name: "qwen3",
      metadata: { ...sizes(model, epsilon), ...ropeOf(model) },
    })),
    qwen3_5_text: withOptions(qwen35Options, qwen35),
    phi3: withOptions(configs.phi3Options, phi3),
    gemma3_text: withOptions(gemma3Options, gemma3),
    gemma4_text: withOptions(gemma4Options, gemma4),
    gemma4_unified_text: withOptions(gemma4UnifiedOptions, gemma4),
    lfm2,
    gpt2,
  }),
);

function llama(model: Architecture, { epsilon }: LlamaOptions, ropeOptions = { readsBetas: false }): GgufArchitecture {
  const { rotary, headWidth } = mainAttention(model);
  // llama.cpp rotates neighbouring channels of these models together, where transformers pairs a head's two halves.
  const order = range(headWidth).map((channel) => (channel >> 1) + (channel % 2) * (headWidth / 2));
  return {
    name: "llama",
    metadata: { ...sizes(model, epsilon), ...(rotary && ropeMetadata(rotary, ropeOptions)) },
    constants: rotary && needsDivisors(rotary) ? { "rope_freqs.weight": frequencyDivisors(rotary) } : {},
    biases: /./,
    convert: (name, weight) => (/\.attn_[qk]\./.test(name) ? reordered(weight, order, weight.dims[1] ?? 1) : weight),
  };
}

function mistral3(model: Architecture, options: LlamaOptions): GgufArchitecture {
  const plain = llama(model, options, { readsBetas: true });
  const { scaling } = definitionOf(mainAttention(model).rotary!);
  const beta = scaling?.rope_type === "yarn" ? scaling.llama_4_scaling_beta : undefined;
  const metadata = { ...plain.metadata, "attention.temperature_scale": { float: beta ?? 0 } };
  return { ...plain, name: "mistral3", metadata };
}

function smollm3(model: Architecture, options: LlamaOptions): GgufArchitecture {
  const isAsPublished = model.shape.attention.every((layer, i) => !layer?.rotary === ((i + 1) % 4 === 0));
  need(isAsPublished, "every fourth layer, and no other, to lack a rotary embedding");
  const metadata = { ...sizes(model, options.epsilon), ...ropeOf(model) };
  return { name: "smollm3", metadata, convert: llama(model, options).convert };
}

function granite(model: Architecture, options: LlamaOptions): GgufArchitecture {
  const plain = llama(model, options);
  const { embedding = 1, residual = 1, logits = 1 } = options.multipliers ?? {};
  const { scale, rotary } = mainAttention(model);
  return {
    ...plain,
    name: "granite",
    metadata: {
      ...plain.metadata,
      embedding_scale: { float: embedding },
      residual_scale: { float: residual },
      logit_scale: { float: 1 / logits },
      "attention.scale": { float: scale },
      // For Granite, llama.cpp reads this key as whether there is a rotary embedding.
      "rope.scaling.finetuned": rotary !== undefined,
    },
    convert(name, weight) {
      if (!name.includes("ffn_gate_up")) return plain.convert!(name, weight);
      return new Map([
        [name.replace("gate_up", "gate"), halfOfRows(weight, 0)],
        [name.replace("gate_up", "up"), halfOfRows(weight, 1)],
      ]);
    },
  };
}

function phi3(model: Architecture, { epsilon }: LlamaOptions): GgufArchitecture {
  requireHeadsFillWidth(model);
  const rotary = mainAttention(model).rotary!;
  // The engine ends the context where LongRoPE would change to its long factors, so both tensors hold the short ones.
  const divisors = frequencyDivisors(rotary);
  return {
    name: "phi3",
    metadata: {
      ...sizes(model, epsilon),
      ...unscaledRope(rotary),
      "rope.scaling.attn_factor": { float: rotary.magnitude?.(0) ?? 1 },
      "attention.sliding_window": 0,
    },
    constants: isPlain(rotary) ? {} : { "rope_factors_long.weight": divisors, "rope_factors_short.weight": divisors },
  };
}

function qwen35(model: Architecture, { epsilon, deltaNet }: LlamaOptions): GgufArchitecture {
  const { keyHeads, heads, keyWidth, valueWidth, taps } = deltaNet!;
  need(keyWidth === valueWidth, "linear_key_head_dim to equal linear_value_head_dim");
  const interval = periodOf(model.shape.attention.map(Boolean));
  const pairs = mainAttention(model).rotary!.frequencies.length;
  // Value heads are stored grouped by key head. llama.cpp wants the first of every group, then the second, and so on.
  const order = range(heads).map((head) => (head % keyHeads) * (heads / keyHeads) + Math.floor(head / keyHeads));
  const afterQueriesAndKeys = [...range(2 * keyHeads), ...order.map((head) => 2 * keyHeads + head)];
  return {
    name: "qwen35",
    metadata: {
      ...sizes(model, epsilon),
      ...ropeOf(model),
      // The pairs of channels take turns among an image's three positions, which are all equal for text.
      "rope.dimension_sections": { integers: [...range(3).map((turn) => Math.ceil((pairs - turn) / 3)), 0] },
      full_attention_interval: interval,
      "ssm.conv_kernel": taps,
      "ssm.inner_size": heads * valueWidth,
      "ssm.state_size": keyWidth,
      "ssm.time_step_rank": heads,
      "ssm.group_count": keyHeads,
    },
    convert(name, weight) {
      const columns = weight.dims[1] ?? 1;
      if (/attn_qkv|ssm_conv1d/.test(name)) return reordered(weight, afterQueriesAndKeys, valueWidth * columns);
      if (name.includes("attn_gate")) return reordered(weight, order, valueWidth * columns);
      if (/ssm_(alpha|beta|dt)/.test(name)) return reordered(weight, order, columns);
      if (name.includes("ssm_out")) return reordered(weight, order, valueWidth);
      if (name.endsWith("ssm_a")) return mapped(reordered(weight, order, 1), (logRate) => -Math.exp(logRate));
      return /(?<!ssm)_norm/.test(name) ? mapped(weight, (gain) => 1 + gain) : weight;
    },
  };
}

function gemma3(model: Architecture, { epsilon }: LlamaOptions): GgufArchitecture {
  const { attention, layers, width } = model.shape;
  const { heads, headWidth, scale } = mainAttention(model);
  // llama.cpp has no key for the scale of attention, and tells the 27B model by its layers. A gain makes up the rest.
  const queryGain = scale * Math.sqrt(layers === 62 ? Math.floor(width / heads) : headWidth);
  return {
    name: "gemma3",
    metadata: {
      ...sizes(model, epsilon),
      ...ropeOf(model),
      ...slidingWindow(model),
      "attention.sliding_window_pattern": periodOf(attention.map((layer) => layer?.window === Infinity)),
    },
    convert(name, weight) {
      const factor = name.includes("attn_q_norm") ? queryGain : 1;
      return name.includes("_norm") ? mapped(weight, (gain) => (1 + gain) * factor) : weight;
    },
  };
}

function gemma4(model: Architecture, { epsilon, perLayer, logitCap, vocabulary }: LlamaOptions): GgufArchitecture {
  const attention = model.shape.attention as readonly AttentionShape[];
  const full = mainAttention(model);
  const sliding = attention.find(({ window }) => window < Infinity);
  need(sliding !== undefined, "a layer with a sliding window");
  const ownKeys = attention.filter(({ keysFrom }) => keysFrom === undefined).length;
  for (const { window, headWidth, keysFrom } of attention) {
    const slides = window < Infinity;
    need(headWidth === (slides ? sliding : full).headWidth, "one head_dim for each type of layer");
    need(
      keysFrom === undefined || keysFrom === ownKeys - (slides ? 2 : 1),
      "shared keys to come from the last two layers that have any",
    );
  }
  need(!perLayer || perLayer.vocabulary === vocabulary, "vocab_size_per_layer_input to equal vocab_size");
  need(!full.rotary?.magnitude, "a rotary embedding other than YaRN");
  return {
    name: "gemma4",
    metadata: {
      ...sizes(model, epsilon),
      ...unscaledRope(full.rotary!),
      ...slidingWindow(model),
      "attention.sliding_window_pattern": { booleans: attention.map(({ window }) => window < Infinity) },
      "attention.key_length_swa": sliding.headWidth,
      "attention.value_length_swa": sliding.headWidth,
      "rope.dimension_count_swa": sliding.headWidth,
      "attention.shared_kv_layers": attention.length - ownKeys,
      embedding_length_per_layer_input: perLayer?.width ?? 0,
      final_logit_softcapping: { float: logitCap ?? 0 },
    },
    constants: { "rope_freqs.weight": frequencyDivisors(full.rotary!) },
    biases: /(?!)/,
  };
}

function lfm2(model: Architecture, config: unknown): GgufArchitecture {
  requireHeadsFillWidth(model);
  const { norm_eps } = z.object({ norm_eps: z.number().default(1e-5) }).parse(config);
  const { attention, convReach } = model.shape;
  return {
    name: "lfm2",
    metadata: {
      ...sizes(model, norm_eps),
      ...ropeOf(model),
      // A layer without heads is a convolution.
      "attention.head_count_kv": { integers: attention.map((layer) => layer?.kvHeads ?? 0) },
      "shortconv.l_cache": convReach + 1,
    },
  };
}

function gpt2(model: Architecture, config: unknown): GgufArchitecture {
  const { layer_norm_epsilon } = z.object({ layer_norm_epsilon: z.number().default(1e-5) }).parse(config);
  return {
    name: "gpt2",
    metadata: { ...sizes(model), "attention.layer_norm_epsilon": { float: layer_norm_epsilon } },
    biases: /./,
    convert: (name, weight) =>
      name.startsWith("blk.") && weight.dims.length === 2 ? transposedMatrix(weight) : weight,
  };
}
