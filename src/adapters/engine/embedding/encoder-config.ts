import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { z } from "zod";

const POOLINGS = ["mean", "cls"] as const;

/** The preprocessing and pooling that sentence-transformers applies around an encoder. */
export interface EncoderConfig {
  /** The longest input in tokens, including special tokens. */
  readonly maxTokens: number;
  readonly lowercase: boolean;
  readonly pooling: (typeof POOLINGS)[number];
}

/** Input limits by original model, for ONNX copies that omit sentence_bert_config.json but name their original. */
const MAX_TOKENS_OF_ORIGINAL = new Map([["sentence-transformers/all-MiniLM-L6-v2", 256]]);
const USUAL_MAX_TOKENS = 512;

const length = z.number().min(3).nullish();
const configSchema = z.object({
  _name_or_path: z.string().default(""),
  model_type: z.string().default(""),
  max_position_embeddings: length,
  pad_token_id: z.int().nullish(),
});
const sentenceSchema = z.object({ max_seq_length: length, do_lower_case: z.boolean().default(false) });

export function readEncoderConfig(folder: string): EncoderConfig {
  const config = readJson(folder, "config.json", configSchema);
  const sentence = readJson(folder, "sentence_bert_config.json", sentenceSchema);
  const { model_max_length } = readJson(folder, "tokenizer_config.json", z.object({ model_max_length: length }));
  const modules = readJson(folder, "modules.json", z.array(z.object({ type: z.string() })).catch([]));
  const extra = modules.find(({ type }) => !/\.(Transformer|Pooling|Normalize)$/.test(type));
  if (extra) throw new Error(`it needs the module ${extra.type}, which is not supported`);
  const positions = config.max_position_embeddings && config.max_position_embeddings - firstPosition(config);
  const stated = sentence.max_seq_length ?? MAX_TOKENS_OF_ORIGINAL.get(config._name_or_path);
  return {
    maxTokens: Math.min(stated ?? model_max_length ?? Infinity, positions ?? stated ?? USUAL_MAX_TOKENS),
    lowercase: sentence.do_lower_case,
    pooling: readPooling(folder),
  };
}

/** RoBERTa and MPNet number their positions from the one after the padding token's id. BERT starts at 0. */
export function firstPosition(config: { model_type: string; pad_token_id?: number | null }): number {
  return /roberta|mpnet/.test(config.model_type) ? (config.pad_token_id ?? 1) + 1 : 0;
}

/**
 * Reads the pooling mode. Older configs have a flag per mode, such as pooling_mode_cls_token, and newer ones a name.
 */
function readPooling(folder: string): EncoderConfig["pooling"] {
  const config = readJson(folder, "1_Pooling/config.json", z.record(z.string(), z.unknown()));
  const flagged = Object.keys(config).filter((key) => key.startsWith("pooling_mode_") && config[key] === true);
  const names = flagged.map((key) => key.replace(/^pooling_mode_|_tokens?$/g, ""));
  const mode = String(config.pooling_mode ?? names) || "mean";
  const pooling = POOLINGS.find((known) => known === mode);
  if (pooling) return pooling;
  throw new Error(`its pooling (${mode}) is not one of ${POOLINGS.join(", ")}`);
}

/** Reads and validates a JSON file in a model folder. A missing file reads as an empty object. */
export function readJson<Schema extends z.ZodType>(folder: string, name: string, schema: Schema): z.output<Schema> {
  const path = join(folder, name);
  try {
    return schema.parse(existsSync(path) ? JSON.parse(readFileSync(path, "utf8").trim()) : {});
  } catch (cause) {
    throw new Error(`its ${name} is missing or damaged`, { cause });
  }
}
