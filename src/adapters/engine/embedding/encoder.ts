import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { fromBinary, isMessage } from "@bufbuild/protobuf";
import { Tokenizer } from "@huggingface/tokenizers";
import { ModelProtoSchema, TensorProto_DataLocation, TensorProtoSchema } from "onnx-buf";
import { z } from "zod";
import { GRAPH_FILES, unitVector } from "../../../domain/models/embedding-model.ts";
import type { EmbeddingResult } from "../../../ports/embedder.ts";
import { loadOnnxRuntime } from "../graph/runtime.ts";

export type SentenceEncoder = (texts: readonly string[]) => Promise<EmbeddingResult>;

const INPUTS = new Map<string, (id: number) => bigint>([
  ["input_ids", BigInt],
  ["attention_mask", () => 1n],
  ["token_type_ids", () => 0n],
]);
const OUTPUTS = ["last_hidden_state", "token_embeddings"];

/** Loads a sentence-transformers ONNX model. Both loading and encoding block the thread. */
export async function loadEncoder(folder: string, threads: number): Promise<SentenceEncoder> {
  const config = readEncoderConfig(folder);
  const tokenize = encoderTokenizer(folder, config);
  const { InferenceSession, Tensor } = loadOnnxRuntime();
  const session = await InferenceSession.create(readGraph(folder), {
    intraOpNumThreads: threads,
    enableMemPattern: false,
    logSeverityLevel: 4,
    // Forcing the ONNX format makes the runtime parse the bytes the same way that `readGraph` checked them.
    extra: { session: { load_model_format: "ONNX", force_spinning_stop: "1" } },
  });
  const output = OUTPUTS.find((name) => session.outputNames.includes(name));
  if (!output) throw new Error(`it is not a text encoder, as its graph has no output named ${OUTPUTS.join(" or ")}`);
  const inputs = [...INPUTS].filter(([name]) => session.inputNames.includes(name));

  // Texts run one at a time, which avoids padding and keeps each vector independent of the rest of the batch.
  return async (texts) => {
    const sequences = texts.map(tokenize);
    const vectors: Float32Array[] = [];
    for (const ids of sequences) {
      const feeds = inputs.map(([name, fill]) => [name, new Tensor(BigInt64Array.from(ids, fill), [1, ids.length])]);
      const states = (await session.run(Object.fromEntries(feeds), [output]))[output]?.data;
      if (!(states instanceof Float32Array)) throw new Error(`its ${output} is not float32`);
      vectors.push(pool(states, states.length / ids.length, config));
    }
    return { vectors, tokens: sequences.flat().length };
  };
}

/** Pools hidden states [tokens, width] into a unit vector. Normalising makes a sum equal to the mean. */
function pool(states: Float32Array, width: number, { pooling }: EncoderConfig): Float32Array {
  if (pooling === "cls") return unitVector(states.subarray(0, width));
  const sum = new Float64Array(width);
  for (let index = 0; index < states.length; index++) {
    sum[index % width] = (sum[index % width] ?? 0) + (states[index] ?? 0);
  }
  return unitVector(sum);
}

function readGraph(folder: string): Uint8Array {
  const path = GRAPH_FILES.map((name) => join(folder, name)).find(existsSync);
  if (!path) throw new Error("its ONNX file is missing");
  const bytes = readFileSync(path);
  if (!usesExternalData(fromBinary(ModelProtoSchema, bytes))) return bytes;
  throw new Error("its graph takes weights from other files (external data). Export it as one file");
}

/** Whether any tensor loads external data, which could name any file. Also searches subgraphs and functions. */
function usesExternalData(part: unknown): boolean {
  if (isMessage(part, TensorProtoSchema)) {
    return part.dataLocation === TensorProto_DataLocation.EXTERNAL || part.externalData.length > 0;
  }
  return (
    typeof part === "object" && part !== null && !ArrayBuffer.isView(part) && Object.values(part).some(usesExternalData)
  );
}

