/** The metadata that architectures share, and the checks of what llama.cpp assumes about them. */

import { cannotExportGguf } from "../../../../domain/models/export.ts";
import type { Metadata, MetadataValue } from "../../../../domain/serving/export/gguf/header.ts";
import type { Architecture, AttentionShape } from "../../models/architecture.ts";
import { definitionOf, isPlain, needsDivisors, ropeMetadata } from "./rope-settings.ts";

/** The keys that every architecture has. */
export function sizes(model: Architecture, rmsEpsilon?: number): Metadata {
  const { layers, width, vocabulary, contextLength, attention } = model.shape;
  const { heads, kvHeads, headWidth } = mainAttention(model);
  // A block's last projection of its MLP is the one that reads the hidden layer.
  const mlpWidths = model.projections.filter(({ role }) => role === "mlp").filter((_, i) => i % 2 === 1);
  return {
    block_count: layers,
    // llama.cpp ignores sliding windows except in Gemma, so the context ends where a window would begin to matter.
    context_length: Math.min(contextLength, ...attention.map((layer) => layer?.window ?? Infinity)),
    vocab_size: vocabulary,
    embedding_length: width,
    feed_forward_length: perLayerValue(mlpWidths.map(({ inputWidth }) => inputWidth)),
    "attention.head_count": heads,
    "attention.head_count_kv": perLayerValue(attention.map((layer) => layer?.kvHeads ?? kvHeads)),
    "attention.key_length": headWidth,
    "attention.value_length": headWidth,
    "attention.layer_norm_rms_epsilon": rmsEpsilon === undefined ? undefined : { float: rmsEpsilon },
  };
}

function perLayerValue(values: readonly number[]): MetadataValue {
  return values.every((value) => value === values[0]) ? values[0]! : { integers: values };
}

/** The first layer of full attention, or else the first with any. */
export function mainAttention({ shape: { attention } }: Architecture): AttentionShape {
  const found = attention.find((layer) => layer?.window === Infinity) ?? attention.find(Boolean);
  need(found !== undefined, "a layer with attention");
  return found;
}

/** The rotary embedding of an architecture for which llama.cpp reads no tensor of divisors. */
export function ropeOf(model: Architecture): Metadata {
  const rotary = mainAttention(model).rotary!;
  need(!needsDivisors(rotary), "its rope_type to be default, linear or yarn");
  return ropeMetadata(rotary);
}

/** The keys of Gemma's sliding layers. llama.cpp applies their window, so the context keeps its length. */
export function slidingWindow({ shape: { attention, contextLength } }: Architecture): Metadata {
  const sliding = attention.find((layer) => layer!.window < Infinity);
  if (!sliding) return {};
  const usesYarn = attention.some((layer) => layer?.rotary?.magnitude);
  need(isPlain(sliding.rotary!) && !usesYarn, "no rope scaling in sliding layers, and no YaRN beside them");
  return {
    context_length: contextLength,
    "attention.sliding_window": sliding.window,
    "rope.freq_base_swa": { float: definitionOf(sliding.rotary!).theta },
  };
}

/** Returns n, given that every nth layer has full attention. */
export function periodOf(isFull: readonly boolean[]): number {
  const period = isFull.indexOf(true) + 1 || isFull.length + 1;
  need(
    isFull.every((full, layer) => full === ((layer + 1) % period === 0)),
    "its layers of full attention to come at a fixed interval",
  );
  return period;
}

export function requireHeadsFillWidth(model: Architecture): void {
  const { heads, headWidth } = mainAttention(model);
  need(heads * headWidth === model.shape.width, "num_attention_heads times head_dim to equal hidden_size");
}

export function need(condition: boolean, what: string): asserts condition {
  if (!condition) throw cannotExportGguf(`to run this architecture, llama.cpp needs ${what}`);
}
