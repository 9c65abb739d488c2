import { z } from "zod";

export const engineSettingsSchema = z
  .strictObject({
    device: z.enum(["cpu", "webgpu"]).default("cpu"),
    precision: z
      .enum(["auto", "fp32", "bf16", "int8", "nf4"])
      .default("auto")
      .describe(
        "How the base weights are held. `fp32` is exact, `auto` is that with faster integer products in training, and `nf4` is QLoRA.",
      ),
    threads: z.int().min(1).optional().describe("Threads for the kernels. By default, one for each physical core."),
    memory_gb: z.number().positive().optional().describe("The memory that the engine may use. By default, all of it."),
    pack_tokens: z.int().min(1).default(1024).describe("Tokens in one pass. A longer example gets a pass to itself."),
    max_sequences: z.int().min(1).default(64).describe("Sequences that one sampler decodes at once."),
    idle_seconds: z.number().min(0).max(1e6).default(300).describe("How long an unused model stays in memory."),
  })
  .refine(({ device, precision }) => device === "cpu" || (precision !== "bf16" && precision !== "nf4"), {
    path: ["precision"],
    message: "bf16 and nf4 run only on the CPU. Use auto or int8 with webgpu",
  });

export type EngineSettings = z.infer<typeof engineSettingsSchema>;

/** A way to hold frozen weights. The engine turns `auto` into one of these for each model. */
export type WeightPrecision = Exclude<EngineSettings["precision"], "auto">;
