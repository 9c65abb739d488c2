import { randomUUID } from "node:crypto";
import { mkdir, readdir, rm, writeFile } from "node:fs/promises";
import { hostname } from "node:os";
import { join } from "node:path";
import { Readable } from "node:stream";
import { buffer } from "node:stream/consumers";
import type { GgufWeightType, ModelFile, WeightFormat } from "../../../domain/models/export.ts";
import type { ExportedWeights, TemporaryModel } from "../../../ports/exported-weights.ts";
import type { CheckpointWeights } from "../../../ports/model-writer.ts";
import { sizeOf } from "../graph/tensor.ts";
import { castFloats, FLOAT_BYTES } from "../weights/float-types.ts";
import { SINGLE_FILE } from "../weights/safetensors.ts";
import { changedConfigFile } from "./config-file.ts";
import { copiedFiles } from "./copied-files.ts";
import { type FloatStream, inGroupsOf, transposedMatrix } from "./gguf/float-stream.ts";
import { GgufModel, type GgufWeight } from "./gguf/gguf-model.ts";
import { PIECE } from "./merge-tensor.ts";
import { OUTPUT_LAYER } from "./parse-adapter.ts";
import { mergedConfig, SafetensorsModelWriter } from "./safetensors-model-writer.ts";
import { type LazyTensor, tensorFile } from "./tensor-file.ts";

/** The engine reads these to find stop texts and to constrain replies. */
const TOKENIZER_FILES = ["tokenizer.json", "tokenizer_config.json", "tiktoken.model", "vocab.json", "merges.txt"];

/** The folders that this process is using. */
const inUse = new Set<string>();

/** Writes each model under `root`, in a folder named after this process, so that a later one can remove it. */
export class ExportedWeightsFolder implements ExportedWeights {
  private readonly root: string;

  constructor(root: string) {
    // Several machines may share a data folder, and can tell only their own processes.
    this.root = join(root, hostname());
  }

  async write(
    weights: CheckpointWeights,
    baseFolder: string,
    as: WeightFormat,
    signal?: AbortSignal,
  ): Promise<TemporaryModel> {
    const files = [...(await modelFiles(weights, baseFolder, as)), ...copiedFiles(baseFolder, TOKENIZER_FILES)];
    const path = join(this.root, `${process.pid}-${randomUUID()}`);
    async function remove(): Promise<void> {
      inUse.delete(path);
      await rm(path, { recursive: true, force: true });
    }
    inUse.add(path);
    try {
      await mkdir(path, { recursive: true });
      await this.removeAbandoned();
      for (const { name, bytes } of files) await writeFile(join(path, name), bytes, { signal });
      return { path, remove };
    } catch (error) {
      await remove();
      throw error;
    }
  }

  /** Removes the folders of killed processes. In a container, a killed process may have had this one's id. */
  private async removeAbandoned(): Promise<void> {
    for (const name of await readdir(this.root)) {
      const [path, pid] = [join(this.root, name), Number.parseInt(name, 10)];
      const isUsed = pid === process.pid ? inUse.has(path) : isRunning(pid);
      if (!isUsed) await rm(path, { recursive: true, force: true });
    }
  }
}

function isRunning(pid: number): boolean {
  try {
    return process.kill(pid, 0);
  } catch (error) {
    return (error as NodeJS.ErrnoException).code === "EPERM";
  }
}

async function modelFiles(weights: CheckpointWeights, folder: string, as: WeightFormat): Promise<ModelFile[]> {
  if (as.format === "gguf") return ggufWeights(weights, folder, as.dtype);
  const writer = new SafetensorsModelWriter();
  if ("full" in weights) return writer.full(weights.full, folder, as.dtype);
  if (as.format === "merged") return writer.merged(weights.adapter, folder, as.dtype);
  const rounded: Record<string, Uint8Array> = {};
  for (const { name, bytes } of writer.adapter(weights.adapter, { name: "" }, as.dtype)) {
    rounded[name] = await buffer(Readable.from(bytes));
  }
  return writer.merged(rounded, folder, "float32");
}

/** Returns the weights of a GGUF file in float32, and in the layout of transformers. */
function ggufWeights(checkpoint: CheckpointWeights, folder: string, dtype: GgufWeightType): ModelFile[] {
  const weights = new GgufModel(folder).weights(checkpoint, dtype);
  const untied = weights.some(({ name }) => name === `${OUTPUT_LAYER}.weight`);
  return [
    changedConfigFile(folder, "config.json", (config) => mergedConfig(config, "float32", untied)),
    tensorFile(SINGLE_FILE, weights.map(roundedTensor)),
  ];
}

function roundedTensor({ name, values, transposed, type }: GgufWeight): LazyTensor {
  // A block of Q8_0 lies along a matrix's inputs.
  const turned = (stream: FloatStream): FloatStream => (transposed ? transposedMatrix(stream) : stream);
  const byRows = turned(values);
  const rounded = turned({
    dims: byRows.dims,
    async *pieces() {
      for await (const piece of inGroupsOf(PIECE, byRows)) yield type.decode(type.encode(piece));
    },
  });
  async function* pieces(): AsyncGenerator<Uint8Array> {
    for await (const piece of inGroupsOf(PIECE, rounded)) yield castFloats(piece, "F32");
  }
  return { name, dtype: "F32", dims: values.dims, size: sizeOf(values.dims) * FLOAT_BYTES.F32, pieces };
}
