import { isRecord } from "../../../../domain/collections.ts";
import { cannotExportGguf, type GgufWeightType } from "../../../../domain/models/export.ts";
import type { CheckpointWeights } from "../../../../ports/model-writer.ts";
import type { Architecture } from "../../models/architecture.ts";
import { readArchitecture } from "../../models/read-architecture.ts";
import { weightLayout } from "../../weights/full-weights.ts";
import { storedNames } from "../../weights/stored-names.ts";
import { readConfigFile } from "../config-file.ts";
import { fullTensors } from "../full-tensors.ts";
import { mergedShards } from "../merged-shards.ts";
import { cannotExport, OUTPUT_LAYER, parseAdapter } from "../parse-adapter.ts";
import { GGUF_ARCHITECTURES, type GgufArchitecture } from "./architectures.ts";
import { type FloatStream, streamOf } from "./float-stream.ts";
import { ggufTensorName } from "./tensor-names.ts";
import { matrixType, TENSOR_TYPES, type TensorType } from "./tensor-types.ts";

/** One of a checkpoint's weights, still in the layout of transformers. */
export interface GgufWeight {
  /** Its name in transformers, and in llama.cpp. */
  readonly name: string;
  readonly ggufName: string;
  readonly values: FloatStream;
  /** True if it is stored as [inputs, outputs], as in GPT-2. */
  readonly transposed: boolean;
  readonly type: TensorType;
}

const OUTPUT_WEIGHT = `${OUTPUT_LAYER}.weight`;
const QKV_BIASES = /\.attn_[qkv]\./;

/** A base model's text model as llama.cpp sees it. Making one needs only config.json. */
export class GgufModel {
  readonly model: Architecture;
  readonly architecture: GgufArchitecture;

  constructor(private readonly folder: string) {
    const config = readConfigFile(folder, "config.json");
    const text = isRecord(config.text_config) ? config.text_config : config;
    const describe = GGUF_ARCHITECTURES.get(`${text.model_type}`);
    if (!describe) {
      const known = [...GGUF_ARCHITECTURES.keys()].join(", ");
      throw cannotExportGguf(`its architecture (${text.model_type}) is not one of ${known}`);
    }
    this.model = readArchitecture(folder, "the base model, which a GGUF export needs");
    this.architecture = describe(this.model, text);
    for (const name of weightLayout(this.model).tensors.keys()) this.ggufName(name);
  }

  /** Returns the weights that the text model reads, with any adapter merged in. */
  weights(checkpoint: CheckpointWeights, dtype: GgufWeightType): GgufWeight[] {
    const { folder, model } = this;
    const shapes = new Map(Array.from(weightLayout(model).tensors, ([name, { dims }]) => [name, dims]));
    const adapter = "adapter" in checkpoint ? parseAdapter(checkpoint.adapter) : undefined;
    // An adapter on a tied output layer gives that layer weights of its own.
    if (adapter?.updates.some(({ module }) => module === OUTPUT_LAYER)) {
      shapes.set(OUTPUT_WEIGHT, [model.shape.vocabulary, model.shape.width]);
    }
    const tensors =
      "full" in checkpoint
        ? fullTensors(checkpoint.full, folder, "F32")
        : [...mergedShards(folder, adapter!, "float32").values()].flat();
    const stored = new Map(tensors.map((tensor) => [tensor.name, tensor]));
    const flipped = model.projections.flatMap(({ transposed, modules }) => (transposed ? modules : []));

    return Array.from(shapes, ([name, dims]) => {
      const tensor = storedNames(name)
        .map((each) => stored.get(each))
        .find(Boolean);
      if (!tensor || `${tensor.dims}` !== `${dims}`) {
        throw cannotExport(`the base model has no ${name} of shape [${dims}], which its config.json calls for`);
      }
      const ggufName = this.ggufName(name);
      const transposed = flipped.some((module) => name === `${module.name}.weight`);
      // Vectors, convolutions and the embedding of positions are small, and llama.cpp computes with them in float32.
      const isMatrix = dims.length === 2 && !ggufName.startsWith("position_embd");
      const type = isMatrix ? matrixType(dtype, dims[transposed ? 0 : 1]!) : TENSOR_TYPES.float32;
      return { name, ggufName, values: streamOf(tensor), transposed, type };
    });
  }

  private ggufName(weight: string): string {
    const { name: architecture, biases = QKV_BIASES } = this.architecture;
    const name = ggufTensorName(weight, architecture);
    if (name && (!weight.endsWith(".bias") || biases.test(name))) return name;
    throw cannotExportGguf(`it has ${weight}, which llama.cpp's ${architecture} does not read`);
  }
}
