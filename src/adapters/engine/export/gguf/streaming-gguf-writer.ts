import { existsSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { yieldToRequests } from "../../../../domain/event-loop.ts";
import { cannotExportGguf, type ModelFile } from "../../../../domain/models/export.ts";
import { encodeMetadata, ggufHeader, padding } from "../../../../domain/serving/export/gguf/header.ts";
import type { GgufBaseModel, GgufWriter } from "../../../../ports/gguf-writer.ts";
import { sizeOf } from "../../graph/tensor.ts";
import { PIECE } from "../merge-tensor.ts";
import { type FloatStream, inGroupsOf } from "./float-stream.ts";
import { GgufModel } from "./gguf-model.ts";
import { TENSOR_TYPES, type TensorType } from "./tensor-types.ts";

interface GgufTensor {
  readonly name: string;
  readonly values: FloatStream;
  readonly type: TensorType;
}

/** The version of ggml's layouts of quantized types. */
const QUANTIZATION_VERSION = 2;

/** Merges, converts and rounds the weights a piece at a time, as the file is read. */
export class StreamingGgufWriter implements GgufWriter {
  async describe(baseFolder: string): Promise<GgufBaseModel> {
    const { architecture, model } = new GgufModel(baseFolder);
    const tokenizer = join(baseFolder, "tokenizer.json");
    if (!existsSync(tokenizer)) throw cannotExportGguf("its base model has no tokenizer.json");
    const tokenizerJson = await readFile(tokenizer);
    return { architecture: architecture.name, vocabularySize: model.shape.vocabulary, tokenizerJson };
  }

  file({ name, weights, baseFolder, dtype, metadata }: Parameters<GgufWriter["file"]>[0]): ModelFile {
    const model = new GgufModel(baseFolder);
    const { name: architecture, metadata: own, constants = {}, convert } = model.architecture;
    const tensors = model.weights(weights, dtype).flatMap(({ ggufName, values, type }): GgufTensor[] => {
      // A convolution's kernel is [channels, 1, taps] in transformers, and a matrix in llama.cpp.
      const flat = values.dims.length === 3 ? { ...values, dims: values.dims.toSpliced(1, 1) } : values;
      const converted = convert?.(ggufName, flat) ?? flat;
      const parts = converted instanceof Map ? converted : new Map([[ggufName, converted]]);
      return Array.from(parts, ([name, values]) => ({ name, values, type }));
    });
    for (const [name, vector] of Object.entries(constants)) {
      const values = { dims: [vector.length], pieces: () => [Float32Array.from(vector)] };
      tensors.push({ name, values, type: TENSOR_TYPES.float32 });
    }

    const general = encodeMetadata({
      "general.architecture": architecture,
      "general.type": "model",
      "general.file_type": TENSOR_TYPES[dtype].fileType,
      "general.quantization_version": QUANTIZATION_VERSION,
      ...Object.fromEntries(Object.entries(own).map(([key, value]) => [`${architecture}.${key}`, value])),
    });
    const infos = tensors.map((each) => ({
      name: each.name,
      dims: each.values.dims,
      type: each.type.id,
      size: bytesOf(each),
    }));
    const header = ggufHeader([general, ...metadata], infos);
    const sizes = [...header.map(({ length }) => length), ...infos.map(({ size }) => size + padding(size).length)];
    return { name, size: sizes.reduce((sum, size) => sum + size), bytes: fileBytes(header, tensors) };
  }
}

function bytesOf({ values, type }: GgufTensor): number {
  return sizeOf(values.dims) * type.bytesPerValue;
}

async function* fileBytes(header: readonly Uint8Array[], tensors: readonly GgufTensor[]): AsyncGenerator<Uint8Array> {
  yield* header;
  for (const tensor of tensors) {
    for await (const piece of inGroupsOf(PIECE, tensor.values)) {
      yield tensor.type.encode(piece);
      await yieldToRequests();
    }
    yield padding(bytesOf(tensor));
  }
}
