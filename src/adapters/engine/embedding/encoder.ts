import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { fromBinary, isMessage } from "@bufbuild/protobuf";
import { ModelProtoSchema, TensorProto_DataLocation, TensorProtoSchema } from "onnx-buf";
import { GRAPH_FILES, unitVector } from "../../../domain/models/embedding-model.ts";
import type { EmbeddingResult } from "../../../ports/embedder.ts";
import { loadOnnxRuntime } from "../graph/runtime.ts";
import { encoderTokenizer } from "./encoder-tokenizer.ts";
import { type Recipe, readRecipe } from "./recipe.ts";

export type Encoder = (texts: readonly string[]) => Promise<EmbeddingResult>;

const INPUTS = new Map<string, (id: number) => bigint>([
  ["input_ids", BigInt],
  ["attention_mask", () => 1n],
  ["token_type_ids", () => 0n],
]);
const OUTPUTS = ["last_hidden_state", "token_embeddings"];

/** It blocks its thread, both to load and to run. */
export async function loadEncoder(folder: string, threads: number): Promise<Encoder> {
  const recipe = readRecipe(folder);
  const tokenize = encoderTokenizer(folder, recipe);
  const { InferenceSession, Tensor } = loadOnnxRuntime();
  const session = await InferenceSession.create(readGraph(folder), {
    intraOpNumThreads: threads,
    enableMemPattern: false,
    logSeverityLevel: 4,
    // The format is fixed so that the runtime reads the bytes as they were checked.
    extra: { session: { load_model_format: "ONNX", force_spinning_stop: "1" } },
  });
  const output = OUTPUTS.find((name) => session.outputNames.includes(name));
  if (!output) throw new Error(`it is no text encoder, as its graph has no output named ${OUTPUTS.join(" or ")}`);
  const inputs = [...INPUTS].filter(([name]) => session.inputNames.includes(name));

  // One text at a time: nothing is spent on padding, and a vector does not depend on what shared its batch.
  return async (texts) => {
    const sequences = texts.map(tokenize);
    const vectors: Float32Array[] = [];
    for (const ids of sequences) {
      const feeds = inputs.map(([name, fill]) => [name, new Tensor(BigInt64Array.from(ids, fill), [1, ids.length])]);
      const states = (await session.run(Object.fromEntries(feeds), [output]))[output]?.data;
      if (!(states instanceof Float32Array)) throw new Error(`its ${output} is not float32`);
      vectors.push(pool(states, states.length / ids.length, recipe));
    }
    return { vectors, tokens: sequences.flat().length };
  };
}

/** `states` is [tokens, width]. A sum serves for the mean, since it is normalised. */
function pool(states: Float32Array, width: number, { pooling }: Recipe): Float32Array {
  if (pooling === "cls") return unitVector(states.subarray(0, width));
  const sum = new Float64Array(width);
  for (let index = 0; index < states.length; index++) {
    sum[index % width] = (sum[index % width] ?? 0) + (states[index] ?? 0);
  }
  return unitVector(sum);
}

function readGraph(folder: string): Uint8Array {
  const path = GRAPH_FILES.map((name) => join(folder, name)).find(existsSync);
  if (!path) throw new Error("its graph is gone");
  const bytes = readFileSync(path);
  if (!namesAFile(fromBinary(ModelProtoSchema, bytes))) return bytes;
  throw new Error("its graph takes weights from other files (external data). Export it as one file");
}

/** A tensor may name any file to read. Tensors sit in subgraphs, attributes and functions too, so this looks everywhere. */
function namesAFile(part: unknown): boolean {
  if (isMessage(part, TensorProtoSchema)) {
    return part.dataLocation === TensorProto_DataLocation.EXTERNAL || part.externalData.length > 0;
  }
  return typeof part === "object" && part !== null && !ArrayBuffer.isView(part) && Object.values(part).some(namesAFile);
}
