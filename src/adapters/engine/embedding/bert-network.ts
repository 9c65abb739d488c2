import { z } from "zod";
import { range } from "../../../domain/collections.ts";
import { ENCODER_TYPES } from "../../../domain/models/embedding-model.ts";
import type { EngineSettings } from "../../../domain/models/engine-settings.ts";
import { concat, gatherRows, matmul, plus, reshape, softmax, splitAxis, transpose } from "../graph/kernels.ts";
import { OnnxRuntime } from "../graph/runtime.ts";
import { indices, input, ints, type NumericArray, type OnnxValue, onnx } from "../graph/tensor.ts";
import { IntegerProducts } from "../weights/integer-products.ts";
import type { EncoderNetwork } from "./encoder.ts";
import { firstPosition, readJson } from "./encoder-config.ts";
import { EncoderWeights } from "./encoder-weights.ts";

const size = z.int().positive();
const configSchema = z.object({
  model_type: z.enum(ENCODER_TYPES),
  vocab_size: size,
  hidden_size: size,
  intermediate_size: size,
  num_hidden_layers: size,
  num_attention_heads: size,
  max_position_embeddings: size,
  type_vocab_size: size.default(2),
  pad_token_id: z.int().nullish(),
  layer_norm_eps: z.number().default(1e-12),
  hidden_act: z.literal("gelu").optional(),
  position_embedding_type: z.literal("absolute").optional(),
  relative_attention_num_buckets: z.literal(32).optional(),
  is_decoder: z.literal(false).optional(),
});
type BertConfig = z.infer<typeof configSchema>;

/** The names of the attention modules in a layer. */
const BERT_NAMES = { qkv: ["self.query", "self.key", "self.value"], output: "output.dense", norm: "output.LayerNorm" };
const MPNET_NAMES = { qkv: ["attn.q", "attn.k", "attn.v"], output: "attn.o", norm: "LayerNorm" };

/** `tokens` and `positions` are [sequences, length]. Only MPNet reads `buckets`, which is [length, length]. */
type BertInputs = Record<"tokens" | "positions" | "buckets", OnnxValue>;

/** Builds BERT, RoBERTa or MPNet from safetensors weights. */
export async function loadBertNetwork(
  folder: string,
  settings: EngineSettings,
  wanted: EngineSettings["precision"],
): Promise<EncoderNetwork> {
  const config = readBertConfig(folder);
  const inputs: BertInputs = { tokens: input("int64"), positions: input("int64"), buckets: input("int64") };
  const runtime = new OnnxRuntime({ device: "cpu", threads: settings.threads });
  const integers = wanted === "int8" ? await IntegerProducts.open(runtime) : undefined;
  const vectors = bert(config, new EncoderWeights(folder, settings, integers), inputs);
  await integers?.roundWeights();
  const graph = await runtime.compile([vectors]);

  return {
    takesBatches: true,
    async run(sequences) {
      const length = sequences[0]!.length;
      const dims = [sequences.length, length];
      const positions = sequences.flatMap((ids) => positionsOf(ids, firstPosition(config)));
      const feeds = new Map([
        [inputs.tokens, indices(sequences.flat(), dims)],
        [inputs.positions, indices(positions, dims)],
      ]);
      if (config.model_type === "mpnet") feeds.set(inputs.buckets, distanceBuckets(length));
      return (await graph.run(feeds))[0]!.data;
    },
  };
}

function readBertConfig(folder: string): BertConfig {
  const { data, error } = configSchema.safeParse(readJson(folder, "config.json", z.unknown()));
  if (data) return data;
  const faults = error.issues.map(({ path, message }) => `${path.join(".")}: ${message}`);
  throw new Error(`its config.json is not supported (${faults.join("; ")})`);
}

/** The forward pass. Activations are [tokens, width], over the tokens of all sequences. */
function bert(config: BertConfig, weights: EncoderWeights, { tokens, positions, buckets }: BertInputs): OnnxValue {
  const { hidden_size: width, intermediate_size: inner, num_attention_heads: heads } = config;
  const isMpnet = config.model_type === "mpnet";
  const names = isMpnet ? MPNET_NAMES : BERT_NAMES;
  const norm = (x: OnnxValue, name: string): OnnxValue =>
    onnx("LayerNormalization", [x, weights.get(`${name}.weight`, width), weights.get(`${name}.bias`, width)], {
      epsilon: { float: config.layer_norm_eps },
    });
  const table = (name: string, rows: number): OnnxValue => weights.get(`embeddings.${name}.weight`, rows, width);

  let x = gatherRows(table("word_embeddings", config.vocab_size), tokens);
  if (!isMpnet) x = plus(x, gatherRows(table("token_type_embeddings", config.type_vocab_size), ints(0)));
  x = plus(x, gatherRows(table("position_embeddings", config.max_position_embeddings), positions));
  x = norm(reshape(x, -1, width), "embeddings.LayerNorm");

  // MPNet adds a learned bias for the distance between two tokens, [heads, length, length], in every layer.
  const bias = isMpnet
    ? transpose(gatherRows(weights.get("encoder.relative_attention_bias.weight", 32, heads), buckets), 2, 0, 1)
    : undefined;

  const qkvShape = concat([onnx("Shape", [tokens]), ints(3 * heads, -1)], 0);

  for (let layer = 0; layer < config.num_hidden_layers; layer++) {
    const at = `encoder.layer.${layer}`;
    const qkvNames = names.qkv.map((name) => `${at}.attention.${name}`);
    const qkv = onnx("Reshape", [weights.linear(x, qkvNames, width, width), qkvShape]);
    const mixed = reshape(attention(qkv, heads, width / heads, bias), -1, width);
    const attended = weights.linear(mixed, [`${at}.attention.${names.output}`], width, width);
    x = norm(plus(x, attended), `${at}.attention.${names.norm}`);
    const hidden = onnx("com.microsoft.Gelu", [weights.linear(x, [`${at}.intermediate.dense`], width, inner)]);
    x = norm(plus(x, weights.linear(hidden, [`${at}.output.dense`], inner, width)), `${at}.output.LayerNorm`);
  }
  return x;
}

/** Attention of every token to every other. `qkv` is [sequences, length, 3 * heads, headWidth]. */
function attention(qkv: OnnxValue, heads: number, headWidth: number, bias: OnnxValue | undefined): OnnxValue {
  const [q, k, v] = splitAxis(transpose(qkv, 0, 2, 1, 3), [heads, heads, heads], 1);
  const scores = matmul(q!, k!, { transB: true, scale: headWidth ** -0.5 });
  const mixed = matmul(softmax(bias ? plus(scores, bias) : scores), v!);
  return transpose(mixed, 0, 2, 1, 3);
}

/** Counts up from `first`. As in transformers, a padding token that is spelt out in the text is not counted. */
function positionsOf(ids: readonly number[], first: number): number[] {
  const padding = first - 1;
  let next = first;
  return ids.map((id) => (id === padding ? padding : next++));
}

/**
 * Sorts each pair of tokens into one of 32 buckets, 16 for each direction. Distances below 8 have a bucket each, and
 * from there each doubling of the distance takes two buckets.
 */
function distanceBuckets(length: number): NumericArray {
  const ofDistance = range(length).map((n) => (n < 8 ? n : Math.min(15, 8 + Math.floor(2 * Math.log2(n / 8)))));
  const buckets = new Uint8Array(length * length);
  for (let query = 0; query < length; query++) {
    for (let key = 0; key < length; key++) {
      buckets[query * length + key] = ofDistance[Math.abs(key - query)]! + (key > query ? 16 : 0);
    }
  }
  return indices(buckets, [length, length]);
}
