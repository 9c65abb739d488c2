import { z } from "zod";
import type { ServedChatRequest } from "../../../app/serving/chat-completions.ts";
import { messageList, messageSchema } from "../../../domain/chat/message.ts";
import { isRecord } from "../../../domain/collections.ts";
import { positiveInt } from "../../../domain/runs/spec.ts";

const jsonObject = z.record(z.string(), z.unknown());

/** Maps OpenAI's `developer` role to `system`, and uses an earlier reply's `refusal` when it has no content. */
const openAiMessageSchema = z.preprocess((message) => {
  if (!isRecord(message)) return message;
  const role = message.role === "developer" ? "system" : message.role;
  return { ...message, role, content: message.content ?? message.refusal };
}, messageSchema);

const toolSchema = z.object({
  type: z.literal("function"),
  function: z.object({
    name: z.string().min(1),
    description: z.string().optional(),
    parameters: jsonObject.optional(),
    strict: z
      .boolean()
      .nullish()
      .transform((strict) => strict ?? undefined),
  }),
});

const toolChoiceSchema = z.union(
  [
    z.enum(["auto", "none", "required"]),
    z.object({ type: z.literal("function"), function: z.object({ name: z.string() }) }),
  ],
  'expected auto, none, required or {"type": "function", "function": {"name": ...}}.',
);

const responseFormatSchema = z.discriminatedUnion("type", [
  z.object({ type: z.literal("text") }),
  z.object({ type: z.literal("json_object") }),
  z.object({ type: z.literal("json_schema"), json_schema: z.object({ schema: jsonObject.default({}) }) }),
]);

export const UNSUPPORTED = "this is not supported. Leave it out.";
const stopSchema = z.string().min(1).max(1000);

const penaltySchema = z.number().min(-2).max(2).nullish();

/** The keys that a chat and a text completion have in common. */
export const samplingKeysSchema = z.object({
  model: z.string().min(1),
  temperature: z.number().min(0).nullish(),
  top_p: z.number().positive().max(1).nullish(),
  top_k: positiveInt.nullish(),
  stop: z.union([stopSchema, z.array(stopSchema).max(16)]).nullish(),
  n: positiveInt.max(128).nullish(),
  seed: z.int().nullish(),
  stream: z.boolean().nullish(),
  stream_options: z.object({ include_usage: z.boolean().nullish() }).nullish(),
  frequency_penalty: penaltySchema,
  presence_penalty: penaltySchema,
  logit_bias: jsonObject.refine((bias) => Object.keys(bias).length === 0, UNSUPPORTED).nullish(),
});

/** Unknown keys are ignored, since clients send many harmless ones. Keys that ask for unsupported features fail. */
export const completionRequestSchema = z.looseObject({
  ...samplingKeysSchema.shape,
  messages: messageList(openAiMessageSchema),
  max_completion_tokens: positiveInt.nullish(),
  max_tokens: positiveInt.nullish(),
  tools: z.array(toolSchema).nullish(),
  tool_choice: toolChoiceSchema.nullish(),
  parallel_tool_calls: z.boolean().nullish(),
  response_format: responseFormatSchema.nullish(),
  logprobs: z.boolean().nullish(),
  top_logprobs: z.int().min(0).max(20).nullish(),
  store: z.boolean().nullish().describe("Whether to keep the chat and its replies"),
  metadata: z.unknown().optional().describe("With `store`, up to 16 pairs of texts by which to find the chat"),
  functions: z.null("use `tools`.").optional(),
});
export type ChatCompletionRequest = z.infer<typeof completionRequestSchema>;

/** Seeds are reduced to this range because some back ends need an int32, and each of up to 128 choices adds one. */
const SEED_RANGE = 2 ** 31 - 128;

export function samplingOf(
  body: z.infer<typeof samplingKeysSchema>,
  maxTokens: number | null | undefined,
): Pick<ServedChatRequest, "model" | "count" | "generation" | "seed"> {
  return {
    model: body.model,
    count: body.n ?? 1,
    generation: {
      max_tokens: maxTokens ?? undefined,
      temperature: body.temperature ?? undefined,
      top_p: body.top_p ?? undefined,
      top_k: body.top_k ?? undefined,
      stop: body.stop ? [body.stop].flat() : undefined,
      // Many clients always send 0, and some models refuse any penalty.
      frequency_penalty: body.frequency_penalty || undefined,
      presence_penalty: body.presence_penalty || undefined,
    },
    seed: body.seed == null ? undefined : ((body.seed % SEED_RANGE) + SEED_RANGE) % SEED_RANGE,
  };
}

export function toServedChat(body: ChatCompletionRequest): ServedChatRequest {
  const { tool_choice: choice } = body;
  return {
    ...samplingOf(body, body.max_completion_tokens ?? body.max_tokens),
    messages: body.messages,
    tools: body.tools ?? undefined,
    toolChoice: typeof choice === "string" ? choice : choice?.function,
    parallelToolCalls: body.parallel_tool_calls ?? undefined,
    schema: schemaOf(body),
    logprobs: body.logprobs ? { top: body.top_logprobs ?? 0 } : undefined,
  };
}

function schemaOf({ response_format: format }: ChatCompletionRequest): ServedChatRequest["schema"] {
  if (format?.type === "json_schema") return format.json_schema.schema;
  return format?.type === "json_object" ? { type: "object" } : undefined;
}
