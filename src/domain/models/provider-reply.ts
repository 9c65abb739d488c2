import { z } from "zod";
import { isRecord } from "../collections.ts";
import { validate } from "../validation.ts";

const toolCallSchema = z.object({
  type: z.literal("function").default("function"),
  id: z.string().nullish(),
  function: z.object({ name: z.string().min(1), arguments: z.string() }),
});

const tokenSchema = z.object({ token: z.string(), logprob: z.number(), bytes: z.array(z.int()).readonly().optional() });
const count = z.int().min(0);

const providerReplySchema = z.object({
  text: z.string(),
  reasoning: z.string().optional(),
  toolCalls: z.array(toolCallSchema).readonly().default([]),
  finishReason: z.enum(["stop", "length", "tool_calls", "refusal"]).optional(),
  logprobs: z
    .array(tokenSchema.extend({ top: z.array(tokenSchema).readonly() }))
    .readonly()
    .optional(),
  usage: z.object({ inputTokens: count, outputTokens: count }).nullable().default(null),
  /** In US dollars. */
  cost: z.number().min(0).nullable().default(null),
});

/** What a user's own provider or middleware returns. Only `text` is required. */
export type ProviderReply = z.input<typeof providerReplySchema>;

/** Checks a reply from a user's code, and fills in what it leaves out. */
export function readProviderReply(given: unknown) {
  if (typeof given !== "string" && !isRecord(given)) throw new Error("expected a text, or an object such as { text }.");
  const reply = validate(providerReplySchema, isRecord(given) ? given : { text: given }, "provider_failed");
  const finishReason = reply.finishReason ?? (reply.toolCalls.length > 0 ? "tool_calls" : "stop");
  return { ...reply, reasoning: reply.reasoning, finishReason };
}
