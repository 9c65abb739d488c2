import { existsSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { z } from "zod";
import { TunesmithError } from "../../domain/errors.ts";
import { ENCODER_TYPES, GRAPH_FILES } from "../../domain/models/embedding-model.ts";

/** A model's small files, in download order. The tokenizer is last, so its presence implies the chat template's. */
export const DESCRIPTION_FILES = [
  "config.json",
  "generation_config.json",
  "tokenizer_config.json",
  "special_tokens_map.json",
  "chat_template.jinja",
  "additional_chat_templates/tool_use.jinja",
  "tokenizer.json",
];
/** The sets of files that replace tokenizer.json in Kimi's repositories and in older GPT-2 ones. */
const VOCABULARIES = [["tiktoken.model"], ["merges.txt", "vocab.json"]];
export const VOCABULARY_FILES = VOCABULARIES.flat();
export const WEIGHTS_FILE = "model.safetensors";
export const SHARD_INDEX = "model.safetensors.index.json";

/** The files in which sentence-transformers describes how to use an embedding model. */
export const SENTENCE_TRANSFORMERS_FILES = ["modules.json", "sentence_bert_config.json", "1_Pooling/config.json"];

const shardIndexSchema = z.object({ weight_map: z.record(z.string(), z.string().regex(/^[^\\/]+\.safetensors$/)) });

export function hasTokenizer(folder: string): boolean {
  const has = (name: string): boolean => existsSync(join(folder, name));
  return has("tokenizer.json") || VOCABULARIES.some((files) => files.every(has));
}

/**
 * Lists the safetensors files that a model's folder lacks. Without a shard index, only model.safetensors is expected.
 */
export async function missingWeights(folder: string): Promise<string[]> {
  if (existsSync(join(folder, WEIGHTS_FILE))) return [];
  const index = join(folder, SHARD_INDEX);
  if (!existsSync(index)) return [WEIGHTS_FILE];
  try {
    const { weight_map } = shardIndexSchema.parse(JSON.parse(new TextDecoder().decode(await readFile(index))));
    return [...new Set(Object.values(weight_map))].filter((shard) => !existsSync(join(folder, shard))).sort();
  } catch (cause) {
    throw new TunesmithError(
      "unsupported_model",
      `${index} does not map tensors to safetensors files beside it. Save the model again with save_pretrained.`,
      { cause },
    );
  }
}

export function hasGraph(folder: string): boolean {
  return GRAPH_FILES.some((name) => existsSync(join(folder, name)));
}

export function noGraph(source: string): TunesmithError {
  return new TunesmithError("unsupported_model", `${source} has no ${GRAPH_FILES.join(" or ")}.`);
}

/** Throws unless a folder's config.json names an architecture that can embed from safetensors weights. */
export async function requireEncoder(folder: string, source: string): Promise<void> {
  const type = await readFile(join(folder, "config.json"), "utf8")
    .then((text) => z.object({ model_type: z.string() }).parse(JSON.parse(text.trim())).model_type)
    .catch(() => undefined);
  if (ENCODER_TYPES.some((known) => known === type)) return;
  const reason = type
    ? `is a chat model, or an encoder whose architecture (${type}) is not one of ${ENCODER_TYPES.join(", ")}`
    : "has no config.json that names its architecture";
  throw new TunesmithError("unsupported_model", `${source} ${reason}.`);
}

export function noWeights(source: string, missing: string): TunesmithError {
  return new TunesmithError(
    "unsupported_model",
    `${source} has no ${missing}. Weights load only from safetensors, which transformers' save_pretrained writes.`,
  );
}
