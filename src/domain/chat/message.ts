import { z } from "zod";
import { formatCount } from "../text/quantities.ts";

const roleSchema = z.enum(["system", "user", "assistant", "tool"]);
export type Role = z.infer<typeof roleSchema>;

const contentPartSchema = z.discriminatedUnion("type", [
  z.object({ type: z.literal("text"), text: z.string() }),
  z.object({ type: z.literal("thinking"), thinking: z.string() }),
]);
export type ContentPart = z.infer<typeof contentPartSchema>;

const toolCallSchema = z.object({
  type: z.literal("function").default("function"),
  id: z.string().nullish(),
  function: z.object({
    name: z.string().min(1),
    // Arguments are kept as JSON text, because some chat formats write them verbatim and parsing turns 1.0 into 1.
    arguments: z.union([z.string(), z.record(z.string(), z.unknown()).transform((value) => JSON.stringify(value))]),
  }),
});
export type ToolCall = z.infer<typeof toolCallSchema>;

/** A function that the model may call, in OpenAI's tool format. */
export interface Tool {
  readonly type: "function";
  readonly function: {
    readonly name: string;
    readonly description?: string;
    readonly parameters?: Readonly<Record<string, unknown>>;
    /** Whether a call's arguments must fit `parameters`. */
    readonly strict?: boolean;
  };
}

export interface Message {
  readonly role: Role;
  readonly content: string | readonly ContentPart[];
  readonly tool_calls?: readonly ToolCall[];
  /** For a tool result, the id of the call that it answers. `name` is then the tool's name. */
  readonly tool_call_id?: string;
  readonly name?: string;
  /** Whether to train on this message. It overrides the spec's `train_on`. */
  readonly trainable?: boolean;
}

/** Parses an OpenAI-style message. Null fields count as absent, and any reasoning field becomes a thinking part. */
export const messageSchema = z
  .object({
    role: roleSchema,
    content: z
      .union([z.string(), z.array(contentPartSchema)], "Expected text, or a list of text and thinking parts")
      .nullish(),
    reasoning_content: z.string().nullish(),
    reasoning: z.string().nullish(),
    thinking: z.string().nullish(),
    tool_calls: z.array(toolCallSchema).nullish(),
    tool_call_id: z.string().nullish(),
    name: z.string().nullish(),
    trainable: z.boolean().nullish(),
  })
  .transform((message) => ({
    ...message,
    reasoning_content: [...new Set([message.reasoning_content, message.reasoning, message.thinking])]
      .filter(Boolean)
      .join("\n\n"),
  }))
  .refine((message) => message.content != null || message.reasoning_content || message.tool_calls?.length, {
    path: ["content"],
    message: "A message needs content, unless it calls a tool",
  })
  .transform(
    ({ role, content, reasoning_content, tool_calls, tool_call_id, name, trainable }): Message => ({
      role,
      content: withThinking(reasoning_content ?? "", content ?? ""),
      ...(tool_calls?.length ? { tool_calls } : {}),
      ...(tool_call_id == null ? {} : { tool_call_id }),
      ...(name == null ? {} : { name }),
      ...(trainable == null ? {} : { trainable }),
    }),
  );

const MAX_MESSAGES = 10_000;

/** A schema for a list of messages. The length is checked first, because parsing a huge list would block requests. */
export function messageList<Item>(message: z.ZodType<Item>): z.ZodType<Item[]> {
  return z.preprocess((list, context) => {
    if (!Array.isArray(list) || list.length <= MAX_MESSAGES) return list;
    context.addIssue(`a chat may have at most ${formatCount(MAX_MESSAGES)} messages. Leave out the oldest.`);
    return z.NEVER;
  }, z.array(message).min(1));
}

export const messagesSchema = messageList(messageSchema);

export function textOf({ content }: Message): string {
  return typeof content === "string"
    ? content
    : content.map((part) => (part.type === "text" ? part.text : "")).join("");
}

export function thinkingOf({ content }: Message): string {
  if (typeof content === "string") return "";
  return content.map((part) => (part.type === "thinking" ? part.thinking : "")).join("");
}

/** Prepends a thinking part to the content, unless `thinking` is empty. */
export function withThinking(thinking: string, content: Message["content"]): Message["content"] {
  return thinking ? [{ type: "thinking", thinking }, ...partsOf(content)] : content;
}

function partsOf(content: Message["content"]): readonly ContentPart[] {
  return typeof content === "string" ? [{ type: "text", text: content }] : content;
}
