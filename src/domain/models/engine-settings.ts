import { z } from "zod";

export const engineSettingsSchema = z.strictObject({
  device: z.enum(["cpu", "webgpu"]).default("cpu"),
  precision: z
    .enum(["fp32", "int8"])
    .default("fp32")
    .describe("The precision of the base weights. Adapters are always fp32."),
  threads: z.int().min(1).optional().describe("Threads for the kernels. By default, one for each physical core."),
  memory_gb: z.number().positive().optional().describe("The memory that the engine may use. By default, all of it."),
  pack_tokens: z.int().min(1).default(1024).describe("Tokens in one pass. A longer example gets a pass to itself."),
  max_sequences: z.int().min(1).default(64).describe("Sequences that one sampler decodes at once."),
  idle_seconds: z.number().min(0).max(1e6).default(300).describe("How long an unused model stays in memory."),
});

export type EngineSettings = z.infer<typeof engineSettingsSchema>;
