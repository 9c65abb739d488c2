import { z } from "zod";
import { baseUrlSchema, keyVariableSchema } from "../../models/provider-settings.ts";

const chromaSchema = z.strictObject({
  type: z.literal("chroma"),
  base_url: baseUrlSchema,
  api_key_env: keyVariableSchema.optional(),
  tenant: z.string().min(1).default("default_tenant"),
  database: z.string().min(1).default("default_database"),
});
export type ChromaSettings = z.infer<typeof chromaSchema>;

export const vectorSettingsSchema = z
  .discriminatedUnion("type", [z.strictObject({ type: z.literal("libsql") }), chromaSchema])
  .default({ type: "libsql" });
