import { z } from "zod";

export const exportFormatSchema = z.enum(["adapter", "merged", "onnx"]);

export const weightTypeSchema = z.enum(["float32", "bfloat16", "float16"]);
export type WeightType = z.infer<typeof weightTypeSchema>;

export const modelExportSchema = z.strictObject({
  model: z.string().min(1).describe("A checkpoint, such as e001-final, or a tune run's model, such as t001-best"),
  format: exportFormatSchema
    .default("adapter")
    .describe("A PEFT adapter, or a whole model with the adapter merged in. A classifier is always ONNX"),
  dtype: weightTypeSchema.default("float32").describe("16 bits halve the size, and round off part of what was learned"),
});
export type ModelExport = z.infer<typeof modelExportSchema>;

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
