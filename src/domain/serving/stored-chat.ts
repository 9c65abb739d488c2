import { z } from "zod";
import { type Message, type Tool, textOf } from "../chat/message.ts";

const MAX_METADATA_KEYS = 16;

/** The limits are OpenAI's. */
export const chatMetadataSchema = z
  .record(z.string().max(64), z.string().max(512), {
    error: ({ code }) => (code === "invalid_key" ? "a key may have at most 64 characters." : undefined),
  })
  .refine((pairs) => Object.keys(pairs).length <= MAX_METADATA_KEYS, `expected at most ${MAX_METADATA_KEYS} keys.`);
export type ChatMetadata = z.infer<typeof chatMetadataSchema>;

/** Stored values are not parsed again, so this only gives them a type and an entry in the OpenAPI document. */
const objectOf = <T>(): z.ZodType<T> => z.record(z.string(), z.unknown()) as z.ZodType<T>;

export const storedChatSchema = z.object({
  id: z.string().describe("The id of the chat completion or the response"),
  api: z.enum(["chat_completions", "responses"]).describe("Which of OpenAI's APIs the client called"),
  model: z.string().describe("The model's name as the client gave it"),
  created_at: z.iso.datetime(),
  key_id: z.string().nullable().describe("The stored key that the client used, if any"),
  metadata: z.record(z.string(), z.string()),
  instructions: z.string().optional().describe("A response's `instructions`, which are not among its messages"),
  messages: z.array(objectOf<Message>()).readonly(),
  tools: z.array(objectOf<Tool>()).readonly(),
  replies: z.array(
    z.object({
      message: objectOf<Message>(),
      finish_reason: z.enum(["stop", "length", "tool_calls", "refusal"]),
    }),
  ),
  response: objectOf<object>().describe("What the client received, or for a stream, the whole of it as one object"),
});
export type StoredChat = z.infer<typeof storedChatSchema>;

const timeSchema = z
  .string()
  .refine(
    (text) => z.union([z.iso.date(), z.iso.datetime({ offset: true })]).safeParse(text).success,
    "expected a date such as 2026-03-01, or a time with its zone such as 2026-03-01T09:30:00Z.",
  );

/** Selects the stored chats that meet every condition. */
export const chatFilterSchema = z.strictObject({
  model: z.string().min(1).optional().describe("The model's name as the client gave it"),
  metadata: chatMetadataSchema.optional().describe("Pairs that a chat must all have. In a URL: metadata[KEY]=VALUE"),
  since: timeSchema.optional().describe("From this time on. A date means its start in UTC"),
  before: timeSchema.optional().describe("Up to this time, and not at it"),
});
export type ChatFilter = z.infer<typeof chatFilterSchema>;

export const deleteChatsSchema = chatFilterSchema
  .extend({ all: z.boolean().optional().describe("Must be true to delete without any condition") })
  .refine(
    ({ all, model, metadata = {}, since, before }) => all || model || since || before || Object.keys(metadata).length,
    "Say which chats to delete, by model, metadata or time, or ask for all of them with --all or all=true.",
  );
export type DeleteChatsRequest = z.infer<typeof deleteChatsSchema>;

/** The chat that the model was asked. Many chat templates allow only one system message, so two are joined. */
export function promptOf({ instructions, messages }: Pick<StoredChat, "instructions" | "messages">): Message[] {
  if (!instructions) return [...messages];
  const own = messages[0]?.role === "system" ? messages[0] : undefined;
  const content = [instructions, own && textOf(own)].filter(Boolean).join("\n\n");
  return [{ role: "system", content }, ...messages.slice(own ? 1 : 0)];
}
