import { readFileSync } from "node:fs";
import { join } from "node:path";
import { ZodError } from "zod";
import { messageOf, TunesmithError } from "../../../domain/errors.ts";
import type { Architecture } from "./architecture.ts";
import { gpt2 } from "./gpt2.ts";
import { lfm2 } from "./lfm2.ts";
import { llama } from "./llama.ts";

/** Defines a text model from its config. `root` is the name of the module that holds its embedding and blocks. */
type Definition = (config: unknown, root: string) => Architecture;

/** The supported architectures, keyed by `model_type` in config.json, or in its `text_config` if it has one. */
const ARCHITECTURES = new Map<string, Definition>(
  Object.entries({ llama, mistral: llama, qwen2: llama, qwen3: llama, lfm2, gpt2 }),
);
/** The models that hold a text model beside a vision or audio tower, which the engine leaves unread. */
const MULTIMODAL = new Set(["mistral3"]);
const ENCODER = /bert|mpnet/;

interface ModelConfig {
  readonly model_type?: string;
  readonly architectures?: readonly string[];
  readonly quantization_config?: unknown;
  readonly dtype?: string;
  readonly torch_dtype?: string;
  readonly tie_word_embeddings?: boolean;
  readonly text_config?: ModelConfig;
}

export function readArchitecture(folder: string, modelName: string): Architecture {
  const refuse = (reason: string): never => {
    throw new TunesmithError("unsupported_model", `The embedded engine cannot run ${modelName}: ${reason}.`);
  };

  let config: ModelConfig;
  try {
    config = JSON.parse(readFileSync(join(folder, "config.json"), "utf8").trim());
  } catch (error) {
    return refuse(`its config.json is unreadable (${messageOf(error)})`);
  }

  const nested = MULTIMODAL.has(config.model_type ?? "") ? config.text_config : undefined;
  const text = nested ? { tie_word_embeddings: config.tie_word_embeddings, ...nested } : config;
  const define = ARCHITECTURES.get(text.model_type ?? "");
  if (!define) {
    if (ENCODER.test(config.model_type ?? "")) {
      return refuse(`it is an embedding model or another encoder (${config.model_type}), which cannot write text`);
    }
    const name = [text.model_type ?? "unnamed", ...(config.architectures ?? [])].join(", ");
    return refuse(`its architecture (${name}) is not one of ${[...ARCHITECTURES.keys(), ...MULTIMODAL].join(", ")}`);
  }
  if (config.quantization_config) return refuse("its weights are quantized. Use the model that they were made from");
  try {
    const dtype = config.dtype ?? config.torch_dtype ?? text.dtype ?? text.torch_dtype ?? "";
    return { ...define(text, nested ? "model.language_model" : "model"), isStoredIn16Bits: dtype.endsWith("float16") };
  } catch (error) {
    if (!(error instanceof ZodError)) throw error;
    return refuse(
      `in config.json, ${error.issues.map((issue) => `${issue.path.join(".")}: ${issue.message}`).join("; ")}`,
    );
  }
}
