import { z } from "zod";
import { type ChatCompletion, type CompletionHeader, logprobsSchema } from "../completion.ts";
import type { ResponseRequest } from "./request.ts";

const itemFields = { id: z.string(), status: z.enum(["in_progress", "completed", "incomplete"]) };

const textPartSchema = z.object({
  type: z.literal("output_text"),
  text: z.string(),
  annotations: z.array(z.unknown()),
  logprobs: logprobsSchema.shape.content,
});
export type TextPart = z.infer<typeof textPartSchema>;

const outputItemSchema = z.discriminatedUnion("type", [
  z.object({
    ...itemFields,
    type: z.literal("reasoning"),
    summary: z.array(z.object({ type: z.literal("summary_text"), text: z.string() })),
    content: z.array(z.object({ type: z.literal("reasoning_text"), text: z.string() })),
  }),
  z.object({
    ...itemFields,
    type: z.literal("message"),
    role: z.literal("assistant"),
    content: z.array(textPartSchema),
  }),
  z.object({
    ...itemFields,
    type: z.literal("function_call"),
    call_id: z.string(),
    name: z.string(),
    arguments: z.string(),
  }),
]);
export type OutputItem = z.infer<typeof outputItemSchema>;

export const responseSchema = z
  .looseObject({
    id: z.string(),
    object: z.literal("response"),
    created_at: z.int(),
    completed_at: z.int().nullable(),
    model: z.string(),
    status: z.enum(["in_progress", "completed", "incomplete", "failed"]),
    incomplete_details: z.object({ reason: z.enum(["max_output_tokens", "content_filter"]) }).nullable(),
    error: z.object({ code: z.string(), message: z.string() }).nullable(),
    output: z.array(outputItemSchema),
    store: z.boolean(),
    usage: z
      .object({
        input_tokens: z.int(),
        input_tokens_details: z.object({ cached_tokens: z.int(), cache_write_tokens: z.int() }).describe("Always 0"),
        output_tokens: z.int(),
        output_tokens_details: z.object({ reasoning_tokens: z.int() }).describe("Always 0"),
        total_tokens: z.int(),
        cost: z.number().optional().describe("US dollars. Absent when unknown"),
      })
      .nullable()
      .describe("Null when the provider did not say"),
  })
  .describe("It also repeats the request's settings");
export type ModelResponse = z.infer<typeof responseSchema>;

/** A response that has no output yet. */
export function startedResponse({ id, created, model }: CompletionHeader, body: ResponseRequest): ModelResponse {
  return {
    id,
    object: "response",
    created_at: created,
    completed_at: null,
    model,
    status: "in_progress",
    incomplete_details: null,
    error: null,
    output: [],
    usage: null,
    store: body.store ?? false,
    metadata: body.metadata ?? {},
    instructions: body.instructions ?? null,
    previous_response_id: body.previous_response_id ?? null,
    max_output_tokens: body.max_output_tokens ?? null,
    temperature: body.temperature ?? null,
    top_p: body.top_p ?? null,
    top_logprobs: body.top_logprobs ?? 0,
    tools: body.tools ?? [],
    tool_choice: body.tool_choice ?? "auto",
    parallel_tool_calls: body.parallel_tool_calls ?? true,
    text: { format: body.text?.format ?? { type: "text" } },
    background: false,
    truncation: "disabled",
  };
}

export function finishedResponse(
  started: ModelResponse,
  output: OutputItem[],
  { choices: [choice], usage }: ChatCompletion,
): ModelResponse {
  const reason = incompleteReason(choice?.finish_reason);
  return {
    ...started,
    status: reason ? "incomplete" : "completed",
    incomplete_details: reason ? { reason } : null,
    completed_at: reason ? null : Math.floor(Date.now() / 1000),
    output,
    usage: usage
      ? {
          input_tokens: usage.prompt_tokens,
          // OpenAI's clients require these details, which tunesmith does not count separately.
          input_tokens_details: { cached_tokens: 0, cache_write_tokens: 0 },
          output_tokens: usage.completion_tokens,
          output_tokens_details: { reasoning_tokens: 0 },
          total_tokens: usage.total_tokens,
          cost: usage.cost,
        }
      : null,
  };
}

export function incompleteReason(finishReason: string | undefined): "max_output_tokens" | "content_filter" | undefined {
  return finishReason === "length" ? "max_output_tokens" : finishReason === "content_filter" ? finishReason : undefined;
}