/** A generous bound on a token's length, used to truncate a very long text before tokenizing it. */
const MAX_CHARACTERS_A_TOKEN = 128;
const ASTRAL_HAN = /[\u{20000}-\u{2A6DF}\u{2A700}-\u{2B81F}\u{2B920}-\u{2CEAF}\u{2F800}-\u{2FA1F}]/gu;

const tokenizerSchema = z.looseObject({
  model: z.looseObject({}),
  normalizer: z
    .looseObject({ lowercase: z.boolean().optional(), handle_chinese_chars: z.boolean().optional() })
    .nullable(),
});

/** Returns a tokenizing function that truncates a text to `maxTokens` and keeps the special tokens around it. */
function encoderTokenizer(folder: string, { maxTokens, lowercase }: EncoderConfig): (text: string) => number[] {
  const json = readJson(folder, "tokenizer.json", tokenizerSchema);
  const tokenizer = new Tokenizer(json, {});
  const idsOf = (text: string, add_special_tokens: boolean): number[] =>
    tokenizer.encode(text, { add_special_tokens }).ids;

  const [bare, framed] = [idsOf("a", false), idsOf("a", true)];
  const start = framed.findIndex((id) => bare.includes(id));
  const [before, after] = [framed.slice(0, start), framed.slice(start + bare.length)];
  const room = maxTokens - before.length - after.length;

  return (whole) => {
    let text = whole.trim().slice(0, maxTokens * MAX_CHARACTERS_A_TOKEN);
    if (lowercase) text = text.toLowerCase();
    // Match the Rust tokenizers used in training, which have no final-sigma rule and split Han beyond U+FFFF.
    if (json.normalizer?.lowercase) text = text.replaceAll("Σ", "σ");
    if (json.normalizer?.handle_chinese_chars) text = text.replace(ASTRAL_HAN, " $& ");
    return [...before, ...idsOf(text, false).slice(0, room), ...after];
  };
}

const POOLINGS = ["mean", "cls"] as const;

/** The preprocessing and pooling that sentence-transformers applies around a model's ONNX graph. */
interface EncoderConfig {
  /** The longest input in tokens, including special tokens. */
  readonly maxTokens: number;
  readonly lowercase: boolean;
  readonly pooling: (typeof POOLINGS)[number];
}

/** Input limits by original model, for ONNX copies that omit sentence_bert_config.json but name their original. */
const MAX_TOKENS_OF_ORIGINAL = new Map([["sentence-transformers/all-MiniLM-L6-v2", 256]]);
const USUAL_MAX_TOKENS = 512;

const length = z.number().min(3).nullish();
const configSchema = z.object({ _name_or_path: z.string().default(""), max_position_embeddings: length });
const sentenceSchema = z.object({ max_seq_length: length, do_lower_case: z.boolean().default(false) });

function readEncoderConfig(folder: string): EncoderConfig {
  const config = readJson(folder, "config.json", configSchema);
  const sentence = readJson(folder, "sentence_bert_config.json", sentenceSchema);
  const { model_max_length } = readJson(folder, "tokenizer_config.json", z.object({ model_max_length: length }));
  const modules = readJson(folder, "modules.json", z.array(z.object({ type: z.string() })).catch([]));
  const extra = modules.find(({ type }) => !/\.(Transformer|Pooling|Normalize)$/.test(type));
  if (extra) throw new Error(`it needs the module ${extra.type}, which is not supported`);
  return {
    maxTokens:
      sentence.max_seq_length ??
      MAX_TOKENS_OF_ORIGINAL.get(config._name_or_path) ??
      Math.min(model_max_length ?? Infinity, config.max_position_embeddings ?? USUAL_MAX_TOKENS),
    lowercase: sentence.do_lower_case,
    pooling: readPooling(folder),
  };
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
function readJson<Schema extends z.ZodType>(folder: string, name: string, schema: Schema): z.output<Schema> {
  const path = join(folder, name);
  try {
    return schema.parse(existsSync(path) ? JSON.parse(readFileSync(path, "utf8").trim()) : {});
  } catch (cause) {
    throw new Error(`its ${name} is missing or damaged`, { cause });
  }
}
