import { z } from "zod";
import { chatDefaultsSchema } from "./chat-defaults.ts";

/** OpenAI's model object, with an extra `source` field. */
export const modelInfoSchema = z.object({
  id: z.string(),
  object: z.literal("model"),
  created: z.int().describe("For a checkpoint, when its run was made, in seconds since 1970. Otherwise 0"),
  owned_by: z.string().describe("The provider"),
  source: z.string().describe("The base model, or the provider's own name for the model"),
});
export type ModelInfo = z.infer<typeof modelInfoSchema>;

export const modelDetailsSchema = modelInfoSchema.extend({
  chat_only: z
    .boolean()
    .describe("The model takes messages, not tokens, so it cannot be trained, rendered for or exported"),
  revision: z.string().optional(),
  renderer: z.string().optional(),
  context_length: z.int().optional(),
  checkpoint: z.string().optional().describe("Where the adapter is kept"),
  steering: z.string().optional().describe("The steering that is applied, such as 2 × a001/cheerful"),
  defaults: chatDefaultsSchema,
});
export type ModelDetails = z.infer<typeof modelDetailsSchema>;
