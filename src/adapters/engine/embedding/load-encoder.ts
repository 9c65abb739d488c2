import type { PinnedEmbedder } from "../../../domain/models/embedding-model.ts";
import type { EngineSettings } from "../../../domain/models/engine-settings.ts";
import { loadBertNetwork } from "./bert-network.ts";
import { Encoder } from "./encoder.ts";
import { readEncoderConfig } from "./encoder-config.ts";
import { loadEncoderTokenizer } from "./encoder-tokenizer.ts";
import { loadOnnxNetwork } from "./onnx-network.ts";

export interface EncoderSource extends Pick<PinnedEmbedder, "format" | "precision"> {
  readonly folder: string;
  readonly settings: EngineSettings;
}

/** Loads a model in sentence-transformers' layout. Both loading and encoding block the thread. */
export async function loadEncoder({ folder, format, precision, settings }: EncoderSource): Promise<Encoder> {
  const config = readEncoderConfig(folder);
  const tokenizer = loadEncoderTokenizer(folder, config);
  const network =
    format === "safetensors"
      ? loadBertNetwork(folder, settings, precision ?? "fp32")
      : loadOnnxNetwork(folder, settings.threads);
  return new Encoder(await network, tokenizer, config.pooling);
}
