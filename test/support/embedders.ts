import { mkdirSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { dirname, join } from "node:path";
import { json } from "node:stream/consumers";
import { create, toBinary } from "@bufbuild/protobuf";
import { ModelProtoSchema, TensorProto_DataType } from "onnx-buf";
import { sizeOf } from "../../src/adapters/engine/graph/tensor.ts";
import { writeSafetensors } from "../../src/adapters/engine/weights/safetensors.ts";
import { fillUniform } from "../../src/domain/random.ts";
import { listen } from "../adapters/providers/stand-ins.ts";
import { scratchFolder } from "./scratch-folder.ts";

const VOCABULARY = ["[UNK]", "[CLS]", "[SEP]", "cat", "dog", "fish"];
const TOKENIZER = {
  added_tokens: [],
  normalizer: { type: "BertNormalizer", lowercase: true },
  pre_tokenizer: { type: "BertPreTokenizer" },
  post_processor: { type: "BertProcessing", cls: ["[CLS]", 1], sep: ["[SEP]", 2] },
  decoder: null,
  model: {
    type: "WordPiece",
    unk_token: "[UNK]",
    continuing_subword_prefix: "##",
    vocab: Object.fromEntries(VOCABULARY.map((token, id) => [token, id])),
  },
};
const { FLOAT, INT64 } = TensorProto_DataType;

/** A real ONNX model whose state for a token is one-hot, so a pooled vector counts the tokens that it was given. */
export function countingModel(files = {}, table = {}) {
  const size = VOCABULARY.length;
  const floatData = VOCABULARY.flatMap((row) => VOCABULARY.map((column) => Number(row === column)));
  const value = (name, elemType) => ({ name, type: { value: { case: "tensorType", value: { elemType } } } });
  const weights = { dataType: FLOAT, dims: [BigInt(size), BigInt(size)], floatData, ...table };
  const graph = {
    name: "counting",
    node: [
      { opType: "Constant", output: ["table"], attribute: [{ name: "value", type: 4, t: weights }] },
      { opType: "Gather", input: ["table", "input_ids"], output: ["last_hidden_state"] },
    ],
    input: [value("input_ids", INT64)],
    output: [value("last_hidden_state", FLOAT)],
  };
  const model = create(ModelProtoSchema, { irVersion: 8n, opsetImport: [{ version: 17n }], graph });
  return modelFolder({
    "onnx/model.onnx": toBinary(ModelProtoSchema, model),
    "config.json": { model_type: "bert" },
    "tokenizer.json": TOKENIZER,
    ...files,
  });
}

/** More words than `randomEncoder` has positions, in no simple order. */
export const LONG_TEXT = Array.from(fillUniform(new Float32Array(300), 3, [0]), (draw) =>
  VOCABULARY.at(Math.floor(-Math.abs(draw))),
).join(" ");

/** A small encoder with seeded random weights, as transformers would save it. `rename` changes the weights' names. */
export function randomEncoder(type, { config = {}, files = {}, rename = (name) => name } = {}) {
  const [width, inner, heads, positions] = [32, 64, 4, 200];
  const shapes = {
    "embeddings.word_embeddings.weight": [VOCABULARY.length, width],
    "embeddings.position_embeddings.weight": [positions, width],
    ...(type === "mpnet"
      ? { "encoder.relative_attention_bias.weight": [32, heads] }
      : { "embeddings.token_type_embeddings.weight": [2, width] }),
  };
  const add = (name, ...dims) => Object.assign(shapes, { [`${name}.weight`]: dims, [`${name}.bias`]: [dims[0]] });
  const [norm, ...linears] =
    type === "mpnet"
      ? ["LayerNorm", "attn.q", "attn.k", "attn.v", "attn.o"]
      : ["output.LayerNorm", "self.query", "self.key", "self.value", "output.dense"];
  add("embeddings.LayerNorm", width);
  for (const layer of ["encoder.layer.0", "encoder.layer.1"]) {
    for (const name of linears) add(`${layer}.attention.${name}`, width, width);
    add(`${layer}.attention.${norm}`, width);
    add(`${layer}.intermediate.dense`, inner, width);
    add(`${layer}.output.dense`, width, inner);
    add(`${layer}.output.LayerNorm`, width);
  }
  const tensors = Object.entries(shapes).map(([name, dims], seed) => {
    const data = fillUniform(new Float32Array(sizeOf(dims)), name.includes("relative") ? 3 : 0.25, [seed]);
    return [rename(name), { dims, data: name.endsWith("LayerNorm.weight") ? data.map((value) => value + 1) : data }];
  });
  return modelFolder({
    "model.safetensors": writeSafetensors(tensors),
    "tokenizer.json": TOKENIZER,
    "config.json": {
      model_type: type,
      vocab_size: VOCABULARY.length,
      hidden_size: width,
      intermediate_size: inner,
      num_hidden_layers: 2,
      num_attention_heads: heads,
      max_position_embeddings: positions,
      ...config,
    },
    ...files,
  });
}

function modelFolder(files) {
  const folder = scratchFolder();
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), content instanceof Uint8Array ? content : JSON.stringify(content));
  }
  return folder;
}

/** Speaks both OpenAI's and Gemini's protocol. Its vectors count words, and are not normalised. */
export async function embeddingProvider() {
  const provider = { url: "", calls: [], /** Each `[status, body]` answers one call. */ answers: [] };
  const server = createServer(async (request, response) => {
    const body = await json(request);
    provider.calls.push({ url: request.url, headers: request.headers, body });
    const [status, answer] = provider.answers.shift() ?? answerTo(body);
    response.writeHead(status, { "content-type": "application/json" }).end(JSON.stringify(answer));
  });
  provider.url = await listen(server);
  return provider;
}

function answerTo({ input, requests }) {
  const texts = input ?? requests.map(({ content }) => content.parts[0].text);
  if (texts.includes("")) return [400, { error: { message: "An input is empty." } }];
  const vectors = texts.map((text) => VOCABULARY.map((word) => text.split(word).length - 0.9));
  if (requests) return [200, { embeddings: vectors.map((values) => ({ values })) }];
  const data = vectors.map((embedding, index) => ({ index, embedding })).reverse();
  return [200, { data, usage: { prompt_tokens: 10 * texts.length } }];
}
