import type { EngineSettings } from "../../../domain/models/engine-settings.ts";
import { Encoder } from "./encoder.ts";
import { readEncoderConfig } from "./encoder-config.ts";
import { loadEncoderTokenizer } from "./encoder-tokenizer.ts";
import { loadOnnxNetwork } from "./onnx-network.ts";

export interface EncoderSource {
  readonly folder: string;
  readonly settings: EngineSettings;
}

/** Loads a model in sentence-transformers' layout. Both loading and encoding block the thread. */
export async function loadEncoder({ folder, settings }: EncoderSource): Promise<Encoder> {
  const config = readEncoderConfig(folder);
  const tokenizer = loadEncoderTokenizer(folder, config);
  return new Encoder(await loadOnnxNetwork(folder, settings.threads), tokenizer, config.pooling);
}
