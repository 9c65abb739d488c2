import { z } from "zod";
import { TunesmithError } from "../errors.ts";

export const exportFormatSchema = z.enum(["adapter", "merged", "gguf", "onnx"]);

export type WeightType = "float32" | "bfloat16" | "float16";
/** `q8_0` is llama.cpp's 8-bit type, in which each 32 weights share a scale. */
export type GgufWeightType = WeightType | "q8_0";

const SHORT_NAMES = { f32: "float32", bf16: "bfloat16", f16: "float16" } as const;

export const dtypeSchema = z.enum(["float32", "bfloat16", "float16", "q8_0", "f32", "bf16", "f16"]);

export const exportSettingsSchema = z.strictObject({
  format: exportFormatSchema
    .default("adapter")
    .describe("A PEFT adapter, a whole model for transformers, or one for llama.cpp. A classifier is always ONNX"),
  dtype: dtypeSchema
    .default("float32")
    .describe("Fewer bits make a smaller file, and round off part of what was learned. q8_0 is only for gguf"),
});

export const modelExportSchema = z.strictObject({
  model: z.string().min(1).describe("A checkpoint, such as e001-final, or a tune run's model, such as t001-best"),
  ...exportSettingsSchema.shape,
});
export type ModelExport = z.infer<typeof modelExportSchema>;

/** How a language model's weights are exported. */
export type WeightFormat =
  | { readonly format: "adapter" | "merged"; readonly dtype: WeightType }
  | { readonly format: "gguf"; readonly dtype: GgufWeightType };

/** Gives the dtype its long name, and throws if a language model cannot be exported in this way. */
export function weightFormatOf({ model, format, dtype: written }: ModelExport): WeightFormat {
  const dtype = written === "f32" || written === "bf16" || written === "f16" ? SHORT_NAMES[written] : written;
  if (format === "onnx") {
    throw new TunesmithError("invalid_request", `Only a classifier is exported as ONNX, and ${model} is not one.`);
  }
  if (format === "gguf") return { format, dtype };
  if (dtype !== "q8_0") return { format, dtype };
  throw new TunesmithError("invalid_request", 'Only a GGUF file can hold q8_0. Export it in the format "gguf".');
}

/** The end of a model's name, in characters that any file name can have. */
export function exportName(model: string): string {
  return /\w[\w.-]*$/.exec(model)?.[0] ?? "model";
}

const GGUF_TYPE_NAMES = { float32: "F32", bfloat16: "BF16", float16: "F16", q8_0: "Q8_0" } as const;

/** Ends with the type's name in llama.cpp, by which the Hugging Face Hub and Ollama tell a repository's files apart. */
export function ggufFileName(model: string, dtype: GgufWeightType): string {
  return `${exportName(model)}-${GGUF_TYPE_NAMES[dtype]}.gguf`;
}

export function cannotExportGguf(reason: string): TunesmithError {
  const message = `Cannot export this checkpoint as GGUF: ${reason}. The format "merged" has no such limit.`;
  return new TunesmithError("unsupported_model", message);
}

/** Whether text weights are under `model.language_model`, beside a vision tower. Tinker omits that prefix. */
export function nestsLanguageModel(modelType: string | undefined): boolean {
  return ["qwen3_5", "qwen3_5_moe", "gemma3", "gemma4", "gemma4_unified", "mistral3"].includes(modelType ?? "");
}

/** How a model prepares images, video and sound. A merged export keeps the towers that read those, so it needs these. */
export const PROCESSOR_FILES = ["processor_config.json", "preprocessor_config.json", "video_preprocessor_config.json"];

/** One file of an exported model. Its bytes are produced as they are read, so the file can be larger than memory. */
export interface ModelFile {
  readonly name: string;
  readonly size: number;
  readonly bytes: Iterable<Uint8Array> | AsyncIterable<Uint8Array>;
}

export function wholeFile(name: string, content: Uint8Array | string): ModelFile {
  const bytes = typeof content === "string" ? new TextEncoder().encode(content) : content;
  return { name, size: bytes.length, bytes: [bytes] };
}

export function jsonFile(name: string, value: unknown): ModelFile {
  return wholeFile(name, `${JSON.stringify(value, null, 2)}\n`);
}
