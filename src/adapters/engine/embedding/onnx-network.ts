import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { fromBinary, isMessage } from "@bufbuild/protobuf";
import { ModelProtoSchema, NodeProtoSchema, TensorProto_DataLocation, TensorProtoSchema } from "onnx-buf";
import { GRAPH_FILES } from "../../../domain/models/embedding-model.ts";
import { loadOnnxRuntime } from "../graph/runtime.ts";
import type { EncoderNetwork } from "./encoder.ts";

const INPUTS = new Map<string, (id: number) => bigint>([
  ["input_ids", BigInt],
  ["attention_mask", () => 1n],
  ["token_type_ids", () => 0n],
]);
const OUTPUTS = ["last_hidden_state", "token_embeddings"];

/** Loads an encoder that was exported as an ONNX graph. */
export async function loadOnnxNetwork(folder: string, threads = 0): Promise<EncoderNetwork> {
  const path = GRAPH_FILES.map((name) => join(folder, name)).find(existsSync);
  if (!path) throw new Error("its ONNX file is missing");
  const bytes = readFileSync(path);
  const model = fromBinary(ModelProtoSchema, bytes);
  if (contains(model, isExternalData)) {
    throw new Error("its graph takes weights from other files (external data). Export it as one file");
  }

  const { InferenceSession, Tensor } = loadOnnxRuntime();
  const session = await InferenceSession.create(bytes, {
    intraOpNumThreads: threads,
    enableMemPattern: false,
    logSeverityLevel: 4,
    // Forcing the ONNX format makes the runtime parse the bytes the same way that they were checked above.
    extra: { session: { load_model_format: "ONNX", force_spinning_stop: "1" } },
  });
  const output = OUTPUTS.find((name) => session.outputNames.includes(name));
  if (!output) throw new Error(`it is not a text encoder, as its graph has no output named ${OUTPUTS.join(" or ")}`);
  const inputs = [...INPUTS].filter(([name]) => session.inputNames.includes(name));
  const fixesBatchSize = session.inputMetadata.some((input) => input.isTensor && typeof input.shape[0] === "number");

  return {
    takesBatches: !fixesBatchSize && !contains(model, scalesWholeBatch),
    async run(sequences) {
      const [ids, dims] = [sequences.flat(), [sequences.length, sequences[0]!.length]];
      const feeds = inputs.map(([name, fill]) => [name, new Tensor(BigInt64Array.from(ids, fill), dims)]);
      const states = (await session.run(Object.fromEntries(feeds), [output]))[output]?.data;
      if (!(states instanceof Float32Array)) throw new Error(`its ${output} is not float32`);
      return states;
    },
  };
}

/** Searches every part of a model, including its subgraphs and functions. */
function contains(part: unknown, matches: (part: unknown) => boolean): boolean {
  if (typeof part !== "object" || part === null || ArrayBuffer.isView(part)) return false;
  if (matches(part)) return true;
  return !isMessage(part, TensorProtoSchema) && Object.values(part).some((inner) => contains(inner, matches));
}

/** External data could name any file. */
function isExternalData(part: unknown): boolean {
  if (!isMessage(part, TensorProtoSchema)) return false;
  return part.dataLocation === TensorProto_DataLocation.EXTERNAL || part.externalData.length > 0;
}

/** Dynamic quantization chooses one scale for a whole batch, which would make a vector depend on the other texts. */
function scalesWholeBatch(part: unknown): boolean {
  return isMessage(part, NodeProtoSchema) && part.opType.startsWith("DynamicQuantize");
}
