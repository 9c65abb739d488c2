import { readFileSync } from "node:fs";
import { join } from "node:path";
import { ZodError } from "zod";
import { messageOf, TunesmithError } from "../../../domain/errors.ts";
import type { Architecture } from "./architecture.ts";
import { gemma3Options, gemma4Options, gemma4UnifiedOptions } from "./gemma-configs.ts";
import { gpt2 } from "./gpt2.ts";
import { lfm2 } from "./lfm2.ts";
import { type LlamaOptions, llama } from "./llama.ts";
import {
  granite4Options,
  graniteOptions,
  llamaOptions,
  ministral3Options,
  mistralOptions,
  phi3Options,
  qwen2Options,
  qwen3Options,
  smollm3Options,
} from "./llama-configs.ts";
import { qwen35Options } from "./qwen3-5-config.ts";

/** Defines a text model from its config. `root` is the name of the module that holds its embedding and blocks. */
type Definition = (config: unknown, root: string) => Architecture;

function llamaWith(options: (config: unknown) => LlamaOptions): Definition {
  return (config, root) => llama(options(config), root);
}

/** The supported architectures, keyed by `model_type` in config.json, or in its `text_config` if it has one. */
const ARCHITECTURES = new Map<string, Definition>(
  Object.entries({
    llama: llamaWith(llamaOptions),
    mistral: llamaWith(mistralOptions),
    ministral3: llamaWith(ministral3Options),
    qwen2: llamaWith(qwen2Options),
    qwen3: llamaWith(qwen3Options),
    qwen3_5_text: llamaWith(qwen35Options),
    gemma3_text: llamaWith(gemma3Options),
    gemma4_text: llamaWith(gemma4Options),
    gemma4_unified_text: llamaWith(gemma4UnifiedOptions),
    smollm3: llamaWith(smollm3Options),
    phi3: llamaWith(phi3Options),
    granite: llamaWith(graniteOptions),
    granitemoehybrid: llamaWith(granite4Options),
    lfm2,
    gpt2,
  }),
);
/** The models that hold a text model beside a vision or audio tower, which the engine leaves unread. */
const MULTIMODAL = new Set(["gemma3", "gemma4", "gemma4_unified", "mistral3", "qwen3_5"]);
const ENCODER = /bert|mpnet/;
const MIXTURE = /moe|mixtral|mistral4|gpt_oss/;

interface ModelConfig {
  readonly model_type?: string;
  readonly architectures?: readonly string[];
  readonly quantization_config?: unknown;
  readonly dtype?: string;
  readonly torch_dtype?: string;
  readonly tie_word_embeddings?: boolean;
  readonly pad_token_id?: number | null;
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
  // Either level of the config can say that the output layer has weights of its own.
  const tied = config.tie_word_embeddings !== false && (nested?.tie_word_embeddings ?? config.tie_word_embeddings);
  const text = nested ? { ...nested, tie_word_embeddings: tied } : config;
  const define = ARCHITECTURES.get(text.model_type ?? "");
  if (!define) {
    if (ENCODER.test(config.model_type ?? "")) {
      return refuse(`it is an embedding model or another encoder (${config.model_type}), which cannot write text`);
    }
    if (MIXTURE.test(text.model_type ?? "")) {
      return refuse(
        `it is a mixture of experts (${text.model_type}). Choose a dense model, or a provider of type tinker`,
      );
    }
    const name = [text.model_type ?? "unnamed", ...(config.architectures ?? [])].join(", ");
    return refuse(`its architecture (${name}) is not one of ${[...ARCHITECTURES.keys(), ...MULTIMODAL].join(", ")}`);
  }
  if (config.quantization_config) return refuse("its weights are quantized. Use the model that they were made from");
  try {
    const dtype = config.dtype ?? config.torch_dtype ?? text.dtype ?? text.torch_dtype ?? "";
    // GPT-2 in transformers trains its padding token like any other.
    const paddingToken = text.model_type === "gpt2" ? undefined : (text.pad_token_id ?? undefined);
    return {
      ...define(text, nested ? "model.language_model" : "model"),
      isStoredIn16Bits: dtype.endsWith("float16"),
      paddingToken,
    };
  } catch (error) {
    if (!(error instanceof ZodError)) throw error;
    return refuse(
      `in config.json, ${error.issues.map((issue) => `${issue.path.join(".")}: ${issue.message}`).join("; ")}`,
    );
  }
}
