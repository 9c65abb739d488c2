import { readFileSync } from "node:fs";
import { join } from "node:path";
import { ZodError } from "zod";
import { messageOf, TunesmithError } from "../../../domain/errors.ts";
import type { Architecture } from "./architecture.ts";
import { gpt2 } from "./gpt2.ts";
import { lfm2 } from "./lfm2.ts";
import { llama } from "./llama.ts";

/** The supported architectures, keyed by `model_type` in config.json. */
const ARCHITECTURES = new Map(Object.entries({ llama, mistral: llama, qwen2: llama, qwen3: llama, lfm2, gpt2 }));
const ENCODER = /bert|mpnet/;

export function readArchitecture(folder: string, modelName: string): Architecture {
  const refuse = (reason: string): never => {
    throw new TunesmithError("unsupported_model", `The embedded engine cannot run ${modelName}: ${reason}.`);
  };

  let config: { model_type?: string; architectures?: string[]; quantization_config?: unknown };
  try {
    config = JSON.parse(readFileSync(join(folder, "config.json"), "utf8").trim());
  } catch (error) {
    return refuse(`its config.json is unreadable (${messageOf(error)})`);
  }

  const define = ARCHITECTURES.get(config.model_type ?? "");
  if (!define) {
    if (ENCODER.test(config.model_type ?? "")) {
      return refuse(`it is an embedding model or another encoder (${config.model_type}), which cannot write text`);
    }
    const name = [config.model_type ?? "unnamed", ...(config.architectures ?? [])].join(", ");
    return refuse(`its architecture (${name}) is not one of ${[...ARCHITECTURES.keys()].join(", ")}`);
  }
  if (config.quantization_config) return refuse("its weights are quantized. Use the model that they were made from");
  try {
    return define(config);
  } catch (error) {
    if (!(error instanceof ZodError)) throw error;
    return refuse(
      `in config.json, ${error.issues.map((issue) => `${issue.path.join(".")}: ${issue.message}`).join("; ")}`,
    );
  }
}
