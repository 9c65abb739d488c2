import { randomBytes } from "node:crypto";
import type { FastifyReply } from "fastify";
import { z } from "zod";
import { type ChatDelta, type ChatReply, LOWEST_LOGPROB, type TokenLogprob } from "../../../ports/chat-model.ts";
import { EventStream } from "./event-stream.ts";

const scoredTokenSchema = z.object({ token: z.string(), logprob: z.number(), bytes: z.array(z.int()) });
export const logprobsSchema = z.object({
  content: z.array(scoredTokenSchema.extend({ top_logprobs: z.array(scoredTokenSchema) })),
  refusal: z.null(),
});
type ChoiceLogprobs = z.infer<typeof logprobsSchema>;

const choiceSchema = z.object({
  index: z.int(),
  message: z.object({
    role: z.literal("assistant"),
    content: z.string().nullable(),
    refusal: z.null(),
    reasoning_content: z.string().optional(),
    tool_calls: z
      .array(
        z.object({
          id: z.string(),
          type: z.literal("function"),
          function: z.object({ name: z.string(), arguments: z.string() }),
        }),
      )
      .optional(),
  }),
  logprobs: logprobsSchema.nullable().describe("Null unless they were asked for and the model gives them"),
  finish_reason: z.enum(["stop", "length", "tool_calls", "content_filter"]),
});

export const usageSchema = z.object({
  prompt_tokens: z.int(),
  completion_tokens: z.int(),
  total_tokens: z.int(),
  cost: z.number().optional().describe("US dollars. Absent when unknown"),
});

export const completionSchema = z.object({
  id: z.string(),
  object: z.literal("chat.completion"),
  created: z.int(),
  model: z.string(),
  choices: z.array(choiceSchema),
  usage: usageSchema.optional().describe("Absent when the provider did not say"),
});
export type ChatCompletion = z.infer<typeof completionSchema>;

/** The fields that a chat completion shares with each of its streamed chunks. */
export type CompletionHeader = Pick<ChatCompletion, "id" | "created" | "model">;

export function newCompletionHeader(model: string, idPrefix = "chatcmpl-"): CompletionHeader {
  return { id: idPrefix + uniqueId(), created: Math.floor(Date.now() / 1000), model };
}

export function toCompletion(header: CompletionHeader, replies: readonly ChatReply[]): ChatCompletion {
  return { ...header, object: "chat.completion", choices: replies.map(toChoice), usage: usageOf(replies) };
}

function toChoice(
  { text, reasoning, toolCalls, finishReason, logprobs }: ChatReply,
  index: number,
): ChatCompletion["choices"][0] {
  // Most open models give their tool calls no id, but a client needs one to send back the tool's result.
  const calls = toolCalls.map((call) => ({ ...call, id: call.id || `call_${uniqueId()}` }));
  return {
    index,
    message: {
      role: "assistant",
      content: calls.length > 0 ? text || null : text,
      refusal: null,
      reasoning_content: reasoning,
      tool_calls: calls.length > 0 ? calls : undefined,
    },
    logprobs: logprobs ? toLogprobs(logprobs) : null,
    finish_reason: finishReason === "refusal" ? "content_filter" : finishReason,
  };
}

export function toLogprobs(entries: readonly TokenLogprob[]): ChoiceLogprobs {
  const scored = ({ token, logprob, bytes }: TokenLogprob["top"][number]): z.infer<typeof scoredTokenSchema> => ({
    token,
    logprob: Math.max(logprob, LOWEST_LOGPROB),
    bytes: [...(bytes ?? Buffer.from(token))],
  });
  return {
    content: entries.map((entry) => ({ ...scored(entry), top_logprobs: entry.top.map(scored) })),
    refusal: null,
  };
}

/** Counts the prompt's tokens once however many choices there are, as OpenAI does. */
function usageOf(replies: readonly ChatReply[]): ChatCompletion["usage"] {
  if (replies.some(({ usage }) => usage === null)) return undefined;
  const prompt_tokens = replies[0]?.usage?.inputTokens ?? 0;
  const completion_tokens = replies.reduce((sum, { usage }) => sum + (usage?.outputTokens ?? 0), 0);
  const isPriced = replies.every(({ cost }) => cost !== null);
  const cost = isPriced ? replies.reduce((sum, reply) => sum + (reply.cost ?? 0), 0) : undefined;
  return { prompt_tokens, completion_tokens, total_tokens: prompt_tokens + completion_tokens, cost };
}

/** 32 hexadecimal digits. The first 14 are the time in microseconds, which gives stored chats their order. */
export function uniqueId(): string {
  const microseconds = Math.floor((performance.timeOrigin + performance.now()) * 1000);
  return microseconds.toString(16).padStart(14, "0") + randomBytes(9).toString("hex");
}

/** Streams a chat completion. */
export class ChunkStream {
  private readonly events: EventStream;
  private choicesOpened = 0;
  /** For each choice, the number of tokens whose logprobs have been sent. */
  private readonly logprobsSent: number[] = [];

  constructor(
    reply: FastifyReply,
    private readonly header: CompletionHeader,
    private readonly includeUsage: boolean,
  ) {
    this.events = new EventStream(reply);
  }

  delta({ type, text, logprobs }: ChatDelta, choice: number): void {
    this.logprobsSent[choice] = (this.logprobsSent[choice] ?? 0) + (logprobs?.length ?? 0);
    const delta = type === "text" ? { content: text } : { reasoning_content: text };
    this.choice(choice, delta, { logprobs: logprobs ? toLogprobs(logprobs) : null });
  }

  finish({ choices, usage }: ChatCompletion): void {
    for (const { index, message, logprobs, finish_reason } of choices) {
      const unsent = logprobs?.content.slice(this.logprobsSent[index]) ?? [];
      if (unsent.length > 0) this.choice(index, { content: "" }, { logprobs: { content: unsent, refusal: null } });
      const tool_calls = message.tool_calls?.map((call, position) => ({ index: position, ...call }));
      if (tool_calls) this.choice(index, { tool_calls });
      this.choice(index, {}, { finish_reason });
    }
    if (this.includeUsage) this.chunk([], usage);
    this.events.end();
  }

  fail(error: Error): void {
    this.events.fail(error);
  }

  private choice(
    index: number,
    delta: object,
    fields: Partial<Pick<ChatCompletion["choices"][0], "logprobs" | "finish_reason">> = {},
  ): void {
    // Choices are announced in index order, because OpenAI's Python client fails if it sees one before the earlier
    // ones.
    while (this.choicesOpened <= index) this.choice(this.choicesOpened++, { role: "assistant", content: "" });
    this.chunk([{ index, delta, logprobs: null, finish_reason: null, ...fields }]);
  }

  private chunk(choices: readonly object[], usage: ChatCompletion["usage"] | null = null): void {
    this.events.send({ ...this.header, object: "chat.completion.chunk", choices, ...(this.includeUsage && { usage }) });
  }
}
