import { z } from "zod";
import { baseUrlSchema, keyVariableSchema } from "../../models/provider-settings.ts";

const mlflowSchema = z.strictObject({
  type: z.literal("mlflow"),
  base_url: baseUrlSchema,
  api_key_env: keyVariableSchema.optional().describe("Sent as a bearer token"),
  experiment: z.string().min(1).max(500).default("tunesmith"),
});
export type MlflowSettings = z.infer<typeof mlflowSchema>;

export const trackerSettingsSchema = z
  .array(z.discriminatedUnion("type", [z.strictObject({ type: z.literal("tensorboard") }), mlflowSchema]))
  .refine((list) => new Set(list.map(({ type }) => type)).size === list.length, "give each type of tracker once.")
  .default([]);
